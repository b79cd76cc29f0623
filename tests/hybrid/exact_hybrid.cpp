#include "tests/hybrid/exact_hybrid.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace odeon::test {
namespace {

constexpr int kTime = -1;
constexpr double kEnd = 4;
constexpr double kCoincident = 1e-10;

int sign_of(double value) { return value > kCoincident ? 1 : (value < -kCoincident ? -1 : 0); }

}  // namespace

int ExactHybrid::parameter(Choices choices) {
  choices_.push_back(choices);
  return static_cast<int>(choices_.size()) - 1;
}

ExactHybrid::ExactHybrid(int seed)
    : random_(seed), count_(1 + pick(3)), decay_(parameter({0.25, 0.25, 3})) {
  const Choices level{-1, 0.5, 5};
  const Choices time{0, 0.5, 7};
  const Choices jump{-2, 1, 5};
  for (int i = 0; i < count_; ++i) {
    starts_.push_back(parameter(level));
    rates_.push_back(parameter({-1.5, 1, 4}));
  }
  // A state acts only on itself and on later ones, so sliding can be solved one state at a time.
  for (int state = kTime; state < count_; ++state) {
    if (pick(3) == 0) continue;
    auto& own = switches_.emplace_back(state, parameter(state == kTime ? time : level));
    own.spelling = pick(4);
    for (int target = std::max(state, 0); target <= count_; ++target) {
      if (pick(3) > 0) own.terms.push_back({target, parameter(jump)});
    }
  }
  for (int state = 0; state < count_; ++state) {
    if (pick(3) == 0) limits_.push_back({state, parameter({1, 0.5, 3}), -1, 0.25 * pick(2)});
    if (pick(3) == 0) limits_.push_back({state, parameter({-2, 0.5, 3}), 1, 0});
  }
  for (int i = pick(5); i > 0; --i) {
    const auto trigger = static_cast<Trigger>(pick(4));
    const int where = parameter(trigger < Trigger::Falls ? time : level);
    const int period = trigger == Trigger::Every ? parameter({0.5, 0.5, 3}) : 0;
    events_.push_back({trigger,
                       pick(count_),
                       where,
                       period,
                       {pick(count_ + 1), parameter({-1.25, 0.5, 6})},
                       pick(2) == 0});
  }
  for (int i = 0; i < 16; ++i) {
    if (pick(3) == 0) outputs_.push_back(kEnd * i / 16 + (pick(4) == 0 ? 0.1 : 0));
  }
  outputs_.push_back(kEnd);
}

std::string ExactHybrid::name(int state) const {
  return state == kTime ? "t" : (state == count_ ? "z" : fmt::format("x{}", state));
}

std::string ExactHybrid::indicator(const Switch& own) const {
  const std::array spellings{"({0} > p{1})", "where(p{1} < {0}, 1, 0)", "(not {0} - p{1} <= 0)",
                             "max(sign(2 * {0} - 2 * p{1}), 0)"};
  return fmt::format(fmt::runtime(spellings.at(own.spelling)), name(own.state), own.level);
}

std::string ExactHybrid::yaml(const std::vector<double>& starts) const {
  std::string text = "physics:\n  equations:\n";
  for (int i = 0; i <= count_; ++i) {
    auto rate = i < count_ ? fmt::format("p{}", rates_[i]) : fmt::format("x0 - p{} * z", decay_);
    for (const auto& own : switches_) {
      for (const auto& term : own.terms)
        rate += term.target == i ? fmt::format(" + p{} * {}", term.size, indicator(own)) : "";
    }
    text += fmt::format("    {}: '{}'\n", name(i), rate);
  }
  text += "  states:\n    z: 0\n";
  for (int i = 0; i < count_; ++i) text += fmt::format("    x{}: {{expr: p{}}}\n", i, starts_[i]);
  std::vector<std::string> parts;
  for (int i = 0; i < count_; ++i) {
    std::vector<std::string> bounds;
    for (const auto& [state, level, side, slope] : limits_) {
      if (state == i)
        bounds.push_back(fmt::format("{}: p{} + {} * t", side < 0 ? "max" : "min", level, slope));
    }
    parts.push_back(fmt::format("x{}: {{{}}}", i, fmt::join(bounds, ", ")));
  }
  text += fmt::format("  limits: {{{}}}\n", fmt::join(std::exchange(parts, {}), ", "));
  for (const auto& event : events_) {
    const std::array triggers{"at: p{1}", "every: p{2}, from: p{1}", "falls: {0} - p{1}",
                              "rises: {0} - p{1}"};
    const auto target = name(event.change.target);
    parts.push_back(
        fmt::format("{{{}, set: {{{}: {}p{}}}}}",
                    fmt::format(fmt::runtime(triggers.at(static_cast<size_t>(event.trigger))),
                                name(event.state), event.level, event.period),
                    target, event.adds ? target + " + " : "", event.change.size));
  }
  text += fmt::format("  events: [{}]\n  parameters:\n", fmt::join(std::exchange(parts, {}), ", "));
  for (size_t i = 0; i < choices_.size(); ++i)
    text +=
        fmt::format("    {}: {{fit: {}}}\n", parts.emplace_back(fmt::format("p{}", i)), starts[i]);
  // A fitted value that nothing reads is refused.
  text += fmt::format("  outputs: {{all: {}}}\n", fmt::join(parts, " + "));
  return text + fmt::format("time: {{start: 0, output: [{}]}}\n", fmt::join(outputs_, ", "));
}

