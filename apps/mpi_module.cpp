// A library of its own, since merely loading MPI can take longer than a whole run.
#include <mpi.h>

#include "odeon/apps/commands.h"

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
  MPI_Comm_size(machine, &options->machine_size);
  MPI_Comm_free(&machine);
  options->team = {rank, size, [](std::span<double> values) {
                     MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                                   MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
                   }};
}

extern "C" void odeon_mpi_leave(int status) {
  status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
}
