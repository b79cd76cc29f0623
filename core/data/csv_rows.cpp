#include "odeon/core/data/csv_rows.h"

#include <algorithm>
#include <array>

#include "odeon/core/error.h"

namespace odeon {
namespace {

constexpr std::array<std::string_view, 2> kNonBreakingSpaces{"\u00A0", "\u202F"};

/// The quote that closes the one at `open`. A doubled quote closes nothing.
size_t closing_quote(std::string_view text, size_t open) {
  auto close = text.find('"', open + 1);
  while (close != std::string_view::npos && text.substr(close + 1).starts_with('"'))
    close = text.find('"', close + 2);
  return close;
}

/// Leaves `rows` at the end of the row's last line.
bool split_at_mark(RowReader& rows, char mark, Cells& cells) {
  const auto text = rows.text;
  auto& at = rows.position;
  bool well_formed = true;
  const auto ends_cell = [&](size_t i) {
    return i >= text.size() || text[i] == mark || text[i] == '\n' || text[i] == '\r';
  };
  for (bool more = true; more;) {
    while (at < text.size() && text[at] == ' ') ++at;
    const auto start = at;
    auto close = std::string_view::npos;
    if (at < text.size() && text[at] == '"') {
      close = closing_quote(text, at);
      well_formed = well_formed && close != std::string_view::npos;
    }
    if (close != std::string_view::npos) at = close + 1;
    while (!ends_cell(at)) ++at;
    if (close == std::string_view::npos) {
      cells.push_back(trimmed_cell(text.substr(start, at - start)));
    } else {
      cells.push_back(trimmed_cell(text.substr(start + 1, close - start - 1)));
      rows.line += std::ranges::count(cells.back(), '\n');
      well_formed = well_formed && trimmed_cell(text.substr(close + 1, at - close - 1)).empty();
    }
    more = at < text.size() && text[at] == mark;
    if (more) ++at;
  }
  return well_formed;
}

/// Whether `word` is the time of the date `cell`, or the AM or PM of its time.
bool continues_stamp(std::string_view cell, std::string_view word) {
  if (!starts_with_number(cell)) return false;
  if (cell.contains(':')) return lower_case(word) == "am" || lower_case(word) == "pm";
  const bool is_date = std::ranges::any_of(std::string_view("-/."), [&](char mark) {
    return std::ranges::count(cell.substr(1), mark) == 2;
  });
  return (is_date || cell.ends_with('d')) && starts_with_number(word) && word.contains(':');
}

bool split_at_blanks(std::string_view line, Separator separator, Cells& cells) {
  size_t last_start = std::string_view::npos;  // Of the cell before, unless that is quoted.
  for (size_t start = 0, end = 0;
       (start = line.find_first_not_of(" \t", end)) != std::string_view::npos;) {
    if (line[start] == '"') {
      const auto close = closing_quote(line, start);
      if (close == std::string_view::npos) return false;
      cells.push_back(trimmed_cell(line.substr(start + 1, close - start - 1)));
      end = close + 1;
      last_start = std::string_view::npos;
      continue;
    }
    const bool follows_one_blank = line.substr(end, start - end) == " ";
    end = std::min(line.find_first_of(" \t", start), line.size());
    const auto word = line.substr(start, end - start);
    if (word == "#" && !cells.empty()) break;
    const bool continues =
        last_start != std::string_view::npos &&
        ((separator == Separator::TwoBlanks && follows_one_blank) ||
         (separator == Separator::BlanksOutsideStamps && continues_stamp(cells.back(), word)));
    if (continues) {
      cells.back() = line.substr(last_start, end - last_start);
    } else {
      cells.push_back(word);
      last_start = start;
    }
  }
  return true;
}

}  // namespace

bool RowReader::at_hash() const {
  const auto first = text.find_first_not_of(" \t", position);
  return first != std::string_view::npos && text[first] == '#';
}

std::string_view RowReader::rest_of_line() const {
  auto end = position;
  while (end < text.size() && text[end] != '\n' && text[end] != '\r') ++end;
  return text.substr(position, end - position);
}

void RowReader::skip_line() {
  position += rest_of_line().size();
  const auto after_returns = std::min(text.find_first_not_of('\r', position), text.size());
  position = text.substr(after_returns).starts_with('\n') ? after_returns + 1 : position + 1;
  position = std::min(position, text.size());
  ++line;
}

bool RowReader::split(Cells& cells) {
  constexpr std::string_view kMarks = ",;\t|";
  cells.clear();
  const bool well_formed =
      is_blank(separator) ? split_at_blanks(rest_of_line(), separator, cells)
                          : split_at_mark(*this, kMarks[static_cast<size_t>(separator)], cells);
  skip_line();
  return well_formed;
}

size_t filled_cells(const Cells& row) {
  auto count = row.size();
  while (count > 0 && row[count - 1].empty()) --count;
  return count;
}

bool starts_with_number(std::string_view cell) {
  const auto first = cell.find_first_not_of("+-.,");
  return first != std::string_view::npos && cell[first] >= '0' && cell[first] <= '9';
}

std::string_view trimmed_cell(std::string_view text) {
  const auto is_visible_ascii = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (text.empty() || (is_visible_ascii(text.front()) && is_visible_ascii(text.back())))
    return text;
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const auto space : {std::string_view(" "), std::string_view("\t"), kNonBreakingSpaces[0],
                             kNonBreakingSpaces[1]}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string with_plain_blanks(std::string_view text) {
  std::string plain(text);
  for (const auto space : kNonBreakingSpaces) {
    for (auto at = plain.find(space); at != std::string::npos; at = plain.find(space, at))
      plain.replace(at, space.size(), " ");
  }
  return plain;
}

}  // namespace odeon