std::vector<double> ExactHybrid::draw() {
  while (true) {
    std::vector<double> p;
    for (const auto& [first, spacing, choices] : choices_)
      p.push_back(first + spacing * pick(choices));
    if (solve(p)) return p;
  }
}

/// Goes from one corner of the solution to the next.
class ExactRun {
 public:
  ExactRun(const ExactHybrid& system, const std::vector<double>& p) : system_(system), p_(p) {
    for (const int start : system.starts_) x_.push_back(p[start]);
    x_.push_back(0);
    for (const auto& event : system.events_) {
      const bool is_timed = event.trigger < Trigger::Falls;
      next_times_.push_back(is_timed ? p[event.level] : INFINITY);
      is_ready_.push_back(!is_timed && sign_of(condition(event)) > 0);
      if (is_timed ? p[event.level] < 0 : is_barrier_at_zero(event)) is_unique_ = false;
    }
  }

  std::optional<std::vector<double>> run() {
    std::vector<double> results;
    for (const double output : system_.outputs_) {
      while (is_unique_ && sign_of(output - time_) > 0) {
        settle();
        advance(std::min(output - time_, time_to_next_corner()));
      }
      results.insert(results.end(), x_.begin(), x_.end());
    }
    return is_unique_ ? std::optional(results) : std::nullopt;
  }

 private:
  using Trigger = ExactHybrid::Trigger;

  static double orientation(const ExactHybrid::Event& event) {
    return event.trigger == Trigger::Rises ? -1 : 1;
  }
  double condition(const ExactHybrid::Event& event) const {
    return orientation(event) * (x_[event.state] - p_[event.level]);
  }
  /// An event that may act on its own condition treats a state that starts or stays on zero as
  /// having come from above, and others do not.
  bool is_barrier_at_zero(const ExactHybrid::Event& event) const {
    return event.change.target <= event.state && sign_of(condition(event)) == 0;
  }
  double bound(const ExactHybrid::Limit& limit) const {
    return p_[limit.level] + limit.slope * time_;
  }

  /// How much of a switch's upper side acts, given the rate of its state on the lower side.
  double share_of(const ExactHybrid::Switch& own) {
    if (own.state == kTime) return sign_of(time_ - p_[own.level]) >= 0 ? 1 : 0;
    if (const int side = sign_of(x_[own.state] - p_[own.level]); side != 0) return side > 0 ? 1 : 0;
    const double below = rates_[own.state];
    double above = below;
    for (const auto& term : own.terms) above += term.target == own.state ? p_[term.size] : 0;
    const bool is_on_limit = std::ranges::any_of(system_.limits_, [&](const auto& limit) {
      return limit.state == own.state && sign_of(x_[own.state] - bound(limit)) == 0;
    });
    if ((is_on_limit && !own.terms.empty()) || sign_of(below) * sign_of(above) == 0 ||
        (below < 0 && above > 0))
      is_unique_ = false;
    return below < 0 ? 0 : (above > 0 ? 1 : below / (below - above));
  }

