#include "odeon/core/episodes/episode_inputs.h"

#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/episodes/cubic_input.h"

namespace odeon {
namespace {

void write_cubic_inputs(const CubicPiece& piece, double scale, double time, double* values,
                        double* slopes) {
  values[kChord] = scale * piece.chord(time);
  slopes[kChord] = scale * piece.chord_slope;
  values[kSince] = time - piece.from;
  slopes[kSince] = 1;
  values[kUntil] = piece.to - time;
  slopes[kUntil] = -1;
  values[kBend] = scale * piece.bend(time);
  slopes[kBend] = scale * piece.bend_slope;
}

}  // namespace

EpisodeInputs::EpisodeInputs(std::shared_ptr<const System> system,
                             std::shared_ptr<const Timeline> timeline)
    : system_(std::move(system)),
      timeline_(std::move(timeline)),
      has_columns_(!system_->bound<Column>().empty()),
      fixed_(at::empty({timeline_->size(), system_->columns(System::Home::Fixed)}, at::kDouble)) {
  for (const auto& definition : system_->definitions().all) {
    if (definition.home == System::Home::Fixed) fill_fixed(definition);
    if (definition.home == System::Home::Input) inputs_.push_back(&definition);
  }
  for (const auto& node : *timeline_->nodes) {
    for (const auto* input : inputs_) {
      const auto* column = input->binding.as<Column>();
      if (column != nullptr && !node.columns.contains(column->name)) {
        input->binding.place.fail("the column '{}' needs a 'data.file' to come from", column->name);
      }
      const auto* own = column == nullptr ? nullptr : &node.columns.at(column->name);
      if (own != nullptr && input->is_cubic_column() && own->slopes.size() != own->times.size())
        input->binding.place.fail("the cubic input '{}' has no slopes; fit_spline gives them",
                                  input->name);
      series_.push_back(own);
    }
  }
  std::vector<int64_t> episodes(timeline_->size());
  std::ranges::iota(episodes, 0);
  std::vector<double> starts;
  for (const auto n : episodes) {
    const auto& episode = timeline_->episodes[n];
    check_coverage(n);
    starts.push_back(episode.start);
    if (!episode.restarts) continue;
    if (!restarts_.defined())
      restarts_ = at::full({timeline_->size(), system_->states()}, NAN, at::kDouble);
    std::ranges::copy(episode.observed_state, restarts_.data_ptr<double>() + n * system_->states());
  }
  starts_ = points(episodes, starts);
}

void EpisodeInputs::fill_fixed(const Definition& definition) {
  const auto& binding = definition.binding;
  const auto nodes = timeline_->nodes->size();
  const auto* per_node = binding.as<PerNode>();
  if (per_node != nullptr) {
    binding.place.require(per_node->values.size() == nodes,
                          "'nodes' lists {} values, but there are {} nodes",
                          per_node->values.size(), nodes);
  }
  double* row = fixed_.data_ptr<double>() + definition.offset;
  for (const auto& episode : timeline_->episodes) {
    if (definition.name == "node" || definition.name == "nodes") {
      *row = definition.name == "node" ? static_cast<double>(episode.node)
                                       : static_cast<double>(nodes);
    } else if (const auto* range = binding.as<Range>()) {
      std::fill_n(row, definition.size, range->value.value_or(NAN));
    } else if (binding.as<FirstObserved>() != nullptr) {
      const auto& state = system_->definitions()[definition.subject];
      for (int64_t i = 0; i < state.size; ++i) {
        row[i] = episode.observed_state.empty() ? NAN : episode.observed_state[state.offset + i];
        binding.place.require(!std::isnan(row[i]),
                              "'{0}' starts at its first observation, but 'data.observe' has none "
                              "at t = {1}; observe it, or give physics.states.{0} a value",
                              state.name, episode.start);
      }
    } else {
      std::ranges::copy(
          per_node != nullptr ? per_node->values[episode.node] : binding.as<Constant>()->value,
          row);
    }
    row += fixed_.size(1);
  }
}

const Series& EpisodeInputs::series(int64_t episode, size_t input) const {
  return *series_[timeline_->episodes[episode].node * inputs_.size() + input];
}

void EpisodeInputs::check_coverage(int64_t episode) const {
  const double start = timeline_->episodes[episode].start;
  const double end =
      timeline_->times_of(episode).empty() ? start : timeline_->times_of(episode).back();
  const double slack = 1e-12 * std::max(std::abs(start), std::abs(end));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto& place = inputs_[i]->binding.place;
    if (const auto* steps = inputs_[i]->binding.as<Steps>()) {
      place.require(steps->times[0] <= start + slack,
                    "the steps begin at t = {}, but a value is needed from t = {}", steps->times[0],
                    start);
      continue;
    }
    if (inputs_[i]->binding.as<Column>()->use != ColumnUse::Measured) continue;
    const auto& times = series(episode, i).times;
    if (times.empty() || times.front() > start + slack || times.back() < end - slack) {
      place.fail("the column '{}' does not cover t = {} to {} of {}",
                 inputs_[i]->binding.as<Column>()->name, start, end, timeline_->describe(episode));
    }
  }
}

