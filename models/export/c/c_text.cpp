#include "odeon/models/export/c/c_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace odeon::c_export {
namespace {

constexpr size_t kLongestString = 4095;
constexpr size_t kLineLength = 96;

bool is_letter_or_digit(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

std::string sanitised(std::string_view name) {
  std::string word;
  for (const char c : name) {
    if (is_letter_or_digit(c)) {
      word += c;
    } else if (!word.empty() && word.back() != '_') {
      word += '_';
    }
  }
  if (word.ends_with('_')) word.pop_back();
  return word.empty() ? "unnamed" : word;
}

}  // namespace

std::string number_literal(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::signbit(value)) return fmt::format("(-{})", number_literal(-value));
  return std::isinf(value) ? "INFINITY" : fmt::format("{:#}", value);
}

std::string string_literal(std::string_view text) {
  // Without a star no comment can open or close, and without a question mark there is no trigraph.
  constexpr std::string_view kUnsafe = "\"\\*?";
  std::string literal = "\"";
  for (const char c : text.substr(0, kLongestString)) {
    const auto code = static_cast<unsigned char>(c);
    const bool is_plain = code >= ' ' && code <= '~' && !kUnsafe.contains(c);
    literal += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", code);
  }
  return literal + '"';
}

std::vector<std::string> identifiers(const std::vector<std::string>& names) {
  std::vector<std::string> words(names.size());
  std::set<std::string> taken;
  for (size_t i = 0; i < names.size(); ++i) {
    if (sanitised(names[i]) == names[i] && taken.insert(names[i]).second) words[i] = names[i];
  }
  for (size_t i = 0; i < names.size(); ++i) {
    for (int copy = 1; words[i].empty(); ++copy) {
      const auto word = sanitised(names[i]) + (copy > 1 ? fmt::format("_{}", copy) : "");
      if (taken.insert(word).second) words[i] = word;
    }
  }
  return words;
}

std::string braced(std::span<const std::string> items) {
  if (items.empty()) return "{0}";
  std::vector<std::string> lines(1);
  for (const auto& item : items) {
    if (!lines.back().empty() && lines.back().size() + item.size() + 2 > kLineLength)
      lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : ", ") + item;
  }
  return fmt::format("{{{}}}", fmt::join(lines, ",\n  "));
}

std::string braced(std::span<const double> values) {
  std::vector<std::string> items;
  for (const double value : values) items.push_back(number_literal(value));
  return braced(items);
}

std::string braced(std::span<const int> values) {
  std::vector<std::string> items;
  for (const int value : values) items.push_back(std::to_string(value));
  return braced(items);
}

std::string table_definition(std::string_view name, const std::vector<std::vector<double>>& rows) {
  std::vector<std::string> items;
  for (const auto& row : rows) items.push_back(braced(row));
  return fmt::format("static const double {}[{}][{}] = {};\n", name, rows.size(),
                     std::max<size_t>(rows.at(0).size(), 1), braced(items));
}

}  // namespace odeon::c_export
