#include "odeon/core/episodes/readout.h"

#include <algorithm>

namespace odeon {

ColumnSelection::ColumnSelection(const System& system, const std::vector<std::string>& columns,
                                 const Place& place)
    : names(system.state_names()) {
  const auto& definitions = system.definitions();
  std::vector<int64_t> found;
  for (const auto& column : columns) {
    const auto name = column.substr(0, column.find('['));
    if (!definitions.contains(name))
      place.fail("unknown name '{}'; {}", excerpt(name),
                 suggest(name, definitions.variable_names()));
    if (!std::ranges::contains(names, name)) names.push_back(name);
    const auto elements = definitions[name].column_names();
    const auto element = std::ranges::find(elements, column);
    if (element == elements.end())
      place.fail("unknown element '{}'; {}", excerpt(column), suggest(column, elements));
    found.push_back(element - elements.begin());
    for (auto earlier = names.begin(); *earlier != name; ++earlier)
      found.back() += definitions[*earlier].size;
  }
  positions = to_indices(found);
}

Readout::Readout(const std::shared_ptr<const System>& system, const EpisodeInputs& episode_inputs,
                 const Networks& networks, const std::vector<std::string>& columns,
                 const Execution& execution, at::Device device) {
  const ColumnSelection selection(*system, columns);
  positions_ = selection.positions.to(device);
  repeats_ = std::get<0>(at::_unique(selection.positions)).numel() < positions_.numel();
  if (selection.names.size() == system->info().states.size()) {
    is_every_state_ = selection.positions.equal(at::arange(system->states()));
    return;
  }

  const auto owners = episode_inputs.timeline().episode_of_samples();
  const auto points = episode_inputs.points(owners, episode_inputs.timeline().times);
  episodes_ = to_indices(owners).to(device);
  fixed_ = points.fixed.to(device);
  signals_ = at::cat({points.time, points.inputs}, 1).to(device);
  function_ = [system, networks, selection](const StepInputs& in) {
    const Point point{in.signals.narrow(1, 0, 1), in.carry, in.fitted, in.fixed,
                      in.signals.slice(1, 1)};
    return system->values(selection.names, point, networks).index_select(1, selection.positions);
  };
  auto step = system->step(networks, system->states(), signals_.size(1), function_);
  is_on_cpu_ = device.is_cpu() && step.is_on_cpu();
  scan_.emplace(std::move(step), execution);
}

Tensor Readout::positions_among_states() const {
  return function_ || repeats_ ? Tensor() : positions_;
}

Tensor Readout::operator()(const Tensor& states, const Tensor& fitted) const {
  if (!scan_) return is_every_state_ ? states : states.index_select(1, positions_);
  const auto of_times = fitted.index_select(0, episodes_);
  // One step does not repay a kernel. With a GPU, a Scan also knows what cannot run there.
  if (is_on_cpu_) return function_({states, of_times, fixed_, signals_});
  if (!schedule_) schedule_ = single_steps(fixed_, signals_);
  return scan_->run(states, of_times, schedule_);
}

Sensitivities Readout::operator()(const Sensitivities& states, const Tensor& fitted) const {
  if (is_every_state_) return states;
  if (!scan_)
    return {states.results, states.values.index_select(1, positions_),
            states.jacobian.index_select(1, positions_)};
  const auto rows = [&](const Tensor& all) { return all.index_select(0, states.results); };
  const auto count = states.results.size(0);
  const auto direct = states.jacobian.size(2);
  Sensitivities columns{states.results, states.values.new_empty({count, positions_.size(0)}),
                        states.values.new_empty({count, positions_.size(0), direct})};
  scan_->sensitivities(
      states.values, fitted.index_select(0, rows(episodes_)),
      single_steps(rows(fixed_), rows(signals_)), [&](const Sensitivities& own) {
        columns.values.index_copy_(0, own.results, own.values);
        columns.jacobian.index_copy_(
            0, own.results,
            at::baddbmm(own.jacobian.narrow(2, 0, direct), own.jacobian.slice(2, direct),
                        states.jacobian.index_select(0, own.results)));
      });
  return columns;
}

}  // namespace odeon
