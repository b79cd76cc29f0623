#include "odeon/core/data/csv.h"

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "odeon/core/data/csv_header.h"
#include "odeon/core/data/encoding.h"

namespace odeon {
namespace {

std::optional<double> plain_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

/// The other mark may group the whole part in threes.
std::optional<double> marked_number(std::string_view cell, DecimalMark mark) {
  constexpr std::string_view kMinusSign = "\u2212";
  if (cell.starts_with(kMinusSign))
    return marked_number("-" + std::string(cell.substr(kMinusSign.size())), mark);
  const char decimal = mark == DecimalMark::Comma ? ',' : '.';
  const char group = mark == DecimalMark::Comma ? '.' : ',';
  if (decimal == '.' && !cell.contains(',')) return plain_number(cell);
  std::string text(cell);
  if (text.contains(group)) {
    const auto first = text.find_first_not_of("+-");
    const auto end = std::min(text.find(decimal), text.size());
    for (size_t i = first; i < text.size(); ++i) {
      if ((text[i] == group) != (i < end && (end - i) % 4 == 0)) return std::nullopt;
    }
    if (text[first] == '0' || text[first] == group) return std::nullopt;
    std::erase(text, group);
  }
  std::ranges::replace(text, decimal, '.');
  return plain_number(text);
}

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 11> kWords{
      "", "-", "--", "na", "n/a", "#n/a", "nan", "none", "null", "unavailable", "unknown"};
  return std::ranges::contains(kWords, lower_case(cell));
}

/// Reads the next row that is neither empty nor behind `#`. There is none at the end of the text.
Cells next_plain_row(RowReader& rows) {
  Cells row;
  while (filled_cells(row) == 0 && !rows.at_end()) {
    if (rows.at_hash()) {
      rows.skip_line();
    } else {
      rows.split(row);
    }
  }
  row.resize(filled_cells(row));
  return row;
}

/// Such as `#N/A`, `#DIV/0!`, or the `####` of a column that is too narrow.
bool is_spreadsheet_error(std::string_view cell) {
  constexpr std::array<std::string_view, 7> kErrors{"#N/A",  "#VALUE!", "#REF!", "#DIV/0!",
                                                    "#NUM!", "#NAME?",  "#NULL!"};
  return std::ranges::contains(kErrors, cell) ||
         (cell.size() > 3 && cell.find_first_not_of('#') == std::string_view::npos);
}

/// Tells a comment from a row of data that starts with `#`, such as that of a node called `#2`.
/// `plain` is a row that does not start so.
bool is_comment(const Cells& row, size_t width, const Cells& plain) {
  if (!has_width(row, width)) return true;
  if (row[0] == "#N/A") return false;
  if (std::none_of(row.begin() + 1, row.end(), starts_with_number)) return true;
  if (is_spreadsheet_error(row[0]) || plain.empty()) return false;
  return starts_with_number(plain[0]) || row[0] == "#" || row[0].starts_with("# ");
}

std::string column_advice(const std::string& column, const std::vector<std::string>& header) {
  if (std::ranges::all_of(header, starts_with_number))
    return "the file seems to have no header, so add a line that names its columns";
  return suggest(column, header);
}

std::string_view width_advice(const Cells& row, size_t width, const RowReader& rows) {
  if (row.size() < width && rows.at_end())
    return "if the file was cut off or ends with a remark, remove this line";
  if (std::ranges::none_of(row, starts_with_number)) return "put # before a remark";
  if (is_blank(rows.separator)) {
    return "where blanks part the columns, write NaN for a missing value, and put text with "
           "blanks in quotes";
  }
  if (row.size() < width) return "a missing value needs an empty cell";
  return rows.separator == Separator::Comma
             ? "give each column a name, and put quotes around a cell with a comma"
             : "give each column a name";
}

}  // namespace

