#include "odeon/core/solve/switches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "odeon/core/compile/differentiate.h"

namespace odeon {
namespace {

using compile::Id;
using compile::Op;
using compile::Source;

constexpr size_t kFirstSamples = 1024;
constexpr size_t kMostSwitches = 1'000'000;

/// Evaluates one value of a graph at any time, with plain numbers.
class TimeFunction {
 public:
  TimeFunction(const compile::Graph& graph, Id result, const double* fixed, const double* fitted) {
    const auto order = graph.needed_by({&result, 1});
    const auto slot = [&](Id id) {
      return static_cast<size_t>(std::ranges::lower_bound(order, id) - order.begin());
    };
    time_slot_ = order.size();
    result_slot_ = slot(result);
    values_.resize(order.size() + 1);
    for (const Id id : order) {
      const auto& instruction = graph[id];
      if (instruction.op == Op::Constant) {
        values_[slot(id)] = graph.constant_value(id).value_or(0);
      } else if (instruction.op != Op::Input) {
        auto& call = calls_.emplace_back(compile::operation(instruction.op).value, slot(id));
        std::ranges::transform(instruction.arguments, call.arguments.begin(), slot);
      } else if (instruction.source == Source::Signal) {
        time_slot_ = slot(id);
      } else {
        values_[slot(id)] =
            (instruction.source == Source::Fixed ? fixed : fitted)[instruction.index];
      }
    }
  }

  double operator()(double time) {
    values_[time_slot_] = time;
    for (const auto& [function, result, x] : calls_)
      values_[result] = function(values_[x[0]], values_[x[1]], values_[x[2]]);
    return values_[result_slot_];
  }

