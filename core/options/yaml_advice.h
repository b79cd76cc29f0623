#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace odeon {

struct SpacingFault {
  size_t line = 0;  ///< Counted from 0.
  std::string_view message;
};

/// The first tab or non-breaking space that stands where YAML needs a blank. The parser would blame
/// something else, or take it for part of a name.
std::optional<SpacingFault> find_spacing_fault(std::string_view yaml);

/// What to do about a line that the parser refused, starting with "; ", or nothing.
std::string syntax_advice(std::string_view yaml, size_t line);

/// Whether the value of an assignment is to be parsed: a list, a map, text in quotes, or nothing.
/// Anything else is taken as typed, since YAML would drop all from a `%`, `#`, `&` or `!` on.
bool is_yaml_value(std::string_view value);

}  // namespace odeon