CsvFile::CsvFile(const std::filesystem::path& path, std::vector<std::string> columns,
                 const std::vector<std::string>& optional, const std::string& encoding,
                 bool has_times)
    : name_(path.string()), text_(read_text(path, encoding)) {
  const auto required = columns.size();
  columns.insert(columns.end(), optional.begin(), optional.end());
  auto [names, header_line, reader] = find_header(text_, columns);
  place().require(!names.empty(), "is empty");
  header_ = std::move(names);
  has_commas_between_cells_ = reader.separator == Separator::Comma;

  const auto most_rows = std::ranges::count(text_, '\n') + 1;
  std::vector<std::pair<size_t, Cells*>> kept;
  const NameIndex index(header_);
  for (size_t i = 0; const auto& column : columns) {
    const auto found = index.positions(column);
    if (i++ < required && found.empty())
      at_line(header_line)
          .fail("no column is called '{}'; {}", column, column_advice(column, header_));
    at_line(header_line)
        .require(found.size() <= 1, "{} columns are called '{}'", found.size(), column);
    if (!found.empty() && !has(column))
      kept.emplace_back(found[0], &cells_[column]).second->reserve(most_rows);
  }

  skip_units(reader, has_times);
  auto ahead = reader;
  const auto plain = next_plain_row(ahead);
  size_t comments = 0;
  for (Cells row; !reader.at_end();) {
    const auto start = reader;
    const bool well_formed = reader.split(row);
    const bool is_marked =
        start.at_hash() || (!row.empty() && row[0].starts_with('#') && row.size() < header_.size());
    if (is_marked && (!well_formed || is_comment(row, header_.size(), plain))) {
      // A quote in a comment must not swallow the lines below.
      reader = start;
      reader.skip_line();
      ++comments;
      continue;
    }
    if (!well_formed) at_line(start.line).fail("a quote is not closed where its cell ends");
    if (filled_cells(row) == 0) continue;
    if (!has_width(row, header_.size())) {
      at_line(start.line)
          .fail("has {} cell(s), but the header has {}; {}", row.size(), header_.size(),
                width_advice(row, header_.size(), reader));
    }
    lines_.push_back(start.line);
    for (const auto& [position, target] : kept) target->push_back(row[position]);
  }
  place().require(rows() > 0, "has no rows below its header");
  if (comments > 0)
    notes_.push_back(fmt::format("{} line(s) behind # were left out as comments", comments));
}

void CsvFile::skip_units(RowReader& rows, bool has_times) {
  auto after = rows;
  const auto first = next_plain_row(after);
  auto ahead = after;
  const auto is_dashes = [](std::string_view cell) {
    return cell.find_first_not_of("-=") == std::string_view::npos;
  };
  const bool is_underline = has_times && !first.empty() && std::ranges::all_of(first, is_dashes);
  if (!is_underline && !is_row_of_units(first, next_plain_row(ahead))) return;
  rows = after;
  units_.assign(first.begin(), first.end());
  notes_.push_back(fmt::format("line {} was left out as a row of units, which convert nothing: {}",
                               after.line - 1, excerpt(fmt::to_string(fmt::join(first, ", ")))));
}

std::string CsvFile::unit_of(const std::string& column) const {
  const auto found = NameIndex(header_).positions(column);
  return !found.empty() && found[0] < units_.size() ? units_[found[0]] : "";
}

DecimalMark CsvFile::decimal_mark(const std::string& column, DecimalMark mark) const {
  if (mark != DecimalMark::Auto) return mark;
  // The column's own cells speak first, then those of the others.
  const auto decisive = [&](const std::string& name) {
    auto [shown, is_new] = shown_marks_.try_emplace(name, DecimalMark::Auto);
    for (const auto cell : std::span(cells(name)).first(is_new ? rows() : 0)) {
      if (std::ranges::none_of(cell, [](char letter) { return letter == '.' || letter == ','; }) ||
          cell.contains(':'))
        continue;
      const bool point = marked_number(cell, DecimalMark::Point).has_value();
      if (point != marked_number(cell, DecimalMark::Comma).has_value())
        return shown->second = point ? DecimalMark::Point : DecimalMark::Comma;
    }
    return shown->second;
  };
  mark = decisive(column);
  if (mark != DecimalMark::Auto) return mark;
  if (!any_mark_) {
    for (auto other = cells_.begin(); mark == DecimalMark::Auto && other != cells_.end(); ++other)
      mark = decisive(other->first);
    any_mark_ = mark;
  }
  if (*any_mark_ != DecimalMark::Auto) return *any_mark_;
  for (size_t row = 0; const auto cell : cells(column)) {
    // Those who write 1.200 for twelve hundred do not part their cells by commas.
    const auto sign = cell.find_first_of(has_commas_between_cells_ ? "," : ",.");
    if (sign != std::string_view::npos && marked_number(cell, DecimalMark::Comma)) {
      place(row).fail(
          "the {} in '{}' may mark decimals or thousands; set data.decimal to comma or point",
          cell[sign] == ',' ? "comma" : "point", excerpt(cell));
    }
    ++row;
  }
  return DecimalMark::Point;
}

