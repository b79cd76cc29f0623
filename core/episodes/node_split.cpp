#include "odeon/core/episodes/node_split.h"

#include <algorithm>
#include <map>

namespace odeon {
namespace {

void check_own_values(const System& system, const std::string& node, const Place& place) {
  for (const auto* definition : system.bound<Fit>()) {
    const auto& fit = *definition->binding.as<Fit>();
    const auto& name = definition->subject;
    place.require(definition->role != System::Role::Embedding,
                  "the node '{}' is held out, so nothing would fit its embedding in '{}'; remove "
                  "the embedding, or hold out later times instead",
                  node, name);
    place.require(!fit.per_node || fit.pooled,
                  "the node '{}' is held out, so nothing would fit its own value of '{}'; remove "
                  "per_node, add pooled: true, or hold out later times instead",
                  node, name);
    if (fit.per_node || fit.per_episode) {
      warn(fmt::format(
          "a node that is held out, such as '{}', has no fit of '{}' to its own data, and takes {}",
          node, name, fit.pooled ? "the population's centre" : "the starting value"));
    }
  }
}

}  // namespace

std::vector<Role> roles_of_nodes(const std::vector<Node>& nodes, const System& system,
                                 const DataOptions& data) {
  std::vector<Role> roles(nodes.size(), Role::Train);
  if (!data.split) return roles;
  const auto& split = *data.split;
  if (split.validation_nodes.empty() && split.test_nodes.empty()) return roles;
  split.place.require(!data.node.empty() || !data.nodes.empty(),
                      "a list in data.split names nodes, so it needs data.node, the column that "
                      "names them");
  std::vector<std::string> names;
  std::map<std::string_view, size_t> numbers;
  for (const auto& node : nodes) {
    numbers[node.name] = names.size();
    names.push_back(node.name);
  }
  const auto hold_out = [&](const std::vector<std::string>& listed, Role role) {
    for (const auto& name : listed) {
      if (!numbers.contains(name))
        split.place.fail("no node is called '{}'; {}", excerpt(name), suggest(name, names));
      auto& own = roles[numbers.at(name)];
      split.place.require(own == Role::Train || own == role,
                          "the node '{}' is listed for both validation and test", name);
      own = role;
    }
  };
  hold_out(split.validation_nodes, Role::Validation);
  hold_out(split.test_nodes, Role::Test);
  // The new data of a prediction are not trained on.
  if (data.may_lack_observations) return roles;
  split.place.require(std::ranges::contains(roles, Role::Train),
                      "data.split holds out every node, so none is left to train on");
  check_own_values(system,
                   (split.test_nodes.empty() ? split.validation_nodes : split.test_nodes)[0],
                   split.place);
  return roles;
}

}  // namespace odeon
