#include "odeon/apps/stability/screening.h"

#include <algorithm>
#include <numbers>

#include "odeon/core/episodes/sweep.h"
#include "odeon/core/stopwatch.h"
#include "odeon/core/system/system_ode.h"

namespace odeon {
namespace {

constexpr int64_t kFirstScan = 1024;
constexpr int64_t kFinerScan = 64;
constexpr int kRefinements = 2;

}  // namespace

Screening::Screening(const Problem& problem, StabilityOptions options, SolverOptions solver,
                     const Surrogate* surrogate, Execution execution)
    : problem_(problem),
      options_(std::move(options)),
      solver_(surrogate == nullptr ? std::move(solver) : surrogate->solver_options()),
      surrogate_(surrogate),
      execution_(std::move(execution)) {
  const auto& system = *problem.system;
  const auto states = system.state_names();
  for (const auto& name : {options_.angle, options_.speed}) {
    options_.place.require(std::ranges::contains(states, name),
                           "the physics has no state '{}'; set stability.angle and stability.speed",
                           name);
  }
  system.options().place.require(problem.outputs->size() == 1 && system.bound<Column>().empty() &&
                                     system.bound<Network>().empty() && system.bound<Fit>().empty(),
                                 "a stability study takes one node whose physics is all known: no "
                                 "column, network or fit bindings");
  limit_ =
      options_.limit_for(system.definitions()[options_.angle].size == 1) * std::numbers::pi / 180;
}

FlowMap Screening::flow_map(const std::shared_ptr<const System>& system) const {
  return surrogate_ == nullptr ? FlowMap{} : surrogate_->flow_map(system);
}

Peaks Screening::peaks(const std::vector<const Definition*>& axes, const Tensor& values) const {
  const at::NoGradGuard no_gradients;
  const Stopwatch clock;
  const double compiled_before = execution_.record->compile_seconds;
  const auto& system = problem_.system;
  if (!peak_solver_) {
    const auto& angle = system->definitions()[options_.angle];
    peak_solver_.emplace(
        ode_of(system, networks(), flow_map(system)), Port{angle.offset, angle.size}, solver_,
        execution_.in(surrogate_ == nullptr ? options_.precision : Precision::Float64));
  }
  const auto [trajectories, initial] =
      sweep_runs(system, axes, values, problem_.outputs->episodes[0]);
  Task task{trajectories};
  const auto results = peak_solver_->solve(task, initial, initial.narrow(1, 0, 0));
  Peaks found{to_vector(results.peaks), results.verdicts(limit_)};
  found.seconds = clock.seconds() - (execution_.record->compile_seconds - compiled_before);
  return found;
}

Tensor Screening::trajectories(const Definition& axis, const Numbers& values,
                               const Numbers& times) const {
  const at::NoGradGuard no_gradients;
  const auto system = sweep(*problem_.system, {&axis}, to_tensor(values, {-1, 1}));
  const auto timeline =
      std::make_shared<Timeline>(Timeline::uniform(std::ssize(values), times[0], times));
  const Solver solver(system, networks(), solver_, execution_, timeline, flow_map(system));
  return solver.trial(solver.episode_inputs().fitted_starts(), {}, {})
      .states.view({std::ssize(values), std::ssize(times), -1});
}

ClearingTime Screening::clearing_time(const Definition& duration) const {
  const auto& range = *duration.binding.as<Range>();
  ClearingTime result{.durations = evenly_spaced(range.low, range.high, kFirstScan)};
  auto durations = result.durations;
  for (int round = 0; round <= kRefinements; ++round) {
    const auto count = std::ssize(durations);
    const auto [i, verdict] =
        first_loss(0, count, count, [&](int64_t /*first*/, int64_t /*count*/) {
          const auto found = peaks({&duration}, to_tensor(durations, {-1, 1}));
          if (round == 0) result.peaks = found;
          return found.verdicts;
        });
    if (verdict != Synchronism::Unstable || i == 0) {
      if (round > 0) break;
      result.status = verdict == Synchronism::Stable    ? "stable_throughout"
                      : verdict == Synchronism::Unknown ? "unknown"
                                                        : "unstable_at_once";
      break;
    }
    result.status = "critical";
    result.value = durations[i - 1];
    durations = evenly_spaced(durations[i - 1], durations[i], kFinerScan);
  }
  return result;
}

}  // namespace odeon
