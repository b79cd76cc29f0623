#include "odeon/core/system/event.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace odeon {
namespace {

/// Times that are plain numbers, and all different, as one input: the latest of them so far.
/// However many they are, the solver then watches one.
std::optional<Steps> latest_of(const std::vector<Formula>& times) {
  std::set<double> sorted;
  for (const auto& formula : times) {
    const auto time = constant_formula(formula.text());
    if (!time || !std::isfinite(*time) || !sorted.insert(*time).second) return std::nullopt;
  }
  sorted.insert(kNever);
  Steps steps{{sorted.begin(), sorted.end()}};
  for (const double time : sorted) steps.values.push_back({time});
  return steps;
}

}  // namespace

std::string Event::trigger_text() const {
  if (falls) return "falls: " + excerpt(falls->text());
  if (rises) return "rises: " + excerpt(rises->text());
  if (every) return "every: " + excerpt(every->text());
  return at.empty() ? "column: " + excerpt(column) : "at: " + excerpt(at[0].text());
}

Event read_event(const Setting& setting) {
  Event event{.place = setting.place()};
  const auto formula = [&](const char* key) {
    return setting[key].given() ? std::optional(read_formula(setting[key])) : std::nullopt;
  };
  event.falls = formula("falls");
  event.rises = formula("rises");
  event.every = formula("every");
  event.from = formula("from");
  if (setting["at"].given()) {
    for (const auto& time : setting["at"].items()) event.at.push_back(read_formula(time));
    event.place.require(!event.at.empty(), "'at' needs at least one time");
  }
  if (setting["column"].given()) setting["column"].get(event.column);
  if (setting["stop"].given()) setting["stop"].get(event.stop);
  if (setting["name"].given()) setting["name"].get(event.name);
  for (const auto& [state, value] : setting["set"].entries())
    event.set.emplace_back(state, Binding(read_formula(value), value.place()));
  setting.reject_unknown();
  return event;
}

void validate(const Event& event) {
  const std::array triggers{event.falls.has_value(), event.rises.has_value(),
                            event.every.has_value(), !event.at.empty(), !event.column.empty()};
  event.place.require(std::ranges::count(triggers, true) == 1,
                      "an event needs exactly one of falls, rises, at, every and column");
  event.place.require(event.every || !event.from, "'from' goes with 'every'");
  if (const auto period = event.every ? constant_formula(event.every->text()) : std::nullopt)
    event.place.require(*period > 0 && std::isfinite(*period), "'every' must be positive, got {}",
                        *period);
}

std::vector<Binding> trigger_bindings(const Event& event) {
  if (event.falls) return {{*event.falls, event.falls->place()}};
  if (event.rises) return {{*event.rises, event.rises->place()}};
  if (event.every) return {{event.from.value_or(Formula("0")), event.place}};
  if (!event.column.empty())
    return {{Column{event.column, 1, Interpolation::Hold, ColumnUse::EventTimes}, event.place}};
  if (auto latest = latest_of(event.at)) return {{std::move(*latest), event.place}};
  std::vector<Binding> times;
  for (const auto& time : event.at) times.emplace_back(time, time.place());
  return times;
}

}  // namespace odeon
