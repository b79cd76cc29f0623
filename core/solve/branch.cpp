#include "odeon/core/solve/branch.h"

#include "odeon/core/compile/control.h"

namespace odeon {

Tensor passes_a_pole(const Constraints& constraints, const Tensor& before, const Root& after) {
  const auto& state = after.at.point.state;
  const auto z = constraints.part(state);
  const auto between = constraints.with_part(state, at::where(before * z < 0, 0, z));
  return any_column(constraints.part(after.equations(after.at.with_state(between))).abs() ==
                    INFINITY);
}

BranchTest::BranchTest(const Constraints& constraints, const Root& begin, Root end)
    : constraints_(constraints),
      end_(std::move(end)),
      before_(constraints.part(begin.at.point.state)),
      after_(constraints.part(end_.at.point.state)),
      slopes_(constraints.linearise(begin.equations, begin.at, false).slopes) {}

Tensor BranchTest::echo(const Tensor& direction) const {
  const auto motion = constraints_.with_part(at::zeros_like(end_.at.point.state), direction);
  return slopes_.solve(constraints_.part(rate_of_change(end_.equations, end_.at, motion, 0)));
}

Tensor BranchTest::changes_over_at_zero() const {
  const auto changes_sign = before_ * after_ < 0;
  return any_column(changes_sign & (echo(changes_sign.to(at::kDouble)) < 0)) |
         passes_a_pole(constraints_, before_, end_);
}

Tensor BranchTest::bends_much() const {
  const auto move = after_ - before_;
  return (echo(move) - move).abs().amax(1, true) > 0.5 * move.abs().amax(1, true);
}

}  // namespace odeon
