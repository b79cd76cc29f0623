#include "odeon/core/compile/arrays/rolled_graph.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "odeon/core/compile/eager/finite_slopes.h"
#include "odeon/core/compile/look_up.h"
#include "odeon/core/compile/tracer.h"

namespace odeon::compile {
namespace {

constexpr size_t kArgumentBlocks = 4;

/// Elements in which the operation is singular get no gradient. They lie in branches that are not
/// taken, for which autograd would multiply zero by infinity.
Tensor elementwise_tensor(Op op, std::vector<Tensor> x) {
  if (auto* tracer = Tracer::active()) return tracer->apply(op, x);
  const FiniteSlopes finite_slopes;
  x.resize(3);
  auto value = operation(op).tensor(x[0], x[1], x[2]);
  if (!value.requires_grad() || op == Op::Select || op == Op::Add || op == Op::Sub) return value;
  // On a GPU, waiting for this test would take longer than what it saves.
  if (value.is_cpu() && std::isfinite(value.detach().sum().item<double>())) return value;
  const auto regular = value.isfinite();
  for (auto& argument : x) {
    if (argument.defined()) argument = at::where(regular, argument, argument.detach());
  }
  return operation(op).tensor(x[0], x[1], x[2]);
}

}  // namespace

class RolledGraph::Builder {
 public:
  Builder(const Graph& graph, RolledGraph& rolled) : graph_(graph), rolled_(rolled) {}

  void add_stages(std::span<const Id> outputs) {
    std::unordered_map<Id, int> depths;
    std::map<std::tuple<int, Op, int, Layer, std::vector<uint64_t>>, std::vector<Id>> groups;
    for (const Id id : graph_.needed_by(outputs)) {
      const auto& instruction = graph_[id];
      int depth = 0;
      for (const Id argument : instruction.arguments) depth = std::max(depth, depths.at(argument));
      const bool computes = is_elementwise(instruction.op) || instruction.op == Op::Linear;
      depths[id] = depth + (computes ? 1 : 0);
      if (computes)
        groups[{depth, instruction.op, instruction.width, instruction.layer,
                instruction.array.values}]
            .push_back(id);
    }
    for (const auto& [key, members] : groups) add_stage(members);
  }

  /// `width` elements of each value. A constant fills any width.
  Selection selection_of(std::span<const Id> values, int width) const {
    std::vector<Location> locations;
    std::vector<double> constants;
    std::map<size_t, Port> ranges;
    for (const Id id : values) {
      for (int i = 0; i < width; ++i) {
        const auto& [block, column, constant] = locations.emplace_back(locate(id, i));
        if (constant) {
          constants.push_back(*constant);
          continue;
        }
        auto& range = ranges.try_emplace(block, column, 1).first->second;
        const auto first = std::min(range.offset, column);
        range = {first, std::max(range.end(), column + 1) - first};
      }
    }
    Selection selection{.size = std::ssize(locations)};
    if (std::ranges::count(constants, constants.empty() ? 0 : constants[0]) == selection.size) {
      selection.uniform = constants.empty() ? 0 : constants[0];
      return selection;
    }
    Ports joined;
    std::map<size_t, int64_t> shifts;
    for (const auto& [block, range] : ranges) {
      selection.parts.push_back({block, range});
      shifts[block] = joined.add(range.size).offset - range.offset;
    }
    if (!constants.empty()) selection.constants = to_tensor(constants, {1, -1});
    std::vector<int64_t> order;
    for (const auto& [block, column, constant] : locations)
      order.push_back(constant ? joined.add(1).offset : shifts.at(block) + column);
    if (!std::ranges::equal(order, std::views::iota(int64_t{0}, joined.columns())))
      selection.order = to_indices(order);
    return selection;
  }

 private:
  struct Location {
    size_t block = 0;
    int64_t column = 0;
    std::optional<double> constant;
  };

