#include "odeon/core/compile/arrays/array_writer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

#include "odeon/core/compile/arrays/collector.h"
#include "odeon/core/compile/kernel_text.h"

namespace odeon::compile {
namespace {

/// Loops run in whole vectors, so each value has room for the longest.
constexpr int64_t kLongestVector = 8;
int64_t room_for(int64_t width) {
  return (width + kLongestVector - 1) / kLongestVector * kLongestVector;
}

}  // namespace

ArrayWriter::ArrayWriter(const KernelPlan& plan, const KernelLayout& layout, ArrayData& data)
    : plan_(plan), graph_(plan.graph), layout_(layout), data_(data) {
  data.constants.resize(kLongestVector);
  lay_out_tape();
}

void ArrayWriter::lay_out_tape() {
  std::vector<Id> read = plan_.changes;
  for (const auto& [input, gradient] : plan_.gradients.of_inputs) read.push_back(gradient);
  for (const Id id : plan_.reverse)
    read.insert(read.end(), graph_[id].arguments.begin(), graph_[id].arguments.end());
  for (const bool vectors : {true, false}) {
    for (const Id argument : read) {
      const Id id = owner(argument);
      const int width = graph_[id].width;
      if ((width > 1) != vectors || graph_[id].op == Op::Table ||
          !std::ranges::binary_search(plan_.forward, id))
        continue;
      if (on_tape_.try_emplace(id, tape_size_).second) tape_size_ += vectors ? room_for(width) : 1;
    }
  }
}

void ArrayWriter::begin_reverse() {
  is_reverse_ = true;
  free_.clear();
  work_used_ = 0;
}

bool ArrayWriter::is_view(Id id) const {
  const auto& [op, width, runs] = std::tie(graph_[id].op, graph_[id].width, graph_[id].array.runs);
  if (op == Op::Factor || op == Op::Variable || op == Op::Detach) return true;
  return op == Op::Collect && runs.size() == 1 && runs[0].length == width && runs[0].to == 0 &&
         runs[0].from_stride == 1 && runs[0].to_stride == 1 && width > 1;
}

bool ArrayWriter::is_in_loop(Id id) const {
  return is_elementwise(graph_[id].op) && graph_[id].width > 1;
}

Id ArrayWriter::owner(Id id) const {
  while (is_view(id)) id = graph_[id].arguments[0];
  return id;
}

std::string ArrayWriter::address(Id id) {
  const auto& instruction = graph_[id];
  if (is_view(id)) {
    const auto whole = address(instruction.arguments[0]);
    return instruction.op == Op::Collect
               ? fmt::format("{} + {}", whole, instruction.array.runs[0].from)
               : whole;
  }
  if (instruction.op == Op::Input && instruction.source != Source::Local) {
    constexpr std::array kArrays{"in.carry",  "in.fitted", "in.fixed", "in.signals",
                                 "in.fitted", "in.fixed",  "seeds"};
    return fmt::format("{} + {}", kArrays.at(static_cast<size_t>(instruction.source)),
                       plan_.column(id));
  }
  if (instruction.op == Op::Table) {
    auto& constants = data_.constants;
    const auto [entry, is_new] = in_constants_.try_emplace(id, std::ssize(constants));
    if (is_new) {
      for (const auto bits : instruction.array.values)
        constants.push_back(std::bit_cast<double>(bits));
      constants.resize(room_for(std::ssize(constants)) + kLongestVector);
    }
    return fmt::format("in.constants + {}", entry->second);
  }
  if (on_tape_.contains(id)) return fmt::format("tape + {}", on_tape_.at(id));
  return instruction.width == 1 ? fmt::format("lanes_of({})", scalar(id))
                                : fmt::format("work + {}", in_work_.at(id));
}

std::string ArrayWriter::scalar(Id id) {
  id = owner(id);
  if (const auto value = graph_.constant_value(id))
    return fmt::format("splat<Vector>({})", cpp_literal(*value));
  const bool is_argument = graph_[id].op == Op::Input && graph_[id].source != Source::Local;
  return is_argument || (is_reverse_ && on_tape_.contains(id))
             ? fmt::format("broadcast({})", address(id))
             : fmt::format("e{}", id);
}

int64_t ArrayWriter::allocate(int64_t width) {
  const auto offset = std::exchange(work_used_, work_used_ + room_for(width));
  work_size_ = std::max(work_size_, work_used_ + kLongestVector);
  return offset;
}

std::string ArrayWriter::reserve(int64_t width) {
  return fmt::format("work + {}", allocate(width));
}

void ArrayWriter::place(Id id) {
  if (on_tape_.contains(id)) return;
  const auto [first, end] = free_.equal_range(room_for(graph_[id].width));
  // What was freed last is most likely in the cache.
  in_work_[id] = first == end ? allocate(graph_[id].width) : free_.extract(std::prev(end)).mapped();
}

std::string ArrayWriter::define_copy(Id id, const std::string& source) {
  if (graph_[id].width == 1)
    return fmt::format("  const Vector e{} = broadcast({});\n", id, source);
  in_work_[id] = allocate(graph_[id].width);
  return fmt::format("  copy({}, {}, {});\n", address(id), source, graph_[id].width);
}

/// A loop stays open while instructions that do not need its values go before it.
std::vector<ArrayWriter::Group> ArrayWriter::groups_of(const std::vector<Id>& order) const {
  constexpr size_t kLongestLoop = 48;  // Longer ones run out of registers.
  std::vector<Group> groups;
  std::map<Layer, Group> products;
  Group open;
  const auto is_open = [&](Id id) { return std::ranges::binary_search(open, owner(id)); };
  const auto close = [&] {
    if (!open.empty()) groups.push_back(std::exchange(open, {}));
  };
  for (const Id id : order) {
    const auto& instruction = graph_[id];
    if (is_view(id) || instruction.op == Op::Table) continue;
    // Those of one matrix share a pass over its gradient.
    if (instruction.op == Op::Outer && instruction.index == 1) {
      products[instruction.layer].push_back(id);
    } else if (is_in_loop(id)) {
      const auto reads_a_part = [&](Id x) {
        return is_open(x) && graph_[x].width != graph_[owner(x)].width;
      };
      if (!open.empty() &&
          (graph_[open[0]].width != instruction.width || open.size() >= kLongestLoop ||
           std::ranges::any_of(instruction.arguments, reads_a_part)))
        close();
      open.push_back(id);
    } else {
      if (std::ranges::any_of(instruction.arguments, is_open)) close();
      groups.push_back({id});
    }
  }
  close();
  for (const auto& [matrix, group] : products) groups.push_back(group);
  return groups;
}

std::string ArrayWriter::write(const std::vector<Id>& order, const std::set<Id>& kept) {
  const auto groups = groups_of(order);
  std::map<Id, size_t> group_of;
  std::map<Id, size_t> last_reader;
  for (size_t number = 0; number < groups.size(); ++number) {
    for (const Id id : groups[number]) {
      group_of[id] = number;
      for (const Id argument : graph_[id].arguments) last_reader[owner(argument)] = number;
    }
  }
  std::set<Id> stored;
  std::multimap<size_t, Id> freed_after;
  for (const auto& [id, number] : group_of) {
    if (kept.contains(id) || on_tape_.contains(id)) {
      stored.insert(id);
    } else if (graph_[id].width > 1 && (last_reader[id] > number || !is_in_loop(id))) {
      stored.insert(id);
      freed_after.emplace(std::max(last_reader[id], number), id);
    }
  }

  std::string text;
  for (size_t number = 0; number < groups.size(); ++number) {
    const auto& group = groups[number];
    for (const Id id : group) {
      if (graph_[id].width > 1 && stored.contains(id)) place(id);
    }
    const Id first = group[0];
    if (graph_[first].op == Op::Outer) {
      text += outer_products(group);
    } else if (graph_[first].width == 1) {
      text += scalar_definition(first);
    } else {
      text += is_in_loop(first) ? loop(group, stored) : call(first, address(first));
    }
    for (auto [entry, end] = freed_after.equal_range(number); entry != end; ++entry)
      free_.emplace(room_for(graph_[entry->second].width), in_work_.at(entry->second));
  }
  return text;
}

std::string ArrayWriter::loop(const Group& group, const std::set<Id>& stored) {
  auto text = fmt::format("  ODEON_ELEMENTS({}) {{\n", graph_[group[0]].width);
  for (const Id id : group) {
    std::array<std::string, 3> operands;
    std::ranges::transform(graph_[id].arguments, operands.begin(), [&](Id x) {
      if (graph_[x].width == 1) return scalar(x);
      return std::ranges::binary_search(group, owner(x)) ? fmt::format("e{}", owner(x))
                                                         : fmt::format("at({} + i)", address(x));
    });
    text +=
        fmt::format("    const Vector e{} = {};\n", id, kernel_expression(graph_[id], operands));
    if (stored.contains(id)) text += fmt::format("    at({} + i) = e{};\n", address(id), id);
  }
  return text + "  }\n";
}

std::string ArrayWriter::scalar_definition(Id id) {
  const auto& instruction = graph_[id];
  const auto& runs = instruction.array.runs;
  std::string text;
  std::string value;
  if (is_elementwise(instruction.op)) {
    std::array<std::string, 3> operands;
    std::ranges::transform(instruction.arguments, operands.begin(),
                           [&](Id x) { return scalar(x); });
    value = kernel_expression(instruction, operands);
  } else if (runs.size() == 1 && runs[0].length == 1) {
    value = fmt::format("broadcast({} + {})", address(instruction.arguments[0]), runs[0].from);
  } else {
    text = call(id, "one");
    value = "broadcast(one)";
  }
  text += fmt::format("  const Vector e{} = {};\n", id, value);
  return on_tape_.contains(id) ? text + fmt::format("  tape[{}] = e{}[0];\n", on_tape_.at(id), id)
                               : text;
}

std::string ArrayWriter::call(Id id, const std::string& target) {
  const auto& instruction = graph_[id];
  const auto& arguments = instruction.arguments;
  if (instruction.op == Op::Collect) return collection(instruction, target);
  if (instruction.op == Op::Linear) return layer(instruction, target);
  if (instruction.op == Op::Largest) {
    return fmt::format("  *{} = largest({}, {});\n", target, address(arguments[0]),
                       graph_[arguments[0]].width);
  }
  auto& patterns = data_.patterns;
  const auto& pattern = graph_[arguments[0]].array.pattern;
  if (!std::ranges::contains(patterns, pattern)) patterns.push_back(pattern);
  return fmt::format("  copy({0}, {1}, {2});\n  in.solve(in.solvers, {3}, {4}, {0}, {5});\n",
                     target, address(arguments[1]), instruction.width,
                     std::ranges::find(patterns, pattern) - patterns.begin(), address(arguments[0]),
                     instruction.index != 0);
}

std::string ArrayWriter::collection(const Instruction& collect, const std::string& target) {
  const bool adds = !only_moves(collect);
  auto text = adds ? fmt::format("  clear({}, {});\n", target, collect.width) : "";
  const auto& all = collect.array.runs;
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::ranges::upper_bound(all, first->argument, {}, &Run::argument);
    const auto source = address(collect.arguments[first->argument]);
    if (end - first == 1 && first->length == 1) {
      text += fmt::format("  ({})[{}] {} ({})[{}];\n", target, first->to, adds ? "+=" : "=", source,
                          first->from);
    } else {
      text += fmt::format("  collect<{}>({}, {}, in.runs + {}, {});\n", adds, target, source,
                          data_.runs.size(), end - first);
      for (const auto& run : std::span(first, end))
        data_.runs.insert(data_.runs.end(),
                          {run.from, run.to, run.length, run.from_stride, run.to_stride});
    }
    first = end;
  }
  return text;
}

