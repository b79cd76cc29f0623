#include "odeon/models/export/torchscript_module.h"

#include <map>

#include "odeon/models/export/ensemble_script.h"

extern "C" const char odeon_script_torchscript[];

namespace odeon {
namespace {

/// Without Python, that is the only kind of error that TorchScript knows.
std::string with_assertion_errors(std::string source) {
  for (const std::string_view raising : {"raise ValueError(", "raise RuntimeError("}) {
    for (auto at = source.find(raising); at != std::string::npos; at = source.find(raising, at))
      source.replace(at, raising.size(), "raise AssertionError(");
  }
  return source;
}

torch::jit::Module empty_module(const std::string& type) {
  torch::jit::Module module(type);
  module.register_attribute("training", c10::BoolType::get(), false);
  return module;
}

torch::jit::Module module_with_data(const std::string& type, const Script& script) {
  auto module = empty_module(type);
  for (const auto& [name, value] : script.attributes)
    module.register_attribute(name, value.type(), value);
  std::map<std::string, torch::jit::Module> holders{{"", module}};
  for (const auto& tensor : script.tensors) {
    if (!holders.contains(tensor.child)) {
      holders.emplace(tensor.child, empty_module("Tensors"));
      module.register_module(tensor.child, holders.at(tensor.child));
    }
    holders.at(tensor.child).register_buffer(tensor.name, tensor.value);
  }
  return module;
}

torch::jit::Module compiled_member(const Script& script) {
  auto module = module_with_data("Odeon", script);
  module.define(with_assertion_errors(script.methods) + &odeon_script_torchscript[0]);
  return module;
}

}  // namespace

torch::jit::Module torchscript_module(std::span<const Script> members) {
  if (members.size() == 1) return compiled_member(members[0]);
  const auto script = ensemble_script(members);
  auto ensemble = module_with_data("OdeonEnsemble", script);
  for (size_t i = 0; i < members.size(); ++i)
    ensemble.register_module(member_name(i), compiled_member(members[i]));
  ensemble.define(script.methods);
  return ensemble;
}

}  // namespace odeon
