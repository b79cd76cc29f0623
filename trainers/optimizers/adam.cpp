#include <algorithm>
#include <numbers>

#include "odeon/trainers/optimizers/optimizer.h"

namespace odeon {
namespace {

class Adam final : public Optimizer {
 public:
  explicit Adam(AdamOptions options) : options_(std::move(options)) {
    const auto& place = options_.place;
    place.require(options_.iterations >= 0 && options_.batch >= 0 && options_.weight_decay >= 0,
                  "iterations, batch and weight_decay cannot be negative");
    place.require(options_.learning_rate > 0, "learning_rate must be positive, got {}",
                  options_.learning_rate);
    place.require(options_.final_learning_rate.value_or(0) >= 0,
                  "final_learning_rate cannot be negative");
  }

  std::string name() const override { return "adam"; }
  int64_t iterations() const override { return options_.iterations; }
  int64_t batch() const override { return options_.batch; }
  bool keeps_best() const override { return options_.batch == 0; }

  Evaluation begin(Objective& objective, const Tensor& point) const override {
    return evaluate(objective, point, 0);
  }

  std::optional<std::string> step(Objective& objective, Evaluation& current, int64_t iteration,
                                  Archive& memory) const override {
    if (iteration == 0) {
      memory.tensors["moments"] = current.point.new_zeros({2, current.point.numel()});
      memory.set("setbacks", 0);
      // Epsilon scales with the first gradient, so that a tiny loss trains like a large one.
      memory.set("epsilon", std::max(1e-8 * current.gradient.abs().max().item<double>(), 1e-300));
    }
    const auto direction = update_moments(current.gradient, iteration, memory);
    for (auto setbacks = static_cast<int>(memory.number("setbacks")); setbacks < kMostSetbacks;
         memory.set("setbacks", ++setbacks)) {
      auto next = evaluate(
          objective, at::add(current.point, direction, -rate(iteration) / std::exp2(setbacks)),
          iteration + 1);
      if (!next.is_finite()) continue;
      current = std::move(next);
      return std::nullopt;
    }
    return "no_progress";
  }

 private:
  static constexpr double kMeanDecay = 0.9;
  static constexpr double kSquareDecay = 0.999;
  static constexpr int kMostSetbacks = 40;

  Evaluation evaluate(Objective& objective, const Tensor& point, int64_t round) const {
    if (options_.batch > 0) objective.loss().draw_batch(options_.batch, round);
    return objective.evaluate(point, true, options_.weight_decay);
  }

  double rate(int64_t iteration) const {
    const double progress =
        static_cast<double>(iteration) / static_cast<double>(options_.iterations);
    return std::lerp(options_.final_learning_rate.value_or(options_.learning_rate),
                     options_.learning_rate, (1 + std::cos(std::numbers::pi * progress)) / 2);
  }

  /// Gives the direction. Torch's kernel, which is one operation on any device, leaves that in a
  /// parameter that starts at zero and moves at the rate -1.
  static Tensor update_moments(const Tensor& gradient, int64_t iteration, const Archive& memory) {
    const auto moments = memory.at("moments").unbind();
    const auto steps = at::full({}, iteration + 1, gradient.options().dtype(at::kFloat));
    auto direction = at::zeros_like(gradient);
    at::_fused_adam_({direction}, {gradient}, {moments[0]}, {moments[1]}, {}, {steps}, /*lr=*/-1.0,
                     kMeanDecay, kSquareDecay, /*weight_decay=*/0, memory.number("epsilon"),
                     /*amsgrad=*/false, /*maximize=*/false);
    return direction;
  }

  AdamOptions options_;
};

}  // namespace

std::shared_ptr<const Optimizer> make_adam(const AdamOptions& options) {
  return std::make_shared<const Adam>(options);
}

}  // namespace odeon
