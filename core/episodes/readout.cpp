#include "odeon/core/episodes/readout.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "odeon/core/data/column_groups.h"

namespace odeon {
namespace {

/// The element of a vector that `column` names, or -1. It is found at once if the elements are
/// numbered, or if it is `guess`.
int64_t element_called(const Definition& vector, std::string_view column, int64_t guess) {
  if (!vector.is_vector() || !column.ends_with(']')) return -1;
  const auto label = column.substr(vector.name.size() + 1, column.size() - vector.name.size() - 2);
  const auto is_at = [&](int64_t i) {
    return i >= 0 && i < vector.size &&
           label == (vector.labels.empty() ? std::to_string(i) : vector.labels[i]);
  };
  int64_t number = -1;
  std::from_chars(label.data(), label.data() + label.size(), number);
  if (is_at(number)) return number;
  if (is_at(guess)) return guess;
  const auto found = std::ranges::find(vector.labels, label);
  return found == vector.labels.end() ? -1 : found - vector.labels.begin();
}

}  // namespace

ColumnSelection::ColumnSelection(const System& system, const std::vector<std::string>& columns,
                                 const Place& place)
    : names(system.state_names()) {
  const auto& definitions = system.definitions();
  std::map<std::string, int64_t> offsets;  // Of the values that follow the states.
  int64_t total = system.states();
  std::vector<int64_t> found;
  int64_t element = -1;
  for (const auto& column : columns) {
    const auto name = vector_name(column);
    if (!definitions.contains(name))
      place.fail("unknown name '{}'; {}", excerpt(name),
                 suggest(name, definitions.variable_names()));
    const auto& definition = definitions[name];
    const bool is_state = definition.home == System::Home::State;
    if (!is_state && offsets.try_emplace(name, total).second) {
      names.push_back(name);
      total += definition.size;
    }
    const auto offset = is_state ? definition.offset : offsets.at(name);
    if (column == name) {
      for (int64_t i = 0; i < definition.size; ++i) found.push_back(offset + i);
      continue;
    }
    element = element_called(definition, column, element + 1);
    if (element < 0)
      place.fail("unknown element '{}'; {}", excerpt(column),
                 suggest(column, definition.column_names()));
    found.push_back(offset + element);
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
  unknowns_ = weight_count(step.weights) + step.columns.fitted;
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
  const auto own_fitted = fitted.index_select(0, rows(episodes_));
  const auto schedule = single_steps(rows(fixed_), rows(signals_));
  const auto keep = [&](const Sensitivities& own) {
    columns.values.index_copy_(0, own.results, own.values);
    columns.jacobian.index_copy_(0, own.results, own.jacobian);
  };
  if (direct == unknowns_) {
    scan_->sensitivities_from(states.values, states.jacobian, own_fitted, schedule, keep);
    return columns;
  }
  scan_->sensitivities(states.values, own_fitted, schedule, [&](const Sensitivities& own) {
    const auto chained =
        at::bmm(own.jacobian.slice(2, unknowns_), states.jacobian.index_select(0, own.results));
    chained.narrow(2, 0, unknowns_) += own.jacobian.narrow(2, 0, unknowns_);
    keep({own.results, own.values, chained});
  });
  return columns;
}

}  // namespace odeon
