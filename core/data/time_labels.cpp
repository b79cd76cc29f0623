#include "odeon/core/data/time_labels.h"

#include <algorithm>

#include "odeon/core/error.h"

namespace odeon {

const std::vector<NumberUnit>& number_units() {
  static const std::vector<NumberUnit> units{{"milliseconds", 1e-3, {"ms", "msec"}},
                                             {"seconds", 1, {"s", "sec", "secs", "second"}},
                                             {"minutes", 60, {"min", "mins", "minute"}},
                                             {"hours", 3600, {"h", "hr", "hrs", "hour"}},
                                             {"days", 86400, {"d", "day"}}};
  return units;
}

std::optional<NumberUnit> unit_in_label(std::string_view label) {
  auto word = lower_case(label.substr(0, label.find_last_not_of(" )]") + 1));
  word.erase(0, word.find_last_of(" ([/_") + 1);
  for (const auto& unit : number_units()) {
    if (word == unit.name || std::ranges::contains(unit.abbreviations, word)) return unit;
  }
  return std::nullopt;
}

}  // namespace odeon
