#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace odeon {

/// What a file's times count, where they are plain numbers.
struct NumberUnit {
  std::string_view name;
  double seconds;
  std::vector<std::string_view> abbreviations;
};

const std::vector<NumberUnit>& number_units();

/// The unit that a header or a cell of units ends with, as in `Time (min)`, `time/h` or `t_ms`.
std::optional<NumberUnit> unit_in_label(std::string_view label);

}  // namespace odeon
