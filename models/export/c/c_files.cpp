#include "odeon/models/export/c/c_files.h"

#include <c10/util/hash.h>

#include <algorithm>
#include <set>

#include "odeon/core/episodes/readout.h"
#include "odeon/models/export/c/c_text.h"
#include "odeon/models/export/c/evolution.h"

extern "C" const char odeon_c_header_start[], odeon_c_header_end[], odeon_c_operations[],
    odeon_c_feed[], odeon_c_call[], odeon_c_entries[];

namespace odeon::c_export {
namespace {

using Models = std::vector<std::shared_ptr<Model>>;

struct Status {
  const char* name;
  std::string message;
  std::optional<Outcome> outcome;
};

std::vector<Status> statuses_of(const Evolution& evolution) {
  std::vector<Status> all{
      {"OK", "all is well", Outcome::Finished},
      {"STOPPED", "an event has ended the trajectory, and the states stay as they were",
       Outcome::Stopped},
      {"BAD_ARGUMENT",
       "an index is out of range, the time runs backwards, or a value is missing or not finite"},
      {"OUT_OF_RANGE", evolution.out_of_range}};
  for (const auto& [name, outcome] : {std::pair{"STEP_TOO_SHORT", Outcome::StepTooShort},
                                      {"NOT_FINITE", Outcome::NotFinite},
                                      {"TOO_MANY_STEPS", Outcome::TooManySteps},
                                      {"TOO_MANY_TRIGGERS", Outcome::TooManyTriggers},
                                      {"UNDETERMINED", Outcome::Undetermined},
                                      {"INCONSISTENT", Outcome::Inconsistent},
                                      {"PILE_UP", Outcome::PileUp}}) {
    const auto format = failure_format(outcome, evolution.options);
    all.push_back({name, fmt::format(fmt::runtime(format), "`last_step`", "`culprit`"), outcome});
  }
  return all;
}

std::string status_declarations(const std::vector<Status>& statuses) {
  std::string text = "\n/* What calls return. All that follow STOPPED are errors. */\nenum {\n";
  for (const auto& status : statuses) text += fmt::format("  MODEL({}),\n", status.name);
  return text + "  MODEL(STATUSES)\n};\n";
}

std::string status_definitions(const std::vector<Status>& statuses) {
  std::vector<std::string> messages;
  std::vector<int> outcomes;
  for (const auto& status : statuses) {
    messages.push_back(string_literal(status.message));
    outcomes.push_back(status.outcome ? std::to_underlying(*status.outcome) : -1);
  }
  return fmt::format("static const char *const messages[] = {};\n#define OUTCOME_OF_STATUS {}\n",
                     braced(messages), braced(outcomes));
}

void add_point_functions(const Model& model, FunctionWriter& functions) {
  const auto& system = *model.system();
  const auto networks = model.networks();
  const auto add = [&](std::string_view name, int64_t states, const OdeFunction& function) {
    const auto signals = 1 + system.columns(System::Home::Input);
    functions.write(name, system.step(networks, states, signals, [&](const StepInputs& in) {
      return function(
          {in.signals.narrow(1, 0, 1), in.carry, in.fitted, in.fixed, in.signals.slice(1, 1)});
    }));
  };
  const auto starts = system.with_role_for_states(System::Role::Initial);
  const auto columns = ColumnSelection(system, system.result_columns());
  add("initial", 0, [&](const Point& at) { return system.values(starts, at, networks); });
  add("confined", system.states(), [&](const Point& at) { return system.confined_start(at); });
  add("readout", system.states(), [&](const Point& at) {
    return system.values(columns.names, at, networks).index_select(1, columns.positions);
  });
}

std::string node_definitions(const Models& models, const Interface& interface) {
  const auto& episodes = interface.episodes;
  const auto fixed = EpisodeInputs(models[0]->system(), episodes).fixed();
  std::vector<std::vector<double>> constants;
  for (const auto& model : models) {
    for (const auto& row : at::cat({model->fitted(*episodes), fixed}, 1).unbind())
      constants.push_back(to_vector(row));
  }
  std::vector<std::vector<double>> times;
  for (const auto& episode : episodes->episodes) times.push_back({episode.start, episode.end});
  return table_definition("node_constants", constants) + table_definition("node_times", times) +
         fmt::format("static const int parameter_places[] = {};\n",
                     braced(interface.parameter_places)) +
         fmt::format("static const int start_places[] = {};\n", braced(interface.start_places));
}

/// All `steps` bindings become one table, with a row for each time at which any of them changes.
std::string step_definitions(const System& system) {
  const auto bindings = system.bound<Steps>();
  std::set<double> times{-INFINITY};
  for (const auto* input : bindings) {
    const auto& own = input->binding.as<Steps>()->times;
    times.insert(own.begin(), own.end());
  }
  std::vector<std::vector<double>> rows;
  for (const double time : times) {
    auto& row = rows.emplace_back(system.columns(System::Home::Input));
    for (const auto* input : bindings)
      std::ranges::copy(input->binding.as<Steps>()->at(time), row.begin() + input->offset);
  }
  return fmt::format("#define CHANGES {}\nstatic const double change_times[] = {};\n{}",
                     times.size(), braced(Numbers(times.begin(), times.end())),
                     table_definition("changes", rows));
}

std::string column_definitions(const Interface& interface) {
  std::vector<std::string> items;
  for (const auto& [definition, input] : interface.columns) {
    const auto& column = *definition->binding.as<Column>();
    const auto* use = column.interpolate == Interpolation::Linear ? "LINEAR" : "HELD";
    if (definition->is_cubic_column()) use = "CUBIC";
    if (column.use == ColumnUse::EventValues) use = "EVENT_VALUES";
    if (column.use == ColumnUse::EventTimes) use = "EVENT_TIMES";
    items.push_back(fmt::format("{{{}, {}, {}, {}}}", use, input, definition->offset,
                                number_literal(column.scale)));
  }
  items.emplace_back("{NO_MORE, 0, 0, 0}");
  return fmt::format("static const Feed feeds[] = {};\n", braced(items));
}

std::string size_macros(const System& system, const Evolution& evolution) {
  const Knot knot(system.columns(System::Home::Input));
  const MarchArguments arguments(system.states());
  const bool has_cubic_inputs =
      std::ranges::any_of(system.definitions().all, &Definition::is_cubic_column);
  std::string text;
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int64_t>>{
           {"FITTED", system.columns(System::Home::Fitted)},
           {"FIXED", system.columns(System::Home::Fixed)},
           {"SIGNALS", knot.values.size},
           {"HAS_CUBIC_INPUTS", has_cubic_inputs ? 1 : 0},
           {"KNOT_TIME", knot.time.offset},
           {"KNOT_VALUES", knot.values.offset},
           {"KNOT_SLOPES", knot.slopes.offset},
           {"KNOT_SIZE", knot.columns()},
           {"MARCH_INITIAL", arguments.initial.offset},
           {"MARCH_IS_FIRST", arguments.columns()}})
    text += fmt::format("#define {} {}\n", name, value);
  text += fmt::format("#define NEVER {}\n", number_literal(kNever));
  for (const auto& [name, value] : evolution.macros)
    text += fmt::format("#define {} {}\n", name, value);
  return text;
}

std::string size_declarations(const Models& models, const FunctionWriter& functions,
                              const Evolution& evolution) {
  const auto& system = *models[0]->system();
  const auto constants = system.columns(System::Home::Fitted) +
                         system.columns(System::Home::Fixed) +
                         MarchArguments(system.states()).columns() + 1;
  std::string text = "\n/* The sizes of a model's own parts. */\nenum {\n";
  for (const auto& [name, size] : std::initializer_list<std::pair<const char*, int64_t>>{
           {"CONSTANTS_SIZE", constants},
           {"SIGNALS_SIZE", system.columns(System::Home::Input)},
           {"MEMORY_SIZE", functions.memory_size()},
           {"WORK_SIZE", functions.work_size()},
           {"BREAK_LISTS", evolution.break_groups},
           {"BREAKS_AHEAD", evolution.break_groups > 0 ? kBreaksAhead : 0}})
    text += fmt::format("  MODEL({}) = {},\n", name, std::max<int64_t>(size, 1));
  return text + fmt::format("  MODEL(MEMBERS) = {}\n}};\n", models.size());
}

}  // namespace

