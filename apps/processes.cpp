#include "odeon/apps/processes.h"

#include <c10/util/env.h>

#ifdef ODEON_MPI
#include <mpi.h>
#endif

#include "odeon/core/error.h"

namespace odeon::processes {
namespace {

/// Starting MPI takes time, so a lone process does not.
int launched_count() {
  for (const auto* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto count = c10::utils::get_env(name)) return std::stoi(*count);
  }
  return 1;
}

}  // namespace

void join(command::Options& options) {
  if (launched_count() == 1) return;
#ifdef ODEON_MPI
  int provided = 0;
  int rank = 0;
  int size = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &options.machine_rank);
  MPI_Comm_size(machine, &options.machine_size);
  MPI_Comm_free(&machine);
  options.team = {rank, size, [](std::span<double> values) {
                    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                                  MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
                  }};
#endif
  require(options.team.size == launched_count(),
          "{} processes were started, but they cannot find each other; build Odeon with MPI, and "
          "start it with that MPI's mpirun",
          launched_count());
}

void leave([[maybe_unused]] int status) {
#ifdef ODEON_MPI
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0) status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
#endif
}

}  // namespace odeon::processes
