#include "odeon/core/compile/emit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

// Embedded by the build.
extern "C" const char odeon_kernel_arithmetic[];

namespace odeon::compile {
namespace {

std::string cpp_literal(double value) {
  if (std::isnan(value)) return "ODEON_NAN";
  if (std::isinf(value)) return value > 0 ? "ODEON_INFINITY" : "-ODEON_INFINITY";
  return fmt::format("{:#}", value);
}

/// Writes one function's statements. Neighbouring elementwise instructions share a loop, and only
/// values that something outside that loop reads go to memory.
class BodyWriter {
 public:
  /// With `hoisted`, the statements compute in float64 from the raw inputs.
  BodyWriter(const KernelPlan& plan, const KernelLayout& layout, bool hoisted)
      : plan_(plan), graph_(plan.graph), layout_(layout), hoisted_(hoisted) {}

  /// A statement at the end, in which {0} is a vector of the value and `i` is that vector's index.
  struct Result {
    Id value;
    std::string statement;
  };

  std::string write(const std::vector<Id>& order, const std::vector<Result>& results) {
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
    }
    write_loop(groups.back(), results);
    return text_;
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += "  " + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  bool in_loop(Id id, int width) const {
    return is_elementwise(graph_[id].op) && graph_[id].width == width;
  }

  void note_read(Id id, size_t reader) {
    if (group_of_.contains(id) && group_of_.at(id) != reader) stored_.insert(id);
  }

