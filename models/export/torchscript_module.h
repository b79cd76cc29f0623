#pragma once

#include <torch/csrc/jit/api/module.h>

#include <span>

#include "odeon/models/export/script.h"

namespace odeon {

/// Compiles scripts in the dialect of TorchScript. Several become `member0`, `member1` and so on of
/// a module that gives their mean.
torch::jit::Module torchscript_module(std::span<const Script> members);

}  // namespace odeon
