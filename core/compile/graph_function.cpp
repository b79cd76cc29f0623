#include "odeon/core/compile/graph_function.h"

#include <algorithm>

#include "odeon/core/compile/tracer.h"

namespace odeon::compile {
namespace {

Id rebuild(Graph& to, const Instruction& instruction, const std::vector<Id>& arguments) {
  switch (instruction.op) {
    case Op::Input:
      return to.input(instruction.source, instruction.index);
    case Op::Constant:
      return to.constant(std::bit_cast<double>(instruction.bits));
    case Op::Pack:
      return to.pack(arguments);
    case Op::Pick:
      return to.pick(arguments[0], instruction.index);
    case Op::Linear:
      return to.linear(instruction.layer, arguments[0]);
    case Op::Variable:
      return arguments[0];
    default:
      return to.apply(instruction.op, arguments);
  }
}

/// Null for a source that is no field of StepInputs.
const Tensor* argument_for(Source source, const StepInputs& in) {
  const std::array arguments{&in.carry, &in.fitted, &in.fixed, &in.signals};
  const auto position = static_cast<size_t>(source);
  return position < arguments.size() ? arguments.at(position) : nullptr;
}

Tensor dense_layer(const Layer& layer, const Tensor& input, const Tensor& shared) {
  const auto matrix = shared.narrow(0, layer.matrix, int64_t{layer.rows} * layer.columns);
  return at::linear(input, matrix.view({layer.rows, layer.columns}),
                    layer.bias < 0 ? Tensor() : shared.narrow(0, layer.bias, layer.rows));
}

/// Rows in which the operation is singular get no gradient. They lie in branches that are not
/// taken, for which autograd would multiply zero by infinity.
Tensor elementwise_tensor(Op op, std::array<Tensor, 3> x) {
  auto value = operation(op).tensor(x[0], x[1], x[2]);
  if (!value.requires_grad() || op == Op::Select || op == Op::Add || op == Op::Sub) return value;
  const bool is_power = op == Op::Sqrt || op == Op::Pow;
  // On a GPU, waiting for this test would take longer than what it saves.
  if (!is_power && value.is_cpu() && std::isfinite(value.detach().sum().item<double>()))
    return value;
  auto regular = value.isfinite();
  if (is_power) regular = regular & (op == Op::Sqrt ? x[0] != 0 : (x[0] != 0) | (x[1] >= 1));
  for (auto& argument : x) {
    if (argument.defined()) argument = at::where(regular, argument, argument.detach());
  }
  return operation(op).tensor(x[0], x[1], x[2]);
}

}  // namespace

std::vector<Id> rewrite(Graph& to, const Graph& from, std::span<const Id> results,
                        const Rewrite& rule) {
  std::vector<Id> rewritten(from.size(), -1);
  std::vector<Id> arguments;
  for (const Id id : from.needed_by(results)) {
    if (const auto replacement = rule(id, rewritten)) {
      rewritten[id] = *replacement;
      continue;
    }
    arguments.clear();
    for (const Id argument : from[id].arguments) arguments.push_back(rewritten[argument]);
    const bool unchanged =
        &to == &from && arguments == from[id].arguments && from[id].op != Op::Variable;
    rewritten[id] = unchanged ? id : rebuild(to, from[id], arguments);
  }
  std::vector<Id> ids;
  for (const Id result : results) ids.push_back(rewritten[result]);
  return ids;
}

GraphFunction::GraphFunction(std::shared_ptr<const Graph> graph, std::vector<Id> outputs,
                             std::vector<Tensor> shared)
    : graph_(std::move(graph)),
      outputs_(std::move(outputs)),
      order_(graph_->needed_by(outputs_)),
      shared_(std::move(shared)),
      reads_shared_(std::ranges::any_of(outputs_, [&](Id id) {
        return (graph_->sources(id) & mask(Source::Weight, Source::Buffer)) != 0;
      })) {}

Tensor GraphFunction::operator()(const StepInputs& in) const {
  auto* tracer = Tracer::active();
  if (tracer == nullptr) return evaluate(in);
  const auto batch = in.fixed.size(0);
  std::map<Source, std::vector<Id>> given;
  for (const auto source : {Source::Carry, Source::Fitted, Source::Fixed, Source::Signal})
    given[source] = id_list(tracer->ids(*argument_for(source, in)));
  std::vector<int64_t> results;
  for (int64_t row = 0; row < batch; ++row) {
    const auto bind_input = [&](Id id, const std::vector<Id>&) -> std::optional<Id> {
      const auto& input = (*graph_)[id];
      if (input.op != Op::Input || !given.contains(input.source)) return std::nullopt;
      const auto& ids = given.at(input.source);
      return ids[row * (std::ssize(ids) / batch) + input.index];
    };
    std::ranges::copy(rewrite(tracer->graph(), *graph_, outputs_, bind_input),
                      std::back_inserter(results));
  }
  return tracer->symbolic(to_indices(results).view({batch, std::ssize(outputs_)}), at::kDouble);
}

Tensor GraphFunction::evaluate(const StepInputs& in) const {
  const auto batch = in.fixed.size(0);
  const auto shared = reads_shared_ ? end_to_end(shared_, in.fixed.device()) : Tensor();
  std::vector<Tensor> values(order_.empty() ? 0 : order_.back() + 1);
  const auto side_by_side = [&](const std::vector<Id>& ids) {
    std::vector<Tensor> columns{in.fixed.narrow(1, 0, 0)};
    for (const Id id : ids) columns.push_back(values[id].expand({batch, 1}));
    return at::cat(columns, 1);
  };
  for (const Id id : order_) {
    const auto& instruction = (*graph_)[id];
    const auto& arguments = instruction.arguments;
    if (const auto number = graph_->constant_value(id)) {
      values[id] = at::scalar_tensor(*number, in.fixed.options());
    } else if (instruction.op == Op::Input) {
      const auto* argument = argument_for(instruction.source, in);
      values[id] = argument != nullptr ? argument->narrow(1, instruction.index, 1)
                                       : shared[instruction.index];
    } else if (instruction.op == Op::Pack) {
      values[id] = side_by_side(arguments);
    } else if (instruction.op == Op::Pick) {
      values[id] = values[arguments[0]].narrow(1, instruction.index, 1);
    } else if (instruction.op == Op::Linear) {
      const auto input = values[arguments[0]].expand({batch, instruction.layer.columns});
      values[id] = dense_layer(instruction.layer, input, shared);
    } else {
      std::array<Tensor, 3> operands;
      std::ranges::transform(arguments, operands.begin(), [&](Id x) { return values[x]; });
      values[id] = elementwise_tensor(instruction.op, operands);
    }
  }
  return side_by_side(outputs_);
}

}  // namespace odeon::compile
