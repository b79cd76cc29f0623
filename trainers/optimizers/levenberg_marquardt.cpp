#include <algorithm>

#include "odeon/trainers/optimizers/optimizer.h"
#include "odeon/trainers/uncertainty.h"

namespace odeon {
namespace {

double tune(const char* name, double value) {
  const char* v = std::getenv(name);
  return v ? std::atof(v) : value;
}

class LevenbergMarquardt final : public Optimizer {
 public:
  explicit LevenbergMarquardt(LevenbergMarquardtOptions options) : options_(std::move(options)) {
    options_.place.require(options_.iterations >= 0 && options_.weight_decay.value_or(0) >= 0 &&
                               options_.tolerance >= 0,
                           "iterations, weight_decay and tolerance cannot be negative");
  }

  std::string name() const override { return "levenberg_marquardt"; }
  int64_t iterations() const override { return options_.iterations; }
  int64_t validation_interval() const override { return 1; }

  Evaluation begin(Objective& objective, const Tensor& point) const override {
    options_.place.require(
        point.numel() <= kMostDenseVariables,
        "Levenberg-Marquardt takes at most {} variables, and there are {}; use adam or lbfgs",
        kMostDenseVariables, point.numel());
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
      memory.set("damping", tune("D0", 1e-3) * stiffest);
      memory.set("stalls", 0);
    }
    const auto weights = current.point.narrow(0, 0, objective.decayed());
    const double decay =
        options_.weight_decay ? *options_.weight_decay : noise_decay(equations, weights);
    const auto penalised = [&](const Evaluation& at) {
      return at.loss + decay * at.point.narrow(0, 0, weights.numel()).square().sum().item<double>();
    };
    equations.matrix.diagonal().narrow(0, 0, weights.numel()) += decay;
    equations.gradient.narrow(0, 0, weights.numel()).add_(weights, decay);

    const double before = penalised(current);
    double damping = memory.number("damping");
    for (int trial = 1; trial <= kMostTrials; damping *= std::exp2(trial++)) {
      const DampedSystem system(equations.matrix, damping);
      if (!system.is_positive_definite()) continue;
      const auto move = system.solve(-equations.gradient);
      const auto promised = move.dot(damping * move - equations.gradient).item<double>();
      if (promised <= 1e-14 * before) return "converged";
      auto next = objective.evaluate(current.point + move, false);
      // Where the valley curves, the step leaves it. Solving the same equations for the residuals
      // that the step found leads back, at the price of a solve and no new Jacobian.
      for (int i = 0;
           i < tune("NC", 3) && next.is_finite() && before - penalised(next) < 0.9 * promised;
           ++i) {
        auto slope = equations.project(objective.loss().residuals());
        if (!slope.defined()) break;
        slope.narrow(0, 0, weights.numel()).add_(next.point.narrow(0, 0, weights.numel()), decay);
        auto corrected = objective.evaluate(
            next.point -
                system.solve(slope + tune("FX", 1) * damping * (next.point - current.point)),
            false);
        if (!(penalised(corrected) < penalised(next))) break;
        next = std::move(corrected);
      }
      const double gain = before - penalised(next);
      if (!(gain > 0)) continue;
      memory.set("damping", std::max(damping * std::max(tune("SH", 0.1),
                                                        1 - std::pow(2 * gain / promised - 1, 3)),
                                     1e-16 * stiffest));
      // A short step that does all it promised is held back by the damping, not by a minimum.
      const bool stalled =
          gain < options_.tolerance * before &&
          (gain < 0.9 * promised || damping * move.dot(move).item<double>() < 0.1 * promised);
      memory.set("stalls", stalled ? memory.number("stalls") + 1 : 0);
      current = std::move(next);
      return std::nullopt;
    }
    return "no_progress";
  }

 private:
  static constexpr int kMostTrials = 12;
  static constexpr double kStallsToStop = 3;

  LevenbergMarquardtOptions options_;
};

}  // namespace

std::shared_ptr<const Optimizer> make_levenberg_marquardt(
    const LevenbergMarquardtOptions& options) {
  return std::make_shared<const LevenbergMarquardt>(options);
}

}  // namespace odeon