  Location locate(Id id, int64_t element) const {
    const auto& instruction = graph_[id];
    if (instruction.op == Op::Constant) return {.constant = graph_.constant_value(id)};
    if (instruction.op == Op::Pack) return locate(instruction.arguments[element], 0);
    if (instruction.op == Op::Pick) return locate(instruction.arguments[0], instruction.index);
    if (instruction.op != Op::Input) return {placed_.at(id).block, placed_.at(id).column + element};
    if (const auto source = static_cast<size_t>(instruction.source); source < kArgumentBlocks)
      return {source, instruction.index};
    const auto number = rolled_.shared_number(instruction.index);
    return {kArgumentBlocks + number, instruction.index - rolled_.shared_starts_[number]};
  }

  void add_stage(const std::vector<Id>& members) {
    const auto& first = graph_[members[0]];
    const auto block = kArgumentBlocks + rolled_.shared_.size() + rolled_.stages_.size();
    auto& stage = rolled_.stages_.emplace_back(first.op, first.layer, first.array.numbers());
    for (size_t i = 0; i < first.arguments.size(); ++i) {
      std::vector<Id> values;
      for (const Id id : members) values.push_back(graph_[id].arguments[i]);
      stage.operands.push_back(
          selection_of(values, first.op == Op::Linear ? first.layer.columns : first.width));
    }
    for (int64_t position = 0; const Id id : members)
      placed_[id] = {block, first.width * position++};
  }

  const Graph& graph_;
  RolledGraph& rolled_;
  std::unordered_map<Id, Location> placed_;
};

RolledGraph::RolledGraph(const Graph& graph, std::span<const Id> outputs,
                         std::vector<Tensor> shared)
    : shared_(std::move(shared)) {
  for (const auto& tensor : shared_)
    shared_starts_.push_back(shared_starts_.back() + tensor.numel());
  Builder builder(graph, *this);
  builder.add_stages(outputs);
  outputs_ = builder.selection_of(outputs, 1);
}

size_t RolledGraph::shared_number(int64_t offset) const {
  return std::ranges::upper_bound(shared_starts_, offset) - shared_starts_.begin() - 1;
}

Tensor RolledGraph::select(const Selection& selection, std::vector<Tensor>& blocks) const {
  const auto& like = blocks[static_cast<size_t>(Source::Fixed)];
  const auto batch = like.size(0);
  if (selection.uniform)
    return at::full({batch, selection.size}, *selection.uniform, like.options());
  std::vector<Tensor> parts;
  for (const auto& [number, columns] : selection.parts) {
    auto& block = blocks[number];
    if (!block.defined())
      block = shared_[number - kArgumentBlocks]
                  .to(like.device(), at::kDouble)
                  .reshape({1, -1})
                  .expand({batch, -1});
    parts.push_back(columns.size == block.size(1) ? block : columns(block));
  }
  if (selection.constants.defined())
    parts.push_back(selection.constants.to(like.device()).expand({batch, -1}));
  const auto all = parts.size() == 1 ? parts[0] : at::cat(parts, 1);
  return selection.order.defined() ? all.index_select(1, selection.order) : all;
}

Tensor RolledGraph::operator()(const StepInputs& in) const {
  std::vector blocks{in.carry, in.fitted, in.fixed, in.signals};
  blocks.resize(kArgumentBlocks + shared_.size());
  const auto shared = [&](int64_t offset) {
    return offset < 0 ? Tensor()
                      : shared_[shared_number(offset)].to(in.fixed.device(), at::kDouble);
  };
  for (const auto& [op, layer, list, selections] : stages_) {
    std::vector<Tensor> operands;
    for (const auto& selection : selections) operands.push_back(select(selection, blocks));
    if (is_look_up(op)) {
      blocks.push_back((op == Op::Locate ? locate : entry_of)(list, operands[0]));
      continue;
    }
    blocks.push_back(op != Op::Linear ? elementwise_tensor(op, std::move(operands))
                                      : at::linear(operands[0].reshape({-1, layer.columns}),
                                                   shared(layer.matrix), shared(layer.bias))
                                            .reshape({in.fixed.size(0), -1}));
  }
  return select(outputs_, blocks);
}

}  // namespace odeon::compile
