#pragma once

#include <string>
#include <vector>

namespace odeon {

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
