#pragma once

#include "odeon/core/solve/track.h"

namespace odeon {

/// Keeps an adaptive step from passing a bend of the rate and coming back between its stages, as
/// over a diode's short pulse. Error control would see nothing of that.
class BendWatch {
 public:
  /// Excursions that lie within this relative tolerance of the states do not count.
  BendWatch(const Track& track, double tolerance);

  /// 1, or the share of the step that ends inside its first such excursion.
  Tensor seen_share(const StepSpan& span, const StepResult& step) const;

 private:
  const Track& track_;
  double tolerance_;
  Cell peaks_;
};

}  // namespace odeon
