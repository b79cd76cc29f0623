#include "odeon/core/compile/trace.h"

#include "odeon/core/compile/tracer.h"

namespace odeon::compile {
namespace {

/// The outputs of the last of `batch` rows. The other rows get inputs of their own.
std::vector<Id> trace_last_row(const Step& step, Graph& graph, int64_t batch) {
  Tracer tracer(graph, step);
  const auto arguments = tracer.arguments(step.columns, batch);
  const auto ids = tracer.ids(tracer.run([&] { return step.function(arguments); }));
  if (ids.dim() != 2 || ids.size(0) != batch)
    throw Unsupported("it does not give one row per node");
  const auto last = ids[batch - 1].contiguous();
  return {last.const_data_ptr<int64_t>(), last.const_data_ptr<int64_t>() + last.numel()};
}

}  // namespace

Trace trace(const Step& step) {
  Trace traced;
  try {
    traced.outputs = trace_last_row(step, traced.graph, 1);
    Graph scratch(traced.graph);
    if (trace_last_row(step, scratch, 3) != traced.outputs) {
      throw Unsupported("it mixes nodes, depends on their number, or differs from call to call");
    }
  } catch (const c10::Error& error) {
    throw Unsupported(error.what_without_backtrace());
  }
  return traced;
}

}  // namespace odeon::compile
