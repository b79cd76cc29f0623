#pragma once

#include "odeon/core/compile/execution.h"
#include "odeon/core/compile/executor.h"

namespace odeon::compile {

struct EagerOptions {
  Precision layers = Precision::Float64;  ///< Of the linear layers on a GPU.
  /// Keeps only each step's carry for a gradient, and computes the step again.
  bool checkpoints = false;
};

/// LibTorch and autograd, operation by operation, on the device of the arguments: the reference.
std::unique_ptr<Executor> make_eager_executor(std::shared_ptr<const Step> step,
                                              EagerOptions options = {});

}  // namespace odeon::compile
