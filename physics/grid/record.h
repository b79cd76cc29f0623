#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "odeon/core/error.h"

namespace odeon::grid {

/// The fields of one record of a case file. Each reader takes the field's name for its message, and
/// the value of a field that is left out; without one the field is required.
struct Record {
  std::vector<std::string_view> fields;
  Place place;

  std::string text(size_t i, std::string_view fallback = "") const;
  /// Refuses infinity.
  double number(size_t i, std::string_view name, std::optional<double> fallback = {}) const;
  /// Allows infinity.
  double limit(size_t i, std::string_view name, std::optional<double> fallback = {}) const;
  int64_t whole(size_t i, std::string_view name, std::optional<double> fallback = {}) const;
  /// A whole number from `low` to `high`.
  int64_t code(size_t i, std::string_view name, int64_t low, int64_t high, double fallback) const;
  bool in_service(size_t i) const { return code(i, "the status", 0, 1, 1) == 1; }
};

/// Reads a number as C, Fortran or MATLAB writes it.
std::optional<double> parse_number(std::string_view text);

std::string_view trimmed(std::string_view text);

/// The id of a machine or circuit in a CSV cell, where `'1 '`, `1.0` and nothing all mean `1`.
std::string identifier_in(std::string_view cell);

/// The lines of a case file, with any line ending. Records point into its text.
class Lines {
 public:
  explicit Lines(const std::filesystem::path& file);
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  ~Lines() = default;

  std::optional<std::string_view> next();
  /// Of the line that `next` gave last.
  Place place() const { return {fmt::format("{}:{}", name_, line_)}; }

 private:
  std::string name_;
  std::string text_;
  std::string_view rest_;
  size_t line_ = 0;
};

/// Appends the fields of a line of PSS/E, which commas or blanks separate, without their quotes.
/// Tells whether a slash ended it.
bool split_fields(std::string_view line, const Place& place, std::vector<std::string_view>& fields);

}  // namespace odeon::grid