 private:
  struct Call {
    double (*function)(double, double, double);
    size_t result;
    std::array<size_t, 3> arguments{};
  };
  std::vector<Call> calls_;
  std::vector<double> values_;
  size_t time_slot_;
  size_t result_slot_;
};

bool levels_differ(double a, double b) { return a < b || a > b; }

/// Adds the last time before, and the first time after, each change of `level` between samples.
void find_changes(TimeFunction& level, const std::vector<double>& samples,
                  std::vector<double>& brackets) {
  double before = samples[0];
  double current = level(before);
  for (const double sample : samples) {
    const double target = level(sample);
    while (levels_differ(current, target)) {
      double after = sample;
      for (int halving = 0; halving < 120 && std::nextafter(before, after) != after; ++halving) {
        const double middle = std::midpoint(before, after);
        (level(middle) == current ? before : after) = middle;
      }
      brackets.insert(brackets.end(), {before, after});
      require(brackets.size() <= 2 * kMostSwitches, "a formula of t switches more than {} times",
              kMostSwitches);
      current = level(before = after);
    }
    before = sample;
    current = target;
  }
}

/// Whether a value is a straight line in time, and so passes any level at most once.
bool is_straight(const compile::Graph& graph, Id value) {
  const auto moves = [&](Id id) {
    return (graph.sources(id) & compile::mask(Source::Signal)) != 0;
  };
  return std::ranges::all_of(graph.needed_by({&value, 1}), [&](Id id) {
    const auto& [op, x] = std::tie(graph[id].op, graph[id].arguments);
    return !moves(id) || op == Op::Input || op == Op::Add || op == Op::Sub || op == Op::Neg ||
           (op == Op::Mul && !(moves(x[0]) && moves(x[1]))) || (op == Op::Div && !moves(x[1]));
  });
}

compile::Trace trace_in_time(const System& system, const Networks& networks) {
  const auto states = system.states();
  auto limits = system.with_role_for_states("min");
  std::ranges::copy(system.with_role_for_states("max"), std::back_inserter(limits));
  limits.emplace_back("t");
  try {
    return compile::trace(system.step(
        networks, states + system.columns(System::Home::Input), 1, [&](const StepInputs& in) {
          const Point point{in.signals, in.carry.narrow(1, 0, states), in.fitted, in.fixed,
                            in.carry.slice(1, states)};
          return at::cat({system.rhs(point, networks), system.values(limits, point, networks)}, 1);
        }));
  } catch (const compile::Unsupported&) {
    return {};  // The solver's own Scan tells the user.
  }
}

}  // namespace

SwitchFinder::SwitchFinder(const System& system, const Networks& networks) {
  auto traced = trace_in_time(system, networks);
  graph_ = std::move(traced.graph);
  constexpr auto kAllowed = compile::mask(Source::Signal, Source::Fixed, Source::Fitted);
  for (const Id id : graph_.needed_by(traced.outputs)) {
    const auto sources = graph_.sources(id);
    if ((sources & ~kAllowed) == 0 && (sources & compile::mask(Source::Signal)) != 0)
      add_indicator(id, system.columns(System::Home::Fitted));
  }
  for (const Id id : graph_.needed_by(levels())) {
    if (graph_[id].op == Op::Input && graph_[id].source != Source::Signal) inputs_.push_back(id);
  }
}

void SwitchFinder::add_indicator(Id id, int64_t fitted_columns) {
  const auto& instruction = graph_[id];
  if (instruction.arguments.empty()) return;
  const compile::Expr a{&graph_, instruction.arguments.front()};
  const compile::Expr b{&graph_, instruction.arguments.back()};
  compile::Expr marker;
  compile::Expr level{&graph_, id};
  if (const auto op = instruction.op; op == Op::Less || op == Op::LessEqual) {
    marker = a - b;
  } else if (op == Op::Floor || op == Op::Sign) {
    marker = a;
  } else if (op == Op::Mod) {
    marker = a / b;
    level = apply(Op::Floor, (a - level) / b + 0.5);
  } else if (op == Op::Min || op == Op::Max || op == Op::Abs) {
    marker = op == Op::Abs ? a : a - b;
    level = less(marker, a.like(0));
  } else {
    return;
  }
  auto& indicator = indicators_.emplace_back(level.id, is_straight(graph_, marker.id));
  if ((graph_.sources(id) & compile::mask(Source::Fitted)) == 0) return;
  moving_ = true;
  for (int64_t i = -1; i < fitted_columns; ++i) {
    const Id along = i < 0 ? graph_.input(Source::Signal, 0) : graph_.input(Source::Fitted, i);
    indicator.slopes.push_back(
        compile::tangents(graph_, {&marker.id, 1}, {{along, graph_.constant(1)}})[0]);
  }
}

std::vector<Id> SwitchFinder::levels() const {
  std::vector<Id> ids;
  std::ranges::transform(indicators_, std::back_inserter(ids), &Indicator::level);
  return ids;
}

void SwitchFinder::relevant(const double* fixed, const double* fitted,
                            std::vector<double>& values) const {
  values.clear();
  for (const Id id : inputs_)
    values.push_back((graph_[id].source == Source::Fixed ? fixed : fitted)[graph_[id].index]);
}

std::vector<Switch> SwitchFinder::find(double from, double to, const double* fixed,
                                       const double* fitted) const {
  std::vector<Switch> switches;
  // Later indicators are built on earlier ones. Sampling both sides of each earlier switch finds
  // `t % 24 < 0.01`, however short it is.
  std::vector<double> earlier;
  for (const auto& indicator : indicators_) {
    TimeFunction level(graph_, indicator.level, fixed, fitted);
    std::vector<double> brackets;
    if (indicator.is_monotonic) find_changes(level, {from, to}, brackets);
    for (size_t count = kFirstSamples;
         !indicator.is_monotonic && (count == kFirstSamples || brackets.size() > count / 32);
         count *= 8) {
      auto samples = earlier;
      const double spacing = (to - from) / static_cast<double>(count);
      samples.resize(earlier.size() + count + 1, to);
      for (size_t i = 0; i < count; ++i)
        samples[earlier.size() + i] = from + spacing * static_cast<double>(i);
      if (!earlier.empty()) std::ranges::sort(samples);
      brackets.clear();
      find_changes(level, samples, brackets);
    }
    earlier.insert(earlier.end(), brackets.begin(), brackets.end());
    for (size_t i = 1; i < brackets.size(); i += 2) {
      if (brackets[i] >= to) continue;
      auto& shift = switches.emplace_back(brackets[i]).shift;
      const auto slope = [&](size_t j) {
        return TimeFunction(graph_, indicator.slopes[j], fixed, fitted)(brackets[i]);
      };
      for (size_t j = 1; j < indicator.slopes.size() && slope(0) != 0; ++j)
        shift.push_back(-slope(j) / slope(0));
    }
  }
  return switches;
}

}  // namespace odeon
