#include "odeon/models/export/c/evolution.h"

#include "odeon/core/solve/break_search.h"
#include "odeon/core/solve/replay.h"
#include "odeon/core/solve/resumable_march.h"
#include "odeon/core/system/system_ode.h"
#include "odeon/models/export/c/c_text.h"
#include "odeon/models/pinn.h"
#include "odeon/models/surrogate.h"
#include "odeon/models/ude.h"
#include "odeon/models/windowed_pinn.h"

extern "C" const char odeon_c_tables[], odeon_c_march[], odeon_c_known_steps[],
    odeon_c_single_network[], odeon_c_windows[];

namespace odeon::c_export {
namespace {

using Variables = FunctionWriter::Variables;

void define(Evolution& evolution, std::initializer_list<std::pair<const char*, int64_t>> numbers) {
  for (const auto& [name, number] : numbers) evolution.macros[name] = std::to_string(number);
}

void add_breaks(Evolution& evolution, const Dynamics& dynamics, FunctionWriter& functions) {
  std::vector<std::string> searches;
  for (const auto& formulas : find_time_formulas(dynamics)) {
    searches.push_back(fmt::format("find_breaks{}", searches.size()));
    functions.write(searches.back(), break_search(dynamics.ode(), formulas, kBreaksAhead),
                    Variables::Local, "append_break");
  }
  evolution.break_groups = std::ssize(searches);
  const BreakArguments arguments;
  define(evolution, {{"BREAK_GROUPS", evolution.break_groups},
                     {"SEARCH_START", arguments.start.offset},
                     {"SEARCH_END", arguments.end.offset},
                     {"SEARCH_LONGEST_STEP", arguments.longest_step.offset},
                     {"SEARCH_ARGUMENTS", arguments.columns()}});
  if (!searches.empty()) evolution.macros["BREAK_SEARCHES"] = braced(searches);
}

void add_known_steps(Evolution& evolution, const Scheme& scheme, FunctionWriter& functions) {
  const Replay replay(scheme);
  functions.write("time_march", time_march(scheme), Variables::Local, "append");
  functions.write("replay", replay.step());
  const auto& record = replay.record();
  define(evolution, {{"RECORD_LOG", kRecordLog},
                     {"RECORD_FROM", record.from.offset},
                     {"RECORD_TO", record.to.offset},
                     {"RECORD_KNOT", record.knot.offset}});
  const auto& flow = scheme.dynamics->ode().flow;
  evolution.macros["DIVERGED"] = flow.advance ? "MODEL(OUT_OF_RANGE)" : "MODEL(NOT_FINITE)";
  evolution.out_of_range = flow.refusal;
  evolution.text += &odeon_c_known_steps[0];
}

void add_march(Evolution& evolution, const Scheme& scheme, FunctionWriter& functions) {
  const auto& dynamics = *scheme.dynamics;
  functions.write("march", resumable_march(scheme), Variables::Kept, "append");
  if (scheme.notices_stiffness()) {
    const auto stiff = Scheme::of(scheme.dynamics, scheme.options, true);
    functions.write("stiff_march", resumable_march(stiff), Variables::Kept, "append");
  }
  evolution.macros["STIFF_MARCH"] = scheme.notices_stiffness() ? "stiff_march" : "march";
  const OutcomeEntry outcome(dynamics.ode().size());
  define(evolution, {{"OUTCOME_LOG", kOutcomeLog},
                     {"OUTCOME", outcome.outcome.offset},
                     {"OUTCOME_TIME", outcome.time.offset},
                     {"OUTCOME_STEP", outcome.h.offset},
                     {"OUTCOME_TRIGGER", outcome.trigger.offset},
                     {"RESULT_LOG", kResultLog},
                     {"RESULT_STATE", ResultEntry(dynamics.ode().size()).state.offset},
                     {"PROVED_STIFF", std::to_underlying(Outcome::Stiff)}});
  // Record::kNoTrigger comes just before the first trigger.
  std::vector triggers{string_literal("")};
  for (const auto& description : dynamics.triggers().descriptions)
    triggers.push_back(string_literal(description));
  evolution.text += fmt::format("\nstatic const char *const culprits[] = {};\n\n{}",
                                braced(triggers), &odeon_c_march[0]);
}

Evolution of_solver(Ode ode, SolverOptions options, bool may_be_stiff, FunctionWriter& functions) {
  const auto dynamics = std::make_shared<const Dynamics>(std::move(ode), options);
  if (!may_be_stiff) options.method = Scheme::of(dynamics, options).method->name;
  Evolution evolution{.text = &odeon_c_tables[0], .options = options};
  const MarchArguments arguments(0);
  define(evolution, {{"IS_PINN", 0},
                     {"OUTPUT_TABLE", kOutputTable},
                     {"KNOT_TABLE", kKnotTable},
                     {"MARCH_START", arguments.start.offset},
                     {"MARCH_END", arguments.end.offset},
                     {"MARCH_LONGEST_STEP", arguments.longest_step.offset},
                     {"MARCH_FIRST_BREAK", arguments.first_break.offset},
                     {"MARCH_MOST_ATTEMPTS", arguments.most_attempts.offset}});
  evolution.macros["MAX_STEPS"] = number_literal(static_cast<double>(options.max_steps));
  evolution.macros["LONGEST_STEP(span)"] = options.step || options.max_step
                                               ? number_literal(options.longest_step(0))
                                               : fmt::format("((span) * {})", kShareOfLongestStep);
  add_breaks(evolution, *dynamics, functions);
  const auto scheme = Scheme::of(dynamics, options);
  scheme.has_known_steps() ? add_known_steps(evolution, scheme, functions)
                           : add_march(evolution, scheme, functions);
  return evolution;
}

Evolution of_pinn(const Timeline& episodes) {
  const auto& first = episodes.episodes[0];
  return {.macros = {{"IS_PINN", "1"}},
          .out_of_range = fmt::format("the PINN knows one trajectory for each node, such as that "
                                      "from t = {} to {}, so it takes no other time, no states "
                                      "and no parameters",
                                      first.start, first.end)};
}

Evolution of_single_network(const Pinn& model, const Timeline& episodes,
                            FunctionWriter& functions) {
  const auto& system = *model.system();
  functions.write("network",
                  system.step(model.networks(), system.states(), 1, [&](const StepInputs& in) {
                    return model.forward(in.signals, in.carry);
                  }));
  auto evolution = of_pinn(episodes);
  evolution.text = &odeon_c_single_network[0];
  return evolution;
}

Evolution of_windows(const std::vector<std::shared_ptr<Model>>& models, const Timeline& episodes) {
  std::vector<std::vector<double>> gains;
  std::vector<std::vector<double>> centres;
  std::vector<std::vector<double>> windows;
  std::vector first_windows{0};
  for (const auto& model : models) {
    const auto& pinn = *model->as<WindowedPinn>();
    gains.push_back(to_vector(pinn.features().gains));
    centres.push_back(to_vector(pinn.features().centres));
    for (int64_t n = 0; n < episodes.size(); ++n) {
      const auto& own = pinn.windows(episodes, n, -INFINITY);
      const auto bounds = to_tensor(own.bounds).unfold(0, 2, 1);
      for (const auto& row : at::cat({bounds, own.initial, own.weights.flatten(1)}, 1).unbind())
        windows.push_back(to_vector(row));
      first_windows.push_back(static_cast<int>(windows.size()));
    }
  }
  auto evolution = of_pinn(episodes);
  define(evolution, {{"UNITS", std::ssize(gains[0])}});
  evolution.text =
      fmt::format("{}{}{}static const int first_windows[] = {};\n\n{}",
                  table_definition("gains", gains), table_definition("centres", centres),
                  table_definition("windows", windows), braced(first_windows), &odeon_c_windows[0]);
  return evolution;
}

}  // namespace

Evolution evolution_of(const std::vector<std::shared_ptr<Model>>& models, const Timeline& episodes,
                       bool may_be_stiff, FunctionWriter& functions) {
  const auto& model = *models.at(0);
  const auto& system = model.system();
  if (const auto* ude = model.as<Ude>()) {
    return of_solver(ode_of(system, model.networks()), ude->solver_options(), may_be_stiff,
                     functions);
  }
  if (const auto* surrogate = model.as<Surrogate>()) {
    return of_solver(ode_of(system, model.networks(), surrogate->flow_map(system)),
                     surrogate->solver_options(), false, functions);
  }
  if (const auto* pinn = model.as<Pinn>()) return of_single_network(*pinn, episodes, functions);
  require(model.as<WindowedPinn>() != nullptr, "a model of your own class cannot be exported");
  return of_windows(models, episodes);
}

}  // namespace odeon::c_export
