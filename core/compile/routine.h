#pragma once

#include <map>
#include <memory>

#include "odeon/core/compile/router.h"
#include "odeon/core/compile/runner.h"

namespace odeon {

/// Runs a Program for many rows, on a compiled kernel or eagerly: what Scan is to a Step.
/// One Routine serves one thread at a time.
class Routine {
 public:
  /// From inputs on the CPU to inputs with which the program does next to nothing.
  using Shortener = std::function<ProgramInputs(const ProgramInputs&)>;

  /// Before a kernel is trusted, its first log must agree with eager LibTorch's on the shortened
  /// inputs.
  Routine(Program program, Shortener shorten, Execution execution);

  /// Wherever it runs, the logs are on the device of the inputs.
  std::vector<Log> run(const ProgramInputs& inputs);

 private:
  struct Chosen {
    const compile::Runner* runner = nullptr;
    at::Device device = at::kCPU;
  };

  Chosen choose(const ProgramInputs& inputs, at::Device device);
  /// Both give null if there can be none.
  const compile::Runner* kernel_for(const ProgramInputs& inputs, at::Device device, int64_t batch);
  const compile::Runner* build_kernel(const compile::Recording& recording,
                                      const ProgramInputs& inputs, at::Device device,
                                      int64_t batch);

  Program program_;
  Shortener shorten_;
  compile::Router router_;
  compile::Runner eager_;
  std::optional<compile::Recording> recording_;
  std::map<compile::KernelShape, compile::Runner> kernels_;
  /// By whether it is asked of the CPU, the batch and the number of threads.
  std::map<std::tuple<bool, int64_t, int>, Chosen> chosen_;
};

/// Runs a Program that holds no physics and no network, on the CPU. It is interpreted, unless there
/// is enough work to repay a kernel.
class LightRoutine {
 public:
  LightRoutine(Program program, Execution execution);

  /// `rounds` is about how often all rows together will go round its main loop.
  std::vector<Log> run(const ProgramInputs& inputs, double rounds);

 private:
  Program program_;
  Execution execution_;
  std::shared_ptr<const compile::Recording> recording_;
  compile::Runner interpreter_;
  compile::Runner kernel_;
};

}  // namespace odeon
