#include "odeon/models/export/ensemble_script.h"

#include <fmt/format.h>

extern "C" const char odeon_script_ensemble[];

namespace odeon {

std::string member_name(size_t number) { return fmt::format("member{}", number); }

Script ensemble_script(std::span<const Script> members) {
  Script ensemble;
  for (const auto& [name, value] : members[0].attributes) {
    if (name == "columns" || name == "nodes" || name == "units" || name == "ranges")
      ensemble.attributes.emplace_back(name, value);
  }
  std::string calls;
  for (size_t i = 0; i < members.size(); ++i)
    calls += fmt::format("        self.{}.forward(times, y0, inputs, node),\n", member_name(i));
  ensemble.methods = fmt::format(fmt::runtime(&odeon_script_ensemble[0]), calls);
  return ensemble;
}

}  // namespace odeon
