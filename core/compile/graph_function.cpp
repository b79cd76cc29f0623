#include "odeon/core/compile/graph_function.h"

#include <algorithm>

#include "odeon/core/compile/arrays/rolled_graph.h"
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
    case Op::Locate:
    case Op::Entry:
      return to.look_up(instruction.op, instruction.array.numbers(), arguments[0]);
    case Op::Variable:
      return arguments[0];
    default:
      return to.apply(instruction.op, arguments);
  }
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
      rolled_(std::make_shared<const RolledGraph>(*graph_, outputs_, std::move(shared))) {}

Tensor GraphFunction::operator()(const StepInputs& in) const {
  auto* tracer = Tracer::active();
  if (tracer == nullptr || tracer->graph().form() == Form::Arrays) return (*rolled_)(in);
  const auto batch = in.fixed.size(0);
  const std::map<Source, std::vector<Id>> given{{Source::Carry, id_list(tracer->ids(in.carry))},
                                                {Source::Fitted, id_list(tracer->ids(in.fitted))},
                                                {Source::Fixed, id_list(tracer->ids(in.fixed))},
                                                {Source::Signal, id_list(tracer->ids(in.signals))}};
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

}  // namespace odeon::compile