CFiles c_files(const Models& models, const Interface& interface, bool may_be_stiff) {
  const auto& system = *models.at(0)->system();
  FunctionWriter functions;
  add_point_functions(*models[0], functions);
  const auto evolution = evolution_of(models, *interface.episodes, may_be_stiff, functions);
  const auto statuses = statuses_of(evolution);
  std::vector<std::vector<double>> weights;
  for (const auto& model : models)
    weights.push_back(system.step(model->networks(), 0, 0, {}).shared_values());

  std::string source;
  for (const auto& part : std::initializer_list<std::string>{
           "#include <math.h>\n", size_macros(system, evolution), interface.name_definitions(),
           status_definitions(statuses), node_definitions(models, interface),
           step_definitions(system), &odeon_c_feed[0], column_definitions(interface),
           functions.data().definitions(weights), &odeon_c_operations[0], &odeon_c_call[0],
           functions.text(), evolution.text, &odeon_c_entries[0]})
    source += "\n" + part;
  const auto header =
      &odeon_c_header_start[0] + interface.index_declarations() + status_declarations(statuses) +
      size_declarations(models, functions, evolution) + "\n" + &odeon_c_header_end[0];
  // Each model has a guard of its own, so that a program can include several.
  const auto guard = "MODEL_H_" + c10::sha1(header + source).str().substr(0, 16);
  return {fmt::format("#ifndef {0}\n#define {0}\n\n{1}\n#endif\n", guard, header), source};
}

}  // namespace odeon::c_export
