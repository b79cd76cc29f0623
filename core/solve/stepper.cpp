#include "odeon/core/solve/stepper.h"

#include <cmath>

#include "odeon/core/compile/step.h"

namespace odeon {
namespace {

/// `start + sum_i weights[i] terms[i]`; `start` may be undefined.
Tensor weighted_sum(Tensor start, const Method::Row& weights, const std::vector<Tensor>& terms) {
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] != 0)
      start = start.defined() ? at::add(start, terms[i], weights[i]) : weights[i] * terms[i];
  }
  return start;
}

/// `state + h sum_i weights[i] k[i]`. The next stage waits for the last term, so that is added in
/// one operation.
Tensor stage_state(const Tensor& state, const Tensor& h, Method::Row weights,
                   const std::vector<Tensor>& k) {
  if (weights.empty()) return state;
  const auto last = (weights.back() * h) * k[weights.size() - 1];
  weights.pop_back();
  const auto earlier = weighted_sum({}, weights, k);
  return (earlier.defined() ? state + h * earlier : state) + last;
}

StepResult combine_stages(const Method& method, const std::vector<Tensor>& k, const Tensor& state,
                          const Tensor& h, StepNeeds needs) {
  // Summing the increments first loses less to rounding than adding each to the state.
  const auto slope = weighted_sum({}, method.b, k);
  StepResult result{state + h * slope, k[0], {state, h, slope}};
  if (needs.error) result.error = h * weighted_sum({}, method.error, k);
  for (const auto& row : needs.interpolant ? method.bends : std::vector<Method::Row>{})
    result.interpolant.bends.push_back(weighted_sum({}, row, k));
  return result;
}

StepResult rosenbrock_step(const Method& method, const Rate& rate, const Tensor& state,
                           const Tensor& h, StepNeeds needs, const Sparsity* sparsity) {
  const Variable start(state);
  const Variable fraction(at::zeros_like(h));
  const auto first = rate(fraction.value(), start.value());
  const IterationMatrix matrix(start, first, method.gamma, h, sparsity);
  const auto drift = fraction.derivative(first, at::ones_like(h));

  std::vector<Tensor> k;
  for (size_t i = 0; i < method.c.size(); ++i) {
    const auto f =
        i == 0 ? first : rate(at::full_like(h, method.c[i]), stage_state(state, h, method.a[i], k));
    k.push_back(matrix.solve(weighted_sum(f, {method.drift[i]}, {drift}),
                             weighted_sum({}, method.coupling[i], k)));
  }
  auto result = combine_stages(method, k, state, h, needs);
  result.first_rate = first;
  if (!needs.error || !needs.interpolant) return result;
  // A stiff state is right at the end of however long a step, which says nothing of the middle. The
  // defect there, through the step's own matrix, is about the interpolant's error.
  const auto& path = result.interpolant;
  const auto middle = at::full_like(h, 0.5);
  const auto path_rate =
      weighted_sum(path.slope, {0, 0.25, path.bends.size() > 2 ? 0.25 : 0}, path.bends);
  const auto miss = h * matrix.solve(rate(middle, path(middle)), -path_rate);
  result.error = at::where(miss.abs() > result.error.abs(), miss, result.error);
  return result;
}

StepResult runge_kutta_step(const Method& method, const Rate& rate, const Tensor& state,
                            const Tensor& h, StepNeeds needs) {
  std::vector<Tensor> stages;
  std::vector<Tensor> k;
  for (size_t i = 0; i < (needs.error || needs.interpolant ? method.c : method.b).size(); ++i) {
    stages.push_back(stage_state(state, h, method.a[i], k));
    k.push_back(rate(at::full_like(h, method.c[i]), stages.back()));
  }
  auto result = combine_stages(method, k, state, h, needs);
  if (const auto last = k.size() - 1; needs.error && method.c[last] == method.c[last - 1])
    result.stage_gaps = at::cat({k[last] - k[last - 1], stages[last] - stages[last - 1]}, 1);
  return result;
}

StepResult doubled_step(const Method& method, const Rate& rate, const Tensor& state,
                        const Tensor& h) {
  const auto half_from = [&](double start, const Tensor& y) {
    const Rate in_half = [&](const Tensor& fraction, const Tensor& stage) {
      return rate(start + 0.5 * fraction, stage);
    };
    return take_step(method, in_half, y, 0.5 * h);
  };
  const auto first = half_from(0, state);
  const auto second = half_from(0.5, first.state);
  const auto halves = 0.5 * (first.interpolant.slope + second.interpolant.slope);
  const auto correction = (halves - take_step(method, rate, state, h).interpolant.slope) /
                          (std::pow(2, method.order) - 1);
  const auto slope = halves + correction;
  // The quartic with the rates at the start and in the middle, through the middle and the end.
  const auto at_start = first.first_rate - slope;
  const auto by_value = 2 * (first.interpolant.slope + correction - slope) - at_start;
  const auto by_rate = 4 * (second.first_rate - slope);
  return {state + h * slope,
          first.first_rate,
          {state, h, slope, {at_start, 4 * by_value - by_rate, 2 * by_rate - 4 * by_value}},
          h * correction};
}

}  // namespace

Tensor largest_eigenvalue(const Tensor& stage_gaps) {
  const auto gaps = stage_gaps.chunk(2, 1);
  return (gaps[0].square().sum(1, true) / gaps[1].square().sum(1, true)).sqrt();
}

Tensor Interpolant::operator()(const Tensor& fraction) const {
  if (bends.empty()) return begin + h * fraction * slope;
  auto bend = bends.back();
  for (auto j = bends.size() - 1; j-- > 0;) bend = bends[j] + fraction * bend;
  return begin + h * fraction * (slope + (1 - fraction) * bend);
}

Interpolant hermite_cubic(const Tensor& begin, const Tensor& end, const Tensor& h,
                          const Tensor& begin_rate, const Tensor& end_rate) {
  const auto rise = end - begin;
  const auto at_start = h * begin_rate - rise;
  return {begin, at::ones_like(h), rise, {at_start, rise - h * end_rate - at_start}};
}

StepResult take_step(const Method& method, const Rate& rate, const Tensor& state, const Tensor& h,
                     StepNeeds needs, const Sparsity* sparsity) {
  if (method.is_stiff()) return rosenbrock_step(method, rate, state, h, needs, sparsity);
  if (needs.error && method.error.empty()) return doubled_step(method, rate, state, h);
  return runge_kutta_step(method, rate, state, h, needs);
}

Rate linearised_along(const Rate& rate, const Tensor& begin, const Tensor& end, const Tensor& h) {
  const auto path =
      hermite_cubic(begin, end, h, rate(at::zeros_like(h), begin), rate(at::ones_like(h), end));
  return [rate, path](const Tensor& fraction, const Tensor& stage) {
    return rate(fraction, with_gradient_of(stage, path(fraction)));
  };
}

}  // namespace odeon
