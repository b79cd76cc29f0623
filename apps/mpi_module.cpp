// A library of its own, since merely loading MPI can take longer than a whole run.
#include <mpi.h>

#include <algorithm>
#include <cmath>

#include "odeon/apps/commands.h"
#include "odeon/apps/cores.h"

namespace {

/// Each core counts in equal parts for the processes that may use it. A launcher may have given
/// each its own cores, or all the same ones.
int core_share(MPI_Comm machine) {
  const auto own = odeon::allowed_cores();
  auto users = own;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), static_cast<int>(users.size()), MPI_INT, MPI_SUM,
                machine);
  double share = 0;
  for (size_t core = 0; core < own.size(); ++core) share += own[core] == 0 ? 0 : 1.0 / users[core];
  return std::max(static_cast<int>(std::floor(share + 1e-9)), 1);
}

}  // namespace

extern "C" void odeon_mpi_join(odeon::command::Options* options) {
  int provided = 0;
  int rank = 0;
  int size = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &options->machine_rank);
  options->core_share = core_share(machine);
  MPI_Comm_free(&machine);
  options->team = {rank, size, [](std::span<double> values) {
                     MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                                   MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
                   }};
}

extern "C" void odeon_mpi_leave(int status) {
  status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
}