  std::string block(Id id) const {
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

  std::string vector(Id id) const {
    if (const auto value = graph_.constant_value(id)) {
      return fmt::format("splat<{}>({})", hoisted_ ? "Doubles" : "Vector", cpp_literal(*value));
    }
    if (group_of_.contains(id) && group_of_.at(id) == current_) return fmt::format("e{}", id);
    return block(id) + ".v[i]";
  }

  void declare(Id id) {
    if (!plan_.tape.contains(id)) line("Block<{}> v{};", graph_[id].width, id);
  }

  void write_loop(const std::vector<Id>& group, const std::vector<Result>& results) {
    for (const Id id : group) {
      if (stored_.contains(id)) declare(id);
    }
    const int width = group.empty() ? 1 : graph_[group[0]].width;
    line("ODEON_LOOP for (int i = 0; i < {}::kVectors; ++i) {{",
         hoisted_ ? "RawColumn" : fmt::format("Block<{}>", width));
    if (width >= kNarrowest && plan_.columns.carry > 0) write_prefetches(group);
    for (const Id id : group) {
      std::array<std::string, 3> operands;
      std::ranges::transform(graph_[id].arguments, operands.begin(),
                             [&](Id x) { return vector(x); });
      line("  const {} e{} = {};", hoisted_ ? "Doubles" : "Vector", id,
           fmt::format(fmt::runtime(operation(graph_[id].op).kernel), operands[0], operands[1],
                       operands[2]));
      if (stored_.contains(id) || plan_.tape.contains(id)) line("  {}.v[i] = e{};", block(id), id);
    }
    for (const auto& result : results) {
      line("  {};", fmt::format(fmt::runtime(result.statement), vector(result.value)));
    }
    line("}}");
  }

  /// Asks for the tape of the step that comes next, a little with each vector, so that waiting for
  /// memory hides behind the arithmetic.
  void write_prefetches(const std::vector<Id>& group) {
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

  void write_call(Id id) {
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

  void write_outer(const Instruction& instruction) {
    const auto& matrix = layout_.matrices.at(instruction.layer.matrix);
    const auto gradient = block(instruction.arguments[0]);
    const auto input = block(instruction.arguments[1]);
    line("add_outer(weight_gradient + {}, {}, {});", matrix.gradient,
         matrix.gradient_by_output ? gradient : input,
         matrix.gradient_by_output ? input : gradient);
    if (instruction.layer.bias >= 0) {
      line("add_outer(weight_gradient + {}, constant_column(1), {});",
           layout_.matrices.at(instruction.layer.bias).gradient, gradient);
    }
  }

  const KernelPlan& plan_;
  const Graph& graph_;
  const KernelLayout& layout_;
  bool hoisted_;
  std::map<Id, size_t> group_of_;
  std::set<Id> stored_;
  size_t current_ = 0;
  std::string text_;
};

std::string hoisted_body(const KernelPlan& plan, const KernelLayout& layout,
                         const std::vector<Id>& values) {
  auto order = plan.graph.needed_by(values);
  std::erase_if(order, [&](Id id) { return !is_elementwise(plan.graph[id].op); });
  std::vector<BodyWriter::Result> results;
  for (const Id id : values)
    results.push_back({id, fmt::format("store(out[{}], i, {{0}})", results.size())});
  return BodyWriter(plan, layout, true).write(order, results);
}

std::string forward_body(const KernelPlan& plan, const KernelLayout& layout) {
  std::vector<BodyWriter::Result> results;
  for (const Id id : plan.outputs)
    results.push_back({id, fmt::format("out[{}].v[i] = {{0}}", results.size())});
  return BodyWriter(plan, layout, false).write(plan.forward, results);
}

std::string reverse_body(const KernelPlan& plan, const KernelLayout& layout) {
  std::vector<BodyWriter::Result> results;
  for (const auto& [input, gradient] : plan.gradients.of_inputs) {
    const bool carry = plan.graph[input].source == Source::Carry;
    results.push_back({gradient, fmt::format("{}_gradient[{}].v[i] += {{0}}",
                                             carry ? "carry" : "fitted", plan.column(input))});
  }
  return BodyWriter(plan, layout, false).write(plan.reverse, results);
}

constexpr std::string_view kKernelSource = R"(// Generated by Odeon.
#define ODEON_VECTOR_BYTES {bytes}
#define ODEON_LAYER_BYTES {layer_bytes}
#define ODEON_WIDEST {widest}
#define ODEON_ROW_VECTORS {row_vectors}
#define ODEON_GRADIENT 1
#define ODEON_JACOBIAN 2
#define ODEON_VARIANT {variant}
using Real = {real};
constexpr int kRows = {rows};
constexpr int kNarrowest = {narrowest};
constexpr int kCarryColumns = {carry};
constexpr int kFittedColumns = {fitted};
constexpr int kOwnFittedColumns = {own_fitted};
constexpr int kFixedColumns = {fixed};
constexpr int kOwnFixedColumns = {own_fixed};
constexpr int kPreparedColumns = {prepared};
constexpr int kSignalColumns = {signals};
constexpr long kWeights = {weights};
constexpr int kTableColumns = {table};
constexpr int kStateColumns = {state};
constexpr int kOutputs = {outputs};
constexpr long kWeightGradients = {gradients};
constexpr long kSensitivityColumns = {sensitivities};
constexpr long kRowGradients =
    ODEON_VARIANT == ODEON_JACOBIAN ? kStateColumns * kSensitivityColumns : 0;

{support}
{arithmetic}
struct StepData {{
  const Real* weights;
  const Column *fixed, *table, *fitted, *carry;
}};

struct Tape {{
{tape}}};

ODEON_INLINE void prepare_fixed(const RawColumn* fixed, Column* __restrict out) {{
{prepare_fixed}}}

ODEON_INLINE void prepare_step(const RawColumn* fixed, const RawColumn* signals,
                               Column* __restrict out) {{
{prepare_step}}}

ODEON_INLINE void forward_step(StepData in, Column* __restrict out, Tape& __restrict tape) {{
{forward}}}

ODEON_INLINE void reverse_step(StepData in, const Tape& tape, const Column* seeds,
                               Column* __restrict carry_gradient,
                               Column* __restrict fitted_gradient, WeightGradient weight_gradient) {{
{reverse}}}

{entries})";

}  // namespace

std::string emit_kernel(const KernelPlan& plan, const KernelLayout& layout,
                        std::string_view support, std::string_view entries) {
  using fmt::arg;
  std::string tape;
  for (const Id id : plan.tape) tape += fmt::format("  Block<{}> v{};\n", plan.graph[id].width, id);
  const auto& shape = layout.shape;
  int layer_values = 0;
  for (const Id id : plan.forward)
    layer_values += plan.graph[id].op == Op::Linear ? plan.graph[id].width : 0;
  int tape_values = 0;
  for (const Id id : plan.tape) tape_values += plan.graph[id].width;
  int widest = 0;
  for (const auto& layer : plan.layers) widest = std::max({widest, layer.rows, layer.columns});
  return fmt::format(
      fmt::runtime(kKernelSource), arg("bytes", shape.vector_bytes),
      arg("variant", static_cast<int>(shape.variant)),
      arg("real", shape.single_precision ? "float" : "double"), arg("rows", shape.rows),
      arg("narrowest", kNarrowest), arg("carry", plan.columns.carry),
      arg("fitted", layout.fitted_columns), arg("signals", plan.columns.signals),
      arg("table", plan.per_step.size()), arg("state", layout.state_columns),
      arg("outputs", layout.outputs), arg("gradients", layout.weight_gradients),
      arg("sensitivities", layout.sensitivity_columns),
      arg("layer_bytes", std::max(layer_values, tape_values) * (shape.single_precision ? 4 : 8)),
      arg("widest", widest), arg("row_vectors", layout.lanes / layout.width),
      arg("own_fitted", plan.columns.fitted), arg("own_fixed", plan.columns.fixed),
      arg("fixed", plan.columns.fixed + std::ssize(plan.buffer_elements)),
      arg("prepared", plan.per_trajectory.size()), arg("weights", layout.weights),
      arg("support", support), arg("arithmetic", &odeon_kernel_arithmetic[0]),
      arg("entries", entries), arg("tape", tape),
      arg("prepare_fixed", hoisted_body(plan, layout, plan.per_trajectory)),
      arg("prepare_step", hoisted_body(plan, layout, plan.per_step)),
      arg("forward", forward_body(plan, layout)), arg("reverse", reverse_body(plan, layout)));
}

}  // namespace odeon::compile
