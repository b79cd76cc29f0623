#include "odeon/core/error.h"

#include <c10/util/Exception.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <mutex>
#include <span>

#include "odeon/core/warnings.h"

namespace odeon {
namespace {

constexpr size_t kLongestExcerpt = 80;

/// Edits between two names, ignoring case; swapping two neighbours counts as one.
size_t edit_distance(std::string_view first, std::string_view second) {
  const auto a = lower_case(first.substr(0, kLongestExcerpt));
  const auto b = lower_case(second.substr(0, kLongestExcerpt));
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const size_t replace = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      cost[i][j] = std::min({replace, cost[i - 1][j] + 1, cost[i][j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

struct SaidWarnings {
  std::mutex mutex;
  int open_logs = 0;
  std::vector<std::string> messages;
};

SaidWarnings& said_warnings() {
  static SaidWarnings said;
  return said;
}

/// Gives false for a warning that the open log holds already.
bool log_if_new(std::string_view message) {
  auto& said = said_warnings();
  const std::scoped_lock lock(said.mutex);
  if (std::ranges::contains(said.messages, message)) return false;
  if (said.open_logs > 0) said.messages.emplace_back(message);
  return true;
}

void write_at_once(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

}  // namespace

Output& output() {
  static Output current{
      .results = [](std::string_view text) { write_at_once(stdout, text); },
      .progress = [](std::string_view text) { write_at_once(stderr, text); },
      .warning = [](std::string_view message) { fmt::print(stderr, "warning: {}\n", message); },
      .redraws_lines = [] { return isatty(STDERR_FILENO) != 0; }};
  return current;
}

WarningLog::WarningLog() {
  auto& said = said_warnings();
  const std::scoped_lock lock(said.mutex);
  ++said.open_logs;
}

WarningLog::~WarningLog() {
  auto& said = said_warnings();
  const std::scoped_lock lock(said.mutex);
  if (--said.open_logs == 0) said.messages.clear();
}

std::vector<std::string> logged_warnings(const std::vector<std::string>& further) {
  auto& said = said_warnings();
  const std::scoped_lock lock(said.mutex);
  auto messages = said.messages;
  for (const auto& message : further) {
    if (!std::ranges::contains(messages, message)) messages.push_back(message);
  }
  return messages;
}

void warn(std::string_view message) {
  if (log_if_new(message)) output().warning(message);
}

bool resembles(std::string_view name, std::string_view intended) {
  return edit_distance(name, intended) <= (std::min(name.size(), intended.size()) + 1) / 3;
}

std::string suggest(std::string_view name, const std::vector<std::string>& choices) {
  if (choices.empty()) return "there are none here";
  const auto closest = std::ranges::min_element(choices, {}, [&](const auto& choice) {
    return std::pair(edit_distance(name, choice), !name.starts_with(choice));
  });
  if (resembles(name, *closest)) return fmt::format("did you mean '{}'?", *closest);
  const auto shown = std::span(choices).first(std::min<size_t>(choices.size(), 30));
  return fmt::format("choose from {}{}", fmt::join(shown, ", "),
                     shown.size() < choices.size() ? ", ..." : "");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (auto& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string excerpt(std::string_view text) {
  return std::string(text.substr(0, kLongestExcerpt)) +
         (text.size() > kLongestExcerpt ? "..." : "");
}

std::string message_of(const std::exception& error) {
  constexpr std::string_view kAdvice =
      "use fewer nodes or results, or train on batches, as with `adam: {batch: 4096}`";
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return fmt::format("out of memory; {}", kAdvice);
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  if (own == nullptr) return error.what();
  if (dynamic_cast<const c10::OutOfMemoryError*>(own) == nullptr)
    return own->what_without_backtrace();
  return fmt::format("the GPU is out of memory; take --device cpu, {}\n{}", kAdvice,
                     own->what_without_backtrace());
}

}  // namespace odeon
