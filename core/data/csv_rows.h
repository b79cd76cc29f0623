#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace odeon {

/// What parts the cells of a row.
enum class Separator : uint8_t {
  Comma,
  Semicolon,
  Tab,
  Bar,
  BlanksOutsideStamps,  ///< Any blanks, except those between a date and its time.
  Blanks,
  TwoBlanks,  ///< Aligned columns, whose cells may hold single blanks.
};

inline bool is_blank(Separator separator) { return separator >= Separator::BlanksOutsideStamps; }

using Cells = std::vector<std::string_view>;

/// A position in the text of a table, at the start of a row.
struct RowReader {
  std::string_view text;
  Separator separator = Separator::Comma;
  size_t position = 0;
  size_t line = 1;

  bool at_end() const { return position >= text.size(); }
  /// Whether the line starts with `#`.
  bool at_hash() const;
  std::string_view rest_of_line() const;
  void skip_line();
  /// Reads a row. Gives false if a quote is not closed where its cell ends.
  bool split(Cells& cells);
};

/// The number of cells, without the empty ones at the end.
size_t filled_cells(const Cells& row);

/// Whether a row has a cell for each column, and nothing beyond them.
inline bool has_width(const Cells& row, size_t width) {
  return row.size() >= width && filled_cells(row) <= width;
}

/// Whether a cell starts as numbers and most dates do.
bool starts_with_number(std::string_view cell);

/// Without blanks, tabs and non-breaking spaces at its ends.
std::string_view trimmed_cell(std::string_view text);

/// With ordinary blanks in place of non-breaking ones.
std::string with_plain_blanks(std::string_view text);

}  // namespace odeon
