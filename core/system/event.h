#pragma once

#include <optional>
#include <string>
#include <vector>

#include "odeon/core/system/binding.h"

namespace odeon {

/// An instant at which the states in `set` jump to new values. It has one of five triggers.
struct Event {
  std::optional<Formula> falls;  ///< Where this passes from above zero to below.
  Bindings set;
  std::optional<Formula> rises;  ///< Where this passes from below zero to above.
  std::vector<Formula> at;       ///< At these times.
  std::optional<Formula> every;  ///< At this interval,
  std::optional<Formula> from;   ///< beginning here, or else at t = 0.
  std::string column;            ///< At each row in which this column of the data has a value.
  bool stop = false;             ///< It ends the episode, which is no failure.
  std::string name;              ///< In results; by default its position in the list, from 0.
  Place place;

  bool is_timed() const { return !falls && !rises; }
  /// Such as "falls: height".
  std::string trigger_text() const;
};

Event read_event(const Setting& setting);
void validate(const Event& event);

/// The bindings that give an event's condition, or its times.
std::vector<Binding> trigger_bindings(const Event& event);

}  // namespace odeon
