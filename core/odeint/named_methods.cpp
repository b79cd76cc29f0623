#include "odeon/core/odeint/named_methods.h"

#include <map>
#include <ranges>

namespace odeon::odeint {
namespace {

/// Kutta, Zeitschrift für Mathematik und Physik 46 (1901). It is what torchdiffeq calls rk4.
const Method& three_eighths_rule() {
  static const Method table{.name = "rk4",
                            .order = 4,
                            .c = {0, 1.0 / 3, 2.0 / 3, 1},
                            .a = {{}, {1.0 / 3}, {-1.0 / 3, 1}, {1, -1, 1}},
                            .b = {1.0 / 8, 3.0 / 8, 3.0 / 8, 1.0 / 8}};
  return table;
}

/// Heun, Zeitschrift für Mathematik und Physik 45 (1900).
const Method& third_order_heun() {
  static const Method table{.name = "heun3",
                            .order = 3,
                            .c = {0, 1.0 / 3, 2.0 / 3},
                            .a = {{}, {1.0 / 3}, {0, 2.0 / 3}},
                            .b = {1.0 / 4, 0, 3.0 / 4}};
  return table;
}

std::map<std::string, NamedMethod> all_named_methods() {
  const auto fixed = [](const Method& table) { return NamedMethod{&table, true}; };
  const auto adaptive = [](const std::string& name, double error_scale = 1) {
    return NamedMethod{&find_method(name), false, name, error_scale};
  };
  // Shampine, Mathematics of Computation 46 (1986), takes two thirds of the original estimate.
  constexpr double kShampine = 1.5;
  return {{"euler", fixed(find_method("euler"))}, {"midpoint", fixed(find_method("midpoint"))},
          {"heun2", fixed(find_method("heun"))},  {"heun3", fixed(third_order_heun())},
          {"rk4", fixed(three_eighths_rule())},   {"dopri5", adaptive("dopri5", kShampine)},
          {"dopri8", adaptive("dopri5")},         {"bosh3", adaptive("bosh3")},
          {"fehlberg2", adaptive("bosh3")},       {"adaptive_heun", adaptive("bosh3")},
          {"tsit5", adaptive("tsit5")},           {"rodas4", adaptive("rodas4")},
          {"rodas5p", adaptive("rodas5p")},       {"auto", {&find_method("tsit5"), false, "auto"}}};
}

}  // namespace

const NamedMethod& method_named(const std::string& name) {
  static const auto all = all_named_methods();
  if (const auto found = all.find(name); found != all.end()) return found->second;
  require(!name.ends_with("_adams"), "Odeon lacks the method '{}'; 'rk4' takes the same steps",
          excerpt(name));
  require(name != "scipy_solver",
          "Odeon lacks the method 'scipy_solver'; 'auto' solves stiff equations, with gradients");
  const auto names = std::views::keys(all);
  Place{}.fail("unknown method '{}'; {}", excerpt(name),
               suggest(name, {names.begin(), names.end()}));
}

}  // namespace odeon::odeint
