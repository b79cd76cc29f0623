#include "odeon/models/export/script_builder.h"

#include <algorithm>
#include <map>
#include <set>

#include "odeon/core/compile/trace.h"
#include "odeon/core/episodes/readout.h"
#include "odeon/models/export/exportable.h"
#include "odeon/models/surrogate.h"
#include "odeon/models/ude.h"

extern "C" const char odeon_script_common[], odeon_script_fits[], odeon_script_forward[];

namespace odeon {
namespace {

using Spans = c10::Dict<std::string, c10::List<int64_t>>;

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

bool starts_from_data(const System& system, const Timeline& all) {
  return !system.bound<FirstObserved>().empty() ||
         std::ranges::any_of(all.episodes, [&](const Episode& episode) {
           return episode.start != all.episodes[0].start;
         });
}

/// The columns of these definitions.
std::vector<std::string> columns_named(const System& system,
                                       const std::vector<std::string>& names) {
  std::vector<std::string> columns;
  for (const auto& name : names)
    std::ranges::copy(system.definitions()[name].column_names(), std::back_inserter(columns));
  return columns;
}

/// The formulas and learned terms that a reader may look for by name.
std::vector<std::string> computed_values(const System& system) {
  std::vector<std::string> names;
  for (const auto& definition : system.definitions().all) {
    const bool is_value =
        definition.role == System::Role::Value || definition.role == System::Role::AddedRate;
    if (is_value && definition.home == System::Home::Computed) names.push_back(definition.name);
  }
  return names;
}

/// What the model calls one of its tensors: the name of a child, and the path within that.
std::optional<std::pair<std::string, std::string>> place_in(const Model& model,
                                                            const Tensor& tensor) {
  for (const auto& child : model.named_children()) {
    for (const auto& all : {child.value()->named_parameters(), child.value()->named_buffers()}) {
      for (const auto& own : all) {
        if (own.value().is_same(tensor)) return std::pair(child.key(), own.key());
      }
    }
  }
  return std::nullopt;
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

ScriptBuilder::ScriptBuilder(const Model& model, const Problem& problem, compile::Dialect dialect)
    : networks_(model.networks()), scope_{.dialect = dialect} {
  const auto& system = *model.system();
  require_exportable(problem);
  const auto nodes = first_episodes(*problem.outputs);
  std::vector<std::string> names;
  for (const auto& episode : nodes->episodes) names.push_back(nodes->nodes->at(episode.node).name);
  attribute("columns", system.result_columns());
  attribute("nodes", names);
  attribute("units", units_of(system));
  attribute("ranges", valid_ranges(model, *problem.outputs));
  attribute("states", system.states());

  add_weights(model);
  add_physics(system);
  add_fits(model, *nodes);
  buffer("fixed", EpisodeInputs(model.system(), nodes).fixed());
  add_parameters(model, problem, *nodes);
  add_inputs(system);
  source(&odeon_script_forward[0]);
  source(&odeon_script_common[0]);
}

std::string ScriptBuilder::add_tensor(const std::string& child, const std::string& name,
                                      const Tensor& value, bool is_trainable) {
  const auto copy = value.detach().to(at::kDouble).clone(at::MemoryFormat::Contiguous);
  script_.tensors.push_back({child, name, copy, is_trainable});
  return script_.tensors.back().path();
}

/// Each child of the model keeps its tensors. The others are the buffers of the physics.
void ScriptBuilder::add_weights(const Model& model) {
  struct Holder {
    std::string name;
    Identifiers tensors;
  };
  std::map<std::string, Holder> holders;
  // Layers may share a weight, which must stay one parameter.
  std::map<const c10::TensorImpl*, std::string> paths;
  for (const auto& tensor : model.system()->step(networks_, 0, 0, {}).shared()) {
    auto& path = paths[tensor.unsafeGetTensorImpl()];
    if (path.empty()) {
      const auto [child, name] = place_in(model, tensor)
                                     .value_or(std::pair<std::string, std::string>(
                                         "physics", fmt::format("buffer{}", paths.size() - 1)));
      auto& holder = holders[child];
      if (holder.name.empty()) holder.name = children_.add(child);
      path = add_tensor(holder.name, holder.tensors.add(name), tensor, tensor.requires_grad());
    }
    scope_.shared.push_back({path, tensor.sizes().vec()});
  }
}

void ScriptBuilder::add_physics(const System& system) {
  std::vector<std::string> rates;
  for (const auto& state : columns_named(system, system.state_names()))
    rates.push_back("rate of " + state);
  add_formulas(
      system,
      {"derivative", "The physics: dy/dt, or what an algebraic variable keeps at 0.",
       system.states(), rates, [&](const Point& point) { return system.rhs(point, networks_); }});

  const auto results = ColumnSelection(system, system.result_columns()).names;
  add_formulas(system, {"readout", "The states and then the outputs.", system.states(),
                        columns_named(system, results), [&](const Point& point) {
                          return system.values(results, point, networks_);
                        }});

  const auto starts = system.with_role_for_states(System::Role::Initial);
  add_formulas(system,
               {"initial", "The states at the model's own start.", 0, columns_named(system, starts),
                [&](const Point& point) { return system.values(starts, point, networks_); }});

  add_formulas(system, {"confined",
                        "A start, put within the limits of the states.",
                        system.states(),
                        {},
                        [&](const Point& point) { return system.confined_start(point); }});
}

void ScriptBuilder::add_formulas(const System& system, const Formulas& formulas) {
  const auto trace_of = [&](const std::function<Tensor(const Point&)>& function) {
    return traced(system.step(networks_, formulas.states, 1 + system.columns(System::Home::Input),
                              [&](const StepInputs& in) {
                                return function({in.signals.narrow(1, 0, 1), in.carry, in.fitted,
                                                 in.fixed, in.signals.slice(1, 1)});
                              }));
  };
  source(fmt::format("# {}\n", formulas.purpose));
  const auto plain = trace_of(formulas.function);
  // Nobody reads TorchScript, and an instruction on arrays holds many of the user's values.
  if (scope_.dialect != compile::Dialect::Python || plain.graph.form() != Form::Scalars) {
    method(formulas.name, plain.graph, plain.outputs);
    return;
  }

  // Equal formulas share an instruction, so tracing the named values too shows where they are.
  const auto named = formulas.states > 0 ? computed_values(system) : std::vector<std::string>();
  const auto [graph, outputs] = trace_of([&](const Point& point) {
    const auto own = formulas.function(point);
    return named.empty() ? own : at::cat({system.values(named, point, networks_), own}, 1);
  });
  auto columns = columns_named(system, named);
  std::ranges::copy(formulas.results, std::back_inserter(columns));
  source(compile::emit_script_step(formulas.name, graph,
                                   std::span(outputs).last(plain.outputs.size()), scope_,
                                   names_at_point(system, graph, outputs, columns)));
}

/// As in the library, what is trained is each fit's `raw`, so that no step can break a bound.
void ScriptBuilder::add_fits(const Model& model, const Timeline& nodes) {
  std::string raws;
  Spans spans;
  for (const auto& fit : model.fits()) {
    const auto& definition = fit->definition();
    const auto raw =
        fit->raw.size(0) == 1 ? fit->raw : fit->raw.index_select(0, fit->rows_of(nodes));
    const auto path =
        add_tensor(children_.add("fit " + definition.name), "raw", raw, fit->raw.requires_grad());
    raws += fmt::format("        self.{}.expand([none.size(0), -1]),\n", path);
    spans.insert(definition.name, c10::List<int64_t>{definition.offset, definition.size});
  }
  attribute("fitted_columns", spans);
  source(fmt::format(fmt::runtime(&odeon_script_fits[0]), raws));

  const auto values = [&](const StepInputs& in) {
    std::vector columns{in.carry.narrow(1, 0, 0)};
    for (const auto& fit : model.fits()) {
      const auto& definition = fit->definition();
      columns.push_back(fit->value_at(in.carry.narrow(1, definition.offset, definition.size)));
    }
    return at::cat(columns, 1);
  };
  // Reads each fit's bounds, which a trace could not.
  const auto count = model.fitted(nodes).size(1);
  if (count == 0) {
    method("within_bounds", compile::Graph(), {});
  } else {
    method("within_bounds", Step{values, {.carry = count}});
  }
}

void ScriptBuilder::add_parameters(const Model& model, const Problem& problem,
                                   const Timeline& nodes) {
  const auto& system = *model.system();
  buffer("start", to_tensor(Numbers{nodes.episodes[0].start}));
  Spans fixed;
  Spans fitted;
  Spans starts;
  for (const auto& definition : system.definitions().all) {
    const bool is_start = definition.role == System::Role::Initial && is_read(system, definition);
    if (is_start) {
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
      const int64_t linear_or_held = column.interpolate == Interpolation::Linear ? 1 : 0;
      const int64_t degree = input->is_cubic_column() ? 3 : linear_or_held;
      measured.insert(input->name, c10::List<int64_t>{input->offset, degree});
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
  source(or_refuse([&] { return compile::emit_script_program(name, program, values, scope_); }));
}

void ScriptBuilder::method(std::string_view name, const compile::Graph& graph,
                           std::span<const compile::Id> outputs) {
  source(compile::emit_script_step(name, graph, outputs, scope_));
}

Script ScriptBuilder::finish() {
  buffer("constants", to_tensor(scope_.constants, {std::ssize(scope_.constants)}));
  return script_;
}

}  // namespace odeon
