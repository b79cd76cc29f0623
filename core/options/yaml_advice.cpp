#include "odeon/core/options/yaml_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

namespace odeon {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool is_one_of(char letter, std::string_view letters) { return letters.contains(letter); }

/// The quote that closes the one at `open`.
size_t end_of_quoted(std::string_view text, size_t open) {
  const char quote = text[open];
  for (auto i = open + 1; i < text.size(); ++i) {
    const bool escapes = quote == '"' ? text[i] == '\\' : text.substr(i).starts_with("''");
    if (escapes) {
      ++i;
    } else if (text[i] == quote) {
      return i;
    }
  }
  return kNowhere;
}

/// A line without its comment, and without what stands between quotes.
std::string syntax_of(std::string_view line) {
  std::string syntax;
  for (size_t i = 0; i < line.size() && line[i] != '\r'; ++i) {
    const char before = i == 0 ? ' ' : line[i - 1];
    if (line[i] == '#' && is_one_of(before, " \t")) break;
    syntax += line[i];
    if (is_one_of(line[i], "'\"") && is_one_of(before, " \t[{,:"))
      i = std::min(end_of_quoted(line, i), line.size());
  }
  return syntax;
}

/// One between two words may belong to a name, such as that of a column.
bool has_stray_space(std::string_view syntax, std::string_view space) {
  for (auto at = syntax.find(space); at != kNowhere; at = syntax.find(space, at + 1)) {
    const auto after = at + space.size();
    if (at == 0 || after == syntax.size() || is_one_of(syntax[at - 1], " \t:,[{+-*/") ||
        is_one_of(syntax[after], " \t:,]}#+-*/"))
      return true;
  }
  return false;
}

int bracket_change(char letter) {
  return (is_one_of(letter, "[{") ? 1 : 0) - (is_one_of(letter, "]}") ? 1 : 0);
}

/// Whether anything follows the bracket that closes the first one.
bool outlasts_brackets(std::string_view value) {
  const auto syntax = syntax_of(value);
  int depth = 0;
  for (size_t i = 0; i + 1 < syntax.size(); ++i) {
    depth += bracket_change(syntax[i]);
    if (depth == 0) return true;
  }
  return false;
}

}  // namespace

std::optional<SpacingFault> find_spacing_fault(std::string_view yaml) {
  int open_brackets = 0;
  for (size_t line = 0; const auto text : std::views::split(yaml, '\n')) {
    const auto syntax = syntax_of(std::string_view(text));
    if (has_stray_space(syntax, "\u00A0") || has_stray_space(syntax, "\u202F")) {
      return SpacingFault{line,
                          "this line has a non-breaking space, as text from a web page often has; "
                          "replace each by an ordinary space"};
    }
    const auto indent = syntax.find_first_not_of(" \t");
    const bool is_entry = indent != kNowhere && (syntax.contains(':') || syntax[indent] == '-');
    if (is_entry && open_brackets <= 0 && syntax.find('\t') < indent)
      return SpacingFault{line, "this line is indented with a tab, which YAML forbids; use spaces"};
    for (const char letter : syntax) open_brackets += bracket_change(letter);
    ++line;
  }
  return std::nullopt;
}

std::string syntax_advice(std::string_view yaml, size_t line) {
  auto lines = std::views::split(yaml, '\n') | std::views::drop(line);
  if (lines.empty()) return "";
  const std::string_view text(lines.front());
  const auto syntax = syntax_of(text);
  if (text.starts_with("```")) return "; remove the lines of ``` around the text";
  char before = ':';
  for (const char letter : syntax) {
    if (is_one_of(letter, "%@`*") && is_one_of(before, ":,[{"))
      return fmt::format("; put a value that starts with {} in quotes", letter);
    if (letter != ' ') before = letter;
  }
  if (text.contains('\\') && text.contains('"')) return "; put text with a \\ in single quotes";
  if (syntax.contains('\t')) return "; replace the tab by a space";
  if (syntax.find(": ") != syntax.rfind(": ") && !syntax.contains('{'))
    return "; give each key its own line, and put a value that holds ': ' in quotes";
  return "";
}

bool is_yaml_value(std::string_view value) {
  constexpr std::array<std::string_view, 5> kNothing{"", "~", "null", "Null", "NULL"};
  if (std::ranges::contains(kNothing, value) || value.contains('\n')) return true;
  if (is_one_of(value.front(), "'\"")) return end_of_quoted(value, 0) == value.size() - 1;
  // `{node}_pv` is text, but `[1, 2` is a faulty list.
  if (is_one_of(value.front(), "[{")) return !outlasts_brackets(value);
  const auto after_key = value.find_first_not_of(
      "abcdefghijklmnopqrstuvwxyz"
      "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  return after_key != 0 && after_key != kNowhere && value.substr(after_key).starts_with(": ") &&
         !value.contains(" #");
}

}  // namespace odeon
