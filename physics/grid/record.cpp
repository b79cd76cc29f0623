#include "odeon/physics/grid/record.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "odeon/core/data/csv.h"
#include "odeon/core/files.h"
#include "odeon/physics/grid/case.h"

namespace odeon::grid {
namespace {

constexpr std::string_view kBlanks = " \t\x1a";
constexpr auto kNowhere = std::string_view::npos;

/// A name may hold its own quote, so it ends at one that the end of a field follows. One that
/// only a blank follows ends it unless, as in 'JONES' MILL', the next quote is a closing one.
size_t closing_quote(std::string_view line) {
  const auto ends_field = [&](size_t quote) {
    const auto next = line.find_first_not_of(kBlanks, quote + 1);
    return next == kNowhere || line[next] == ',' || line[next] == '/';
  };
  for (auto quote = line.find(line[0], 1); quote != kNowhere;
       quote = line.find(line[0], quote + 1)) {
    if (ends_field(quote)) return quote;
    if (kBlanks.find(line[quote + 1]) == kNowhere) continue;
    const auto next = line.find_first_of("'\",/", quote + 1);
    if (next == kNowhere || line[next] != line[0]) return quote;
    const auto between = trimmed(line.substr(quote + 1, next - quote - 1));
    if (between.empty() || parse_number(between.substr(0, between.find_first_of(kBlanks))))
      return quote;
  }
  return kNowhere;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto first = text.find_first_not_of(kBlanks);
  return first == kNowhere ? "" : text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::optional<double> parse_number(std::string_view text) {
  std::string plain(text.substr(text.starts_with('+') ? 1 : 0));
  std::ranges::replace_if(plain, [](char letter) { return letter == 'D' || letter == 'd'; }, 'e');
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc{} || end != plain.data() + plain.size()) return std::nullopt;
  return value;
}

std::string identifier_in(std::string_view cell) {
  auto text = csv_text(cell);
  std::erase(text, '\'');
  std::ranges::replace(text, ',', '.');
  if (const auto number = parse_number(text); number && text.find('.') != kNowhere)
    return fmt::format("{}", *number);
  return std::string(trimmed(text).empty() ? "1" : trimmed(text));
}

std::string Record::text(size_t i, std::string_view fallback) const {
  return std::string(i < fields.size() && !fields[i].empty() ? fields[i] : fallback);
}

double Record::limit(size_t i, std::string_view name, std::optional<double> fallback) const {
  if (i >= fields.size() || fields[i].empty()) {
    if (!fallback) place.fail("{} is missing, in field {}", name, i + 1);
    return *fallback;
  }
  const double value = parse_number(fields[i]).value_or(NAN);
  if (std::isnan(value))
    place.fail("{}, in field {}, must be a number, got '{}'", name, i + 1, excerpt(fields[i]));
  return value;
}

double Record::number(size_t i, std::string_view name, std::optional<double> fallback) const {
  const double value = limit(i, name, fallback);
  place.require(std::isfinite(value), "{}, in field {}, must be finite", name, i + 1);
  return value;
}

int64_t Record::whole(size_t i, std::string_view name, std::optional<double> fallback) const {
  const double value = number(i, name, fallback);
  place.require(value == std::floor(value) && std::abs(value) < 0x1p53,
                "{}, in field {}, must be a whole number, got {}", name, i + 1, value);
  return static_cast<int64_t>(value);
}

int64_t Record::code(size_t i, std::string_view name, int64_t low, int64_t high,
                     double fallback) const {
  const auto value = whole(i, name, fallback);
  place.require(value >= low && value <= high, "{}, in field {}, must be from {} to {}, got {}",
                name, i + 1, low, high, value);
  return value;
}

Lines::Lines(const std::filesystem::path& file)
    : name_(file.string()), text_(read_file(file, kLargestCaseFile)), rest_(text_) {
  Place{name_}.require(text_.find('\0') == kNowhere,
                       "is not plain text; save it as ASCII or UTF-8");
  if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
}

std::optional<std::string_view> Lines::next() {
  if (rest_.empty()) return std::nullopt;
  const auto line = rest_.substr(0, rest_.find_first_of("\r\n"));
  rest_.remove_prefix(line.size());
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
  ++line_;
  return trimmed(line);
}

bool split_fields(std::string_view line, const Place& place,
                  std::vector<std::string_view>& fields) {
  for (line = trimmed(line); !line.empty() && !line.starts_with("@!"); line = trimmed(line)) {
    if (line[0] == '/') return true;
    size_t end = 0;
    if (line[0] == '\'' || line[0] == '"') {
      end = closing_quote(line);
      place.require(end != kNowhere, "a quote is not closed");
      fields.push_back(trimmed(line.substr(1, end++ - 1)));
    } else {
      end = std::min(line.find_first_of(" \t,/"), line.size());
      fields.push_back(line.substr(0, end));
    }
    line = trimmed(line.substr(end));
    if (line.starts_with(',')) line.remove_prefix(1);
  }
  return false;
}

}  // namespace odeon::grid
