#include "odeon/core/data/csv.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "odeon/core/files.h"

namespace odeon {
namespace {

constexpr size_t kLastHeaderLine = 200;

std::string_view trimmed(std::string_view text) {
  const auto first = text.find_first_not_of(" \t");
  return first == std::string_view::npos
             ? text.substr(0, 0)
             : text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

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

/// The positions of names, by their spelling in lower case.
using NameIndex = std::unordered_map<std::string, std::vector<size_t>>;

NameIndex index_names(const std::vector<std::string>& names) {
  NameIndex index;
  for (size_t i = 0; const auto& name : names) index[lower_case(name)].push_back(i++);
  return index;
}

/// The positions of `column` in `header`; letter case counts only if it tells columns apart.
std::vector<size_t> matches(const std::vector<std::string>& header, const NameIndex& index,
                            const std::string& column) {
  const auto alike = index.find(lower_case(column));
  if (alike == index.end()) return {};
  auto exact = alike->second;
  std::erase_if(exact, [&](size_t i) { return header[i] != column; });
  return exact.empty() ? alike->second : exact;
}

/// How many of the `wanted` names a row has.
size_t count_matches(const std::vector<std::string>& row, const NameIndex& wanted) {
  std::unordered_set<size_t> found;
  for (const auto& cell : row) {
    if (const auto alike = wanted.find(lower_case(cell)); alike != wanted.end())
      found.insert(alike->second.begin(), alike->second.end());
  }
  return found.size();
}

}  // namespace

CsvFile::CsvFile(const std::filesystem::path& path, std::vector<std::string> columns,
                 const std::vector<std::string>& optional)
    : name_(path.string()), text_(read_file(path)) {
  place().require(!text_.contains('\0'), "is not UTF-8 text; save it as CSV in UTF-8");
  Cursor cursor{.position = text_.starts_with("\xEF\xBB\xBF") ? size_t{3} : 0};
  const auto required = columns.size();
  columns.insert(columns.end(), optional.begin(), optional.end());
  const auto header_place = at_line(find_header(columns, cursor));
  const auto most_rows = std::ranges::count(text_, '\n') + 1;
  std::vector<std::pair<size_t, std::vector<std::string_view>*>> kept;
  const auto index = index_names(header_);
  for (size_t i = 0; const auto& column : columns) {
    const auto found = matches(header_, index, column);
    if (i++ < required && found.empty())
      header_place.fail("no column is called '{}'; {}", column, suggest(column, header_));
    header_place.require(found.size() <= 1, "{} columns are called '{}'", found.size(), column);
    if (!found.empty() && !has(column))
      kept.emplace_back(found[0], &cells_[column]).second->reserve(most_rows);
  }
  std::vector<std::string_view> row;
  while (cursor.position < text_.size()) {
    const auto line = cursor.line;
    if (!split_row(cursor, separator_, row))
      at_line(line).fail("a quote is not closed where its cell ends");
    const auto filled =
        std::ranges::find_if_not(row.rbegin(), row.rend(), &std::string_view::empty).base() -
        row.begin();
    if (filled == 0 || (row.size() < header_.size() && row[0].starts_with('#'))) continue;
    if (row.size() < header_.size() || std::cmp_greater(filled, header_.size())) {
      at_line(line).fail("has {} cell(s), but the header has {}", row.size(), header_.size());
    }
    lines_.push_back(line);
    for (const auto& [position, target] : kept) target->push_back(row[position]);
  }
  place().require(rows() > 0, "has no rows below its header");
}

bool CsvFile::split_row(Cursor& cursor, char separator,
                        std::vector<std::string_view>& cells) const {
  const std::string_view text(text_);
  auto& at = cursor.position;
  cells.clear();
  bool well_formed = true;
  const auto ends_cell = [&](size_t i) {
    return i >= text.size() || text[i] == separator || text[i] == '\n' || text[i] == '\r';
  };
  for (bool more = true; more;) {
    while (at < text.size() && text[at] == ' ') ++at;
    const auto start = at;
    auto close = std::string_view::npos;
    if (at < text.size() && text[at] == '"') {
      close = text.find('"', at + 1);
      while (close != std::string_view::npos && text.substr(close + 1).starts_with('"'))
        close = text.find('"', close + 2);
      well_formed = well_formed && close != std::string_view::npos;
    }
    if (close != std::string_view::npos) at = close + 1;
    while (!ends_cell(at)) ++at;
    if (close == std::string_view::npos) {
      cells.push_back(trimmed(text.substr(start, at - start)));
    } else {
      cells.push_back(trimmed(text.substr(start + 1, close - start - 1)));
      cursor.line += std::ranges::count(cells.back(), '\n');
      well_formed = well_formed && trimmed(text.substr(close + 1, at - close - 1)).empty();
    }
    more = at < text.size() && text[at] == separator;
    if (more) ++at;
  }
  const auto after_returns = std::min(text.find_first_not_of('\r', at), text.size());
  at = text.substr(after_returns).starts_with('\n') ? after_returns + 1 : at + 1;
  ++cursor.line;
  return well_formed;
}

size_t CsvFile::find_header(const std::vector<std::string>& columns, Cursor& cursor) {
  std::vector<std::string> best;
  std::pair<size_t, size_t> best_score;  // Columns found, then width.
  Cursor after_best;
  size_t best_line = 1;
  std::vector<std::string_view> row;
  const auto wanted = index_names(columns);
  for (const char separator : {',', ';', '\t', '|'}) {
    for (auto next = cursor; next.position < text_.size() && next.line <= kLastHeaderLine;) {
      const auto line = next.line;
      split_row(next, separator, row);
      while (!row.empty() && row.back().empty()) row.pop_back();
      std::vector<std::string> header;
      std::ranges::transform(row, std::back_inserter(header), csv_text);
      const std::pair score(count_matches(header, wanted), header.size());
      if (score <= best_score) continue;
      std::tie(best, best_score, after_best, best_line, separator_) =
          std::tuple(header, score, next, line, separator);
    }
  }
  place().require(!best.empty(), "is empty");
  cursor = after_best;
  header_ = best;
  return best_line;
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
    const auto sign = cell.find_first_of(separator_ == ',' ? "," : ",.");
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
  if (!value && !is_missing(cell)) {
    place(row).fail("'{}' in the column '{}' is not a number with a decimal {}", excerpt(cell),
                    column, mark == DecimalMark::Comma ? "comma" : "point");
  }
  return value.value_or(NAN);
}

std::vector<double> CsvFile::numbers(const std::string& column, DecimalMark mark) const {
  mark = decimal_mark(column, mark);
  std::vector<double> values;
  values.reserve(rows());
  for (const auto cell : cells(column)) values.push_back(number(column, cell, values.size(), mark));
  return values;
}

bool CsvFile::is_numeric(const std::string& column) const {
  const auto first = std::ranges::find_if_not(cells(column), is_missing);
  return first == cells(column).end() || marked_number(*first, DecimalMark::Point) ||
         marked_number(*first, DecimalMark::Comma);
}

int64_t count_element_columns(const std::filesystem::path& path, const std::string& vector) {
  if (!std::filesystem::is_regular_file(path)) return 0;
  const auto prefix = lower_case(vector) + '[';
  std::ifstream file(path);
  std::string line;
  for (size_t number = 0; number < kLastHeaderLine && std::getline(file, line); ++number) {
    std::unordered_set<std::string_view> cells;
    line = lower_case(line);
    for (size_t from = 0, to = 0; from < line.size(); from = to + 1) {
      to = std::min(line.find_first_of(",;\t|\"\r", from), line.size());
      const auto cell = trimmed(std::string_view(line).substr(from, to - from));
      if (cell.starts_with(prefix)) cells.insert(cell);
    }
    int64_t count = 0;
    while (cells.contains(fmt::format("{}{}]", prefix, count))) ++count;
    if (count > 0) return count;
  }
  return 0;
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