double CsvFile::number(const std::string& column, std::string_view cell, size_t row,
                       DecimalMark mark) const {
  const auto value = marked_number(cell, mark);
  if (value || is_missing(cell)) return value.value_or(NAN);
  const bool has_comma = mark == DecimalMark::Comma;
  const auto what = fmt::format("'{}' in the column '{}' is not a number", excerpt(cell), column);
  if (marked_number(cell, has_comma ? DecimalMark::Point : DecimalMark::Comma)) {
    place(row).fail(
        "{} with a decimal {}; use one mark throughout, and see that data.decimal is not the other",
        what, has_comma ? "comma" : "point");
  }
  if (lower_case(cell) == lower_case(column))
    place(row).fail("{}; the header is repeated here, so remove it, or save each part as a file",
                    what);
  if (is_spreadsheet_error(cell))
    place(row).fail("{}; a spreadsheet wrote its error here, so correct the cell or remove the row",
                    what);
  const auto is_word_letter = [](unsigned char letter) {
    return letter < 0x80 && std::isdigit(letter) == 0;
  };
  if (!std::ranges::all_of(cell, is_word_letter) || lower_case(cell).contains("inf"))
    place(row).fail("{}; write one finite number such as -1200.5, with nothing else", what);
  place(row).fail(
      "{}; leave a missing measurement empty, and put # before a line of units, totals or remarks",
      what);
}

std::vector<double> CsvFile::numbers(const std::string& column, DecimalMark mark) const {
  mark = decimal_mark(column, mark);
  std::vector<double> values;
  values.reserve(rows());
  for (const auto cell : cells(column)) values.push_back(number(column, cell, values.size(), mark));
  return values;
}

bool CsvFile::is_numeric(const std::string& column) const {
  constexpr int kCellsToTry = 5;
  int tried = 0;
  int numbers = 0;
  for (const auto cell : cells(column)) {
    if (is_missing(cell)) continue;
    if (marked_number(cell, DecimalMark::Point) || marked_number(cell, DecimalMark::Comma))
      ++numbers;
    if (++tried == kCellsToTry) break;
  }
  return 2 * numbers >= tried;
}

int64_t count_element_columns(const std::filesystem::path& path, const std::string& vector,
                              const std::string& encoding) {
  if (!std::filesystem::is_regular_file(path)) return 0;
  const auto element = [&](int64_t index) { return fmt::format("{}[{}]", vector, index); };
  const auto text = read_text(path, encoding);
  const NameIndex header(find_header(text, {element(0), element(1)}).names);
  int64_t count = 0;
  while (!header.positions(element(count)).empty()) ++count;
  return count;
}

std::string csv_text(std::string_view cell) {
  std::string text;
  for (size_t i = 0; i < cell.size(); i += cell.substr(i).starts_with("\"\"") ? 2 : 1)
    text += cell[i];
  return text;
}

std::string csv_cell(std::string_view text) {
  const bool formula = text.find_first_of("=+-@\t\r") == 0 && !plain_number(text);
  if (!formula && text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  std::string cell = formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

void append_cell(std::string& text, double value, std::string_view end) {
  text += ',';
  std::array<char, 32> digits{};
  if (!std::isnan(value))
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
  text += end;
}

}  // namespace odeon