  void find_rates() {
    rates_.clear();
    for (const int rate : system_.rates_) rates_.push_back(p_[rate]);
    rates_.push_back(0);
    for (const auto& own : system_.switches_) {
      const double share = share_of(own);
      for (const auto& term : own.terms) rates_[term.target] += share * p_[term.size];
    }
    for (const auto& limit : system_.limits_) {
      const bool is_there = sign_of(x_[limit.state] - bound(limit)) == 0;
      if (is_there && limit.side * (rates_[limit.state] - limit.slope) < 0)
        rates_[limit.state] = limit.slope;
    }
  }

  /// After a jump: marks the events that it sets off.
  void note_jump(const std::vector<double>& before, std::vector<bool>& is_due) {
    for (size_t i = 0; i < is_due.size(); ++i) {
      const auto& event = system_.events_[i];
      if (event.trigger < Trigger::Falls || x_[event.state] == before[event.state]) continue;
      const int side = sign_of(condition(event));
      is_unique_ = is_unique_ && side != 0;
      is_due[i] = is_due[i] || (is_ready_[i] && side < 0);
      is_ready_[i] = side > 0;
    }
  }

  void confine(std::vector<bool>& is_due) {
    const auto before = x_;
    for (const auto& limit : system_.limits_) {
      if (sign_of(limit.side * (x_[limit.state] - bound(limit))) < 0)
        x_[limit.state] = bound(limit);
    }
    note_jump(before, is_due);
  }

  void settle() {
    const auto& events = system_.events_;
    std::vector<bool> is_due;
    for (size_t i = 0; i < events.size(); ++i)
      is_due.push_back(sign_of(next_times_[i] - time_) <= 0 ||
                       (is_ready_[i] && sign_of(condition(events[i])) <= 0));
    confine(is_due);
    for (size_t i = 0;
         is_unique_ && (i = std::ranges::find(is_due, true) - is_due.begin()) < events.size();) {
      const auto& event = events[i];
      is_due[i] = false;
      is_ready_[i] = event.trigger >= Trigger::Falls && sign_of(condition(event)) > 0;
      next_times_[i] += event.trigger == Trigger::Every ? p_[event.period] : INFINITY;
      const auto before = x_;
      x_[event.change.target] = (event.adds ? x_[event.change.target] : 0) + p_[event.change.size];
      note_jump(before, is_due);
      confine(is_due);
      is_unique_ = is_unique_ && ++firings_ < 200;
    }
    find_rates();
    for (size_t i = 0; i < events.size(); ++i) {
      if (events[i].trigger < Trigger::Falls || sign_of(condition(events[i])) != 0) continue;
      is_ready_[i] = sign_of(orientation(events[i]) * rates_[events[i].state]) > 0;
      if (sign_of(rates_[events[i].state]) == 0 && is_barrier_at_zero(events[i]))
        is_unique_ = false;
    }
  }

  double time_to_next_corner() const {
    double wait = INFINITY;
    const auto meets = [&](double gap, double closing) {
      if (sign_of(gap) * sign_of(closing) > 0) wait = std::min(wait, gap / closing);
    };
    for (const auto& own : system_.switches_) {
      own.state == kTime ? meets(p_[own.level] - time_, 1)
                         : meets(p_[own.level] - x_[own.state], rates_[own.state]);
    }
    for (const auto& limit : system_.limits_)
      meets(bound(limit) - x_[limit.state], rates_[limit.state] - limit.slope);
    for (size_t i = 0; const auto& event : system_.events_) {
      meets(next_times_[i++] - time_, 1);
      if (event.trigger >= Trigger::Falls)
        meets(p_[event.level] - x_[event.state], rates_[event.state]);
    }
    return wait;
  }

  void advance(double h) {
    // z' = a + b t - k z
    const double k = p_[system_.decay_];
    const double drift = rates_[0] / k;
    const double rest = (x_[0] + rates_.back() - drift) / k;
    x_.back() = rest + drift * h + (x_.back() - rest) * std::exp(-k * h);
    for (int i = 0; i < system_.count_; ++i) x_[i] += h * rates_[i];
    time_ += h;
  }

  const ExactHybrid& system_;
  const std::vector<double>& p_;
  double time_ = 0;
  std::vector<double> x_, rates_, next_times_;
  std::vector<bool> is_ready_;
  int firings_ = 0;
  bool is_unique_ = true;
};

std::optional<std::vector<double>> ExactHybrid::solve(const std::vector<double>& p) const {
  return ExactRun(*this, p).run();
}

}  // namespace odeon::test
