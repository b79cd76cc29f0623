#include "odeon/apps/own_parts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace odeon {
namespace {

std::vector<std::string> named_networks(const Setting& config) {
  const auto names = config["physics"]["own_networks"];
  return names.given() ? names.as<std::vector<std::string>>() : std::vector<std::string>{};
}

}  // namespace

void OwnParts::name_in(const Setting& config) const {
  if (physics) config.assign("physics.own_physics=true");
  auto names = named_networks(config);
  for (const auto& [name, make] : networks) {
    if (!std::ranges::contains(names, name)) names.push_back(name);
  }
  if (!networks.empty()) config.assign("physics.own_networks=" + nlohmann::json(names).dump());
}

void OwnParts::require_named_by(const Setting& config) const {
  const auto block = config["physics"];
  const auto mark = block["own_physics"];
  const bool needs_physics = mark.given() && mark.as<bool>();
  mark.place().require(physics || !needs_physics,
                       "this model's physics is Python code, which a run does not store; give it "
                       "again from Python, as in odeon.load(run, physics=...)");
  block.place().require(!physics || needs_physics,
                        "this run was made without Python physics, so it takes none");
  for (const auto* key : {"module", "plugin", "equations"}) {
    block[key].place().require(!physics || !block[key].given(),
                               "the physics is given as Python code, so remove 'physics.{}'", key);
  }
  require_networks_of(config);
  for (const auto& [name, make] : networks) {
    block.place().require(std::ranges::contains(named_networks(config), name),
                          "this run was made without a Python network for '{}', so it takes none",
                          excerpt(name));
  }
}

void OwnParts::require_networks_of(const Setting& config) const {
  for (const auto& name : named_networks(config)) {
    config["physics"]["own_networks"].place().require(
        networks.contains(name),
        "the network '{0}' is a Python module, of which a run stores only the weights; give it "
        "again from Python, as in odeon.load(run, networks={{'{0}': ...}})",
        name);
  }
}

void OwnParts::install_networks(const std::vector<std::shared_ptr<Model>>& members) const {
  for (size_t member = 0; member < members.size(); ++member) {
    for (const auto& [name, make] : networks) members[member]->use_network(name, make(member));
  }
}

}  // namespace odeon
