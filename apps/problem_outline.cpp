#include "odeon/apps/problem_outline.h"

#include <algorithm>
#include <set>

#include "odeon/core/data/calendar.h"
#include "odeon/core/episodes/cubic_input.h"

namespace odeon {
namespace {

constexpr size_t kOutlinedResults = 20;

/// The first results of the first episode, and the start of any other.
std::vector<double> outlined_times(const Timeline& outputs, int64_t episode) {
  const auto times = outputs.times_of(episode);
  if (episode > 0 || times.empty()) return {outputs.episodes[episode].start};
  const auto first = times.first(std::min(times.size(), kOutlinedResults));
  return {first.begin(), first.end()};
}

void outline_episodes(const Problem& problem, Archive& outline) {
  const auto& outputs = *problem.outputs;
  for (const auto& node : *outputs.nodes) outline.texts["nodes"].push_back(node.name);
  std::vector<double> rows;
  for (const auto& episode : outputs.episodes) {
    rows.insert(rows.end(), {static_cast<double>(episode.node), static_cast<double>(episode.number),
                             episode.start, episode.end});
    std::ranges::copy(episode.observed_state, std::back_inserter(rows));
  }
  outline.tensors["episodes"] = to_tensor(rows, {outputs.size(), -1});
  outline.tensors["times"] = to_tensor(outlined_times(outputs, 0));
}

/// Rows of a node, a time and a value: the samples that reach over the outlined times, and for
/// the first episode those that shape a spline there.
Tensor outlined_samples(const Timeline& outputs, const std::string& column) {
  std::set<std::pair<int64_t, size_t>> kept;
  for (int64_t n = 0; n < outputs.size(); ++n) {
    const auto& episode = outputs.episodes[n];
    const auto& series = outputs.nodes->at(episode.node).columns.at(column);
    const auto reach = n == 0 && !series.slopes.empty() ? kSplineReach : 0;
    const auto first = series.sample_before(episode.start);
    const auto last = series.sample_before(outlined_times(outputs, n).back());
    const auto end = std::min(last + 2 + reach, series.times.size());
    for (auto i = first - std::min(first, reach); i < end; ++i) kept.emplace(episode.node, i);
  }
  std::vector<double> rows;
  for (const auto& [node, i] : kept) {
    const auto& series = outputs.nodes->at(node).columns.at(column);
    rows.insert(rows.end(), {static_cast<double>(node), series.times[i], series.values[i]});
  }
  return to_tensor(rows, {std::ssize(kept), 3});
}

void outline_bindings(const Problem& problem, Archive& outline) {
  auto& held = outline.texts["held"];
  for (const auto* input : problem.system->bound<Column>()) {
    const auto& column = *input->binding.as<Column>();
    if (column.interpolate == Interpolation::Hold) held.push_back(input->name);
    outline.tensors["inputs/" + column.name] = outlined_samples(*problem.outputs, column.name);
  }
  for (const auto& [name, binding] : problem.system->options().states) {
    const auto* start = binding.as<FirstObserved>();
    const auto size = start == nullptr ? 0 : start->size.value_or(0);
    if (size > 0) outline.set("sizes/" + name, static_cast<double>(size));
  }
}

void outline_clock(const Clock& clock, Archive& outline) {
  const auto origin = clock.stamp(0);
  outline.set("origin", static_cast<double>(origin.local.time_since_epoch().count()));
  outline.set("unit", static_cast<double>(clock.unit));
  if (origin.offset) outline.set("offset", static_cast<double>(origin.offset->count()));
}

Clock outlined_clock(const Archive& outline, const ProblemOptions& options) {
  Stamp origin{WallTime(std::chrono::microseconds(std::llround(outline.number("origin"))))};
  const auto unit = static_cast<TimeUnit>(std::llround(outline.number("unit")));
  if (!outline.tensors.contains("offset")) return make_clock(origin, unit, std::nullopt);
  const std::chrono::minutes offset(std::llround(outline.number("offset")));
  origin.offset = offset;
  return make_clock(origin, unit,
                    options.time.zone.value_or(options.data.zone.value_or(Zone(offset))));
}

void settle_bindings(const Archive& outline, SystemOptions& physics) {
  const auto settle = [&](Bindings& bindings, System::Role role) {
    for (auto& [name, binding] : bindings) {
      auto* column = std::get_if<Column>(&binding.source);
      if (column != nullptr &&
          std::ranges::contains(outline.texts.at("held"), with_role(role, name)))
        column->interpolate = Interpolation::Hold;
      auto* start = std::get_if<FirstObserved>(&binding.source);
      if (start != nullptr && outline.tensors.contains("sizes/" + name))
        start->size = std::llround(outline.number("sizes/" + name));
    }
  };
  settle(physics.states, System::Role::Initial);
  settle(physics.parameters, System::Role::Value);
  settle(physics.residual, System::Role::AddedRate);
}

std::shared_ptr<const Timeline> outlined_timeline(const Archive& outline) {
  std::vector<Node> nodes;
  for (const auto& name : outline.texts.at("nodes")) nodes.push_back({name});
  for (const auto& [column, samples] : outline.part("inputs").tensors) {
    for (auto& node : nodes) node.columns.try_emplace(column);
    const auto rows = samples.accessor<double, 2>();
    for (int64_t i = 0; i < rows.size(0); ++i) {
      auto& series = nodes.at(std::llround(rows[i][0])).columns.at(column);
      series.times.push_back(rows[i][1]);
      series.values.push_back(rows[i][2]);
    }
    for (auto& node : nodes) {
      auto& series = node.columns.at(column);
      series.slopes = broken_spline_slopes(series);
    }
  }
  auto timeline = std::make_shared<Timeline>(
      Timeline{.nodes = std::make_shared<const std::vector<Node>>(std::move(nodes))});
  const auto rows = outline.at("episodes").accessor<double, 2>();
  for (int64_t n = 0; n < rows.size(0); ++n) {
    const auto row = rows[n];
    const Episode episode{.node = std::llround(row[0]),
                          .number = std::llround(row[1]),
                          .id = n,
                          .start = row[2],
                          .end = row[3],
                          .observed_state = {row.data() + 4, row.data() + row.size(0)}};
    timeline->add(episode, n == 0 ? to_vector(outline.at("times")) : Numbers{episode.start});
  }
  return timeline;
}

}  // namespace

Archive outline_of(const Problem& problem) {
  Archive outline;
  outline_episodes(problem, outline);
  outline_bindings(problem, outline);
  if (problem.clock) outline_clock(*problem.clock, outline);
  return outline;
}

Problem problem_from_outline(const Archive& outline, const ProblemOptions& options) {
  validate(options.solver);
  Problem problem;
  auto physics = options.physics;
  settle_bindings(outline, physics);
  if (outline.tensors.contains("origin")) {
    const auto& clock = problem.clock.emplace(outlined_clock(outline, options));
    std::ranges::copy(calendar_bindings(clock), std::back_inserter(physics.implied));
  }
  problem.system = std::make_shared<const System>(physics);
  problem.solver = options.solver;
  problem.outputs = outlined_timeline(outline);
  return problem;
}

}  // namespace odeon
