#include "odeon/physics/modules.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "odeon/core/registry.h"
#include "odeon/physics/battery/battery.h"
#include "odeon/physics/battery/cell.h"
#include "odeon/physics/battery/home_battery.h"
#include "odeon/physics/equations/equations.h"
#include "odeon/physics/grid/power_grid.h"
#include "odeon/physics/swing/multi_machine.h"
#include "odeon/physics/swing/swing.h"

namespace odeon {

void register_builtin_physics() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_physics("battery", make_physics<Battery>);
    register_physics("cell", make_physics<BatteryCell>);
    register_physics("grid", make_physics<PowerGrid>);
    register_physics("home_battery", make_physics<HomeBattery>);
    register_physics("multi_machine", make_physics<MultiMachine>);
    register_physics("swing", make_physics<Swing>);
  });
}

std::shared_ptr<const Physics> read_physics(const Setting& block) {
  register_builtin_physics();
  const std::array sources{block["module"], block["plugin"], block["equations"]};
  const auto& [module, plugin, equations] = sources;
  const auto given = std::ranges::count_if(sources, &Setting::given);
  block.place().require(given <= 1, "'physics' takes only one of module, plugin and equations");
  if (module.given()) return find_physics(module.as<std::string>(), module.place())(block);
  if (plugin.given()) return load_plugin(plugin.as<std::filesystem::path>(), plugin.place())(block);
  return equations.given() ? make_physics<Equations>(block) : nullptr;
}

}  // namespace odeon
