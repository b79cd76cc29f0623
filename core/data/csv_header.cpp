#include "odeon/core/data/csv_header.h"

#include <algorithm>
#include <array>
#include <regex>
#include <unordered_set>

#include "odeon/core/data/csv.h"

namespace odeon {
namespace {

constexpr std::array kSeparators{
    Separator::Comma,    Separator::Semicolon,           Separator::Tab,
    Separator::Bar,      Separator::BlanksOutsideStamps, Separator::Blanks,
    Separator::TwoBlanks};

std::string folded_name(std::string_view name) { return lower_case(with_plain_blanks(name)); }

/// How many rows suit a header. Some may hold units, or be damaged.
enum class RowsThatFit : uint8_t { None, Some, All };

/// Tries the next few rows.
RowsThatFit rows_with_width(RowReader rows, size_t width) {
  constexpr int kRowsToTry = 5;
  const auto last_line = rows.line + kLastHeaderLine;
  int tried = 0;
  int fitting = 0;
  for (Cells row; width > 1 && tried < kRowsToTry && !rows.at_end() && rows.line < last_line;) {
    if (rows.at_hash()) {
      rows.skip_line();
      continue;
    }
    rows.split(row);
    if (filled_cells(row) == 0) continue;
    ++tried;
    if (has_width(row, width)) ++fitting;
  }
  if (fitting == 0) return RowsThatFit::None;
  return fitting == tried ? RowsThatFit::All : RowsThatFit::Some;
}

/// What becomes of a `#` at the start of a header, from the least to the most likely.
enum class Hash : uint8_t { InFirstName, Removed, None };

/// Each field counts only where those before it are equal.
struct HeaderScore {
  size_t matches = 0;
  RowsThatFit fit = RowsThatFit::None;
  Hash hash = Hash::InFirstName;
  size_t width = 0;

  auto operator<=>(const HeaderScore&) const = default;
};

class HeaderSearch {
 public:
  explicit HeaderSearch(const std::vector<std::string>& wanted) : wanted_(wanted) {}

  void try_line(RowReader start, Hash hash) {
    const auto line = start.rest_of_line();
    bool may_have_blanks = line.find_first_of(",;|") == std::string_view::npos;
    // Tabs that only align the names are blanks like any other.
    const bool is_padded = line.contains("\t\t") || line.contains(" \t") || line.contains("\t ");
    for (const auto separator : kSeparators) {
      if (is_blank(separator) && !may_have_blanks) return;
      start.separator = separator;
      if (try_row(start, hash) && separator == Separator::Tab && !is_padded)
        may_have_blanks = false;
    }
  }

  TableHeader result() && {
    if (score_.fit != RowsThatFit::None || score_.hash != Hash::Removed) return std::move(best_);
    // A header behind `#` is free text to programs like NumPy, and may be parted in another way.
    for (auto rows = best_.rows; const auto separator : kSeparators) {
      rows.separator = separator;
      if (rows_with_width(rows, best_.names.size()) == RowsThatFit::None) continue;
      best_.rows = rows;
      break;
    }
    return std::move(best_);
  }

 private:
  /// Gives whether the row may be the header, and those below fit it.
  bool try_row(RowReader rows, Hash hash) {
    TableHeader header{.line = rows.line};
    rows.split(cells_);
    cells_.resize(filled_cells(cells_));
    std::ranges::transform(cells_, std::back_inserter(header.names), csv_text);
    header.rows = rows;
    HeaderScore score{
        .matches = wanted_.count_in(header.names), .hash = hash, .width = cells_.size()};
    if (cells_.empty()) return false;
    if (score.matches < score_.matches) return score.width > 1;
    score.fit = rows_with_width(rows, score.width);
    const bool fits = score.fit != RowsThatFit::None;
    // A title or a comment may well mention the columns.
    if (!fits && (is_blank(rows.separator) || hash != Hash::None))
      score.matches = std::min<size_t>(score.matches, 1);
    if (score > score_) {
      score_ = score;
      best_ = std::move(header);
    }
    return fits;
  }

