#include "odeon/core/solve/step_check.h"

#include <algorithm>
#include <numeric>

#include "odeon/core/compile/eager/placement.h"

namespace odeon {
namespace {

/// Suspects are examined in groups, since every step of each is kept.
constexpr double kMostKeptSteps = 1e6;

/// For each state: how far it moves over these rows.
std::vector<double> ranges_of(std::span<const double> first, std::span<const double> rows) {
  std::vector low(first.begin(), first.end());
  auto high = low;
  double largest = 1e-300;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!std::isfinite(rows[i])) continue;
    const auto state = i % low.size();
    low[state] = std::min(low[state], rows[i]);
    high[state] = std::max(high[state], rows[i]);
    largest = std::max(largest, std::abs(rows[i]));
  }
  for (size_t i = 0; i < low.size(); ++i)
    high[i] = std::max(high[i] - low[i], kLeastRange * largest);
  return high;
}

std::span<const double> rows_of(const Tensor& all, int64_t first, int64_t count) {
  return {all.const_data_ptr<double>() + first * all.size(1),
          static_cast<size_t>(count * all.size(1))};
}

/// A trajectory whose results move by much, if its range is what the results show of it.
struct Suspect {
  int64_t trajectory;
  int64_t first_result;
};

class StepCheck {
 public:
  StepCheck(OdeSolver& solver, const Trajectories& trajectories, const Tensor& initial,
            const Tensor& fitted, Solution& solution)
      : solver_(solver),
        trajectories_(trajectories),
        initial_(initial.contiguous()),
        fitted_(fitted),
        solution_(solution) {
    solution.states = solution.states.contiguous();
    // Steps may already be shorter than asked, to land on results and inputs.
    double longest = 0;
    for (int64_t n = 0; n < trajectories.courses->size(); ++n)
      longest =
          std::max(longest, (*trajectories.courses)[n].end - (*trajectories.courses)[n].start);
    const double step = solver.planner().scheme(false).options.longest_step(longest);
    Task halved{trajectories, std::min(step, longest / static_cast<double>(solution.steps)) / 2};
    finer_ = solver.solve(halved, initial, fitted).states.contiguous();
  }

  void run() {
    std::vector<bool> has_failed(trajectories_.size());
    for (const auto& failure : solution_.failures) has_failed[failure.episode] = true;
    std::vector<Suspect> suspects;
    solution_.step_error = 0;
    for (int64_t n = 0, first = 0; n < trajectories_.size();
         first += trajectories_.course(n++).outputs) {
      if (has_failed[n]) continue;
      const auto results = rows_of(finer_, first, trajectories_.course(n).outputs);
      const auto worst = worst_move({n, first}, ranges_of(rows_of(initial_, n, 1), results));
      worst.share > kPlainlyWrong ? suspects.push_back({n, first}) : note(worst.share);
    }
    const auto group =
        static_cast<size_t>(1 + kMostKeptSteps / static_cast<double>(solution_.steps));
    for (size_t first = 0; first < suspects.size(); first += group)
      examine(std::span(suspects).subspan(first, std::min(group, suspects.size() - first)));
    std::ranges::stable_sort(solution_.failures, {}, &Failure::episode);
  }

 private:
  struct Move {
    double share = 0;
    int64_t state = 0;
    int64_t first_wrong = -1;  ///< Among the trajectory's results.
  };

  void note(double share) {
    solution_.step_error = std::max(solution_.step_error.value_or(0), share);
  }

  Move worst_move(const Suspect& suspect, const std::vector<double>& ranges) const {
    const auto count = trajectories_.course(suspect.trajectory).outputs;
    const auto coarse = rows_of(solution_.states, suspect.first_result, count);
    const auto fine = rows_of(finer_, suspect.first_result, count);
    const auto states = std::ssize(ranges);
    Move worst;
    for (int64_t i = 0; i < std::ssize(fine); ++i) {
      const double share =
          std::isfinite(fine[i]) ? std::abs(coarse[i] - fine[i]) / ranges[i % states] : INFINITY;
      if (share > kPlainlyWrong && worst.first_wrong < 0) worst.first_wrong = i / states;
      if (share > worst.share) std::tie(worst.share, worst.state) = std::pair(share, i % states);
    }
    return worst;
  }

