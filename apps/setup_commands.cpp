#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>

#include "odeon/apps/commands.h"
#include "odeon/apps/console.h"
#include "odeon/apps/start.h"
#include "odeon/core/compile/kernel_cache.h"
#include "odeon/core/files.h"
#include "odeon/core/plugin.h"
#include "odeon/physics/modules.h"

extern "C" const char odeon_template_CMakeLists_txt[], odeon_template_cell_cpp[],
    odeon_template_cell_yaml[], odeon_template_check_module_cpp[], odeon_template_use_py[];

namespace odeon::command {
namespace {

/// Points a plug-in's build at this very Odeon, and at the compiler of its kernels.
std::string plugin_presets() {
  const auto prefix = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  auto presets = nlohmann::ordered_json::parse(R"({
    "version": 6,
    "configurePresets": [{"name": "default", "binaryDir": "build", "cacheVariables": {"CMAKE_BUILD_TYPE": "Release"}}],
    "buildPresets": [{"name": "default", "configurePreset": "default"}],
    "testPresets": [{"name": "default", "configurePreset": "default", "output": {"outputOnFailure": true}}],
    "workflowPresets": [{"name": "default", "steps": [
      {"type": "configure", "name": "default"}, {"type": "build", "name": "default"}, {"type": "test", "name": "default"}]}]})");
  auto& variables = presets["configurePresets"][0]["cacheVariables"];
  variables["odeon_ROOT"] = prefix.string();
  variables["CMAKE_CXX_COMPILER"] = compile::host_compiler();
  return presets.dump(2) + "\n";
}

/// Compiles and runs a kernel.
std::string try_kernel(const Execution& execution) {
  const auto one = at::ones({1, 1}, at::kDouble);
  const auto none = at::empty({1, 0}, at::kDouble);

  Scan({[](const StepInputs& in) { return in.carry.sin().tanh(); }, {.carry = 1}}, execution)
      .run(one, none, single_steps(none, none));
  return fmt::format("a test kernel agrees with LibTorch, after {:.2g} s",
                     execution.record->compile_seconds);
}

}  // namespace

void physics(const std::string& name) {
  register_builtin_physics();
  const auto info_of = [](const std::string& module) {
    return (module.ends_with(".so") ? load_plugin(module)
                                    : find_physics(module))(Setting::parse(""))
        ->info();
  };
  std::vector<std::pair<std::string, std::string>> rows;
  if (name.empty()) {
    for (const auto& module : registered_physics())
      rows.emplace_back(module, info_of(module).summary);
    print_rows(rows);
    return;
  }
  const auto info = info_of(name);
  rows.emplace_back(name, info.summary);
  for (const auto& [heading, quantities] :
       {std::pair("states:", info.states), std::pair("parameters:", info.parameters),
        std::pair("outputs:", info.outputs)}) {
    if (quantities.empty()) continue;
    rows.emplace_back(heading, "");
    for (const auto& quantity : quantities) {
      rows.emplace_back(
          "  " + quantity.name,
          fmt::format("{}{}; {}", quantity.description,
                      quantity.unit.empty() ? "" : " (" + quantity.unit + ")",
                      !quantity.formula.empty()        ? "default " + quantity.formula
                      : quantity.computed.code         ? "computed by the module"
                      : quantity.default_value.empty() ? "required"
                      : std::isnan(quantity.default_value[0])
                          ? "default from the module's files"
                          : fmt::format("default {:g}", fmt::join(quantity.default_value, ", "))));
    }
  }
  print_rows(rows);
}

void new_plugin(const std::filesystem::path& folder) {
  const auto name = folder.filename().string();
  require(std::regex_match(name, std::regex("[a-z][a-z0-9_]{0,63}")),
          "a plug-in's name takes small letters, digits and _, as in heat_pump; got '{}'",
          excerpt(name));
  Place{folder.string()}.require(!std::filesystem::exists(folder), "already exists");
  std::filesystem::create_directories(folder);
  const std::map<std::string, const char*> files{
      {"CMakeLists.txt", &odeon_template_CMakeLists_txt[0]},
      {name + ".cpp", &odeon_template_cell_cpp[0]},
      {name + ".yaml", &odeon_template_cell_yaml[0]},
      {"check-module.cpp", &odeon_template_check_module_cpp[0]},
      {"use.py", &odeon_template_use_py[0]}};
  for (const auto& [file, text] : files) {
    write_file(folder / file,
               std::regex_replace(text, std::regex(R"((project\(|lib)cell\b)"), "$01" + name));
  }
  write_file(folder / "CMakePresets.json", plugin_presets());
  fmt::print(
      "Wrote a thermal model to start from. Put your physics in {0}/{1}.cpp, and then, in {0}:\n"
      "  cmake --workflow --preset default\n  odeon train {1}.yaml --out run\n  odeon export run\n "
      " python use.py run/model.pt\n",
      folder.string(), name);
}

void doctor() {
  set_up({.device = "cpu"});
  const auto cache = compile::kernel_cache_folder();
  std::error_code absent;
  const auto kernels =
      std::ranges::count_if(std::filesystem::directory_iterator(cache, absent),
                            [](const auto& entry) { return entry.path().extension() == ".so"; });
  print_rows({{"build", ODEON_BUILD_STAMP},
              {"devices", fmt::format("cpu ({}, {} threads)", at::get_cpu_capability(),
                                      at::get_num_threads())},
              {"gpus", cuda_device_count() > 0 ? std::to_string(cuda_device_count())
                                               : "none: " + cuda_obstacle()},
              {"compiler", compile::host_compiler() + "; ODEON_CXX chooses another"},
              {"cache",
               fmt::format("{}, with {} kernel(s); it is safe to delete, and ODEON_CACHE moves it",
                           cache.string(), kernels)}});
  print_rows({{"kernels ", try_kernel({Backend::Fused})}});
  for (int index = 0; index < cuda_device_count(); ++index) {
    const auto gpu = cuda_gpu(index);
    print_rows({{fmt::format("cuda:{:<3}", index),
                 fmt::format("{} with {} GB; {}", gpu.name, gpu.memory_bytes >> 30,
                             try_kernel({.backend = Backend::Fused, .gpu = gpu}))}});
  }
}

}  // namespace odeon::command
