#pragma once

#include <map>
#include <string>
#include <vector>

#include "odeon/models/model.h"

namespace odeon {

/// The hidden layer that all windows share: random tanh units of the position s in a window.
struct WindowFeatures {
  WindowFeatures(int64_t units, int64_t seed);

  /// `[positions, units + 1]`: s times each unit, and s itself. All vanish at s = 0.
  Tensor values(const Tensor& positions) const;
  /// Their derivatives along s.
  Tensor slopes(const Tensor& positions) const;

  Tensor gains;
  Tensor centres;
};

/// One episode's windows. In window i, y = initial[i] + features(s) weights[i].
struct Windows {
  std::vector<double> bounds;  ///< One more than there are windows.
  Tensor initial;              ///< `[windows, states]`
  Tensor weights;              ///< `[windows, units + 1, states]`

  /// For each time, its window and its position there.
  std::pair<Tensor, Tensor> locate(std::span<const double> times) const;
  Tensor states(const WindowFeatures& features, std::span<const double> times) const;
};

/// A PINN made of one small network for each window of time, for any number of episodes.
/// Each network starts exactly where the one before it ends.
class WindowedPinn : public Model {
 public:
  explicit WindowedPinn(const Problem& problem, int64_t units = 20, int64_t seed = 0)
      : Model(problem, seed), features_(units, seed) {}

  const WindowFeatures& features() const { return features_; }
  /// Throws InputError if the episode was not trained up to `until`.
  const Windows& windows(const Timeline& timeline, int64_t episode, double until) const;
  void set_windows(const Timeline& timeline, int64_t episode, Windows windows);

  Solution predict(const std::shared_ptr<const Timeline>& timeline,
                   const Execution& execution) const override;
  Archive to_archive() const override;
  void restore(const Archive& archive, bool whole) override;

 private:
  WindowFeatures features_;
  std::map<std::string, Windows> windows_;
};

}  // namespace odeon
