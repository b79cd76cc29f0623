#include "odeon/models/export/solver_script.h"

#include "odeon/core/compile/kernel_plan.h"
#include "odeon/core/solve/break_search.h"
#include "odeon/core/solve/step_check.h"

extern "C" const char odeon_script_solver[];

namespace odeon {
namespace {

using compile::ScriptValues;

/// A method that calls `name0`, `name1` and so on, as its first argument says.
std::string dispatcher(std::string_view signature, std::string_view call, size_t count,
                       std::string_view otherwise) {
  auto text = fmt::format("def {}:\n", signature);
  for (size_t i = count; i-- > 1;)
    text += fmt::format("    if int(which) == {}:\n        return {}\n", i,
                        fmt::format(fmt::runtime(call), i));
  return text + fmt::format("    return {}\n\n", count > 0 ? fmt::format(fmt::runtime(call), 0)
                                                           : std::string(otherwise));
}

void add_breaks(ScriptBuilder& script, const Dynamics& dynamics, const SolverOptions& options) {
  c10::List<bool> reads_constants;
  for (const auto& formulas : find_time_formulas(dynamics)) {
    script.method(fmt::format("find_breaks{}", reads_constants.size()),
                  break_search(dynamics.ode(), formulas, options.max_steps), ScriptValues::Numbers);
    reads_constants.push_back(!formulas.fixed_columns.empty() || !formulas.fitted_columns.empty());
  }
  script.attribute("group_reads_constants", reads_constants);
  script.source(dispatcher("find_breaks(self, which: int, fitted: Tensor, fixed: Tensor) -> Tensor",
                           "self.find_breaks{}(fitted, fixed, [])[0]", reads_constants.size(),
                           "fixed"));
}

/// What depends on neither states nor weights is computed for all steps at once, as in a kernel.
void add_replay(ScriptBuilder& script, const Replay& replay, size_t number) {
  using compile::Id;
  const auto step = replay.step();
  compile::KernelPlan plan(ScriptBuilder::traced(step), step.columns,
                           compile::DerivativeMode::None);
  if (plan.has_arrays()) {
    const Id signals = plan.graph.input(compile::Source::Signal, 0, step.columns.signals);
    script.method(fmt::format("tabulate{}", number), plan.graph, {&signals, 1});
    script.method(fmt::format("step{}", number), plan.graph, plan.outputs);
    return;
  }
  const auto from_table = [&](Id id, const std::vector<Id>&) -> std::optional<Id> {
    const auto found = std::ranges::lower_bound(plan.per_step, id);
    if (found == plan.per_step.end() || *found != id) return std::nullopt;
    return plan.graph.input(compile::Source::Signal, found - plan.per_step.begin());
  };
  script.method(fmt::format("tabulate{}", number), plan.graph, plan.per_step);
  script.method(fmt::format("step{}", number), plan.graph,
                compile::rewrite(plan.graph, plan.graph, plan.outputs, from_table));
}

void add_layout(ScriptBuilder& script, const Scheme& scheme) {
  const auto& dynamics = *scheme.dynamics;
  const auto states = scheme.has_known_steps() ? 0 : dynamics.ode().size();
  const MarchArguments arguments(states);
  const OutcomeEntry outcome(states);
  const ResultEntry result(states);
  const Replay replay(scheme);
  c10::Dict<std::string, c10::List<int64_t>> ports;
  for (const auto& [name, port] :
       std::map<std::string, Port>{{"start", arguments.start},
                                   {"end", arguments.end},
                                   {"longest_step", arguments.longest_step},
                                   {"first_knot", arguments.first_knot},
                                   {"first_break", arguments.first_break},
                                   {"most_attempts", arguments.most_attempts},
                                   {"for_gradients", arguments.for_gradients},
                                   {"initial", arguments.initial},
                                   {"outcome", outcome.outcome},
                                   {"time", outcome.time},
                                   {"h", outcome.h},
                                   {"trigger", outcome.trigger},
                                   {"records", result.records},
                                   {"state", result.state},
                                   {"knot", replay.record().knot},
                                   {"carry", {0, replay.carry().columns()}}})
    ports.insert(name, c10::List<int64_t>{port.offset, port.size});
  script.attribute("ports", ports);

  std::vector<std::string> formats;
  for (int i = 0; i <= static_cast<int>(Outcome::PileUp); ++i)
    formats.push_back(failure_format(static_cast<Outcome>(i), scheme.options));
  script.attribute("failure_formats", formats);
  auto triggers = dynamics.triggers().descriptions;
  triggers.emplace_back();  // For Record::kNoTrigger, which counts from the end.
  script.attribute("triggers", triggers);
  script.attribute("stiff", static_cast<int64_t>(Outcome::Stiff));
  script.attribute("first_failure", static_cast<int64_t>(Outcome::StepTooShort));
}

}  // namespace

void add_solver(ScriptBuilder& script, Ode ode, SolverOptions options, bool may_be_stiff) {
  const auto flow = ode.flow;
  // A caller may set any constant, and ask for the gradient along it.
  const auto dynamics = std::make_shared<const Dynamics>(std::move(ode), options,
                                                         Dynamics::Differentiated::FittedAndFixed);
  if (!may_be_stiff) options.method = Scheme::of(dynamics, options).method->name;
  std::vector schemes{Scheme::of(dynamics, options)};
  if (schemes[0].notices_stiffness()) schemes.push_back(Scheme::of(dynamics, options, true));

  script.source(&odeon_script_solver[0]);
  add_breaks(script, *dynamics, options);
  for (size_t i = 0; const auto& scheme : schemes) {
    const auto name = fmt::format("march{}", i);
    scheme.has_known_steps()
        ? script.method(name, time_march(scheme), ScriptValues::Numbers)
        : script.method(name, march(scheme, std::nullopt), ScriptValues::Tensors);
    add_replay(script, Replay(scheme), i++);
  }
  script.source(
      dispatcher("march(self, which: bool, fitted: Tensor, fixed: Tensor, tables: List[Tensor]) -> "
                 "List[Tensor]",
                 "self.march{}(fitted, fixed, tables)", schemes.size(), ""));
  for (const auto* name : {"tabulate", "step"}) {
    script.source(dispatcher(
        fmt::format("{}(self, which: bool, carry: Tensor, fitted: Tensor, fixed: Tensor, signals: "
                    "Tensor) -> Tensor",
                    name),
        fmt::format("self.{}{{}}(carry, fitted, fixed, signals)", name), schemes.size(), ""));
  }
  const bool checks_step = options.step && !flow.advance;
  const Replay replay(schemes[0]);
  script.method("step_error",
                checks_step ? replay.step_error()
                            : schemes[0].step(replay.carry().columns(), replay.signal_columns(),
                                              [](const StepInputs& in) { return in.carry; }));

  add_layout(script, schemes[0]);
  script.attribute("has_fixed_steps", options.step.has_value());
  script.attribute("has_known_steps", schemes[0].has_known_steps());
  script.attribute("checks_step", checks_step);
  script.attribute("longest_step", options.longest_step(0));
  script.attribute("share_of_longest_step", kShareOfLongestStep);
  script.attribute("max_steps", options.max_steps);
  script.attribute("plainly_wrong", kPlainlyWrong);
  script.attribute("least_range", kLeastRange);
  script.attribute("refusal", flow.advance ? flow.refusal : kDivergence);
}

}  // namespace odeon