  NameIndex wanted_;
  Cells cells_;
  TableHeader best_;
  HeaderScore score_;
};

/// A unit in brackets, a pattern for dates, or a product of common units.
bool is_unit(std::string_view cell) {
  constexpr size_t kLongestUnit = 40;
  static const std::regex unit = [] {
    const std::string factor =
        R"((?:(?:[pnumcdhkMG]|µ|μ)?(?:[smgAVWJKNCFHSLlTM]|[AWV]-?hr?|VAr?|var|Hz|Pa|bar|mol|Nm|Ω|Ω|[Oo]hm))"
        R"(|(?:°|º|[Dd]eg(?:rees?)?[ _.]?)[CFKcfk]?|℃|%(?: ?RH)?|‰|h|d|t|rad|rpm|RPM|pp[mb]|psi|atm|dB|p\.?u\.?)"
        R"(|(?:[Mm]illi|[Kk]ilo)?(?:m?[Ss]ec|[Ss]econd|[Mm]in|[Mm]inute|[Hh]r|[Hh]our|[Dd]ay|[Yy]r|[Yy]ear)"
        R"(|[Vv]olt|[Aa]mp|[Aa]mpere|[Ww]att|[Oo]hm|[Mm]et(?:er|re)|[Gg]ram|[Cc]ount)s?)"
        R"(|[Cc]elsius|[Kk]elvin|[Ff]ahrenheit|[Pp]ercent|UTC)(?:\^?-?\d|²|³)?)";
    return std::regex(R"(\[.*\]|\(.*\)|.*(?:yy|YY|h:mm|H:MM|H:mm).*|(?:1/)?)" + factor +
                      R"((?:(?:[/*. ]|·))" + factor + ")*");
  }();
  return cell.size() <= kLongestUnit && std::regex_match(cell.begin(), cell.end(), unit);
}

}  // namespace

NameIndex::NameIndex(std::vector<std::string> names) : names_(std::move(names)) {
  for (size_t i = 0; const auto& name : names_) positions_[folded_name(name)].push_back(i++);
}

std::vector<size_t> NameIndex::positions(const std::string& name) const {
  const auto alike = positions_.find(folded_name(name));
  if (alike == positions_.end()) return {};
  auto exact = alike->second;
  std::erase_if(exact, [&](size_t i) { return names_[i] != name; });
  return exact.empty() ? alike->second : exact;
}

size_t NameIndex::count_in(const std::vector<std::string>& row) const {
  std::unordered_set<size_t> found;
  for (const auto& cell : row) {
    if (const auto alike = positions_.find(folded_name(cell)); alike != positions_.end())
      found.insert(alike->second.begin(), alike->second.end());
  }
  return found.size();
}

TableHeader find_header(std::string_view text, const std::vector<std::string>& wanted) {
  HeaderSearch search(wanted);
  for (RowReader rows{text}; !rows.at_end() && rows.line <= kLastHeaderLine; rows.skip_line()) {
    if (!rows.at_hash()) {
      search.try_line(rows, Hash::None);
      continue;
    }
    auto behind = rows;
    behind.position =
        std::min(text.find_first_not_of('#', text.find('#', rows.position)), text.size());
    search.try_line(behind, Hash::Removed);
    search.try_line(rows, Hash::InFirstName);
  }
  return std::move(search).result();
}

bool is_row_of_units(const Cells& row, const Cells& below) {
  const auto is_value = [](std::string_view cell) {
    return starts_with_number(cell) && cell != "1" && !(cell.starts_with("1/") && is_unit(cell));
  };
  if (std::ranges::any_of(row, is_value)) return false;
  size_t units = 0;
  for (size_t i = 0; i < std::min(row.size(), below.size()); ++i)
    units += starts_with_number(below[i]) && is_unit(row[i]) ? 1 : 0;
  // 1 is the unit of a ratio, but only where there is no doubt.
  return units >= (std::ranges::contains(row, std::string_view("1")) ? 2U : 1U);
}

}  // namespace odeon
