#include "odeon/models/export/c/value_writer.h"

#include <algorithm>
#include <array>
#include <bit>

#include "odeon/core/compile/kernel_text.h"
#include "odeon/models/export/c/c_text.h"

namespace odeon::c_export {

using compile::Instruction;
using compile::Op;

std::string ValueWriter::input_name(const Instruction& input) {
  constexpr std::array kArguments{"carry", "fitted", "fixed", "signals"};
  const auto source = static_cast<size_t>(input.source);
  const bool is_weight = source >= kArguments.size();
  const auto* array = is_weight ? "weights" : kArguments.at(source);
  const auto first = is_weight ? data_.weights(input.index, input.width) : input.index;
  return input.width == 1 ? fmt::format("{}[{}]", array, first)
                          : fmt::format("({} + {})", array, first);
}

std::string ValueWriter::name(Id id) {
  const auto& instruction = graph_[id];
  if (const auto value = graph_.constant_value(id)) return number_literal(*value);
  if (instruction.op == Op::Input && instruction.source != compile::Source::Local)
    return input_name(instruction);
  if (instruction.op != Op::Table) return fmt::format("v{}", id);
  return data_.array(instruction.array.numbers());
}

std::string ValueWriter::element(Id id) { return name(id) + (graph_[id].width > 1 ? "[i]" : ""); }

std::string ValueWriter::address(Id id) {
  return graph_[id].width > 1 ? name(id) : fmt::format("(const double[]){{{}}}", name(id));
}

/// Gives the address.
std::string ValueWriter::reserve(Id id, int64_t size) {
  auto& offsets = free_offsets_[size];
  if (offsets.empty()) offsets.push_back(std::exchange(work_size_, work_size_ + size));
  const auto offset = offsets.back();
  offsets.pop_back();
  slots_[id] = {offset, size};
  const bool is_scalar = size == 1;
  auto pointer = fmt::format("{}{}", is_scalar ? "place" : "v", id);
  line("double *const {} = work + {};", pointer, offset);
  return pointer;
}

void ValueWriter::release(Id id) {
  if (const auto slot = slots_.extract(id))
    free_offsets_[slot.mapped().size].push_back(slot.mapped().offset);
}

const Band& ValueWriter::band_of(Id factor) {
  const auto& pattern = *graph_[factor].array.pattern;
  return bands_.try_emplace(&pattern, pattern).first->second;
}

void ValueWriter::load(Id id, std::string_view array, int64_t first) {
  const int width = graph_[id].width;
  if (width == 1) {
    line("const double v{} = {}[{}];", id, array, first);
    return;
  }
  const auto target = reserve(id, width);
  line("EACH({}) {}[i] = {}[{} + i];", width, target, array, first);
}

void ValueWriter::store(Id id, std::string_view array, int64_t first, int64_t width) {
  width == 1 ? line("{}[{}] = {};", array, first, name(id))
             : line("EACH({}) {}[{} + i] = {};", width, array, first, element(id));
}

void ValueWriter::compute(Id id) {
  const auto& instruction = graph_[id];
  const auto op = instruction.op;
  if (op == Op::Input || op == Op::Constant || op == Op::Table) return;
  if (is_elementwise(op)) {
    write_elementwise(id);
  } else if (op == Op::Pick) {
    load(id, name(instruction.arguments[0]), instruction.index);
  } else {
    const auto size = op == Op::Factor ? band_of(id).storage() : instruction.width;
    const auto target = reserve(id, size);
    write_into(target, id);
    if (size == 1) load(id, target, 0);
  }
}

void ValueWriter::write_elementwise(Id id) {
  const auto& instruction = graph_[id];
  if (instruction.op == Op::Tanh && instruction.width > 1) {
    data_.use("TANH_EACH");
    const auto target = reserve(id, instruction.width);
    line("tanh_each({}, {}, {});", target, name(instruction.arguments[0]), instruction.width);
    return;
  }
  if (instruction.op == Op::Mod) data_.use("MODULO");
  std::array<std::string, 3> operands;
  std::ranges::transform(instruction.arguments, operands.begin(), [&](Id x) { return element(x); });
  if (is_look_up(instruction.op)) {
    data_.use("LOOK_UP");
    operands[1] = data_.array(instruction.array.numbers());
  }
  auto expression = compile::kernel_expression(instruction.op, operands);
  // A kernel's `v_exp` is the library's `exp`.
  if (const auto prefix = expression.find("v_"); prefix != std::string::npos)
    expression.erase(prefix, 2);
  if (instruction.width == 1) {
    line("const double v{} = {};", id, expression);
    return;
  }
  const auto target = reserve(id, instruction.width);
  line("EACH({}) {}[i] = {};", instruction.width, target, expression);
}

void ValueWriter::write_into(const std::string& target, Id id) {
  const auto& instruction = graph_[id];
  const auto& arguments = instruction.arguments;
  const auto op = instruction.op;
  if (op == Op::Pack) {
    for (int64_t i = 0; const Id argument : arguments) store(argument, target, i++, 1);
  } else if (op == Op::Linear && !instruction.layer.transposed && !instruction.layer.is_change) {
    write_layer(target, instruction);
  } else if (op == Op::Collect) {
    write_collect(target, instruction);
  } else if (op == Op::Largest) {
    line("*{} = -INFINITY;", target);
    line("EACH({0}) *{1} = maximum(*{1}, {2});", graph_[arguments[0]].width, target,
         element(arguments[0]));
  } else if (op == Op::Factor) {
    const auto& band = band_of(id);
    line("EACH({}) {}[i] = 0;", band.storage(), target);
    line("EACH({}) {}[{}[i]] = {};", band.places.size(), target, data_.array(band.places),
         element(arguments[0]));
    data_.use("BANDS");
    line("factor_band({}, {}, {});", target, band.order.size(), band.reach);
  } else if (op == Op::Solve && instruction.index == 0) {
    const auto& band = band_of(arguments[0]);
    store(arguments[1], target, 0, instruction.width);
    line("solve_band({}, {}, {}, {}, {});", target, name(arguments[0]), data_.array(band.order),
         band.order.size(), band.reach);
  } else {
    throw compile::Unsupported("its equations take a gradient of their own in reverse mode");
  }
}

void ValueWriter::write_layer(const std::string& target, const Instruction& linear) {
  const auto& layer = linear.layer;
  const int cells = linear.width / layer.rows;
  const auto arguments =
      fmt::format("{}, weights + {}, {}, {}, {}", target, data_.weights(layer, cells > 1),
                  address(linear.arguments[0]), layer.rows, layer.columns);
  data_.use(cells > 1 ? "LINEAR_CELLS" : "LINEAR");
  cells > 1 ? line("linear_cells({}, {});", arguments, cells) : line("linear({});", arguments);
}

void ValueWriter::write_collect(const std::string& target, const Instruction& collect) {
  // So few runs are written as loops, which a compiler can vectorise.
  constexpr size_t kMostLoops = 4;
  line("EACH({}) {}[i] = 0;", collect.width, target);
  const auto& runs = collect.array.runs;
  if (runs.size() <= kMostLoops) {
    for (const auto& run : runs) {
      const Id source = collect.arguments[run.argument];
      const auto index = fmt::format("[{} + {} * i]", run.from, run.from_stride);
      line("EACH({}) {}[{} + {} * i] += {}{};", run.length, target, run.to, run.to_stride,
           name(source), graph_[source].width > 1 ? index : "");
    }
    return;
  }
  std::map<int, std::vector<int>> by_argument;
  for (const auto& run : runs) {
    auto& own = by_argument[run.argument];
    own.insert(own.end(), {run.from, run.to, run.length, run.from_stride, run.to_stride});
  }
  data_.use("COLLECT");
  for (const auto& [argument, own] : by_argument) {
    line("collect({}, {}, {}, {});", target, address(collect.arguments[argument]), data_.array(own),
         own.size());
  }
}

}  // namespace odeon::c_export
