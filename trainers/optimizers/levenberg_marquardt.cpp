#include <algorithm>

#include "odeon/trainers/optimizers/optimizer.h"
#include "odeon/trainers/uncertainty.h"

namespace odeon {
namespace {

/// `strength` times the squared distance of the weights from `centre`.
struct Penalty {
  double strength;
  Tensor centre;

  Tensor distance(const Tensor& point) const { return point.narrow(0, 0, centre.numel()) - centre; }
  double total(const Evaluation& at) const {
    return at.loss + strength * distance(at.point).square().sum().item<double>();
  }
  Tensor with_slope(const Tensor& gradient, const Tensor& point) const {
    return gradient +
           at::constant_pad_nd(strength * distance(point), {0, point.numel() - centre.numel()});
  }
};

/// Whether a step of this gain moves the fit by a fraction of a standard error. That counts only
/// for many residuals, where further steps are dear.
bool is_negligible(double gain, const NormalEquations& equations) {
  constexpr int64_t kManyResiduals = 10'000;
  constexpr double kNegligibleChiSquared = 0.05;
  constexpr double kLargestShare = 1e-4;
  if (equations.residuals < kManyResiduals) return false;
  const double share = gain / equations.loss;
  return share < kLargestShare && share * independent_residuals(equations) < kNegligibleChiSquared;
}

class LevenbergMarquardt final : public Optimizer {
 public:
  explicit LevenbergMarquardt(LevenbergMarquardtOptions options) : options_(std::move(options)) {
    options_.place.require(options_.iterations >= 0 && options_.weight_decay.value_or(0) >= 0 &&
                               options_.tolerance.value_or(0) >= 0,
                           "iterations, weight_decay and tolerance cannot be negative");
  }

  std::string name() const override { return "levenberg_marquardt"; }
  int64_t iterations() const override { return options_.iterations; }
  bool linearises() const override { return true; }
  int64_t validation_interval() const override { return 1; }

  Evaluation begin(Objective& objective, const Tensor& point) const override {
    const auto layout = objective.loss().layout();
    const auto width = layout ? layout->width() : point.numel();
    options_.place.require(
        width <= kMostDenseVariables,
        "Levenberg-Marquardt takes at most {} variables, and there are {}; use adam or lbfgs",
        kMostDenseVariables, width);
    return objective.evaluate(point, false);
  }

  std::optional<std::string> step(Objective& objective, Evaluation& current, int64_t iteration,
                                  Archive& memory) const override {
    if (current.loss == 0 || (iteration > 0 && memory.number("stalls") >= kStallsToStop))
      return "converged";
    auto equations = objective.linearise(current.point);
    const auto stiffest = equations.matrix.diagonal().max().item<double>();
    if (!(stiffest > 0 && std::isfinite(stiffest))) return "no_progress";
    if (iteration == 0) {
      memory.set("damping", 1e-3 * stiffest);
      memory.set("stalls", 0);
    }
    const auto& start = objective.first_weights();
    // Decay towards zero would flatten the hidden layers before the data have given them a use.
    const auto penalty = options_.weight_decay
                             ? Penalty{*options_.weight_decay, at::zeros_like(start)}
                             : Penalty{std::max(noise_decay(equations), options_.hold), start};
    equations.matrix.shared.diagonal().narrow(0, 0, start.numel()) += penalty.strength;
    const auto gradient = penalty.with_slope(equations.gradient, current.point);
    const double before = penalty.total(current);
    double damping = memory.number("damping");
    for (int trial = 1; trial <= kMostTrials; damping *= std::exp2(trial++)) {
      const DampedSystem system(equations.matrix, damping);
      if (!system.is_positive_definite()) continue;
      const auto move = system.solve(-gradient);
      const auto promised = move.dot(damping * move - gradient).item<double>();
      if (promised <= 1e-14 * before) return "converged";
      auto next = objective.evaluate(current.point + move, false);
      // Where the valley curves, the step leaves it. Solving the same equations for the residuals
      // found there leads back, and needs no new Jacobian.
      for (int i = 0; i < kMostCorrections && next.is_finite() &&
                      before - penalty.total(next) < 0.9 * promised;
           ++i) {
        const auto slope = equations.project(objective.loss().residuals());
        if (!slope.defined()) break;
        auto corrected =
            objective.evaluate(next.point - system.solve(penalty.with_slope(slope, next.point) +
                                                         damping * (next.point - current.point)),
                               false);
        if (!(penalty.total(corrected) < penalty.total(next))) break;
        next = std::move(corrected);
      }
      const double gain = before - penalty.total(next);
      if (!(gain > 0)) continue;
      memory.set("damping",
                 std::max(damping * std::max(0.1, 1 - std::pow(2 * gain / promised - 1, 3)),
                          1e-16 * stiffest));
      // A short step that does all it promised is held back by the damping, not by a minimum.
      const bool held_back =
          gain > 0.9 * promised && damping * move.dot(move).item<double>() > 0.1 * promised;
      const bool has_networks = start.numel() > 0;
      const bool stalled =
          !held_back && gain < options_.tolerance.value_or(has_networks ? 1e-3 : 1e-8) * before;
      memory.set("stalls", stalled ? memory.number("stalls") + 1 : 0);
      if (!held_back && !has_networks && !options_.tolerance && is_negligible(gain, equations))
        memory.set("stalls", kStallsToStop);
      current = std::move(next);
      return std::nullopt;
    }
    return "no_progress";
  }

 private:
  static constexpr int kMostTrials = 12;
  static constexpr int kMostCorrections = 4;
  static constexpr double kStallsToStop = 3;

  LevenbergMarquardtOptions options_;
};

}  // namespace

std::shared_ptr<const Optimizer> make_levenberg_marquardt(
    const LevenbergMarquardtOptions& options) {
  return std::make_shared<const LevenbergMarquardt>(options);
}

}  // namespace odeon
