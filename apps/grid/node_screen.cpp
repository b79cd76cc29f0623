#include "odeon/apps/grid/node_screen.h"

#include "odeon/core/data/csv.h"
#include "odeon/core/system/system_ode.h"
#include "odeon/models/export/exportable.h"

namespace odeon::grid {
namespace {

constexpr double kFirstNodeSteps = 400;
constexpr int64_t kDrawnSamples = 300;

const Definition& duration_of(const Subject& subject) {
  const auto& system = *subject.problem.system;
  const auto& definitions = system.definitions();
  const auto& name = subject.stability.duration;
  system.options().place.require(
      definitions.contains(name) && definitions[name].home == System::Home::Fixed &&
          definitions[name].size == 1,
      "screening needs the fault's length as a constant parameter named '{}', or named by "
      "stability.duration",
      name);
  return definitions[name];
}

Port angles_of(const Subject& subject) {
  const auto& system = *subject.problem.system;
  const auto& name = subject.stability.angle;
  system.options().place.require(std::ranges::contains(system.state_names(), name),
                                 "the physics has no state '{}'; set stability.angle", name);
  return {system.definitions()[name].offset, system.definitions()[name].size};
}

}  // namespace

NodeScreen::NodeScreen(const Subject& subject, const SearchOptions& options,
                       const Execution& execution)
    : subject_(subject),
      duration_(duration_of(subject)),
      angles_(angles_of(subject)),
      nodes_(first_episodes(*subject.problem.outputs)),
      solver_(ode_of(subject.problem.system, subject.model->networks()), angles_, {.step = 1},
              execution) {
  validate(options);
  header = "node";
  for (const auto& episode : nodes_->episodes) {
    const auto& name = nodes_->nodes->at(episode.node).name;
    entries.push_back({csv_cell(name), "node " + excerpt(name)});
    end = std::max(end, episode.end);
  }
  machines = subject.problem.system->definitions()[subject.stability.angle].column_names();
  inertia.assign(machines.size(), 1);
  search = options;
}

Point NodeScreen::start_of(size_t node, const std::vector<double>& durations) const {
  const at::NoGradGuard no_gradients;
  const auto& system = subject_.problem.system;
  const std::vector rows(durations.size(), static_cast<int64_t>(node));
  auto point = EpisodeInputs(system, nodes_)
                   .points(rows, std::vector(rows.size(), nodes_->episodes[node].start));
  point.fixed = point.fixed.clone(at::MemoryFormat::Contiguous);
  point.fixed.select(1, duration_.offset).copy_(to_tensor(durations));
  const auto fitted = subject_.model->fitted(*nodes_).detach();
  point.fitted = fitted.index_select(0, to_indices(rows));
  point.state =
      EpisodeInputs(system, nodes_).initial_states(fitted).index_select(0, to_indices(rows));
  return point;
}

double NodeScreen::first_step(size_t node) const {
  const at::NoGradGuard no_gradients;
  const auto& system = *subject_.problem.system;
  const auto start = start_of(node, {0});
  const auto rate = [&](const Tensor& state) {
    return system.rhs({start.time, state, start.fitted, start.fixed, start.inputs},
                      subject_.model->networks());
  };
  const auto moving = at::ones_like(start.state).index_fill_(1, to_indices(system.algebraic()), 0);
  const double span = nodes_->episodes[node].end - nodes_->episodes[node].start;
  return stable_step(span / kFirstNodeSteps, fastest_rates(rate, start.state, moving)[0], span,
                     search);
}

PeakSolver::Results NodeScreen::run(size_t node, const std::vector<double>& durations, double step,
                                    int64_t samples) {
  const auto start = start_of(node, durations);
  const auto own = std::make_shared<Timeline>(Timeline{.nodes = nodes_->nodes});
  const auto& episode = nodes_->episodes[node];
  const auto times = evenly_spaced(episode.start, episode.end, samples + 1);
  own->add(episode, std::span(times).subspan(1));
  Task task{{EpisodeInputs(subject_.problem.system, own).trajectories().courses,
             std::vector<int64_t>(durations.size()), start.fixed},
            step};
  return solver_.solve(task, start.state, start.fitted);
}

Clearing NodeScreen::clearing_time(size_t disturbance) {
  const auto trials = [&](const std::vector<int64_t>& multiples, double step) {
    std::vector<double> durations;
    for (const auto multiple : multiples)
      durations.push_back(static_cast<double>(multiple) * search.resolution);
    return run(disturbance, durations, step);
  };
  return find_clearing_time(trials, first_step(disturbance), search);
}

Swings NodeScreen::swings(size_t disturbance, double duration) {
  const auto& episode = nodes_->episodes[disturbance];
  auto times = evenly_spaced(episode.start, episode.end, kDrawnSamples + 1);
  times.erase(times.begin());
  return {times,
          angles_(run(disturbance, {duration}, first_step(disturbance) / 4, kDrawnSamples).states)};
}

}  // namespace odeon::grid
