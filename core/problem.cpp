#include "odeon/core/problem.h"

#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "odeon/core/data/calendar.h"
#include "odeon/core/data/column_groups.h"
#include "odeon/core/episodes/cutting.h"
#include "odeon/core/episodes/input_columns.h"
#include "odeon/core/episodes/jumps.h"
#include "odeon/core/episodes/observed_vectors.h"
#include "odeon/core/episodes/plausibility.h"
#include "odeon/core/episodes/readout.h"
#include "odeon/core/solve/solver.h"

namespace odeon {
namespace {

constexpr int64_t kMostNodes = 10'000'000;
constexpr double kMostResults = 3e8;
constexpr int64_t kDefaultOutputs = 201;

/// The `column` bindings of the physics, and of the truth of simulated data.
std::vector<Column*> column_bindings(ProblemOptions& options) {
  std::vector<Column*> columns;
  for (auto* physics : {&options.physics, options.data.simulate ? &options.data.simulate->physics
                                                                : &options.physics}) {
    for (auto* bindings : {&physics->states, &physics->parameters, &physics->residual}) {
      for (auto& [name, binding] : *bindings) {
        if (auto* column = std::get_if<Column>(&binding.source)) columns.push_back(column);
      }
    }
  }
  return columns;
}

void take_module_unit(ProblemOptions& options) {
  if (!options.physics.physics) return;
  const auto name = options.physics.physics->info().time_unit;
  if (name.empty()) return;
  auto& time = options.time;
  const auto found = std::ranges::find(kTimeUnitNames, name);
  options.physics.place.require(found != kTimeUnitNames.end(),
                                "the module's time_unit '{}' is unknown; {}", name,
                                suggest(name, kTimeUnitNames));
  time.module_unit = static_cast<TimeUnit>(found - kTimeUnitNames.begin());
  time.place.require(time.counted() == time.module_unit,
                     "this module counts t in {0}, so time.unit must be {0}; data.time_unit "
                     "converts a file's numbers",
                     name);
}

/// The columns to read follow from the sizes of the system, and its calendar from what is read.
/// Sizes are the same with any calendar.
void expand_observed_vectors(ProblemOptions& options) {
  if (options.data.observe.empty()) return;
  size_observed_starts(options.data, options.physics);
  auto physics = options.physics;
  std::ranges::copy(calendar_bindings(make_clock({}, TimeUnit::Hours, std::nullopt)),
                    std::back_inserter(physics.implied));
  options.data.observe = observed_elements(System(std::move(physics)), options.data.observe);
}

void require_same_results(const System& system, const System& truth, const Place& place) {
  auto names = system.state_names();
  for (const auto& [name, binding] : system.options().outputs) names.push_back(name);
  for (const auto& name : names) {
    const auto size = system.definitions()[name].size;
    const auto true_size = truth.definitions()[name].size;
    place.require(size == true_size,
                  "data.simulate cannot change a size, but it gives '{}' {} element(s) where "
                  "'physics' gives it {}",
                  name, true_size, size);
  }
}

/// Without inputs, a row that has only a time asks for a result. Keeps the times of such rows, on
/// the model's axis: all of them for a forecast, and otherwise those after the last value.
void settle_blank_rows(const ProblemOptions& options, bool has_inputs, Records& records) {
  for (auto& node : records.nodes) {
    double last_value = -INFINITY;
    for (const auto& [name, series] : node.columns) {
      if (!series.times.empty()) last_value = std::max(last_value, series.times.back());
    }
    for (auto& [name, series] : node.columns) {
      auto times = std::exchange(series.blank_times, {});
      if (has_inputs || options.keeps_old_episodes) continue;
      std::ranges::sort(times);
      for (double time : times) {
        if (records.clock)
          time = records.clock->time(std::chrono::microseconds(std::llround(time)));
        if (time > last_value || options.data.may_lack_observations)
          series.blank_times.push_back(time);
      }
    }
  }
}

/// Reads the files, and adds to the options what they settle: the calendar, held inputs, and
/// observations that are not there.
Records read_data(ProblemOptions& options) {
  auto& [physics, time, data, solver, keeps_old_episodes] = options;
  Records records;
  if (!data.files.empty()) {
    std::vector<std::string> inputs;
    std::vector<std::string> observed;
    std::ranges::transform(column_bindings(options), std::back_inserter(inputs), &Column::name);
    for (const auto& event : physics.events) {
      if (!event.column.empty()) inputs.push_back(event.column);
    }
    if (!data.simulate)
      std::ranges::transform(data.observe, std::back_inserter(observed), &Observed::column);
    records = read_records(data, time, inputs, observed);
    settle_blank_rows(options, !inputs.empty(), records);
    for (auto* column : column_bindings(options)) {
      if (records.held.contains(column->name)) column->interpolate = Interpolation::Hold;
    }
    std::erase_if(data.observe, [&](const Observed& variable) {
      return !data.simulate && !records.nodes[0].columns.contains(variable.column);
    });
  }
  if (!records.clock && time.origin && time.counted() != TimeUnit::Unset)
    records.clock = make_clock(*time.origin, time.counted(), time.zone);
  if (!records.clock) return records;
  std::ranges::copy(calendar_bindings(*records.clock), std::back_inserter(physics.implied));
  if (data.simulate) data.simulate->physics.implied = physics.implied;
  return records;
}

void settle_nodes(const System& system, const DataOptions& data, Records& records) {
  const auto& physics = system.options();
  const bool named = !data.node.empty() || !data.nodes.empty();
  const auto lists = system.bound<PerNode>();
  const auto count =
      physics.nodes.value_or(named           ? std::ssize(records.nodes)
                             : lists.empty() ? 1
                                             : std::ssize(lists[0]->binding.as<PerNode>()->values));
  physics.place.require(count >= 1 && count <= kMostNodes,
                        "physics.nodes must be from 1 to {}, got {}", kMostNodes, count);
  if (named) {
    physics.place.require(count == std::ssize(records.nodes),
                          "physics.nodes is {}, but the data have {}", count, records.nodes.size());
    return;
  }
  auto nodes = numbered_nodes(count);
  if (!records.nodes.empty()) {
    data.place.require(count == 1 || data.observe.empty() || data.simulate,
                       "observing {} nodes needs data.node, the column that names them", count);
    for (auto& node : nodes) node.columns = records.nodes[0].columns;
  }
  records.nodes = std::move(nodes);
}

std::span<const double> times_within(std::span<const double> times, const Episode& episode) {
  return {std::ranges::lower_bound(times, episode.start),
          std::ranges::upper_bound(times, episode.end)};
}

std::vector<double> spaced_times(const Episode& episode, double spacing) {
  // k / 1000 is the decimal that the user means, where k * 0.001 often is not.
  const bool divides_one =
      std::abs(1 / spacing - std::round(1 / spacing)) < 1e-9 / spacing && spacing < 1;
  std::vector<double> times;
  const auto count =
      static_cast<int64_t>(std::ceil((episode.end - episode.start) / spacing - 1e-6));
  for (int64_t k = 0; k < count; ++k) {
    const auto steps = static_cast<double>(k);
    times.push_back(episode.start +
                    (divides_one ? steps / std::round(1 / spacing) : steps * spacing));
  }
  times.push_back(episode.end);
  return times;
}

/// The times of the node's data, followed by the same mean spacing if the episode goes on.
std::vector<double> data_times(const Node& node, const Episode& episode) {
  std::vector<double> times{episode.start};
  for (const auto& [name, series] : node.columns) {
    for (const auto* own : {&series.times, &series.blank_times})
      std::ranges::copy(times_within(*own, episode), std::back_inserter(times));
  }
  std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());
  if (times.size() < 2)
    return evenly_spaced(episode.start, episode.end,
                         episode.start < episode.end ? kDefaultOutputs : 1);
  const double spacing =
      std::max((times.back() - times.front()) / static_cast<double>(times.size() - 1),
               (episode.end - times.back()) / 1e5);
  const auto later = spaced_times({.start = times.back(), .end = episode.end}, spacing);
  times.insert(times.end(), later.begin() + 1, later.end());
  return times;
}

std::shared_ptr<const Timeline> output_timeline(
    const std::shared_ptr<const std::vector<Node>>& nodes, const std::vector<Episode>& episodes,
    const TimeOptions& time) {
  double count = 0;
  for (const auto& episode : episodes) {
    count += time.output ? (episode.end - episode.start) / *time.output
                         : static_cast<double>(time.output_times.size());
  }
  time.place.require(count <= kMostResults,
                     "time.output asks for {:.3g} results, and the limit is {:g}", count,
                     kMostResults);
  auto timeline = std::make_shared<Timeline>(Timeline{.nodes = nodes});
  for (const auto& episode : episodes) {
    if (!time.output_times.empty()) {
      timeline->add(episode, times_within(time.output_times, episode));
    } else {
      timeline->add(episode, time.output ? spaced_times(episode, *time.output)
                                         : data_times(nodes->at(episode.node), episode));
    }
  }
  if (!time.output_times.empty()) {
    const double first = std::ranges::min(episodes, {}, &Episode::start).start;
    const double last = std::ranges::max(episodes, {}, &Episode::end).end;
    time.place.require(time.output_times.front() >= first && time.output_times.back() <= last &&
                           !timeline->times.empty(),
                       "the times of time.output must lie from {} to {}", first, last);
  }
  return timeline;
}

/// Whether it is a state that keeps its value where an input jumps.
bool is_continuous(const System& system, const Observed& variable) {
  const auto& definition = system.definitions()[vector_name(variable.name)];
  return definition.home == System::Home::State &&
         !std::ranges::binary_search(system.algebraic(), definition.offset);
}

/// Joins the observed columns of each episode on their times. Gives the number of values that lie
/// on neither side of a jump.
size_t join_measurements(const Timeline& outputs, const System& system,
                         Observations& observations) {
  auto timeline = std::make_shared<Timeline>(Timeline{.nodes = outputs.nodes});
  const auto count = observations.variables.size();
  const auto inputs = measured_columns(system);
  std::vector<double> values;
  std::vector<double> jumps;
  size_t left_out = 0;
  for (const auto& episode : outputs.episodes) {
    const auto& node = outputs.nodes->at(episode.node);
    if (episode.number == 0) jumps = jump_times(node, inputs);
    std::vector<Series> observed;
    for (const auto& variable : observations.variables) {
      const auto& series = node.columns.at(variable.column);
      const auto own_jumps =
          is_continuous(system, variable) ? std::span<double>() : std::span(jumps);
      observed.push_back(observed_around_jumps(series, own_jumps, episode));
      left_out += times_within(series.times, episode).size() - observed.back().times.size();
    }
    std::vector<std::span<const double>> times;
    std::vector<const double*> next;
    for (const auto& series : observed) {
      times.emplace_back(series.times);
      next.push_back(series.values.data());
    }
    std::vector<double> joined;
    while (!std::ranges::all_of(times, &std::span<const double>::empty)) {
      joined.push_back(INFINITY);
      for (const auto own : times)
        joined.back() = own.empty() ? joined.back() : std::min(joined.back(), own.front());
      for (size_t k = 0; k < count; ++k) {
        const bool present = !times[k].empty() && times[k].front() == joined.back();
        values.push_back(present ? observations.variables[k].scale * *next[k]++ : NAN);
        if (present) times[k] = times[k].subspan(1);
      }
    }
    timeline->add(episode, joined);
  }
  observations.values =
      to_tensor(values, {std::ssize(timeline->times), static_cast<int64_t>(count)});
  observations.timeline = timeline;
  return left_out;
}

void assign_roles(const std::vector<Role>& of_episodes, std::optional<double> training_end,
                  Observations& observations) {
  for (int64_t n = 0; n < observations.timeline->size(); ++n) {
    for (const double time : observations.timeline->times_of(n)) {
      observations.roles.push_back(training_end && time > *training_end + 1e-12 * std::abs(time)
                                       ? Role::Test
                                       : of_episodes[n]);
    }
  }
}

void simulate_measurements(const SimulatedData& data, const Execution& execution,
                           Problem& problem) {
  const at::NoGradGuard no_gradients;
  auto& observations = problem.observations;
  if (observations.variables.empty()) {
    for (const auto& name : problem.system->state_names()) {
      const auto columns = problem.system->definitions()[name].column_names();
      for (const auto& column : columns)
        observations.variables.push_back(
            {.name = column, .pooled = columns.size() > kLongestListedVector});
    }
  }
  auto options = problem.solver;
  if (data.step) options = {.step = data.step, .place = options.place};
  const Solver solver(problem.true_system, {}, options, execution.in(Precision::Float64),
                      problem.outputs);
  const auto solve = [](const Integrator& on_times) {
    const auto solution = on_times.trial(on_times.episode_inputs().fitted_starts(), {}, {});
    require_success(on_times.episode_inputs().timeline(), solution.failures);
    return solution.states;
  };
  problem.true_states = solve(solver);
  observations.timeline = problem.outputs;
  if (data.samples) {
    auto timeline = std::make_shared<Timeline>(Timeline{.nodes = problem.outputs->nodes});
    for (int64_t n = 0; const auto& episode : problem.outputs->episodes) {
      const double end =
          std::clamp(problem.training_end.value_or(episode.end), episode.start, episode.end);
      auto times = evenly_spaced(episode.start, end, *data.samples);
      std::ranges::copy_if(problem.outputs->times_of(n++), std::back_inserter(times),
                           [&](double time) { return time > end; });
      timeline->add(episode, times);
    }
    observations.timeline = timeline;
  }
  const auto sampled = solver.on(observations.timeline);
  const Readout readout(problem.true_system, sampled->episode_inputs(), {}, observations.names(),
                        execution);
  observations.values = readout(data.samples ? solve(*sampled) : problem.true_states,
                                sampled->episode_inputs().fitted_starts());
}

void add_noise(const SimulatedData& data, Observations& observations) {
  if (data.noise == 0) return;
  std::vector<double> sizes;
  for (const auto role : observations.roles) sizes.push_back(role == Role::Test ? 0 : data.noise);
  const auto generator = at::detail::createCPUGenerator(data.seed);
  observations.values =
      observations.values +
      to_tensor(sizes, {-1, 1}) * at::randn(observations.values.sizes(), generator, at::kDouble);
}

}  // namespace

