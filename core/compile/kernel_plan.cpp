#include "odeon/core/compile/kernel_plan.h"

#include <algorithm>

namespace odeon::compile {

KernelPlan::KernelPlan(const Trace& trace, const StepColumns& step_columns,
                       DerivativeMode derivative)
    : graph(trace.graph), columns(step_columns), outputs(trace.outputs) {
  find_shared_elements();
  if (derivative == DerivativeMode::Reverse) gradients = adjoints(graph, outputs);
  if (derivative == DerivativeMode::Forward) changes = find_changes();
  auto results = outputs;
  results.insert(results.end(), changes.begin(), changes.end());
  for (const auto& [input, gradient] : gradients.of_inputs) results.push_back(gradient);
  results.insert(results.end(), gradients.of_layers.begin(), gradients.of_layers.end());

  const auto for_outputs = graph.needed_by(outputs);
  const auto is_forward = [&](Id id) { return std::ranges::binary_search(for_outputs, id); };
  std::set<Id> read_by_steps(results.begin(), results.end());
  for (const Id id : graph.needed_by(results)) {
    const auto& instruction = graph[id];
    if (instruction.op == Op::Input || instruction.op == Op::Constant || is_hoisted(id)) continue;
    if (instruction.op == Op::Linear && !instruction.layer.transposed)
      layers.insert(instruction.layer);
    (is_forward(id) ? forward : reverse).push_back(id);
    read_by_steps.insert(instruction.arguments.begin(), instruction.arguments.end());
    for (const Id argument : instruction.arguments) {
      if (!is_forward(id) && std::ranges::binary_search(forward, argument)) tape.insert(argument);
    }
  }
  for (const Id id : read_by_steps) {
    if (!is_hoisted(id)) continue;
    ((graph.sources(id) & mask(Source::Signal)) != 0 ? per_step : per_trajectory).push_back(id);
  }
  for (const Id id : graph.needed_by(per_step)) {
    if (graph[id].op == Op::Input && graph[id].source == Source::Fixed)
      per_step_columns.push_back(graph[id].index);
  }
}

void KernelPlan::find_shared_elements() {
  for (const Id id : graph.needed_by(outputs)) {
    const auto& input = graph[id];
    if (input.op != Op::Input || (input.source != Source::Weight && input.source != Source::Buffer))
      continue;
    auto& elements = input.source == Source::Weight ? weight_elements : buffer_elements;
    for (int i = 0; i < input.width; ++i) elements.push_back(input.index + i);
  }
  std::ranges::sort(weight_elements);
  std::ranges::sort(buffer_elements);
}

std::vector<Id> KernelPlan::find_changes() {
  std::map<Id, Id> directions;
  for (const Id id : graph.needed_by(outputs)) {
    if (graph[id].op != Op::Input || (graph.sources(id) & kDifferentiable) == 0) continue;
    const auto first = graph[id].source == Source::Carry ? 0 : columns.carry;
    directions[id] = graph.input(Source::Seed, first + column(id), graph[id].width);
  }
  return tangents(graph, outputs, directions, true);
}

bool KernelPlan::is_hoisted(Id id) const {
  return !has_arrays() && graph[id].op != Op::Constant && graph[id].op != Op::Outer &&
         (graph.sources(id) & (kDifferentiable | mask(Source::Seed, Source::Local))) == 0;
}

int64_t KernelPlan::column(Id input) const {
  const auto& instruction = graph[input];
  const auto position = [&](const std::vector<int64_t>& shared) {
    return std::ranges::lower_bound(shared, instruction.index) - shared.begin();
  };
  if (instruction.source == Source::Weight) return columns.fitted + position(weight_elements);
  if (instruction.source == Source::Buffer) return columns.fixed + position(buffer_elements);
  return instruction.index;
}

}  // namespace odeon::compile
