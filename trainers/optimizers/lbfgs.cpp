#include <algorithm>

#include "odeon/trainers/optimizers/optimizer.h"

namespace odeon {
namespace {

double dot_product(const Tensor& a, const Tensor& b) { return a.dot(b).item<double>(); }

struct LinePoint {
  double step = 0;
  double slope = NAN;
  Evaluation at;
};

/// The minimum of the cubic through two points, kept well inside them; the middle if there is none.
double interpolate_step(const LinePoint& a, const LinePoint& b) {
  const double sum = a.slope + b.slope - 3 * (a.at.loss - b.at.loss) / (a.step - b.step);
  const double root = std::copysign(std::sqrt(sum * sum - a.slope * b.slope), b.step - a.step);
  const double share = 1 - (b.slope + root - sum) / (b.slope - a.slope + 2 * root);
  return std::lerp(a.step, b.step, std::isfinite(share) ? std::clamp(share, 0.1, 0.9) : 0.5);
}

/// A point that meets the strong Wolfe conditions, or else the lowest found.
Evaluation search_line(Objective& objective, double decay, const Evaluation& start,
                       const Tensor& direction) {
  constexpr double kDecrease = 1e-4;
  constexpr double kFlattening = 0.9;
  constexpr int kMostTrials = 60;
  const double start_slope = dot_product(start.gradient, direction);
  LinePoint low{0, start_slope, start};
  std::optional<LinePoint> high;
  double step = 1;
  for (int trial = 0; trial < kMostTrials && step != low.step && start_slope < 0; ++trial) {
    LinePoint next{step, NAN,
                   objective.evaluate(at::add(start.point, direction, step), true, decay)};
    if (next.at.is_finite()) next.slope = dot_product(next.at.gradient, direction);
    // Phrased so that NaN counts as too far.
    if (!(next.at.loss <= start.loss + kDecrease * step * start_slope &&
          next.at.loss < low.at.loss)) {
      high = next;
    } else if (std::abs(next.slope) <= -kFlattening * start_slope) {
      return next.at;
    } else {
      if (next.slope * (high ? high->step - low.step : 1) >= 0) high = low;
      low = next;
    }
    step = high ? interpolate_step(low, *high) : 4 * step;
    if (high && std::abs((high->step - low.step) * start_slope) < 1e-16 * std::abs(start.loss))
      break;
  }
  return low.at;
}

class Lbfgs final : public Optimizer {
 public:
  explicit Lbfgs(LbfgsOptions options) : options_(std::move(options)) {
    options_.place.require(options_.iterations >= 0 && options_.weight_decay >= 0,
                           "iterations and weight_decay cannot be negative");
    options_.place.require(options_.history >= 1 && options_.history <= 1000,
                           "history must be from 1 to 1000, got {}", options_.history);
  }

  std::string name() const override { return "lbfgs"; }
  int64_t iterations() const override { return options_.iterations; }

  Evaluation begin(Objective& objective, const Tensor& point) const override {
    return objective.evaluate(point, true, options_.weight_decay);
  }

  std::optional<std::string> step(Objective& objective, Evaluation& current, int64_t iteration,
                                  Archive& memory) const override {
    if (iteration == 0) {
      for (const auto* name : {"moves", "changes"})
        memory.tensors[name] = current.point.new_zeros({options_.history, current.point.numel()});
      memory.set("pairs", 0);
    }
    // Each move times each change that is no older.
    if (!memory.tensors.contains("products"))
      memory.tensors["products"] = memory.at("moves").mm(memory.at("changes").t());
    if (!current.gradient.any().item<bool>()) return "converged";
    auto next =
        search_line(objective, options_.weight_decay, current, direction(current.gradient, memory));
    if (next.loss >= current.loss && memory.number("pairs") > 0) {
      memory.set("pairs", 0);
      next = search_line(objective, options_.weight_decay, current,
                         direction(current.gradient, memory));
    }
    if (next.loss >= current.loss) return "no_progress";
    remember(next.point - current.point, next.gradient - current.gradient, memory);
    current = std::move(next);
    return std::nullopt;
  }

 private:
  void remember(const Tensor& move, const Tensor& change, Archive& memory) const {
    const double curvature = dot_product(move, change);
    if (!(curvature >
          1e-10 * std::sqrt(dot_product(move, move)) * std::sqrt(dot_product(change, change))))
      return;
    const auto slot = static_cast<int64_t>(memory.number("pairs")) % options_.history;
    memory.at("moves")[slot].copy_(move);
    memory.at("changes")[slot].copy_(change);
    memory.at("products").select(1, slot).copy_(memory.at("moves").mv(change));
    memory.set("pairs", memory.number("pairs") + 1);
  }

  /// The two-loop recursion, with each loop as a triangular solve (Byrd, Nocedal and Schnabel
  /// 1994).
  Tensor direction(const Tensor& gradient, const Archive& memory) const {
    const auto pairs = static_cast<int64_t>(memory.number("pairs"));
    if (pairs == 0) return -0.1 * gradient / gradient.abs().max();
    const auto& moves = memory.at("moves");
    const auto& changes = memory.at("changes");
    const auto oldest = std::max<int64_t>(pairs - options_.history, 0);
    const auto slots =
        at::arange(oldest, pairs, gradient.options().dtype(at::kLong)).remainder(options_.history);
    const auto products = memory.at("products").index_select(0, slots).index_select(1, slots);
    const auto times = [&](const Tensor& rows, const Tensor& vector) {
      return rows.mv(vector).index_select(0, slots).unsqueeze(1);
    };
    const auto combination = [&](const Tensor& rows, const Tensor& shares) {
      return rows.t().mv(rows.new_zeros({rows.size(0)}).index_copy_(0, slots, shares.squeeze(1)));
    };
    const auto shares = at::linalg_solve_triangular(products, -times(moves, gradient), true);
    const auto newest = changes[(pairs - 1) % options_.history];
    const auto scaled =
        (-gradient - combination(changes, shares)) * (products[-1][-1] / newest.dot(newest));
    const auto left = products.diagonal().unsqueeze(1) * shares - times(changes, scaled);
    return scaled + combination(moves, at::linalg_solve_triangular(products.t(), left, false));
  }

  LbfgsOptions options_;
};

}  // namespace

std::shared_ptr<const Optimizer> make_lbfgs(const LbfgsOptions& options) {
  return std::make_shared<const Lbfgs>(options);
}

}  // namespace odeon
