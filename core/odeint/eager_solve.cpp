#include "odeon/core/odeint/eager_solve.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "odeon/core/odeint/fixed_grid.h"
#include "odeon/core/odeint/named_methods.h"
#include "odeon/core/odeint/parts.h"
#include "odeon/core/solve/resolution.h"
#include "odeon/core/solve/stepper.h"

namespace odeon::odeint {
namespace {

/// dy/dt for all states in one row, `[1, states]`.
using FlatFunction = std::function<Tensor(const Tensor& t, const Tensor& y)>;

Tensor take_fixed_steps(const FlatFunction& f, Tensor state, const Tensor& times,
                        const Options& options) {
  const auto& method = *method_named(options.method).table;
  const FixedGrid grid(times, options);
  const auto nodes = grid.nodes().unbind();
  Parts states;
  Parts rates;
  for (int64_t node = 0; const auto needed : grid.needed()) {
    for (; node < needed; ++node) {
      const auto h = nodes[node + 1] - nodes[node];
      const Rate rate = [&](const Tensor& fraction, const Tensor& y) {
        return f(nodes[node] + fraction * h, y);
      };
      state = take_step(method, rate, state, h).state;
    }
    states.push_back(state);
    if (options.is_cubic) rates.push_back(f(nodes[node], state));
  }
  return grid.interpolate(at::stack(states), options.is_cubic ? at::stack(rates) : Tensor());
}

/// Step control as in Hairer, Norsett and Wanner, Solving Ordinary Differential Equations I,
/// section II.4, with one step for all states.
class SharedSteps {
 public:
  SharedSteps(FlatFunction f, Tensor state, const Tensor& times, const Options& options,
              std::vector<int64_t> judged_sizes)
      : f_(std::move(f)),
        options_(options),
        method_(method_named(options.method)),
        judged_sizes_(std::move(judged_sizes)),
        times_(times.to(at::kDouble)),
        outputs_(numbers_in(times)),
        start_shift_(times_[0] - outputs_[0]),
        time_(outputs_[0]),
        state_(std::move(state)) {
    stops_.insert(options.control.step_t.begin(), options.control.step_t.end());
    stops_.insert(options.control.jump_t.begin(), options.control.jump_t.end());
    stops_.insert(outputs_.back());
  }

  Tensor run() {
    const auto& control = options_.control;
    results_ = {state_};
    rate_ = rate_at(beside_jump(time_, INFINITY), state_);
    double h = control.first_step ? *control.first_step : first_step();
    for (int64_t attempts = 0; time_ < outputs_.back(); ++attempts) {
      if (attempts >= options_.max_num_steps.value_or(INT64_MAX))
        fail(fmt::format("max_num_steps = {} were not enough", attempts));
      h = std::min(std::max(h, control.min_step), options_.max_step.value_or(INFINITY));
      if (!(h > kShortestStep * std::abs(time_)))
        fail("the step shrank to nothing, as it does where a solution blows up or func gives NaN");
      const double from = time_;
      const double to = std::min(from + h, *stops_.upper_bound(from));
      const auto known = results_.size();
      const double next = (to - from) * growth(attempt(to, h <= control.min_step));
      // A step that was cut short at a stop says little against a longer one.
      h = time_ == to ? std::max(h, next) : next;
      if (results_.size() > known) attempts = -1;
    }
    return at::cat(results_).unsqueeze(1);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw NumericalError(
        fmt::format("the solve failed after {:.7g} units of time: {}", time_ - outputs_[0], cause));
  }

  /// Steps keep their distance from the start, and so move with it.
  Tensor time_tensor(double time) const {
    return start_shift_.requires_grad() ? start_shift_ + time
                                        : at::scalar_tensor(time, at::kDouble);
  }

  Tensor rate_at(double time, const Tensor& state) const { return f_(time_tensor(time), state); }

  bool jumps_at(double time) const { return std::ranges::contains(options_.control.jump_t, time); }

  /// The time itself or, at a jump, the nearest one on this side that the function can tell apart.
  double beside_jump(double time, double side) const {
    if (!jumps_at(time)) return time;
    const auto as_time = [&](double value) {
      return as_time_for(at::scalar_tensor(value, at::kDouble), state_);
    };
    return as_time(time).nextafter(as_time(side)).item<double>();
  }

  /// The largest root mean square of a part; infinite if one is NaN.
  double norm(const Tensor& values) const {
    double largest = 0;
    for (int64_t first = 0; const auto size : judged_sizes_) {
      const auto length = at::linalg_vector_norm(values.narrow(1, first, size)).item<double>();
      if (std::isnan(length)) return INFINITY;
      largest = std::max(largest, length / std::sqrt(std::max<double>(size, 1)));
      first += size;
    }
    return largest;
  }

