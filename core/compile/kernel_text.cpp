#include "odeon/core/compile/kernel_text.h"

#include <fmt/ranges.h>

#include <map>
#include <ranges>

// Embedded by the build.
extern "C" const char odeon_kernel_look_up[];

namespace odeon::compile {
namespace {

/// Equal lists get one name, whichever instructions read them.
std::string list_name(const Instruction& look_up) {
  const auto& bits = look_up.array.values;
  const std::string_view bytes(reinterpret_cast<const char*>(bits.data()),
                               bits.size() * sizeof(bits[0]));
  return fmt::format("list_{:x}", std::hash<std::string_view>{}(bytes));
}

}  // namespace

std::string kernel_expression(const Instruction& instruction, std::array<std::string, 3> operands) {
  if (is_look_up(instruction.op)) operands[1] = list_name(instruction);
  return kernel_expression(instruction.op, operands);
}

std::string kernel_lists(const Graph& graph, bool on_gpu) {
  std::map<std::string, Id> lists;
  for (Id id = 0; id < graph.size(); ++id) {
    if (is_look_up(graph[id].op)) lists.try_emplace(list_name(graph[id]), id);
  }
  if (lists.empty()) return "";
  std::string text(&odeon_kernel_look_up[0]);
  for (const auto& [name, id] : lists) {
    text += fmt::format(
        "{}static const double {}[] = {{{}}};\n", on_gpu ? "__device__ " : "", name,
        fmt::join(graph[id].array.numbers() | std::views::transform(cpp_literal), ", "));
  }
  return text;
}

}  // namespace odeon::compile
