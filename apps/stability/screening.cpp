#include "odeon/apps/stability/screening.h"

#include <algorithm>
#include <numbers>

#include "odeon/apps/stability/separation.h"
#include "odeon/core/solve/sweep_schedule.h"
#include "odeon/core/stopwatch.h"
#include "odeon/core/system/sweep.h"

namespace odeon {
namespace {

/// A surrogate's steps are long, so its peaks are looked for in this many parts of each.
constexpr int kPartsOfLongSteps = 4;
constexpr int64_t kFirstScan = 1024;
constexpr int64_t kFinerScan = 64;
constexpr int kRefinements = 2;

}  // namespace

Screening::Screening(const Problem& problem, StabilityOptions options, SolverOptions solver,
                     const Surrogate* surrogate, Execution execution)
    : problem_(problem),
      options_(std::move(options)),
      solver_(std::move(solver)),
      surrogate_(surrogate),
      execution_(std::move(execution)),
      finder_(*problem.system, {}) {
  const auto& system = *problem.system;
  const auto states = system.state_names();
  for (const auto& name : {options_.angle, options_.speed}) {
    options_.place.require(std::ranges::count(states, name) > 0,
                           "the physics has no state '{}'; set stability.angle and stability.speed",
                           name);
  }
  system.options().place.require(problem.outputs->size() == 1 && system.bound<Column>().empty() &&
                                     system.bound<Network>().empty() && system.bound<Fit>().empty(),
                                 "a stability study takes one node whose physics is all known: no "
                                 "column, network or fit bindings");
  limit_ = options_.limit.value_or(system.definitions()[options_.angle].size == 1 ? 120 : 180) *
           std::numbers::pi / 180;
}

SolverOptions Screening::solver_for(const std::shared_ptr<const System>& system) const {
  return surrogate_ == nullptr ? solver_ : surrogate_->chained_through(system);
}

/// The carry is the states, then the peak so far.
Step Screening::peak_step(const SystemStep& step) const {
  auto advance = step.advance();
  const auto states = advance.columns.carry++;
  const auto& angle = step.system->definitions()[options_.angle];
  advance.function = [step, states, &angle, next_states = advance.function](const StepInputs& in) {
    const auto before = in.carry.narrow(1, 0, states);
    const auto after = next_states({before, in.fitted, in.fixed, in.signals});
    const auto h = in.signals.narrow(1, 1, 1);
    const auto angles = [&](const Tensor& state) {
      return state.narrow(1, angle.offset, angle.size);
    };
    const auto slope = [&](const Tensor& state) {
      const auto inputs = in.signals.narrow(1, 2, step.system->columns(System::Home::Input));
      return h * angles(step.system->rhs(
                     {in.signals.narrow(1, 0, 1) + h / 2, state, in.fitted, in.fixed, inputs}, {}));
    };
    const HermiteCubic<Tensor> cubic{angles(before), angles(after), slope(before), slope(after)};
    auto peak = in.carry.narrow(1, states, 1);
    const int parts = step.flow.advance ? kPartsOfLongSteps : 1;
    for (int i = 0; i < parts; ++i)
      peak = raised(peak, peak_within(cubic, h, 1.0 * i / parts, (i + 1.0) / parts));
    return at::cat({after, peak}, 1);
  };
  return advance;
}

Peaks Screening::peaks(const std::vector<const Definition*>& axes, const Tensor& values) const {
  const at::NoGradGuard no_gradients;
  const Stopwatch clock;
  const double compiled_before = execution_.record->compile_seconds;
  const auto& system = problem_.system;
  const auto options = solver_for(system);
  const auto swept =
      schedule_sweep(*system, finder_, axes, values, problem_.outputs->episodes[0], options);
  if (!scan_) {
    const SystemStep step{
        system,      networks(), &find_method(options.method == "auto" ? "rk4" : options.method),
        false,       false,      GradientMethod::Backprop,
        options.flow};
    scan_.emplace(peak_step(step),
                  execution_.in(surrogate_ == nullptr ? options_.precision : Precision::Float64));
  }
  const auto ends = scan_->run(at::constant_pad_nd(swept.initial, {0, 1}),
                               swept.initial.narrow(1, 0, 0), swept.schedule);
  Peaks found{to_vector(ends.select(1, -1))};
  for (size_t n = 0; const double finite : to_vector(ends.sum(1).isfinite())) {
    found.verdicts.push_back(found.angles[n++] > limit_
                                 ? Verdict::Unstable
                                 : (finite != 0 ? Verdict::Stable : Verdict::Unknown));
  }
  found.seconds = clock.seconds() - (execution_.record->compile_seconds - compiled_before);
  return found;
}

Tensor Screening::trajectories(const Definition& axis, const Numbers& values,
                               const Numbers& times) const {
  const at::NoGradGuard no_gradients;
  const auto system = sweep(*problem_.system, {&axis}, to_tensor(values, {-1, 1}));
  const auto timeline =
      std::make_shared<Timeline>(Timeline::uniform(std::ssize(values), times[0], times));
  return Solver(system, networks(), solver_for(system), execution_, timeline)
      .solve()
      .states.view({std::ssize(values), std::ssize(times), -1});
}

ClearingTime Screening::clearing_time(const Definition& duration) const {
  const auto& range = *duration.binding.as<Range>();
  ClearingTime result{.durations = evenly_spaced(range.low, range.high, kFirstScan)};
  auto durations = result.durations;
  for (int round = 0; round <= kRefinements; ++round) {
    const auto found = peaks({&duration}, to_tensor(durations, {-1, 1}));
    if (round == 0) result.peaks = found;
    const auto first = std::ranges::find_if(
        found.verdicts, [](Verdict verdict) { return verdict != Verdict::Stable; });
    if (first == found.verdicts.end() || first == found.verdicts.begin() ||
        *first == Verdict::Unknown) {
      if (round == 0)
        result.status = first == found.verdicts.end()
                            ? "stable_throughout"
                            : (*first == Verdict::Unknown ? "unknown" : "unstable_at_once");
      break;
    }
    const auto i = first - found.verdicts.begin();
    result.status = "critical";
    result.value = durations[i - 1];
    durations = evenly_spaced(durations[i - 1], durations[i], kFinerScan);
  }
  return result;
}

}  // namespace odeon
