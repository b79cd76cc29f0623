#pragma once

#include <ATen/core/ivalue.h>

#include <string>
#include <utility>
#include <vector>

#include "odeon/core/tensor.h"

namespace odeon {

/// One model as the parts of a torch module, from which each format makes its files. The user's
/// text enters as attributes, and reaches the code only as Identifiers.
struct Script {
  struct OwnTensor {
    std::string child;  ///< The submodule that holds it; empty for the module itself.
    std::string name;
    Tensor value;
    bool is_trainable = false;

    std::string path() const { return child.empty() ? name : child + "." + name; }
  };

  /// Truth values, numbers, texts, and lists and dictionaries of them.
  std::vector<std::pair<std::string, c10::IValue>> attributes;
  std::vector<OwnTensor> tensors;
  std::string methods;
};

}  // namespace odeon
