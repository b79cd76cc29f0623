#include "odeon/core/compile/row_check.h"

#include <algorithm>
#include <array>

#include "odeon/core/compile/arrays/elements.h"
#include "odeon/core/compile/lowering.h"

namespace odeon::compile {
namespace {

/// For each element of an instruction, a bit for each row that it reads.
using RowBits = std::vector<uint8_t>;

RowBits rows_of_input(const Instruction& input, const StepColumns& columns, int64_t batch) {
  const std::array counts{columns.carry, columns.fitted, columns.fixed, columns.signals};
  const auto source = static_cast<size_t>(input.source);
  RowBits bits(input.width);
  for (int i = 0; i < input.width && source < counts.size(); ++i)
    bits[i] = 1 << (batch - 1 - (input.index + i) / counts.at(source));
  return bits;
}

RowBits rows_read_by(const Instruction& instruction, const std::vector<RowBits>& known) {
  RowBits bits(instruction.width);
  for (const auto& run : instruction.array.runs) {
    const auto& source = known[instruction.arguments[run.argument]];
    for (int k = 0; k < run.length; ++k)
      bits[run.to + k * run.to_stride] |= source[run.from + k * run.from_stride];
  }
  if (instruction.op == Op::Collect) return bits;
  // Elements meet only those that lie a multiple of this apart.
  size_t period = is_elementwise(instruction.op) ? instruction.width : 1;
  if (instruction.op == Op::Linear) period = padded_cells(static_cast<int>(instruction.index));
  for (const Id argument : instruction.arguments) {
    const auto& source = known[argument];
    for (size_t i = 0; i < std::max(source.size(), period); ++i)
      bits[i < period ? i : i % period] |= source[source.size() == 1 ? 0 : i];
  }
  for (size_t i = period; i < bits.size(); ++i) bits[i] = bits[i - period];
  return bits;
}

}  // namespace

bool rows_stay_apart(const Graph& graph, const StepColumns& columns, const Tensor& results) {
  std::vector<RowBits> known(graph.size());
  for (Id id = 0; id < graph.size(); ++id) {
    known[id] = graph[id].op == Op::Input ? rows_of_input(graph[id], columns, results.size(0))
                                          : rows_read_by(graph[id], known);
  }
  const auto all = results.contiguous();
  for (int64_t i = 0; const auto result : elements(all)) {
    const int own = 1 << (i++ / results.size(1));
    if ((known[instruction_of(result)][element_of(result)] & ~own) != 0) return false;
  }
  return true;
}

}  // namespace odeon::compile
