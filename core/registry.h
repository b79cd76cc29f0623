#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/options/setting.h"
#include "odeon/core/physics.h"

namespace odeon {

/// Makes a module from the configuration's `physics:` block, where it may read keys of its own.
using PhysicsFactory = std::function<std::shared_ptr<const Physics>(const Setting&)>;

/// Makes `physics: {module: NAME}` work.
void register_physics(const std::string& name, PhysicsFactory factory);
std::vector<std::string> registered_physics();
PhysicsFactory find_physics(const std::string& name, const Place& place = {});

/// Loads a library made with ODEON_PLUGIN. Its build stamp is checked before its entry is called.
PhysicsFactory load_plugin(const std::filesystem::path& library, const Place& place = {});

/// The factory of a module that is constructed from a Setting, or from nothing.
template <class Module>
std::shared_ptr<const Physics> make_physics([[maybe_unused]] const Setting& block) {
  if constexpr (std::is_constructible_v<Module, const Setting&>) {
    return std::make_shared<const Module>(block);
  } else {
    return std::make_shared<const Module>();
  }
}

}  // namespace odeon
