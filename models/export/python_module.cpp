#include "odeon/models/export/python_module.h"

#include <fmt/ranges.h>
#include <torch/csrc/jit/serialization/export.h>
#include <torch/csrc/jit/serialization/pickler.h>

#include <set>

#include "odeon/core/compile/script_step.h"
#include "odeon/models/export/ensemble_script.h"

extern "C" const char odeon_script_python[];

namespace odeon {
namespace {

/// A list or a dictionary that is longer gets a line for each item.
constexpr size_t kLongestLiteral = 64;

std::string indented_block(std::string_view text) {
  std::string result;
  for (bool starts_line = true; const char c : text) {
    if (starts_line && c != '\n') result += "    ";
    result += c;
    starts_line = c == '\n';
  }
  return result;
}

std::string python_items(char open, const std::vector<std::string>& items, char close) {
  auto on_one_line = fmt::format("{}{}{}", open, fmt::join(items, ", "), close);
  if (on_one_line.size() <= kLongestLiteral) return on_one_line;
  return fmt::format("{}\n{}{}", open,
                     indented_block(fmt::format("{},\n", fmt::join(items, ",\n"))), close);
}

/// Python reads all of fmt's escapes: for quotes, backslashes, and whatever is not printable.
std::string python_text(std::string_view text) { return fmt::format("{:?}", text); }

std::string python_literal(const c10::IValue& value) {
  if (value.isBool()) return value.toBool() ? "True" : "False";
  if (value.isInt()) return std::to_string(value.toInt());
  if (value.isDouble()) return compile::python_number(value.toDouble());
  if (value.isString()) return python_text(value.toStringRef());
  std::vector<std::string> items;
  if (value.isList()) {
    for (const auto& item : value.toListRef()) items.push_back(python_literal(item));
    return python_items('[', items, ']');
  }
  for (const auto& entry : value.toGenericDict())
    items.push_back(python_literal(entry.key()) + ": " + python_literal(entry.value()));
  return python_items('{', items, '}');
}

std::string tensor_declarations(const Script& script) {
  std::string text;
  std::set<std::string> declared{""};
  for (const auto& tensor : script.tensors) {
    if (declared.insert(tensor.child).second)
      text += fmt::format("self.{} = torch.nn.Module()\n", tensor.child);
    text += fmt::format("self.{} = {}({})\n", tensor.path(),
                        tensor.is_trainable ? "parameter" : "buffer",
                        fmt::join(tensor.value.sizes(), ", "));
  }
  return text;
}

std::string attribute_declarations(const Script& script) {
  std::string text;
  for (const auto& [name, value] : script.attributes)
    text += fmt::format("self.{} = {}\n", name, python_literal(value));
  return text;
}

std::string python_class(std::string_view name, std::string_view base,
                         std::string_view declarations, std::string_view methods) {
  auto body =
      fmt::format("def declare(self) -> None:\n{}\n{}", indented_block(declarations), methods);
  body.erase(body.find_last_not_of('\n') + 1);
  return fmt::format("class {}({}):\n{}\n\n\n", name, base, indented_block(body));
}

std::string declarations_of(const Script& script) {
  return tensor_declarations(script) + "\n" + attribute_declarations(script);
}

std::string python_classes(std::span<const Script> members) {
  if (members.size() == 1)
    return python_class("Model", "Exported", declarations_of(members[0]), members[0].methods);
  std::string classes;
  std::string declarations;
  for (size_t i = 0; i < members.size(); ++i) {
    // Members mostly differ in their weights alone.
    const bool inherits = i > 0 && members[i].methods == members[0].methods;
    classes += python_class(fmt::format("Member{}", i), inherits ? "Member0" : "Exported",
                            declarations_of(members[i]), inherits ? "" : members[i].methods);
    declarations += fmt::format("self.{} = Member{}()\n", member_name(i), i);
  }
  const auto ensemble = ensemble_script(members);
  return python_class("Model", "Exported", declarations + attribute_declarations(ensemble),
                      ensemble.methods) +
         classes;
}

}  // namespace

std::string python_source(std::span<const Script> members, const std::string& weights_name) {
  return fmt::format(fmt::runtime(&odeon_script_python[0]),
                     fmt::arg("weights", python_text(weights_name)),
                     fmt::arg("classes", python_classes(members)));
}

std::string python_weights(std::span<const Script> members) {
  c10::Dict<std::string, Tensor> state;
  for (size_t i = 0; i < members.size(); ++i) {
    const auto prefix = members.size() == 1 ? "" : member_name(i) + ".";
    for (const auto& tensor : members[i].tensors)
      state.insert(prefix + tensor.path(), tensor.value);
  }
  // torch::pickle_save would tag the dictionary with its type, which `weights_only` refuses.
  constexpr bool kTagsTypes = false;
  std::string pickled;
  torch::jit::Pickler pickler([&](const char* bytes, size_t size) { pickled.append(bytes, size); },
                              nullptr, nullptr, nullptr, nullptr, kTagsTypes);
  pickler.protocol();
  pickler.pushIValue(state);
  pickler.stop();

  std::string file;
  caffe2::serialize::PyTorchStreamWriter archive([&](const void* bytes, size_t size) {
    file.append(static_cast<const char*>(bytes), size);
    return size;
  });
  torch::jit::writeArchiveAndTensors("data", pickled.data(), pickled.size(), pickler.tensorData(),
                                     archive);
  archive.writeEndOfFile();
  return file;
}

}  // namespace odeon
