#include "odeon/core/registry.h"

#include <dlfcn.h>

#include <map>

#include "odeon/core/plugin.h"

namespace odeon {
namespace {

std::map<std::string, PhysicsFactory>& physics_factories() {
  static std::map<std::string, PhysicsFactory> factories;
  return factories;
}

}  // namespace

void register_physics(const std::string& name, PhysicsFactory factory) {
  physics_factories()[name] = std::move(factory);
}

std::vector<std::string> registered_physics() {
  std::vector<std::string> names;
  for (const auto& [name, factory] : physics_factories()) names.push_back(name);
  return names;
}

PhysicsFactory find_physics(const std::string& name, const Place& place) {
  place.require(physics_factories().contains(name), "unknown physics module '{}'; {}",
                excerpt(name), suggest(name, registered_physics()));
  return physics_factories().at(name);
}

PhysicsFactory load_plugin(const std::filesystem::path& library, const Place& place) {
  // Never closed: the modules it makes may live as long as the program.
  void* handle = dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) place.fail("the plug-in cannot be loaded: {}", dlerror());
  const auto* stamp = static_cast<const char*>(dlsym(handle, "odeon_plugin_stamp"));
  const auto entry = reinterpret_cast<void (*)(PhysicsFactory*)>(dlsym(handle, "odeon_plugin"));
  if (stamp == nullptr || entry == nullptr) {
    place.fail("{} is no Odeon plug-in: it lacks ODEON_PLUGIN(...)", library.string());
  }
  place.require(std::string_view(stamp) == ODEON_BUILD_STAMP,
                "{} was built for {}, but this is {}; build it again", library.string(), stamp,
                ODEON_BUILD_STAMP);
  PhysicsFactory factory;
  entry(&factory);
  return factory;
}

}  // namespace odeon
