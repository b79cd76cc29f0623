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

/// Solves `matrix x = b` for each row of the batch, by Gauss-Jordan elimination. It needs no
/// pivoting: the matrix tends to the identity as the step shrinks, and a poor solve fails the step.
class Elimination {
 public:
  /// `columns[j]` is `[batch, n]`.
  explicit Elimination(std::vector<Tensor> columns) {
    const auto count = std::ssize(columns);
    for (int64_t j = 0; j < count; ++j) {
      const auto pivot = columns[j].narrow(1, j, 1);
      multipliers_.push_back(
          at::cat({columns[j].slice(1, 0, j), -at::ones_like(pivot), columns[j].slice(1, j + 1)},
                  1) /
          pivot);
      for (int64_t later = j + 1; later < count; ++later)
        columns[later] = eliminate(columns[later], j);
    }
  }

  Tensor solve(Tensor b) const {
    for (int64_t j = 0; j < std::ssize(multipliers_); ++j) b = eliminate(b, j);
    return b;
  }

 private:
  Tensor eliminate(const Tensor& column, int64_t j) const {
    const auto element = column.narrow(1, j, 1);
    return at::cat({column.slice(1, 0, j), at::zeros_like(element), column.slice(1, j + 1)}, 1) -
           multipliers_[j] * element;
  }

  std::vector<Tensor> multipliers_;
};

StepResult rosenbrock_step(const Method& method, const Rate& rate, const Tensor& state,
                           const Tensor& h) {
  const auto count = state.size(1);
  const auto directions = at::eye(count + 1, at::kDouble);
  const Variable point(at::cat({state, at::zeros_like(h)}, 1));
  const auto first = rate(point.value().narrow(1, count, 1), point.value().narrow(1, 0, count));
  const auto along = [&](int64_t j) {
    return point.derivative(first, directions[j].expand({state.size(0), -1}));
  };
  std::vector<Tensor> columns;
  for (int64_t j = 0; j < count; ++j)
    columns.push_back(directions[j].narrow(0, 0, count) - method.gamma * h * along(j));
  const Elimination matrix(columns);
  const auto drift = along(count);

  std::vector<Tensor> k;
  for (size_t i = 0; i < method.c.size(); ++i) {
    const auto f =
        i == 0 ? first : rate(at::full_like(h, method.c[i]), weighted_sum(state, method.a[i], k));
    const auto forcing = h * weighted_sum(f, {method.drift[i]}, {drift});
    k.push_back(matrix.solve(method.gamma * weighted_sum(forcing, method.coupling[i], k)));
  }
  return {weighted_sum(state, method.b, k), weighted_sum({}, method.error, k),
          h.new_zeros({h.size(0), 2})};
}

StepResult runge_kutta_step(const Method& method, const Rate& rate, const Tensor& state,
                            const Tensor& h, bool estimate) {
  std::vector<Tensor> stages;
  std::vector<Tensor> k;
  for (size_t i = 0; i < (estimate ? method.c : method.b).size(); ++i) {
    stages.push_back(weighted_sum(state, method.a[i], k));
    k.push_back(h * rate(at::full_like(h, method.c[i]), stages.back()));
  }
  // Summing the increments first loses less to rounding than adding each to the state.
  StepResult result{state + weighted_sum({}, method.b, k)};
  if (!estimate) return result;
  result.error = weighted_sum({}, method.error, k);
  result.stiffness = h.new_zeros({h.size(0), 2});
  if (!method.bulge.empty())
    result.dense = at::cat({k.front(), k.back(), weighted_sum({}, method.bulge, k)}, 1);
  // Two stages at one time differ only through the state (Hairer and Wanner, section IV.2).
  if (const auto last = k.size() - 1; method.c[last] == method.c[last - 1]) {
    const auto distance = [&](const std::vector<Tensor>& x) {
      return (x[last] - x[last - 1]).square().sum(1, true);
    };
    result.stiffness = at::cat({distance(k), distance(stages)}, 1);
  }
  return result;
}

}  // namespace

StepResult plain_step(const Method& method, const Rate& rate, const Tensor& state,
                      const Tensor& h) {
  return method.is_stiff() ? rosenbrock_step(method, rate, state, h)
                           : runge_kutta_step(method, rate, state, h, false);
}

StepResult estimated_step(const Method& method, const Rate& rate, const Tensor& state,
                          const Tensor& h) {
  if (method.is_stiff()) return rosenbrock_step(method, rate, state, h);
  if (!method.error.empty()) return runge_kutta_step(method, rate, state, h, true);
  auto halves = state;
  for (const double start : {0.0, 0.5}) {
    const Rate in_half = [&](const Tensor& fraction, const Tensor& y) {
      return rate(start + 0.5 * fraction, y);
    };
    halves = plain_step(method, in_half, halves, 0.5 * h).state;
  }
  const auto error =
      (halves - plain_step(method, rate, state, h).state) / (std::pow(2, method.order) - 1);
  return {halves + error, error, h.new_zeros({h.size(0), 2})};
}

Tensor with_continuous_adjoint(const std::function<Tensor(const Rate&, const Tensor&)>& step,
                               const Rate& rate, const Tensor& state, const Tensor& h) {
  const auto begin = state.detach();
  const auto end = step(rate, begin).detach();
  const HermiteCubic<Tensor> path{begin, end, (h * rate(at::zeros_like(h), begin)).detach(),
                                  (h * rate(at::ones_like(h), end)).detach()};
  const auto moved_to = [](const Tensor& value, const Tensor& x) {
    return value + (x - x.detach());
  };
  const Rate linearised = [&](const Tensor& fraction, const Tensor& stage) {
    return rate(fraction, moved_to(path(fraction), stage));
  };
  return moved_to(end, step(linearised, state));
}

}  // namespace odeon
