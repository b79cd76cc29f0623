#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "odeon/core/error.h"

namespace odeon {

struct RowReader;

enum class DecimalMark : uint8_t { Auto, Point, Comma };

/// Some columns of a table, as people and loggers save it: with blanks or any of `, ; tab |`
/// between cells, any line ending, a title above the header and units below it, `#` before the
/// header or a comment, empty rows, and column names in any letter case. What it cannot read for
/// certain is an InputError that names the file, the line and the cause.
class CsvFile {
 public:
  /// The file must have all of `columns`, and may have any of `optional`. `encoding` is the value
  /// of `data.encoding`; without one, the file must be UTF-8. If it `has_times`, dashes alone under
  /// the header are its units or its underline, since they cannot be a row of missing values.
  CsvFile(const std::filesystem::path& path, std::vector<std::string> columns,
          const std::vector<std::string>& optional = {}, const std::string& encoding = "",
          bool has_times = false);
  CsvFile(const CsvFile&) = delete;
  CsvFile& operator=(const CsvFile&) = delete;
  ~CsvFile() = default;

  bool has(const std::string& column) const { return cells_.contains(column); }
  const std::vector<std::string>& header() const { return header_; }
  size_t rows() const { return lines_.size(); }
  const std::vector<std::string_view>& cells(const std::string& column) const {
    return cells_.at(column);
  }
  /// Empty cells and words like `unavailable` give NaN. With Auto, the cells decide the mark.
  std::vector<double> numbers(const std::string& column,
                              DecimalMark mark = DecimalMark::Auto) const;
  /// One of those, with a mark that is not Auto.
  double number(const std::string& column, std::string_view cell, size_t row,
                DecimalMark mark) const;

  /// `mark`, or for Auto the one that the cells show.
  DecimalMark decimal_mark(const std::string& column, DecimalMark mark) const;

  /// Whether most of the first few cells that hold anything are numbers.
  bool is_numeric(const std::string& column) const;

  /// The column's cell in the row of units; empty if there is none.
  std::string unit_of(const std::string& column) const;

  /// What was skipped below the header, for the user.
  const std::vector<std::string>& notes() const { return notes_; }

  Place place() const { return {name_}; }
  Place place(size_t row) const { return at_line(lines_[row]); }

 private:
  Place at_line(size_t line) const { return {fmt::format("{}:{}", name_, line)}; }
  void skip_units(RowReader& rows, bool has_times);

  std::string name_;
  std::string text_;
  bool has_commas_between_cells_ = true;
  std::vector<std::string> notes_;
  std::vector<std::string> header_;
  std::vector<std::string> units_;
  mutable std::map<std::string, DecimalMark> shown_marks_;
  mutable std::optional<DecimalMark> any_mark_;  ///< That of the first column which shows one.
  std::vector<size_t> lines_;
  std::map<std::string, std::vector<std::string_view>> cells_;
};

/// How many of the columns `vector[0]`, `vector[1]` and so on a file's header has, without a gap.
int64_t count_element_columns(const std::filesystem::path& path, const std::string& vector,
                              const std::string& encoding = "");

/// A cell's text, with doubled quotes made single.
std::string csv_text(std::string_view cell);

/// `text` as a cell that stays text, also in a spreadsheet.
std::string csv_cell(std::string_view text);

/// Appends a comma, a number with all its digits or nothing for NaN, and `end`.
void append_cell(std::string& text, double value, std::string_view end = "");

}  // namespace odeon
