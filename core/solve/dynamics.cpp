#include "odeon/core/solve/dynamics.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "odeon/core/compile/control.h"
#include "odeon/core/compile/graph_function.h"
#include "odeon/core/solve/graph_queries.h"
#include "odeon/core/solve/signs.h"
#include "odeon/core/solve/sliding.h"
#include "odeon/core/solve/thresholds.h"

namespace odeon {
namespace {

using compile::Id;
using compile::Source;

/// Dense elimination is unrolled, and grows with the cube of this.
constexpr int64_t kMostDenseStates = 8;

/// From a column for each limited state to one for each state, with `false` for the others.
Tensor by_state(const Tensor& of_limits, const Limits& limits, int64_t states) {
  std::vector<int64_t> positions(states, of_limits.size(1));
  for (int64_t i = 0; const auto state : limits.states) positions[state] = i++;
  return at::cat({of_limits, of_limits.new_zeros({of_limits.size(0), 1})}, 1)
      .index_select(1, to_indices(positions));
}

/// Calls `visit(limits, their guards, the sign of those)` for each side that has limits.
template <class Visit>
void for_limits(const Ode& ode, const Triggers& triggers, Visit visit) {
  if (!ode.lower.states.empty()) visit(ode.lower, triggers.lower, 1.0);
  if (!ode.upper.states.empty()) visit(ode.upper, triggers.upper, -1.0);
}

std::string describe_threshold(const Ode& ode, const compile::Graph& graph, Id guard) {
  std::vector<std::string> names;
  for (const auto state : states_read_by(graph, {&guard, 1})) names.push_back(ode.states[state]);
  names.resize(std::min<size_t>(names.size(), 4));
  return names.empty() ? "a threshold of time or of an input"
                       : fmt::format("a threshold of '{}'", fmt::join(names, "', '"));
}

}  // namespace

Dynamics::Dynamics(Ode ode, const SolverOptions& options, Differentiated differentiated)
    : ode_(std::move(ode)) {
  lay_out(0);
  trace_functions();
  if (ode_.flow.advance) return;
  if (is_traced_) {
    refuse_comparisons();
    freeze_thresholds(differentiated);
    find_barriers();
  }
  if (rolls_up_ && !rate_) {
    const auto rates = std::span(trace_.outputs).first(ode_.size());
    rate_ = function_of(std::make_shared<const compile::Graph>(trace_.graph),
                        {rates.begin(), rates.end()});
  }
  if (!ode_.algebraic.empty()) {
    form_ = Form::Arrays;
    constraints_.emplace(ode_, *known_sparsity().pattern);
  } else if (form_ == Form::Arrays && obstacle_.empty() && options.method == "auto" &&
             !options.step) {
    affordable_steps_ = odeon::affordable_steps(ode_, step_of(equations()));
  }
  projects_ = is_hybrid() && !has_jumps() && !constraints_ && options.step &&
              options.method != "auto" && find_method(options.method).order <= 2;
  if (projects_) triggers_ = {};
}

void Dynamics::lay_out(int64_t thresholds) {
  auto& all = triggers_ = {};
  all.lower = all.add(std::ssize(ode_.lower.states));
  all.upper = all.add(std::ssize(ode_.upper.states));
  for (const auto* limits : {&ode_.lower, &ode_.upper}) {
    for (const auto state : limits->states)
      all.descriptions.push_back(fmt::format("the limit of '{}'", ode_.states[state]));
  }
  all.of_events.resize(ode_.events.size());
  const auto add_events = [&](bool timed) {
    const auto first = all.columns();
    for (size_t i = 0; i < ode_.events.size(); ++i) {
      const auto& event = ode_.events[i];
      if (static_cast<bool>(event.times) != timed) continue;
      all.of_events[i] = all.add(event.columns);
      all.descriptions.resize(all.columns(), event.description);
    }
    return Port{first, all.columns() - first};
  };
  all.conditions = add_events(false);
  all.thresholds = all.add(thresholds);
  all.descriptions.resize(all.columns());
  all.timers = add_events(true);
  all.levels = {all.guards().end(), 0};
  all.can_slide = all.is_stairs = all.has_own_value = all.meets_root = all.is_barrier =
      std::vector<double>(all.guards().size);

  signals_ = {};
  signals_.time = signals_.add(1);
  signals_.inputs = signals_.add(ode_.inputs());
  signals_.input_slopes = signals_.add(ode_.inputs());
  signals_.modes = signals_.add(all.guards().size);
}

Tensor Dynamics::unswitched_rate(const Moment& at, Tensor& limit_pushes) const {
  auto point = at.point;
  // Without a graph, roots cannot be guarded against the overshoot of a step.
  if (!is_traced_) point.state = confined(at);
  const auto free = ode_.rate(point);
  auto rate = free;
  std::vector pushes{free.narrow(1, 0, 0)};
  for_limits(ode_, triggers_, [&](const Limits& limits, Port guards, double sign) {
    const auto motion =
        rate_of_change([&](const Moment& moved) { return limits.bounds(moved.point); }, at,
                       at::zeros_like(free), 1);
    rate = at::where(by_state(guards(at.modes) == kSliding, limits, ode_.size()), motion, rate);
    pushes.push_back(sign * (motion - free).index_select(1, to_indices(limits.states)));
  });
  limit_pushes = at::cat(pushes, 1);
  return rate;
}

Tensor Dynamics::unswitched_guards(const Point& at) const {
  std::vector guards{at.state.narrow(1, 0, 0)};
  for_limits(ode_, triggers_, [&](const Limits& limits, Port /*guards*/, double sign) {
    guards.push_back(sign *
                     (at.state - limits.bounds(at)).index_select(1, to_indices(limits.states)));
  });
  for (const auto& event : ode_.events) {
    if (event.condition) guards.push_back(event.condition(at));
  }
  return at::cat(guards, 1);
}

Step Dynamics::step_of(MomentFunction function) const {
  return ode_.step(ode_.size(), signals_.columns(),
                   [this, function = std::move(function)](const StepInputs& in) {
                     return function({{signals_.time(in.signals), in.carry, in.fitted, in.fixed,
                                       signals_.inputs(in.signals)},
                                      signals_.input_slopes(in.signals),
                                      in.signals.slice(1, signals_.modes.offset)});
                   });
}

const Sparsity& Dynamics::known_sparsity() const {
  if (sparsity_) return *sparsity_;
  const auto step = step_of(equations());
  return sparsity_.emplace(find_sparsity(ode_, obstacle_.empty() ? &step : nullptr));
}

const Sparsity* Dynamics::sparsity(const Method& method) const {
  const bool is_sparse = form_ == Form::Arrays || ode_.size() > kMostDenseStates;
  return method.is_stiff() && is_sparse ? &known_sparsity() : nullptr;
}

void Dynamics::trace_functions() {
  traced_.rates = traced_.add(ode_.size());
  traced_.limit_pushes = traced_.add(triggers_.limits().size);
  traced_.limits = traced_.add(triggers_.limits().size);
  traced_.conditions = traced_.add(triggers_.conditions.size);
  traced_.resets = traced_.add(std::ssize(ode_.events) * ode_.size());
  const auto functions = step_of([&](const Moment& at) {
    Tensor pushes;
    const auto rate = unswitched_rate(at, pushes);
    std::vector outputs{rate, pushes, unswitched_guards(at.point)};
    for (const auto& event : ode_.events)
      outputs.push_back(event.reset ? event.reset(at.point) : at.point.state);
    return at::cat(outputs, 1);
  });
  try {
    auto traced = compile::trace_one_row(functions, Form::Arrays);
    form_ = form_for(traced, ode_);
    if (form_ == Form::Scalars) traced = compile::trace_one_row(functions, Form::Scalars);
    compile::require_any_batch(functions, traced);
    if (form_ == Form::Scalars) {
      trace_ = std::move(traced);
      return;
    }
    rolls_up_ = is_unrolled(traced);
    is_traced_ = rolls_up_ || is_hybrid() || may_switch(traced);
  } catch (const compile::Unsupported& reason) {
    obstacle_ = reason.what();  // Whatever runs them tells the user.
    is_traced_ = false;
  }
  try {
    if (is_traced_) trace_ = compile::trace_one_row(functions, Form::Scalars);
  } catch (const compile::Unsupported& reason) {
    warn(fmt::format("jumps in the equations are left to step control, since as scalars {}",
                     reason.what()));
    is_traced_ = rolls_up_ = false;
  }
}

void Dynamics::freeze_thresholds(Differentiated differentiated) {
  using compile::Expr;
  using compile::Op;
  const auto shared_graph = std::make_shared<compile::Graph>(trace_.graph);
  auto& graph = *shared_graph;
  const auto limits = triggers_.limits().size;
  const auto with_signs = spell_out_signs(graph, trace_.outputs);
  const std::span outputs(with_signs);
  const auto values = outputs.first(traced_.limit_pushes.end());
  const auto written = outputs.first(traced_.conditions.end());
  const auto signal = [&](int64_t column) {
    return Expr{&graph, graph.input(Source::Signal, column)};
  };

  SwitchedField field{.drifts = {{signal(signals_.time.offset).id, graph.constant(1)}}};
  std::set<Id> moving;
  for (int64_t i = 0; i < ode_.size(); ++i) {
    field.states.push_back(graph.input(Source::Carry, i));
    if (std::ranges::binary_search(ode_.algebraic, i)) field.algebraic.insert(i);
    if (graph.constant_value(values[i]) != 0.0) moving.insert(field.states.back());
  }
  for (int64_t i = 0; i < ode_.inputs(); ++i) {
    if (ode_.input_is_held[i]) continue;
    const Id input = signal(signals_.inputs.offset + i).id;
    field.drifts[input] = signal(signals_.input_slopes.offset + i).id;
    moving.insert(input);
  }
  const auto watched = watched_values(graph, written, signal(signals_.time.offset).id, moving,
                                      differentiated == Differentiated::Fitted);

  const Thresholds thresholds(graph, written, [&](Id id) { return watched.contains(id); });
  const auto count = std::ssize(thresholds.all());
  lay_out(count);
  const auto note_bends = [&](std::span<const Id> rates) {
    const auto bends =
        find_bends(graph, rates.first(ode_.has_narrow_bends ? ode_.size() : 0), moving);
    bend_count_ = std::ssize(bends);
    bends_ = function_of(shared_graph, bends);
    const auto pieces = find_table_pieces(graph, rates.first(ode_.size()), moving);
    if (!pieces.empty()) table_pieces_ = function_of(shared_graph, pieces);
  };
  if (triggers_.guards().size == 0) {
    note_bends(values);
    return;
  }
  if (std::ranges::any_of(thresholds.all(), &Threshold::is_stairs))
    triggers_.levels.size = signals_.add(count).size;

  const auto mode = [&](int64_t guard) { return signal(signals_.modes.offset + guard); };
  Thresholds::Frozen frozen;
  std::vector<Id> guards(written.begin() + std::ssize(values), written.end());
  for (int64_t i = 0; const auto& [guard, is_stairs, has_own_value] : thresholds.all()) {
    const auto column = triggers_.thresholds.offset + i;
    const auto own = mode(column);
    const auto level = is_stairs ? mode(triggers_.levels.offset + i) : own.like(0);
    field.is_sliding.push_back(equal(own, own.like(kSliding)).id);
    frozen.sides.push_back(select({&graph, field.is_sliding.back()}, own.like(kBelow), own).id);
    frozen.levels.push_back(level.id);
    guards.push_back((Expr{&graph, guard} - level).id);
    triggers_.is_stairs[column] = is_stairs ? 1 : 0;
    triggers_.has_own_value[column] = has_own_value ? 1 : 0;
    triggers_.descriptions[column] = describe_threshold(ode_, graph, guard);
    ++i;
  }
  const auto as_written = std::exchange(guards, thresholds.freeze(guards, frozen));
  for (auto i = triggers_.conditions.offset; i < triggers_.conditions.end(); ++i)
    triggers_.conditions_read_thresholds |= guards[i] != as_written[i];
  auto overshoots = mode(0).like(0);
  for (int64_t i = 0; const Id guard : guards) {
    const auto own = mode(i++);
    overshoots =
        overshoots + equal(own, own.like(kSliding)) + less(own * Expr{&graph, guard}, own.like(0));
  }
  frozen.is_past = less(overshoots.like(0), overshoots).id;
  field.values = thresholds.freeze(values, frozen);
  note_bends(field.values);
  find_roots(shared_graph, std::span(field.values).first(ode_.size()), guards);
  if (limits == 0 && count == 0 && std::ranges::equal(field.values, values)) return;

  field.sides = frozen.sides;
  field.guards = {guards.end() - count, guards.end()};
  const auto sliding = slide(graph, field);
  std::ranges::copy(sliding.can_slide, triggers_.can_slide.begin() + triggers_.thresholds.offset);
  std::vector<Id> pushes;
  for (const auto* of_thresholds : {&sliding.from_below, &sliding.from_above}) {
    pushes.insert(pushes.end(), sliding.values.begin() + ode_.size(), sliding.values.end());
    pushes.insert(pushes.end(), triggers_.conditions.size, graph.constant(0));
    pushes.insert(pushes.end(), of_thresholds->begin(), of_thresholds->end());
  }
  rate_ = function_of(shared_graph, {sliding.values.begin(), sliding.values.begin() + ode_.size()});
  guards_ = function_of(shared_graph, guards);
  pushes_ = function_of(shared_graph, pushes);
  triggers_.junctions = find_junctions(graph, field, sliding.can_slide);
  for (auto& junction : triggers_.junctions) {
    for (auto& member : junction.members) member += triggers_.thresholds.offset;
  }
}

Dynamics::Function Dynamics::function_of(std::shared_ptr<const compile::Graph> graph,
                                         std::vector<Id> results) const {
  return [function = compile::GraphFunction(std::move(graph), std::move(results),
                                            ode_.step(0, 0, {}).shared())](const Moment& at) {
    const auto& point = at.point;
    return function({point.state, point.fitted, point.fixed,
                     at::cat({point.time, point.inputs, at.input_slopes, at.modes}, 1)});
  };
}

void Dynamics::find_roots(const std::shared_ptr<const compile::Graph>& graph,
                          std::span<const Id> rates, std::span<const Id> guards) {
  using compile::Op;
  std::multimap<std::set<int64_t>, size_t> by_states;
  for (size_t i = 0; i < guards.size(); ++i)
    by_states.emplace(states_read_by(*graph, guards.subspan(i, 1)), i);
  std::vector<Id> roots;
  for (const Id id : graph->needed_by(rates)) {
    const auto& [op, x] = std::tie((*graph)[id].op, (*graph)[id].arguments);
    const bool is_root =
        op == Op::Sqrt || (op == Op::Pow && graph->constant_value(x[1]).value_or(0) < 1);
    if (!is_root || (*graph)[id].width > 1) continue;
    // Where a step overshoots, the frozen rate takes the root of 0 instead.
    const auto& base = (*graph)[x[0]];
    const bool is_guarded =
        base.op == Op::Select && graph->constant_value(base.arguments[1]) == 0.0;
    const Id argument = is_guarded ? base.arguments[2] : x[0];
    const auto states = states_read_by(*graph, {&argument, 1});
    if (states.empty() || !by_states.contains(states)) continue;
    roots.push_back(argument);
    for (auto [guard, end] = by_states.equal_range(states); guard != end; ++guard)
      triggers_.meets_root[guard->second] = 1;
  }
  root_count_ = std::ssize(roots);
  roots_ = function_of(graph, roots);
}

void Dynamics::refuse_comparisons() const {
  const auto* guards = trace_.outputs.data() + traced_.limits.offset;
  for (size_t i = 0; const auto& event : ode_.events) {
    const auto columns = triggers_.of_events[i++];
    if (!event.condition) continue;
    event.place.require(
        std::none_of(guards + columns.offset, guards + columns.end(),
                     [&](Id guard) { return is_scaled_truth(trace_.graph, guard); }),
        "{} can never fire, since a comparison is 0 or 1 and never passes zero; write a "
        "difference, as in 'rises: x - 1' for x > 1, or 'falls: x - 1' for x < 1",
        event.description);
  }
}

void Dynamics::find_barriers() {
  const auto& graph = trace_.graph;
  const auto* guards = trace_.outputs.data() + traced_.limits.offset;
  const auto* reset = trace_.outputs.data() + traced_.resets.offset;
  for (const auto& columns : triggers_.of_events) {
    for (auto i = columns.offset; i < std::min(columns.end(), triggers_.conditions.end()); ++i) {
      std::vector read{guards[i]};
      for (const auto state : states_read_by(graph, {guards + i, 1}))
        read.push_back(trace_.outputs[state]);
      const auto is_reset = [&](int64_t state) {
        const auto& value = graph[reset[state]];
        return value.op != compile::Op::Input || value.source != Source::Carry ||
               value.index != state;
      };
      triggers_.is_barrier[i] = std::ranges::any_of(states_read_by(graph, read), is_reset) ? 1 : 0;
    }
    reset += ode_.size();
  }
}

MomentFunction Dynamics::equations() const {
  return [this](const Moment& at) {
    if (projects_) return ode_.rate(at.with_state(confined(at)).point);
    if (rate_) return rate_(at);
    if (triggers_.limits().size == 0) return ode_.rate(at.point);
    Tensor unused;
    return unswitched_rate(at, unused);
  };
}

Tensor Dynamics::rate(const Moment& at) const {
  return constraints_ ? constraints_->rate(equations(), at) : equations()(at);
}

Tensor Dynamics::guards(const Moment& at) const {
  return guards_ ? guards_(at) : unswitched_guards(at.point);
}

Tensor Dynamics::guard_change(const Moment& at, const Tensor& rate, double pace) const {
  const auto all = [&](const Moment& moved) { return guards(moved); };
  return triggers_.guards().size == 0 ? rate.narrow(1, 0, 0) : rate_of_change(all, at, rate, pace);
}

Tensor Dynamics::bend_change(const Moment& at, const Tensor& direction) const {
  return rate_of_change(bends_, at, direction, 0);
}

Tensor Dynamics::pushes(const Moment& at) const {
  if (pushes_) return pushes_(at);
  auto of_limits = at.modes.narrow(1, 0, 0);
  if (triggers_.limits().size > 0) unswitched_rate(at, of_limits);
  return at::cat({of_limits, at::zeros_like(triggers_.conditions(at.modes))}, 1).repeat({1, 2});
}

Tensor Dynamics::confined(const Moment& at) const {
  auto state = at.point.state;
  for_limits(ode_, triggers_, [&](const Limits& limits, Port guards, double sign) {
    const auto bounds = limits.bounds(at.point);
    const auto is_beyond = sign * (state - bounds) < 0;
    const auto is_held =
        projects_ ? is_beyond : by_state(guards(at.modes) == kSliding, limits, ode_.size());
    // A free state is beyond its limit only by rounding, which is no reason to cut its gradient.
    const auto rounded = bounds.detach() + (state - state.detach());
    state = at::where(is_held, bounds, at::where(is_beyond, rounded, state));
  });
  return state;
}

Tensor Dynamics::after(const Tensor& chosen, const Point& at) const {
  auto state = at.state;
  for_limits(ode_, triggers_, [&](const Limits& limits, Port guards, double /*sign*/) {
    state = at::where(by_state(guards(chosen), limits, ode_.size()), limits.bounds(at), state);
  });
  for (size_t i = 0; i < ode_.events.size(); ++i) {
    const auto& event = ode_.events[i];
    if (!event.reset) continue;
    const auto columns = triggers_.of_events[i](chosen);
    const auto fires = any_column(columns);
    auto resets = fires;
    if (!event.column_of_state.empty())
      resets = at::cat({fires, columns}, 1)
                   .index_select(1, to_indices(event.column_of_state) - OdeEvent::kAnyColumn);
    // Where it does not fire, a reset may be singular, which autograd would turn into NaN.
    const auto where_fired = [&](const Tensor& x) { return at::where(fires, x, x.detach()); };
    state = at::where(resets,
                      event.reset({where_fired(at.time), where_fired(at.state),
                                   where_fired(at.fitted), at.fixed, at.inputs}),
                      state);
  }
  return state;
}

}  // namespace odeon
