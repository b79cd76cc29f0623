#pragma once

#include <functional>
#include <string>
#include <vector>

#include "odeon/core/tensor.h"

namespace odeon::compile {

/// What a function that could not be traced does on a GPU.
struct DryRun {
  std::string obstacle;  ///< Why it cannot run there; empty if it can.
  /// It draws no random numbers and holds no trainable tensor but the declared ones, so a step can
  /// be computed again for its gradient.
  bool can_be_repeated = true;
};

/// Runs `function`, which must move its own arguments to `device`. It is handed stand-ins for all
/// tensors there, since reading a GPU's memory from the host would crash.
DryRun dry_run(at::Device device, const std::vector<Tensor>& weights,
               const std::function<void()>& function);

}  // namespace odeon::compile
