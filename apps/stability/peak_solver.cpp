#include "odeon/apps/stability/peak_solver.h"

#include <algorithm>

namespace odeon {
namespace {

/// A surrogate's steps are long, so its peaks are looked for in this many parts of each.
constexpr int kPartsOfLongSteps = 4;

/// The top of the parabola through three values at even distances.
Tensor top_of(const Tensor& begin, const Tensor& middle, const Tensor& end) {
  const auto bend = 2 * middle - begin - end;
  return at::where((end - begin).abs() < 2 * bend, middle + (end - begin).square() / (8 * bend),
                   at::maximum(begin, end));
}

/// The carry is the replay's, and then the peak so far.
Step peak_step(const Scheme& scheme, Port angles) {
  const Replay replay(scheme);
  auto step = replay.step();
  ++step.columns.carry;
  step.function = [=, advance = step.function](const StepInputs& in) {
    const auto carry = in.carry.slice(1, 0, -1);
    const auto next = advance({carry, in.fitted, in.fixed, in.signals});
    const auto before = replay.carry().state(carry);
    const auto after = replay.carry().state(next);
    const auto span = replay.span(in);
    const auto fraction = replay.fraction(in);
    const auto rate = [&](const Tensor& share, const Tensor& state) {
      return scheme.dynamics->rate(span.at(share, state));
    };
    const auto path = hermite_cubic(angles(before), angles(after), fraction * span.h(),
                                    angles(rate(at::zeros_like(fraction), before)),
                                    angles(rate(fraction, after)));
    const int points = 2 * (scheme.dynamics->ode().flow.advance ? kPartsOfLongSteps : 1);
    const auto separation_at = [&](int i) {
      if (i == 0 || i == points) return separation(angles(i == 0 ? before : after));
      return separation(path(at::full_like(fraction, 1.0 * i / points)));
    };
    auto peak = in.carry.slice(1, -1);
    for (int i = 0; i < points; i += 2) {
      const auto reached = top_of(separation_at(i), separation_at(i + 1), separation_at(i + 2));
      // Unlike a maximum, this keeps the peak when a run turns into NaN.
      peak = at::where(reached > peak, reached, peak);
    }
    return at::cat({next, peak}, 1);
  };
  return step;
}

}  // namespace

Tensor separation(const Tensor& angles) {
  return angles.size(1) == 1 ? angles.abs() : angles.amax(1, true) - angles.amin(1, true);
}

PeakSolver::PeakSolver(Ode ode, Port angles, const SolverOptions& options,
                       const Execution& execution)
    : planner_(std::move(ode), options, execution),
      scan_(peak_step(planner_.scheme(false), angles), execution) {}

PeakSolver::Results PeakSolver::solve(Task& task, const Tensor& initial, const Tensor& fitted) {
  const at::NoGradGuard no_gradients;
  const auto plan = planner_.plan(task, initial, fitted, true);
  const Replay replay(planner_.scheme(false));
  const auto carries = plan->replay([&](const Leg& leg) {
    return scan_.run(at::constant_pad_nd(replay.carry_of(leg.own_rows(initial)), {0, 1}),
                     leg.own_rows(fitted), leg.schedule);
  });
  // A replay stands still where its march failed.
  const auto& marched = plan->solution.states;
  return {marched.defined() ? marched : replay.carry().state(carries), carries.select(1, -1)};
}

std::vector<Synchronism> PeakSolver::Results::verdicts(double limit) const {
  std::vector<Synchronism> found;
  const auto rows = states.accessor<double, 2>();
  for (int64_t n = 0; const double peak : to_vector(peaks)) {
    const std::span state(rows[n++].data(), states.size(1));
    const bool is_finite = std::ranges::all_of(state, [](double y) { return std::isfinite(y); });
    found.push_back(peak > limit ? Synchronism::Unstable
                                 : (is_finite ? Synchronism::Stable : Synchronism::Unknown));
  }
  return found;
}

FirstLoss first_loss(int64_t from, int64_t count, int64_t batch,
                     const std::function<std::vector<Synchronism>(int64_t, int64_t)>& verdicts) {
  for (auto first = from; first < count; first += batch) {
    for (auto position = first;
         const auto verdict : verdicts(first, std::min(batch, count - first))) {
      if (verdict != Synchronism::Stable) return {position, verdict};
      ++position;
    }
  }
  return {count, Synchronism::Stable};
}

}  // namespace odeon
