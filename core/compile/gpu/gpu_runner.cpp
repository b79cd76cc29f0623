#include "odeon/core/compile/gpu/gpu_kernel.h"
#include "odeon/core/compile/runner.h"

namespace odeon::compile {
namespace {

/// A thread cannot allocate. So a first launch counts the entries, and a second writes them.
std::vector<Log> launch_program(const GpuKernel& kernel, const Program& program,
                                const ProgramInputs& inputs) {
  const auto rows = inputs.fixed.size(0);
  const DeviceInputs shared(kernel, program.signature(), inputs.fitted);
  auto launch =
      shared.added_to({.trajectories = rows, .fixed = inputs.fixed.const_data_ptr<double>()});
  for (size_t i = 0; i < inputs.tables.size(); ++i)
    launch.tables[i] = inputs.tables[i].const_data_ptr<double>();
  const auto counts =
      at::zeros({std::ssize(program.log_columns), rows}, kernel.doubles.dtype(at::kLong));
  launch.log_positions = counts.data_ptr<int64_t>();
  kernel.program("odeon_program", launch);

  const auto first = at::constant_pad_nd(counts.cumsum(1), {1, 0});
  const auto totals = first.select(1, -1).cpu();
  counts.copy_(first.slice(1, 0, -1));
  std::vector<Log> logs;
  for (int64_t i = 0; const auto columns : program.log_columns) {
    logs.push_back({at::empty({totals[i].item<int64_t>(), columns}, kernel.doubles), first[i]});
    launch.logs[i++] = logs.back().entries.data_ptr<double>();
  }
  kernel.program("odeon_program", launch);
  return logs;
}

}  // namespace

Runner gpu_runner(const Program& program, const Recording& recording, const Gpu& gpu) {
  TORCH_INTERNAL_ASSERT(program.table_columns.size() <= kOdeonTables &&
                        program.log_columns.size() <= kOdeonLogs);
  const auto kernel =
      GpuKernel::build(KernelPlan(recording.trace, program.columns, DerivativeMode::None),
                       gpu_shape(Variant::Program, false), gpu, &recording);
  if (!kernel) return {};
  return [kernel, program](const ProgramInputs& inputs) {
    return launch_program(*kernel, program, inputs);
  };
}

}  // namespace odeon::compile
