#include "odeon/apps/processes.h"

#include <c10/util/env.h>
#include <dlfcn.h>

#include "odeon/core/error.h"

namespace odeon::processes {
namespace {

void* mpi_module = nullptr;

int launched_count() {
  for (const auto* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) {
    if (const auto count = c10::utils::get_env(name)) return std::stoi(*count);
  }
  // The shell of an interactive allocation has Slurm's count too, but no start-up protocol.
  if (!c10::utils::has_env("PMIX_RANK")) return 1;
  return std::stoi(c10::utils::get_env("SLURM_STEP_NUM_TASKS").value_or("1"));
}

}  // namespace

void join(command::Options& options) {
  const int count = launched_count();
  if (count == 1) return;
  mpi_module = dlopen("libodeon_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (mpi_module == nullptr)
    throw InputError(
        fmt::format("{} processes were started, but this Odeon has no MPI: {}", count, dlerror()));
  reinterpret_cast<void (*)(command::Options*)>(dlsym(mpi_module, "odeon_mpi_join"))(&options);
  require(options.team.size == count,
          "{} processes were started, but they cannot find each other; use the mpirun of the MPI "
          "that Odeon was built with",
          count);
}

void leave(int status) {
  if (mpi_module != nullptr)
    reinterpret_cast<void (*)(int)>(dlsym(mpi_module, "odeon_mpi_leave"))(status);
}

}  // namespace odeon::processes
