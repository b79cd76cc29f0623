#include "odeon/core/episodes/integrator.h"

#include <algorithm>

namespace odeon {

std::string describe(const Timeline& timeline, const std::vector<Failure>& failures) {
  constexpr size_t kListed = 5;
  std::string message;
  for (const auto& failure : std::span(failures).first(std::min(failures.size(), kListed))) {
    message += fmt::format("{}{} failed at t = {:.7g}: {}", message.empty() ? "" : "\n",
                           timeline.describe(failure.episode), failure.time, failure.cause);
  }
  if (failures.size() > kListed) message += fmt::format("\nand {} more", failures.size() - kListed);
  return message;
}

void require_success(const Timeline& timeline, const std::vector<Failure>& failures) {
  if (!failures.empty()) throw NumericalError(describe(timeline, failures));
}

}  // namespace odeon
