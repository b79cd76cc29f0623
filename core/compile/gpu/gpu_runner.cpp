#include "odeon/core/compile/gpu/gpu_kernel.h"
#include "odeon/core/compile/runner.h"

namespace odeon::compile {
namespace {

/// A thread cannot allocate. So a first launch counts the entries, and a second writes them.
std::vector<Log> launch_program(const GpuKernel& kernel, const Program& program,
                                const ProgramInputs& inputs) {
  const auto rows = inputs.fixed.size(0);
  const auto fixed = inputs.fixed.to(kernel.doubles);
  const DeviceInputs shared(kernel, program.signature().shared_values(),
                            inputs.fitted.to(kernel.doubles));
  auto launch = shared.added_to({.trajectories = rows, .fixed = fixed.const_data_ptr<double>()});
  std::vector<Tensor> tables;
  for (const auto& table : inputs.tables) {
    tables.push_back(table.to(kernel.doubles));
    launch.tables[tables.size() - 1] = tables.back().const_data_ptr<double>();
  }
  const auto counts =
      at::zeros({std::ssize(program.log_columns), rows}, kernel.doubles.dtype(at::kLong));
  launch.log_positions = counts.data_ptr<int64_t>();
  kernel.program("odeon_program", launch);

  const auto first = at::constant_pad_nd(counts.cpu().cumsum(1), {1, 0});
  const auto positions = first.slice(1, 0, -1).contiguous().to(counts.device());
  launch.log_positions = positions.data_ptr<int64_t>();
  std::vector<Log> logs;
  for (const auto columns : program.log_columns) {
    const auto* own = first.const_data_ptr<int64_t>() + logs.size() * (rows + 1);
    logs.push_back({at::empty({own[rows], columns}, kernel.doubles), {own, own + rows + 1}});
    launch.logs[logs.size() - 1] = logs.back().entries.data_ptr<double>();
  }
  kernel.program("odeon_program", launch);
  for (auto& log : logs) log.entries = log.entries.cpu();
  return logs;
}

}  // namespace

Runner gpu_runner(const Program& program, const Recording& recording, const Gpu& gpu) {
  TORCH_INTERNAL_ASSERT(program.table_columns.size() <= kOdeonTables &&
                        program.log_columns.size() <= kOdeonLogs);
  const auto kernel =
      std::make_shared<const GpuKernel>(KernelPlan(recording.trace, program.columns, false),
                                        gpu_shape(Variant::Program, false), gpu, &recording);
  return [kernel, program](const ProgramInputs& inputs) {
    return launch_program(*kernel, program, inputs);
  };
}

}  // namespace odeon::compile
