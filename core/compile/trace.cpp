#include "odeon/core/compile/trace.h"

#include "odeon/core/compile/arrays/elements.h"
#include "odeon/core/compile/row_check.h"
#include "odeon/core/compile/tracer.h"

namespace odeon::compile {
namespace {

/// Scalars take ten seconds and more to compile beyond these.
constexpr int64_t kMostScalarCarry = 100;
constexpr int64_t kMostScalarConstants = 1000;

/// `[batch, outputs]`
Tensor trace_rows(const Step& step, Graph& graph, int64_t batch) {
  try {
    Tracer tracer(graph, step);
    const auto arguments = tracer.arguments(step.columns, batch);
    auto ids = tracer.ids(tracer.run([&] { return step.function(arguments); }));
    if (ids.dim() != 2 || ids.size(0) != batch)
      throw Unsupported("it does not give one row per node");
    return ids;
  } catch (const c10::Error& error) {
    throw Unsupported(error.what_without_backtrace());
  }
}

}  // namespace

int64_t columns_of(const Graph& graph, std::span<const Id> values) {
  int64_t columns = 0;
  for (const Id id : values) columns += graph[id].width;
  return columns;
}

Trace trace_one_row(const Step& step, Form form) {
  Trace traced{Graph(form)};
  const auto ids = trace_rows(step, traced.graph, 1);
  traced.outputs = form == Form::Arrays && ids.numel() > 0
                       ? std::vector{vector_of(traced.graph, ids)}
                       : id_list(ids);
  return traced;
}

void require_any_batch(const Step& step, const Trace& traced) {
  const bool has_arrays = traced.graph.form() == Form::Arrays;
  auto scratch = has_arrays ? Graph(Form::Arrays) : Graph(traced.graph);
  const auto ids = trace_rows(step, scratch, 3);
  // Among scalars, the last row has the inputs of the first trace, and so must have its outputs.
  if (!rows_stay_apart(scratch, step.columns, ids) ||
      (!has_arrays && id_list(ids[2]) != traced.outputs))
    throw Unsupported("it mixes nodes, depends on their number, or differs from call to call");
}

Trace trace(const Step& step) {
  if (step.form) return trace_one_row(step, *step.form);
  const auto& [carry, fitted, fixed, signals] = step.columns;
  const bool is_large = carry > kMostScalarCarry || fitted + fixed > kMostScalarConstants;
  auto traced = trace_one_row(step, is_large ? Form::Arrays : Form::Scalars);
  require_any_batch(step, traced);
  return traced;
}

}  // namespace odeon::compile
