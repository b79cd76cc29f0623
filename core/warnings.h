#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace odeon {

/// Where the library's words go. Its functions may be called from any thread.
struct Output {
  void (*results)(std::string_view text);
  void (*progress)(std::string_view text);
  void (*warning)(std::string_view message);
  bool (*redraws_lines)();  ///< Whether a carriage return in `progress` lets a line be replaced.
};

/// Standard output and standard error, unless a program that embeds Odeon has replaced them. It
/// does that once, before any work.
Output& output();

/// While one exists, `warn` remembers what any thread says, and says nothing twice.
class WarningLog {
 public:
  WarningLog();
  WarningLog(const WarningLog&) = delete;
  WarningLog& operator=(const WarningLog&) = delete;
  ~WarningLog();
};

/// What `warn` has said since the outermost WarningLog began, followed by those of `further` that
/// are new.
std::vector<std::string> logged_warnings(const std::vector<std::string>& further = {});

}  // namespace odeon
