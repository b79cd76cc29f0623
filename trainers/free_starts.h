#pragma once

#include "odeon/models/model.h"

namespace odeon {

/// Initial states that a fit moves along with the model's own variables.
class FreeStarts {
 public:
  /// `guesses` is `[episodes, states]`, and NaN where a state starts as it is bound. `scales`, like
  /// that, is how far each moves for a unit of `raw`, or 0 if it stays.
  FreeStarts(const Tensor& guesses, const Tensor& scales, at::Device device)
      : raw(at::zeros_like(guesses).to(device).requires_grad_()),
        guesses_(guesses.to(device)),
        scales_(at::where(guesses.isnan(), 0, scales).to(device)) {}

  /// At the guesses again.
  std::shared_ptr<const FreeStarts> on(at::Device device) const {
    return std::make_shared<const FreeStarts>(guesses_, scales_, device);
  }
  /// For `TrialOptions::starts`.
  Tensor value() const { return guesses_ + scales_ * raw; }
  /// For a fit that has this many variables, of which these are the last.
  FittedLinks links(int64_t variables) const {
    const auto index =
        at::arange(variables - raw.numel(), variables, at::device(raw.device()).dtype(at::kLong));
    return {index.view(raw.sizes()), scales_};
  }

  Tensor raw;

 private:
  Tensor guesses_;
  Tensor scales_;
};

}  // namespace odeon
