#pragma once

#include <string_view>

#include "odeon/core/formula/formula.h"

namespace odeon {

/// Parses with Python's precedence, except that `^` is a power too.
Term parse_formula(std::string_view text, const Place& place);

}  // namespace odeon
