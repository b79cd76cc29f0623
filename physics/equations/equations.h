#pragma once

#include <string>
#include <vector>

#include "odeon/core/formula/formula.h"
#include "odeon/core/options/setting.h"
#include "odeon/core/physics.h"

namespace odeon {

/// Physics written as formulas, one for each state's derivative. Every other name in them is a
/// parameter.
class Equations : public Physics {
 public:
  struct Equation {
    std::string state;
    Formula rate;
    int64_t size = 1;  ///< 0 for that of its initial value.
  };

  explicit Equations(std::vector<Equation> equations);
  /// From `equations:` in a `physics:` block. A state has the size of its initial value.
  explicit Equations(const Setting& block);

  PhysicsInfo info() const override { return info_; }
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;
  std::shared_ptr<const Physics> shaped(const std::vector<Quantity>& states,
                                        const Shapes& shapes) const override;

 private:
  std::vector<Equation> equations_;
  std::map<std::string, std::pair<int64_t, int64_t>> spans_;  ///< Each state's offset and size.
  PhysicsInfo info_;
};

}  // namespace odeon