Tensor EpisodeInputs::fitted_starts() const {
  Numbers starts;
  for (const auto* fit : system_->bound<Fit>())
    std::ranges::copy(fit->binding.as<Fit>()->start, std::back_inserter(starts));
  return to_tensor(starts, {1, std::ssize(starts)}).repeat({timeline_->size(), 1});
}

void EpisodeInputs::inputs_at(int64_t episode, double time, double inside,
                              std::vector<size_t>& samples, double* out) const {
  const auto count = system_->columns(System::Home::Input);
  std::fill_n(out + count, count, 0.0);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    double* value = out + inputs_[i]->offset;
    if (const auto* steps = inputs_[i]->binding.as<Steps>()) {
      std::ranges::copy(steps->at(inside), value);
      continue;
    }
    const auto& column = *inputs_[i]->binding.as<Column>();
    const auto& own = series(episode, i);
    const auto& times = own.times;
    const auto& values = own.values;
    const auto at = samples[i] = own.sample_before(inside, samples[i]);
    if (column.use != ColumnUse::Measured) {
      const bool has_begun = !times.empty() && times[at] <= inside;
      if (column.use == ColumnUse::EventTimes) {
        *value = has_begun ? times[at] : kNever;
      } else {
        *value = has_begun ? column.scale * values[at] : 0;
      }
      continue;
    }
    if (column.interpolate == Interpolation::Cubic) {
      write_cubic_inputs({own, own.slopes, at}, column.scale, time, value, value + count);
      continue;
    }
    const bool slopes = column.interpolate == Interpolation::Linear && at + 1 < times.size() &&
                        times[at + 1] > times[at];
    const double slope = slopes ? (values[at + 1] - values[at]) / (times[at + 1] - times[at]) : 0;
    value[0] = column.scale * (values[at] + slope * (time - times[at]));
    value[count] = column.scale * slope;
  }
}

std::vector<double> EpisodeInputs::knots(int64_t episode, double from, double to) const {
  std::vector<double> found;
  for (size_t i = 0; i < inputs_.size() && from < to; ++i) {
    const auto* steps = inputs_[i]->binding.as<Steps>();
    const auto& times = steps != nullptr ? steps->times : series(episode, i).times;
    const auto added = found.insert(found.end(), std::ranges::upper_bound(times, from),
                                    std::ranges::lower_bound(times, to));
    std::ranges::inplace_merge(found, added);
    found.erase(std::ranges::unique(found).begin(), found.end());
  }
  return found;
}

std::vector<double> EpisodeInputs::knot_rows(int64_t episode) const {
  const auto outputs = timeline_->times_of(episode);
  const double start = timeline_->episodes[episode].start;
  auto times = knots(episode, start, outputs.empty() ? start : outputs.back());
  times.insert(times.begin(), start);
  // Algebraic variables follow an input that jumps at the very end, as outputs do.
  if (!system_->algebraic().empty() && !outputs.empty() && outputs.back() > start)
    times.push_back(outputs.back());
  const Knot knot(system_->columns(System::Home::Input));
  std::vector<double> rows(inputs_.empty() ? 0 : times.size() * knot.columns());
  std::vector<size_t> samples(inputs_.size());
  for (size_t i = 0; i < times.size() && !inputs_.empty(); ++i) {
    auto* row = rows.data() + i * knot.columns();
    row[knot.time.offset] = times[i];
    inputs_at(episode, times[i], times[i], samples, row + knot.values.offset);
  }
  return rows;
}

