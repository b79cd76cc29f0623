#pragma once

#include <sched.h>

#include <vector>

namespace odeon {

/// For each core, 1 if this process's affinity mask allows it, as taskset, Slurm and mpirun set it.
inline std::vector<int> allowed_cores() {
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof(mask), &mask);
  std::vector<int> allowed(CPU_SETSIZE);
  for (size_t core = 0; core < allowed.size(); ++core)
    allowed[core] = CPU_ISSET(core, &mask) ? 1 : 0;
  return allowed;
}

}  // namespace odeon
