#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "odeon/core/tensor.h"

namespace odeon {

struct FormulaFunction {
  size_t fewest_arguments;
  size_t most_arguments;
  std::function<Tensor(const std::vector<Tensor>&)> call;
};

/// Everything a formula can call, operators included.
const std::map<std::string, FormulaFunction>& formula_functions();

}  // namespace odeon
