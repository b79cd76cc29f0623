#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace odeon {

/// What the user gave cannot be used. The command exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The input was well formed, but the numbers went wrong. The command exits with status 1.
class NumericalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Where a piece of input came from, such as `swing.yaml:12`. Empty for values set from C++.
struct Place {
  std::string text;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw InputError((text.empty() ? "" : text + ": ") +
                     fmt::format(format, std::forward<Args>(args)...));
  }

  /// Phrase `condition` so that NaN fails it.
  template <class... Args>
  void require(bool condition, fmt::format_string<Args...> format, Args&&... args) const {
    if (!condition) fail(format, std::forward<Args>(args)...);
  }
};

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) Place{}.fail(format, std::forward<Args>(args)...);
}

/// Prints one line on standard error.
void warn(std::string_view message);

/// Ends a message about an unknown name: "did you mean 'x'?", or the choices when none is close.
std::string suggest(std::string_view name, const std::vector<std::string>& choices);

/// Whether `name` could be a slip of the fingers for `intended`.
bool resembles(std::string_view name, std::string_view intended);

std::string lower_case(std::string_view text);

/// `text`, shortened if it would swamp a message.
std::string excerpt(std::string_view text);

/// For the user: without LibTorch's backtrace, and with advice where memory ran out.
std::string message_of(const std::exception& error);

}  // namespace odeon