std::string ArrayWriter::layer(const Instruction& linear, const std::string& target) {
  const auto& shape = linear.layer;
  auto matrix = layout_.matrices.at(shape.matrix);
  auto [outputs, inputs] = std::pair(shape.rows, shape.columns);
  if (shape.transposed) {
    std::swap(matrix.by_input, matrix.by_output);
    std::swap(outputs, inputs);
  }
  return fmt::format("  linear<{1}, {2}, {3}>({4}, {0} + {5}, {0} + {6}, {7});\n",
                     shape.is_change ? "weight_changes" : "in.weights", outputs, inputs,
                     padded_cells(static_cast<int>(linear.index)), target,
                     linear.index == 1 ? matrix.by_input : matrix.by_output,
                     shape.bias < 0 ? 0 : layout_.matrices.at(shape.bias).by_input,
                     address(linear.arguments[0]));
}

std::string ArrayWriter::outer_products(const Group& group) {
  const auto& first = graph_[group[0]];
  const auto& shape = first.layer;
  const auto cells = padded_cells(static_cast<int>(first.index));
  using Factors = std::pair<int, std::vector<std::string>>;
  Factors gradients{shape.rows, {}};
  Factors inputs{shape.columns, {}};
  for (const Id id : group) {
    gradients.second.push_back(address(graph_[id].arguments[0]));
    inputs.second.push_back(address(graph_[id].arguments[1]));
  }
  const auto add = [&](int64_t offset, const Factors& a, const Factors& b) {
    return fmt::format("  add_outer<{}, {}, {}>(weight_gradient + {}, {{{}}}, {{{}}});\n", a.first,
                       b.first, cells, offset, fmt::join(a.second, ", "),
                       fmt::join(b.second, ", "));
  };
  const auto& matrix = layout_.matrices.at(shape.matrix);
  auto text = matrix.gradient_by_output ? add(matrix.gradient, gradients, inputs)
                                        : add(matrix.gradient, inputs, gradients);
  if (shape.bias < 0) return text;
  const Factors ones{1, std::vector(group.size(), fmt::format("ones<{}>()", cells))};
  return text + add(layout_.matrices.at(shape.bias).gradient, ones, gradients);
}

}  // namespace odeon::compile