  /// Replays the suspects with a result after every step, and takes each step again in halves.
  void examine(std::span<const Suspect> suspects) {
    std::vector<int64_t> chosen;
    Task task{{trajectories_.courses}};
    for (const auto& suspect : suspects)
      task.trajectories.course_of.push_back(
          trajectories_.course_of[chosen.emplace_back(suspect.trajectory)]);
    const Leg group{.rows = to_indices(chosen)};
    task.trajectories.fixed = group.own_rows(trajectories_.fixed);
    const auto initial = group.own_rows(initial_);
    const auto fitted = group.own_rows(fitted_);
    auto leg = solver_.planner().plan(task, initial, fitted, true)->legs[0];

    const auto every_step = std::make_shared<Schedule>();
    every_step->fixed = leg.schedule->fixed;
    every_step->steps = leg.schedule->steps;
    every_step->signals = leg.schedule->signals;
    for (const auto steps : every_step->steps) {
      for (int32_t step = 0; step <= steps; ++step) every_step->result_steps.push_back(step);
      every_step->first_result.push_back(std::ssize(every_step->result_steps));
    }
    leg.schedule = every_step;
    const auto carries = solver_.replay(leg, initial, fitted);
    const Replay replay(solver_.planner().scheme(false));
    const auto owners = at::repeat_interleave(to_indices(every_step->steps) + 1);
    const auto signals = at::empty({owners.numel(), replay.signal_columns()}, at::kDouble);
    for (int64_t n = 0; n < every_step->trajectories(); ++n)
      every_step->signals(n, 0, every_step->steps[n] + 1,
                          signals[every_step->first_result[n]].data_ptr<double>());
    const auto errors = [&] {
      const Placement on_cpu(at::kCPU);
      return replay.step_error().function({carries, leg.own_rows(fitted).index_select(0, owners),
                                           every_step->fixed.index_select(0, owners), signals});
    }();
    const auto sums =
        at::zeros_like(initial).index_add_(0, owners, errors.nan_to_num(INFINITY, INFINITY));
    const auto states = replay.carry().state(carries).contiguous();
    for (int64_t n = 0; n < every_step->trajectories(); ++n) {
      const auto path = rows_of(states, every_step->first_result[n], every_step->steps[n] + 1);
      judge(suspects[leg.rows.defined() ? leg.rows[n].item<int64_t>() : n],
            ranges_of(path.first(states.size(1)), path), rows_of(sums, n, 1));
    }
  }

  void judge(const Suspect& suspect, const std::vector<double>& ranges,
             std::span<const double> summed_errors) {
    const auto worst = worst_move(suspect, ranges);
    bool steps_are_wrong = false;
    for (size_t i = 0; i < ranges.size(); ++i)
      steps_are_wrong = steps_are_wrong || summed_errors[i] > kPlainlyWrong * ranges[i];
    if (worst.first_wrong < 0 || !steps_are_wrong) {
      note(worst.share);
      return;
    }
    const auto n = suspect.trajectory;
    const auto times = trajectories_.courses->outputs_of(trajectories_.course_of[n]);
    solution_.failures.push_back(
        {n, times[worst.first_wrong],
         fmt::format("solver.step is too long: halving it moves '{}' by {:.3g} % of its range; "
                     "without solver.step, steps adapt",
                     solver_.dynamics().ode().states[worst.state], 100 * worst.share)});
    solution_.states.narrow(0, suspect.first_result, std::ssize(times))
        .slice(0, worst.first_wrong)
        .fill_(NAN);
  }

  OdeSolver& solver_;
  const Trajectories& trajectories_;
  Tensor initial_;
  Tensor fitted_;
  Solution& solution_;
  Tensor finer_;
};

}  // namespace

void check_step(OdeSolver& solver, const Trajectories& trajectories, const Tensor& initial,
                const Tensor& fitted, Solution& solution) {
  const at::NoGradGuard no_gradients;
  if (solution.steps > 0) StepCheck(solver, trajectories, initial, fitted, solution).run();
}

}  // namespace odeon
