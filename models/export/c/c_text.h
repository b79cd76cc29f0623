#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Numbers and the user's words, as pieces of C99.

namespace odeon::c_export {

/// Exact, and safe after any operator.
std::string number_literal(double value);
/// Safe inside a comment too. Text that is longer than C99 allows is cut short.
std::string string_literal(std::string_view text);
/// For each name, a different word of letters, digits and single inner underscores. A name that is
/// such a word stays as it is.
std::vector<std::string> identifiers(const std::vector<std::string>& names);

/// `{a, b, ...}` in short lines. C has no empty arrays, so no items give `{0}`.
std::string braced(std::span<const std::string> items);
std::string braced(std::span<const double> values);
std::string braced(std::span<const int> values);
/// The definition of `name[rows][columns]`. There must be a row.
std::string table_definition(std::string_view name, const std::vector<std::vector<double>>& rows);

}  // namespace odeon::c_export
