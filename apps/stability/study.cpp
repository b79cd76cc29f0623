#include "odeon/apps/stability/study.h"

#include <algorithm>
#include <numeric>

#include "odeon/core/episodes/sweep.h"
#include "odeon/physics/swing/equal_area.h"
#include "odeon/physics/swing/swing.h"

namespace odeon {
namespace {

constexpr double kFirstSteps = 400;
constexpr int kMostHalvings = 8;

const Definition* find_range(const System& system, const std::string& name) {
  const auto ranges = system.bound<Range>();
  const auto found = std::ranges::find(ranges, name, &Definition::subject);
  if (found == ranges.end()) return nullptr;
  (*found)->binding.place.require(
      (*found)->size == 1, "an axis must be one number; bind '{}' to a formula of a range", name);
  return *found;
}

std::vector<const Definition*> choose_axes(const System& system, const StabilityOptions& options,
                                           const Definition* duration) {
  std::vector<std::string> ranges;
  for (const auto* range : system.bound<Range>()) ranges.push_back(range->subject);
  auto names = options.axes;
  if (names.empty() && ranges.size() >= 2) {
    std::ranges::stable_partition(ranges,
                                  [&](const auto& name) { return name == options.duration; });
    names = {ranges[0], ranges[1]};
  }
  options.place.require(duration != nullptr || !names.empty(),
                        "a stability study needs the fault's length as a range, such as '{}: "
                        "{{range: [0, 0.5]}}', in a formula like 'where(t < {}, 0, 2.1)'",
                        options.duration, options.duration);
  std::vector<const Definition*> axes;
  for (const auto& name : names) {
    options.place.require(axes.emplace_back(find_range(system, name)) != nullptr,
                          "'{}' is no range; {}", name, suggest(name, ranges));
  }
  return axes;
}

/// Halves the step until the angles of the stable runs, and with them the verdicts, hold still.
SolverOptions settled_solver(const Problem& problem, const StabilityOptions& options,
                             const Definition& axis, const Execution& execution) {
  auto solver = problem.solver;
  if (solver.step) return solver;
  const auto& range = *axis.binding.as<Range>();
  const auto values = to_tensor(evenly_spaced(range.low, range.high, 32), {-1, 1});
  const auto peaks_at = [&](double step) {
    solver.step = step;
    auto exact = options;
    exact.precision = Precision::Float64;
    const Screening screening(problem, exact, solver, nullptr, execution);
    const auto peaks = screening.peaks({&axis}, values);
    const bool failed = std::ranges::contains(peaks.verdicts, Synchronism::Unknown);
    return to_tensor(peaks.angles).clamp_max(screening.limit()) * (failed ? NAN : 1);
  };
  const auto& episode = problem.outputs->episodes[0];
  double step = (episode.end - episode.start) / kFirstSteps;
  for (int halving = 0; halving < kMostHalvings; ++halving, step /= 2) {
    const auto finer = peaks_at(step / 2);
    if ((peaks_at(step) - finer).abs().max().item<double>() < 1e-5) return solver;
  }
  throw NumericalError(
      fmt::format("the angles still change with the step at {:g}; set solver.step, or "
                  "solver.method: rodas4 if the physics is stiff",
                  step));
}

std::optional<double> equal_area_of(const Problem& problem, const Definition& duration,
                                    double limit) {
  if (dynamic_cast<const Swing*>(problem.system->options().physics.get()) == nullptr ||
      !problem.system->options().residual.empty())
    return std::nullopt;
  constexpr int64_t kSamples = 4001;
  const double length = duration.binding.as<Range>()->high;
  const auto system = sweep(*problem.system, {&duration}, at::full({1, 1}, length, at::kDouble));
  const std::vector<std::string> names{"p_max", "inertia", "frequency", "p_mech"};
  if (system->depends_on(names, System::Home::State)) return std::nullopt;
  const EpisodeInputs episode_inputs(system, problem.outputs);
  const auto& episode = problem.outputs->episodes[0];
  const auto values =
      system->values(names,
                     episode_inputs.points(std::vector<int64_t>(kSamples),
                                           evenly_spaced(episode.start, episode.end, kSamples)),
                     {});
  const auto p_max = values.select(1, 0);
  const auto faulted = (p_max == 0).nonzero().flatten();
  if (faulted.numel() == 0 || !(values.slice(1, 1) == values[0].slice(0, 1)).all().item<bool>())
    return std::nullopt;
  const auto first = faulted[0].item<int64_t>();
  const auto last = first + faulted.numel();
  const double spacing = (episode.end - episode.start) / (kSamples - 1);
  const auto start = to_vector(episode_inputs.initial_states(episode_inputs.fitted_starts()));
  const auto at_end = to_vector(values[-1]);
  const bool rests =
      start[1] == 0 &&
      (p_max.slice(0, 0, first) * std::sin(start[0]) - at_end[3]).abs().lt(1e-4).all().item<bool>();
  const bool one_fault =
      std::abs(static_cast<double>(last - first) * spacing - length) <= 1.5 * spacing &&
      (p_max.slice(0, last) == at_end[0]).all().item<bool>();
  return rests && one_fault ? equal_area_clearing_time(
                                  {at_end[1], at_end[2], at_end[3], at_end[0], start[0]}, limit)
                            : std::nullopt;
}

std::vector<Portrait> draw_portraits(const Screening& screening, const Problem& problem,
                                     const StabilityOptions& options, const Definition& duration,
                                     double critical) {
  auto durations = options.portraits;
  const auto& range = *duration.binding.as<Range>();
  if (durations.empty())
    durations = std::isnan(critical)
                    ? evenly_spaced(range.low, range.high, 4)
                    : Numbers{0.4 * critical, 0.75 * critical, 0.99 * critical, 1.15 * critical};
  const auto times =
      evenly_spaced(problem.outputs->episodes[0].start, problem.outputs->episodes[0].end, 501);
  const auto states = screening.trajectories(duration, durations, times);
  const auto verdicts = screening.peaks({&duration}, to_tensor(durations, {-1, 1})).verdicts;
  const auto& definitions = problem.system->definitions();
  const auto count = definitions[options.angle].size;
  std::vector<Portrait> portraits;
  for (int64_t n = 0; n < std::ssize(durations); ++n) {
    auto angles = states[n].narrow(1, definitions[options.angle].offset, count);
    auto speeds = states[n].narrow(1, definitions[options.speed].offset, count);
    const auto widest =
        angles[(angles.amax(1) - angles.amin(1)).nan_to_num().argmax().item<int64_t>()];
    const auto relative = [&](const Tensor& x) {
      return count == 1 ? x.select(1, 0)
                        : x.select(1, widest.argmax().item<int64_t>()) -
                              x.select(1, widest.argmin().item<int64_t>());
    };
    angles = relative(angles);
    // A machine that slips poles would squeeze the others into a corner.
    const auto shown = (angles.abs() <= 1.6 * screening.limit()).cumprod(0).sum().item<int64_t>();
    portraits.push_back({durations[n],
                         verdicts[n] == Synchronism::Stable,
                         {times.begin(), times.begin() + shown},
                         to_vector(angles.slice(0, 0, shown)),
                         to_vector(relative(speeds).slice(0, 0, shown))});
  }
  return portraits;
}

Numbers boundary_of(const Peaks& map, const std::vector<Numbers>& axes) {
  Numbers boundary(axes[1].size(), NAN);
  for (size_t i = axes[0].size(); i-- > 0;) {
    for (size_t j = 0; j < boundary.size(); ++j) {
      if (map.verdicts[i * boundary.size() + j] != Synchronism::Stable)
        boundary[j] = std::midpoint(axes[0][i], axes[0][i > 0 ? i - 1 : 0]);
    }
  }
  return boundary;
}

}  // namespace

StabilityStudy::StabilityStudy(const Problem& problem, const StabilityOptions& options,
                               const Surrogate* surrogate, const Execution& execution) {
  validate(options);
  std::optional<ModelVisit> on_cpu;
  if (surrogate != nullptr) on_cpu.emplace(*surrogate, at::kCPU);
  const auto* duration = find_range(*problem.system, options.duration);
  const auto axes = choose_axes(*problem.system, options, duration);
  for (size_t i = 0; const auto* axis : axes) {
    axis_names.push_back(axis->subject);
    axis_values.push_back(evenly_spaced(axis->binding.as<Range>()->low,
                                        axis->binding.as<Range>()->high, options.cells[i++]));
  }
  const auto solver =
      settled_solver(problem, options, duration != nullptr ? *duration : *axes[0], execution);
  step = solver.step.value_or(0);
  for (const auto* source : surrogate == nullptr
                                ? std::vector{surrogate}
                                : std::vector<const Surrogate*>{nullptr, surrogate}) {
    const Screening screening(problem, options, solver, source, execution);
    limit = screening.limit();
    auto& answer = answers.emplace_back(source == nullptr ? "solver" : "surrogate");
    if (!axes.empty()) {
      answer.map = screening.peaks(
          axes, at::cartesian_prod({to_tensor(axis_values[0]), to_tensor(axis_values[1])}));
      answer.boundary = boundary_of(answer.map, axis_values);
    }
    if (duration == nullptr) continue;
    const double critical = answer.clearing.emplace(screening.clearing_time(*duration)).value;
    if (source == surrogate)
      portraits = draw_portraits(screening, problem, options, *duration, critical);
  }
  if (duration != nullptr) equal_area = equal_area_of(problem, *duration, limit);
}

double StabilityStudy::agreement() const {
  const auto& solver = answers.front().map.verdicts;
  double same = 0;
  for (size_t i = 0; i < solver.size(); ++i)
    same += solver[i] == answers.back().map.verdicts[i] ? 1 : 0;
  return same / static_cast<double>(solver.size());
}

}  // namespace odeon
