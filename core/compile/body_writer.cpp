#include "odeon/core/compile/body_writer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "odeon/core/compile/kernel_text.h"

namespace odeon::compile {

SpareBlocks::SpareBlocks(const Graph& graph, const KernelLayout& layout,
                         const std::vector<Id>& values) {
  int64_t elements = 0;
  for (const Id id : values) {
    if (graph[id].width > 1) elements += layout.shape.rows * layout.padded(graph[id].width);
  }
  const int64_t bytes = elements * (layout.shape.single_precision ? 4 : 8);
  are_off_stack = !layout.shape.on_gpu && bytes > kMostStackBytes;
  are_used = layout.shape.on_gpu || are_off_stack;
}

std::string SpareBlocks::declarations() const {
  std::string text;
  for (const auto& [width, count] : counts) {
    for (int i = 0; i < count; ++i)
      text += fmt::format("  {2}Block<{0}> spare{0}_{1};\n", width, i, storage());
  }
  return text;
}

std::string BodyWriter::write(const std::vector<Id>& order, const std::vector<Result>& results,
                              std::set<Id> kept) {
  stored_ = kept_ = std::move(kept);
  std::vector<std::vector<Id>> groups{{}};
  for (const Id id : order) {
    const auto& last = groups.back();
    if (!last.empty() &&
        !(in_loop(id, graph_[last[0]].width) && in_loop(last[0], graph_[id].width))) {
      groups.emplace_back();
    }
    groups.back().push_back(id);
  }
  if (!groups.back().empty() && !in_loop(groups.back()[0], 1)) groups.emplace_back();
  for (size_t number = 0; number < groups.size(); ++number) {
    for (const Id id : groups[number]) {
      group_of_[id] = number;
      for (const Id argument : graph_[id].arguments) note_read(argument, number);
    }
  }
  for (const auto& result : results) note_read(result.value, groups.size() - 1);
  for (current_ = 0; current_ + 1 < groups.size(); ++current_) {
    const auto& group = groups[current_];
    is_elementwise(graph_[group[0]].op) ? write_loop(group, {}) : write_call(group[0]);
    release_blocks(group);
  }
  if (!groups.back().empty() || !results.empty()) write_loop(groups.back(), results);
  return text_;
}

bool BodyWriter::in_loop(Id id, int width) const {
  return is_elementwise(graph_[id].op) && graph_[id].width == width;
}

void BodyWriter::note_read(Id id, size_t reader) {
  if (group_of_.contains(id) && group_of_.at(id) != reader) stored_.insert(id);
  last_reader_[id] = reader;
}

/// A column of a program is one vector, and its scalars are plain variables. Among thousands of
/// small structs, a compiler spends most of its time on what may alias what.
bool BodyWriter::is_in_register(Id id) const {
  const auto& instruction = graph_[id];
  const bool is_local = instruction.op == Op::Input && instruction.source == Source::Local;
  return layout_.shape.variant == Variant::Program && !hoisted_ && !plan_.is_hoisted(id) &&
         instruction.width == 1 && (is_local || is_elementwise(instruction.op));
}

void BodyWriter::define(Id id) {
  std::array<std::string, 3> operands;
  std::ranges::transform(graph_[id].arguments, operands.begin(), [&](Id x) { return vector(x); });
  line("  const {} e{} = {};", hoisted_ ? "Doubles" : "Vector", id,
       kernel_expression(graph_[id], operands));
}

std::string BodyWriter::block(Id id) const {
  if (is_in_register(id)) return fmt::format("Column{{{{e{}}}}}", id);
  const auto& instruction = graph_[id];
  if (const auto value = graph_.constant_value(id)) {
    return fmt::format("constant_column({})", cpp_literal(*value));
  }
  if (!hoisted_ && plan_.is_hoisted(id)) {
    const bool per_step = std::ranges::binary_search(plan_.per_step, id);
    const auto& table = per_step ? plan_.per_step : plan_.per_trajectory;
    return fmt::format("in.{}[{}]", per_step ? "table" : "fixed",
                       std::ranges::lower_bound(table, id) - table.begin());
  }
  if (instruction.op != Op::Input)
    return fmt::format("{}v{}", plan_.tape.contains(id) ? "tape." : "", id);
  constexpr std::array kArrays{"in.carry",  "in.fitted", "fixed", "signals",
                               "in.fitted", "fixed",     "seeds"};
  return fmt::format("{}[{}]", kArrays.at(static_cast<size_t>(instruction.source)),
                     plan_.column(id));
}

std::string BodyWriter::vector(Id id) const {
  if (const auto value = graph_.constant_value(id)) {
    return fmt::format("splat<{}>({})", hoisted_ ? "Doubles" : "Vector", cpp_literal(*value));
  }
  if (is_in_register(id) || (group_of_.contains(id) && group_of_.at(id) == current_))
    return fmt::format("e{}", id);
  const bool is_one_vector = layout_.shape.variant == Variant::Program && graph_[id].width == 1;
  return block(id) + (is_one_vector ? ".v[0]" : ".v[i]");
}

void BodyWriter::declare(Id id) {
  if (plan_.tape.contains(id)) return;
  const int width = graph_[id].width;
  if (spare_ == nullptr || width == 1) {
    line("Block<{}> v{};", width, id);
    return;
  }
  if (kept_.contains(id)) {
    line("{}Block<{}> v{};", spare_->storage(), width, id);
    return;
  }
  auto& occupants = occupants_[width];
  const auto slot = std::ranges::find(occupants, -1) - occupants.begin();
  if (slot == std::ssize(occupants)) occupants.emplace_back();
  occupants[slot] = id;
  spare_->counts[width] = std::max(spare_->counts[width], static_cast<int>(occupants.size()));
  line("auto& v{} = spare{}_{};", id, width, slot);
}

/// Frees the spare blocks of the values that this group is the last to read.
void BodyWriter::release_blocks(const std::vector<Id>& group) {
  for (const Id reader : group) {
    for (const Id id : graph_[reader].arguments) {
      if (last_reader_.at(id) == current_)
        std::ranges::replace(occupants_[graph_[id].width], id, -1);
    }
  }
}

void BodyWriter::write_loop(const std::vector<Id>& group, const std::vector<Result>& results) {
  if (!group.empty() && is_in_register(group[0])) {
    for (const Id id : group) define(id);
    return;
  }
  for (const Id id : group) {
    if (stored_.contains(id)) declare(id);
  }
  const int width = group.empty() ? 1 : graph_[group[0]].width;
  line("ODEON_LOOP for (int i = 0; i < {}::kVectors; ++i) {{",
       hoisted_ ? "RawColumn" : fmt::format("Block<{}>", width));
  if (width >= kNarrowest && plan_.columns.carry > 0) write_prefetches(group);
  for (const Id id : group) {
    define(id);
    if (stored_.contains(id) || plan_.tape.contains(id)) line("  {}.v[i] = e{};", block(id), id);
  }
  for (const auto& result : results) {
    line("  {};", fmt::format(fmt::runtime(result.statement), vector(result.value)));
  }
  line("}}");
}

/// Asks for the tape of the step that comes next, a little with each vector, so that waiting for
/// memory hides behind the arithmetic.
void BodyWriter::write_prefetches(const std::vector<Id>& group) {
  std::map<Id, int> steps_ahead;
  for (const Id id : group) {
    if (plan_.tape.contains(id)) steps_ahead[id] = 1;
    for (const Id argument : graph_[id].arguments) {
      if (plan_.tape.contains(argument) && !group_of_.contains(argument))
        steps_ahead[argument] = -1;
    }
  }
  for (const auto& [id, ahead] : steps_ahead)
    line("  ODEON_PREFETCH((&tape)[{}].v{}.v[i]);", ahead, id);
}

void BodyWriter::write_call(Id id) {
  const auto& instruction = graph_[id];
  const auto& arguments = instruction.arguments;
  if (instruction.op != Op::Outer) declare(id);
  for (const Id argument : arguments) {
    // Wide values are asked for in their loops.
    if (instruction.op == Op::Outer && plan_.tape.contains(argument) &&
        graph_[argument].width < kNarrowest && plan_.columns.carry > 0)
      line("for (const auto& vector : (&tape)[-1].v{}.v) ODEON_PREFETCH(vector);", argument);
  }
  if (instruction.op == Op::Outer) {
    write_outer(instruction);
  } else if (instruction.op == Op::Pick) {
    line("{} = pick({}, {});", block(id), block(arguments[0]), instruction.index);
  } else if (instruction.op == Op::Pack) {
    if (instruction.width >= kNarrowest) line("{} = {{}};", block(id));
    for (size_t i = 0; i < arguments.size(); ++i)
      line("pack({}, {}, {});", block(id), i, block(arguments[i]));
  } else {
    const auto& layer = instruction.layer;
    auto matrix = layout_.matrices.at(layer.matrix);
    if (layer.transposed) std::swap(matrix.by_input, matrix.by_output);
    line("linear({}, in.weights + {}, in.weights + {}, in.weights + {}, {});", block(id),
         matrix.by_input, matrix.by_output,
         layer.bias < 0 ? 0 : layout_.matrices.at(layer.bias).by_input, block(arguments[0]));
  }
}

void BodyWriter::write_outer(const Instruction& instruction) {
  const auto& matrix = layout_.matrices.at(instruction.layer.matrix);
  const auto gradient = block(instruction.arguments[0]);
  const auto input = block(instruction.arguments[1]);
  line("add_outer(weight_gradient + {}, {}, {});", matrix.gradient,
       matrix.gradient_by_output ? gradient : input, matrix.gradient_by_output ? input : gradient);
  if (instruction.layer.bias >= 0) {
    line("add_outer(weight_gradient + {}, constant_column(1), {});",
         layout_.matrices.at(instruction.layer.bias).gradient, gradient);
  }
}

}  // namespace odeon::compile