Trajectories EpisodeInputs::trajectories() const {
  const auto courses = std::make_shared<Courses>(system_->columns(System::Home::Input));
  Trajectories all{courses, {}, fixed_};
  std::map<std::pair<double, size_t>, int64_t> latest;  // By start and number of outputs.
  for (int64_t n = 0; n < timeline_->size(); ++n) {
    const auto outputs = timeline_->times_of(n);
    const double start = timeline_->episodes[n].start;
    const auto [entry, is_new] = latest.try_emplace({start, outputs.size()});
    if (is_new || has_columns_ || !std::ranges::equal(outputs, courses->outputs_of(entry->second)))
      entry->second = courses->add(start, outputs, knot_rows(n));
    all.course_of.push_back(entry->second);
  }
  return all;
}

Point EpisodeInputs::points(const std::vector<int64_t>& episodes,
                            const std::vector<double>& times) const {
  const auto count = std::ssize(times);
  const auto columns = system_->columns(System::Home::Input);
  const auto inputs = at::empty({count, 2 * columns}, at::kDouble);
  std::vector<size_t> samples(inputs_.size());
  for (int64_t i = 0; i < count && columns > 0; ++i) {
    // A little later too, so that a time that rounding put just before a jump counts as on it.
    inputs_at(episodes[i], times[i], times[i] + 1e-14 * std::abs(times[i]), samples,
              inputs.data_ptr<double>() + 2 * columns * i);
  }
  return {.time = to_tensor(times, {count, 1}),
          .fixed = fixed_.index_select(0, to_indices(episodes)),
          .inputs = inputs.narrow(1, 0, columns)};
}

Tensor EpisodeInputs::initial_states(const Tensor& fitted) const {
  if (constant_initial_.defined()) return constant_initial_ = constant_initial_.to(fitted.device());
  std::optional<Placement> placement;
  if (!fitted.is_cpu()) placement.emplace(fitted.device());
  auto point = starts_;
  point.fitted = fitted;
  auto names = system_->with_role_for_states(System::Role::Initial);
  auto states = system_->values(names, point, {}).to(fitted.device());
  if (restarts_.defined()) states = at::where(restarts_.isnan(), states, restarts_);
  point.state = states;
  states = system_->confined_start(point);
  for (const auto role : {System::Role::Min, System::Role::Max})
    std::ranges::copy(system_->with_role_for_states(role), std::back_inserter(names));
  if (!system_->depends_on(names, System::Home::Fitted)) constant_initial_ = states;
  return states;
}

Tensor EpisodeInputs::initial_jacobian(const Tensor& fitted) const {
  const at::AutoGradMode recording(true);
  const auto variable = fitted.detach().requires_grad_();
  const auto initial = initial_states(variable);
  if (!initial.requires_grad()) return {};
  if (variable.size(1) < initial.size(1)) {
    // The gradient is linear in `weights`, so its own gradient along them is a forward product.
    const auto weights = at::zeros_like(initial).requires_grad_();
    const auto pulled = torch::autograd::grad({initial}, {variable}, {weights}, true, true)[0];
    std::vector<Tensor> columns;
    for (const auto& column : pulled.unbind(1)) {
      const auto pushed = column.requires_grad() ? torch::autograd::grad({column.sum()}, {weights},
                                                                         {}, true, false, true)[0]
                                                 : Tensor();
      columns.push_back(pushed.defined() ? pushed : at::zeros_like(weights));
    }
    return at::stack(columns, 2);
  }
  std::vector<Tensor> rows;
  for (const auto& state : initial.unbind(1))
    rows.push_back(torch::autograd::grad({state.sum()}, {variable}, {}, true)[0]);
  return at::stack(rows, 1);
}

}  // namespace odeon
