#include "odeon/physics/grid/correction_table.h"

#include <algorithm>

namespace odeon::grid {

CorrectionTable::CorrectionTable(const Record& record, int64_t version) {
  const bool is_complex = version >= 34;
  for (size_t i = 1; i < record.fields.size(); i += is_complex ? 3 : 2) {
    const double setting = record.number(i, "T", 0);
    const Complex factor(record.number(i + 1, "F", 0),
                         is_complex ? record.number(i + 2, "Im(F)", 0) : 0);
    if (setting == 0 && factor == 0.0) break;
    record.place.require(settings_.empty() || setting > settings_.back(),
                         "the points of an impedance correction table must ascend, got {} after {}",
                         setting, settings_.empty() ? 0 : settings_.back());
    record.place.require(factor.real() > 0,
                         "an impedance correction factor must be positive, got {}", factor.real());
    settings_.push_back(setting);
    factors_.push_back(factor);
  }
  record.place.require(!settings_.empty(), "this impedance correction table has no points");
}

Complex CorrectionTable::factor(double ratio, double degrees) const {
  const double setting = settings_.front() < 0.5 || settings_.back() > 1.5 ? degrees : ratio;
  if (setting <= settings_.front()) return factors_.front();
  if (setting >= settings_.back()) return factors_.back();
  const auto above = std::ranges::upper_bound(settings_, setting) - settings_.begin();
  const double part = (setting - settings_[above - 1]) / (settings_[above] - settings_[above - 1]);
  return factors_[above - 1] + part * (factors_[above] - factors_[above - 1]);
}

}  // namespace odeon::grid