  Tensor tolerance_for(const Tensor& size) const {
    // Without the floor, a state that rests at zero would have an error of 0 / 0.
    return options_.rtol * size + std::max(options_.atol, 1e-37);
  }

  double first_step() const {
    const auto state = state_.detach();
    const auto rate = rate_.detach();
    const auto tolerance = tolerance_for(state.abs());
    const double size = norm(state / tolerance);
    const double speed = norm(rate / tolerance);
    const double guess = std::min(std::min(size, speed) < 1e-5 ? 1e-6 : 0.01 * size / speed,
                                  outputs_.back() - time_);
    const auto next_rate = rate_at(time_ + guess, state + guess * rate).detach();
    const double curvature = norm((next_rate - rate) / tolerance) / guess;
    const double change = std::max(speed, curvature);
    const double accurate = change <= 1e-15 || change == INFINITY
                                ? 1e-6
                                : std::pow(0.01 / change, 1.0 / method_.table->order);
    return std::min(100 * guess, accurate);
  }

  double growth(double error_ratio) const {
    const auto& control = options_.control;
    const double best = control.safety * std::pow(error_ratio, -1.0 / method_.table->order);
    return std::min(control.ifactor, std::max(best, error_ratio < 1 ? 1 : control.dfactor));
  }

  /// Takes the step if its error allows, and gives that error as a share of the tolerance.
  double attempt(double to, bool must_accept) {
    const auto& method = *method_.table;
    const double h = to - time_;
    // The last stage of one step is the first of the next.
    Tensor last_rate;
    const Rate rate = [&, stage = size_t{0}](const Tensor&, const Tensor& y) mutable {
      const double fraction = method.c[stage++];
      if (fraction == 0) return rate_;
      return last_rate =
                 rate_at(fraction == 1 ? beside_jump(to, -INFINITY) : time_ + fraction * h, y);
    };
    const auto first_output = std::ranges::upper_bound(outputs_, time_) - outputs_.begin();
    const auto end_of_outputs = std::ranges::upper_bound(outputs_, to) - outputs_.begin();
    const bool has_outputs = first_output < end_of_outputs;
    const auto step = take_step(method, rate, state_, at::scalar_tensor(h, at::kDouble),
                                {.error = true, .interpolant = has_outputs});
    const auto size = at::maximum(state_.detach().abs(), step.state.detach().abs());
    const double ratio = norm(step.error.detach() / tolerance_for(size)) / method_.error_scale;
    if (ratio > 1 && !must_accept) return ratio;

    if (has_outputs) {
      const auto fractions =
          (times_.slice(0, first_output, end_of_outputs) - time_tensor(time_)) / h;
      results_.push_back(step.interpolant(as_time_for(fractions, state_).unsqueeze(1)));
    }
    time_ = to;
    state_ = step.state;
    rate_ = jumps_at(to) ? rate_at(beside_jump(to, INFINITY), state_) : last_rate;
    return ratio;
  }

  FlatFunction f_;
  const Options& options_;
  const NamedMethod& method_;
  std::vector<int64_t> judged_sizes_;
  Tensor times_;
  std::vector<double> outputs_;
  std::set<double> stops_;
  Tensor start_shift_;  ///< Zero, with the gradient of the first time.
  double time_;
  Tensor state_, rate_;
  Parts results_;  ///< `[times, states]` for each step that has any.
};

}  // namespace

Parts solve_eagerly(const Function& f, const Parts& y0, const Tensor& times, const Options& options,
                    size_t judged_parts) {
  const auto& method = method_named(options.method);
  require(!method.table->is_stiff(),
          "the method '{}' needs a func that can be compiled, states on the CPU and no options of "
          "step control",
          options.method);
  const auto shapes = shapes_of(y0);
  const FlatFunction flat = [&](const Tensor& time, const Tensor& y) {
    const auto parts = from_rows(y, shapes);
    return to_rows(like_states(f(as_time_for(time, y), parts), parts), 1);
  };
  if (method.has_fixed_steps)
    return from_rows(take_fixed_steps(flat, to_rows(y0, 1), times, options), shapes);
  std::vector<int64_t> judged_sizes;
  for (const auto& part : std::span(y0).first(std::min(judged_parts, y0.size())))
    judged_sizes.push_back(part.numel());
  return from_rows(SharedSteps(flat, to_rows(y0, 1), times, options, judged_sizes).run(), shapes);
}

}  // namespace odeon::odeint
