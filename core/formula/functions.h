#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "odeon/core/tensor.h"

namespace odeon {

struct FormulaFunction {
  /// Whether an element of the result reads only the same element of each argument.
  enum class Elementwise : uint8_t { Always, Never, WithSeveralArguments };

  size_t fewest_arguments;
  size_t most_arguments;
  std::function<Tensor(const std::vector<Tensor>&)> call;
  Elementwise elementwise = Elementwise::Always;
  size_t first_count = SIZE_MAX;  ///< Arguments from here on are constant whole numbers, as 0-d.

  bool is_elementwise(size_t arguments) const {
    return elementwise == Elementwise::Always ||
           (elementwise == Elementwise::WithSeveralArguments && arguments > 1);
  }
};

/// How many elements a formula's value has.
inline int64_t length_of(const Tensor& value) { return value.dim() == 0 ? 1 : value.size(-1); }

/// Everything a formula can call, operators included.
const std::map<std::string, FormulaFunction>& formula_functions();

}  // namespace odeon