std::vector<double> evenly_spaced(double from, double to, int64_t count) {
  std::vector<double> times{from};
  for (int64_t k = 1; k < count; ++k)
    times.push_back(std::lerp(from, to, static_cast<double>(k) / static_cast<double>(count - 1)));
  return times;
}

Tensor Problem::true_columns(const std::vector<std::string>& columns) const {
  const EpisodeInputs episode_inputs(true_system, outputs);
  return Readout(true_system, episode_inputs, {}, columns, {})(true_states,
                                                               episode_inputs.fitted_starts());
}

Problem::Problem(ProblemOptions options, const Execution& execution) : solver(options.solver) {
  const auto& [physics, time, data, solver_options, keeps_old_episodes] = options;
  take_module_unit(options);
  validate(time, data);
  validate(solver);
  expand_observed_vectors(options);
  auto records = read_data(options);
  system = std::make_shared<const System>(physics);
  observations.variables = data.observe;
  if (data.simulate) {
    true_system = std::make_shared<const System>(data.simulate->physics);
    require_same_results(*system, *true_system, data.place);
  }

  prepare_inputs(*system, data, records);
  if (true_system) fit_splines(*true_system, data, records);
  settle_nodes(*system, data, records);
  auto cut = cut_episodes(records, *system, time, data, keeps_old_episodes);
  clock = records.clock;
  if (time.forecast && time.end) {
    training_end = records.time(*time.end);
    time.place.require(training_end <= records.time(*time.forecast),
                       "time.forecast is where the forecast ends, so it must follow time.end");
  }
  if (!data.files.empty()) {
    notes.push_back(
        fmt::format("{}: {} rows, {} node(s), {} episode(s) from {} to {}",
                    std::filesystem::path(data.source().text).filename().string(), records.rows,
                    records.nodes.size(), cut.episodes.size(),
                    records.text(std::ranges::min(cut.episodes, {}, &Episode::start).start),
                    records.text(std::ranges::max(cut.episodes, {}, &Episode::end).end)));
  }
  for (const auto* more : {&records.notes, &cut.notes})
    notes.insert(notes.end(), more->begin(), more->end());
  outputs = output_timeline(std::make_shared<const std::vector<Node>>(std::move(records.nodes)),
                            cut.episodes, time);

  if (data.simulate) {
    simulate_measurements(*data.simulate, execution, *this);
  } else if (const auto left_out = join_measurements(*outputs, *system, observations);
             left_out > 0) {
    notes.push_back(
        fmt::format("{} observation(s) lie inside a jump or before one that starts an episode, and "
                    "are not compared there",
                    left_out));
  }
  assign_roles(cut.roles, training_end, observations);
  if (data.simulate) add_noise(*data.simulate, observations);
  if (data.simulate || !data.check) return;
  require_plausible(system, observations, data.source());
  if (!time.start && !clock) objection = describe_late_start(system, observations);
}

}  // namespace odeon
