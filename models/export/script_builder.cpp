#include "odeon/models/export/script_builder.h"

#include <algorithm>
#include <set>

#include "odeon/core/compile/torchscript.h"
#include "odeon/core/compile/trace.h"
#include "odeon/core/episodes/readout.h"
#include "odeon/models/surrogate.h"
#include "odeon/models/ude.h"

extern "C" const char odeon_script_common[], odeon_script_forward[];

namespace odeon {
namespace {

using Spans = c10::Dict<std::string, c10::List<int64_t>>;

/// The first episode of each node, which stands for the node.
std::shared_ptr<const Timeline> first_episodes(const Timeline& all) {
  auto first = std::make_shared<Timeline>(Timeline{.nodes = all.nodes});
  for (const auto& episode : all.episodes) {
    if (episode.number == 0) first->add(episode, {});
  }
  return first;
}

c10::Dict<std::string, std::string> units_of(const System& system) {
  c10::Dict<std::string, std::string> units;
  for (const auto* quantities : {&system.info().states, &system.info().parameters}) {
    for (const auto& quantity : *quantities) {
      if (!quantity.unit.empty()) units.insert(quantity.name, quantity.unit);
    }
  }
  return units;
}

/// What the model was trained on: its networks' inputs, a surrogate's ranges, a PINN's times.
c10::Dict<std::string, c10::List<double>> valid_ranges(const Model& model,
                                                       const Timeline& timeline) {
  c10::Dict<std::string, c10::List<double>> ranges;
  for (const auto& [term, network] : model.terms()) {
    for (int64_t i = 0; const auto& input : model.system()->input_columns(term)) {
      ranges.insert(input, c10::List<double>(to_vector(network->trained_range.select(1, i++))));
    }
  }
  if (const auto* surrogate = model.as<Surrogate>()) {
    for (const auto* axis : surrogate->flow().axes()) {
      const auto& range = *axis->binding.as<Range>();
      if (!range.periodic) ranges.insert(axis->subject, c10::List<double>{range.low, range.high});
    }
  }
  if (model.as<Ude>() == nullptr && model.as<Surrogate>() == nullptr)
    ranges.insert_or_assign(
        "t", c10::List<double>{timeline.episodes[0].start, timeline.episodes[0].end});
  return ranges;
}

bool is_read(const System& system, const Definition& definition) {
  const auto position = system.definitions().position(definition.name);
  return std::ranges::any_of(system.definitions().all, [&](const Definition& other) {
    return std::ranges::contains(other.needs, position);
  });
}

bool starts_from_data(const System& system, const Timeline& all) {
  return !system.bound<FirstObserved>().empty() ||
         std::ranges::any_of(all.episodes, [&](const Episode& episode) {
           return episode.start != all.episodes[0].start;
         });
}

template <class Tracing>
auto or_refuse(Tracing tracing) {
  try {
    return tracing();
  } catch (const compile::Unsupported& reason) {
    throw InputError(fmt::format("the model cannot be exported: {}", reason.what()));
  }
}

}  // namespace

ScriptBuilder::ScriptBuilder(const Model& model, const Problem& problem)
    : networks_(model.networks()) {
  const auto& system = *model.system();
  std::vector<Tensor> shared{at::empty({0}, at::kDouble)};
  for (const auto& tensor : system.step(networks_, 0, 0, {}).shared())
    shared.push_back(tensor.flatten());
  buffer("shared", at::cat(shared));
  attribute("training", false);
  attribute("states", system.states());
  attribute("columns", system.result_columns());
  add_parameters(model, problem);
  add_inputs(system);

  const auto values = [&](std::string_view name, int64_t carry,
                          const std::vector<std::string>& names) {
    method(name, system.step(networks_, carry, 1 + system.columns(System::Home::Input),
                             [&](const StepInputs& in) {
                               return system.values(names,
                                                    {in.signals.narrow(1, 0, 1), in.carry,
                                                     in.fitted, in.fixed, in.signals.slice(1, 1)},
                                                    networks_);
                             }));
  };
  values("initial", 0, system.with_role_for_states(System::Role::Initial));
  values("readout", system.states(), ColumnSelection(system, system.result_columns()).names);
  method("confined",
         system.step(networks_, system.states(), 1 + system.columns(System::Home::Input),
                     [&](const StepInputs& in) {
                       return system.confined_start({in.signals.narrow(1, 0, 1), in.carry,
                                                     in.fitted, in.fixed, in.signals.slice(1, 1)});
                     }));
  method("derivative",
         system.step(networks_, system.states(), 1 + system.columns(System::Home::Input),
                     [&](const StepInputs& in) {
                       return system.rhs({in.signals.narrow(1, 0, 1), in.carry, in.fitted, in.fixed,
                                          in.signals.slice(1, 1)},
                                         networks_);
                     }));
  attribute("units", units_of(system));
  attribute("ranges", valid_ranges(model, *problem.outputs));
  source(&odeon_script_common[0]);
}

void ScriptBuilder::add_parameters(const Model& model, const Problem& problem) {
  const auto& system = *model.system();
  const auto nodes = first_episodes(*problem.outputs);
  buffer("fixed", EpisodeInputs(model.system(), nodes).fixed());
  buffer("fitted", model.fitted(*nodes));
  buffer("start", to_tensor(Numbers{nodes->episodes[0].start}));
  std::vector<std::string> names;
  for (const auto& episode : nodes->episodes) names.push_back(nodes->nodes->at(episode.node).name);
  attribute("nodes", names);
  Spans fixed;
  Spans fitted;
  Spans starts;
  for (const auto& definition : system.definitions().all) {
    if (const auto* fit = definition.binding.as<Fit>();
        fit != nullptr && fit->per_episode && nodes->size() < problem.outputs->size()) {
      definition.binding.place.require(definition.role == System::Role::Initial,
                                       "a parameter that is fitted per episode cannot be exported");
    }
    const bool is_start = definition.role == System::Role::Initial && is_read(system, definition);
    if (is_start) {
      definition.binding.place.require(
          definition.home == System::Home::Fixed || definition.home == System::Home::Fitted,
          "y0 could not replace initial({}), which is a formula, so the model cannot be exported",
          definition.subject);
      starts.insert(
          definition.name,
          c10::List<int64_t>{system.definitions()[definition.subject].offset, definition.size});
    }
    if (!is_start && definition.role != System::Role::Value) continue;
    // A size or an index is part of the exported code, so it cannot be replaced.
    if (std::ranges::contains(system.structural_parameters(), definition.name)) continue;
    if (definition.home == System::Home::Fixed)
      fixed.insert(definition.name, c10::List<int64_t>{definition.offset, definition.size});
    if (definition.home == System::Home::Fitted)
      fitted.insert(definition.name, c10::List<int64_t>{definition.offset, definition.size});
  }
  attribute("fixed_spans", fixed);
  attribute("fitted_spans", fitted);
  attribute("start_spans", starts);
  attribute("needs_y0", (model.as<Ude>() != nullptr || model.as<Surrogate>() != nullptr) &&
                            starts_from_data(system, *problem.outputs));
}

/// All `steps` bindings become one table, with a row for each time at which any of them changes.
void ScriptBuilder::add_inputs(const System& system) {
  std::set<double> times{-INFINITY};
  for (const auto* input : system.bound<Steps>())
    times.insert(input->binding.as<Steps>()->times.begin(),
                 input->binding.as<Steps>()->times.end());
  auto table = at::zeros({std::ssize(times), system.columns(System::Home::Input)}, at::kDouble);
  for (int64_t row = 0; const double time : times) {
    for (const auto* input : system.bound<Steps>()) {
      std::ranges::copy(input->binding.as<Steps>()->at(time),
                        table[row].data_ptr<double>() + input->offset);
    }
    ++row;
  }
  buffer("step_times", to_tensor(Numbers(times.begin(), times.end())));
  buffer("step_values", table);
  Spans measured;
  std::vector<std::string> event_columns;
  std::vector<int64_t> event_offsets;
  std::vector<double> event_scales;
  c10::List<bool> event_is_time;
  for (const auto* input : system.bound<Column>()) {
    const auto& column = *input->binding.as<Column>();
    if (column.use == ColumnUse::Measured) {
      const bool linear = column.interpolate == Interpolation::Linear;
      measured.insert(input->name, c10::List<int64_t>{input->offset, linear ? 1 : 0});
      continue;
    }
    event_columns.push_back(column.name);
    event_offsets.push_back(input->offset);
    event_scales.push_back(column.scale);
    event_is_time.push_back(column.use == ColumnUse::EventTimes);
  }
  attribute("measured", measured);
  attribute("event_columns", event_columns);
  attribute("event_offsets", event_offsets);
  attribute("event_scales", event_scales);
  attribute("event_is_time", event_is_time);
  attribute("never", kNever);
}

compile::Trace ScriptBuilder::traced(const Step& step) {
  return or_refuse([&] { return compile::trace(step); });
}

void ScriptBuilder::method(std::string_view name, const Step& step) {
  const auto [graph, outputs] = traced(step);
  method(name, graph, outputs);
}

void ScriptBuilder::method(std::string_view name, const Program& program,
                           compile::ScriptValues values) {
  source_ +=
      or_refuse([&] { return compile::emit_script_program(name, program, values, constants_); });
}

void ScriptBuilder::method(std::string_view name, const compile::Graph& graph,
                           std::span<const compile::Id> outputs) {
  source_ += compile::emit_torchscript(name, graph, outputs, constants_);
}

torch::jit::Module ScriptBuilder::finish() {
  buffer("constants", to_tensor(constants_, {std::ssize(constants_)}));
  module_.define(source_ + &odeon_script_forward[0]);
  return module_;
}

}  // namespace odeon
