#include "odeon/core/compile/router.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "odeon/core/compile/graph.h"
#include "odeon/core/error.h"
#include "odeon/core/stopwatch.h"

namespace odeon::compile {
namespace {

constexpr int64_t kSampleGrowth = 8;

// Seconds, for an instruction and for one of its elements.
constexpr double kToCompile = 5e-4;
constexpr double kToDispatch = 3e-6;
constexpr double kToComputeEagerly = 2e-9;
/// A kernel that is this quick to compile is made anyway, since the cache keeps it for later runs.
constexpr double kBriefCompiling = 2;

}  // namespace

void Router::run(const Job& job) {
  const bool is_free = execution_.gpu && execution_.gpu->only_where_faster && job.origin.is_cpu();
  if (!is_free) {
    const auto device = execution_.gpu ? execution_.gpu->device : job.origin;
    timed([&] { return job.run(device); });
    return;
  }
  const auto gpu = *execution_.gpu;
  const bool may_move = !execution_.record->is_training && job.rows >= kFewestGpuRows && job.sample;
  if (may_move && knows_cpu_pace(job)) {
    try {
      if (gpu_is_faster(job, gpu)) {
        timed([&] { return job.run(gpu.device); });
        return;
      }
    } catch (const c10::Error& error) {
      warn_gpu_failed(error);
      execution_.gpu.reset();
    }
  }
  const double seconds = timed([&] { return job.run(at::kCPU); });
  if (!may_move) return;
  paces_[job.kind].cpu = seconds / static_cast<double>(job.rows);
  cpu_seconds_ += seconds;
}

double Router::timed(const std::function<at::Device()>& work) const {
  auto& record = *execution_.record;
  const double before = record.total_seconds();
  at::Device device = at::kCPU;
  const double seconds = execution_.seconds_of([&] { device = work(); });
  // A job may run others, which have counted their own time.
  const double inner = record.total_seconds() - before;
  record.device_seconds[device.str()] += seconds - inner;
  return seconds;
}

/// A sample must be a small part of the work. Otherwise, the work itself is timed first.
bool Router::knows_cpu_pace(const Job& job) {
  auto& pace = paces_[job.kind].cpu;
  if (pace == 0 && job.rows >= kSampleGrowth * kFewestGpuRows)
    pace = timed([&] { return job.sample(at::kCPU, kFewestGpuRows); }) / kFewestGpuRows;
  return pace > 0;
}

/// Until a GPU is full, more rows take no more time. So samples grow until one beats the CPU.
bool Router::gpu_is_faster(const Job& job, const Gpu& gpu) {
  auto& [cpu_pace, gpu_wins] = paces_[job.kind];
  const int magnitude = std::bit_width(static_cast<uint64_t>(job.rows));
  if (gpu_wins.contains(magnitude)) return gpu_wins.at(magnitude);
  const double at_stake = cpu_seconds_ + cpu_pace * static_cast<double>(job.rows);
  if (at_stake < gpu.start_seconds) return false;

  double spent = 0;
  double previous = INFINITY;
  for (auto rows = kFewestGpuRows;; rows = std::min(kSampleGrowth * rows, job.rows)) {
    const double seconds = timed([&] { return job.sample(gpu.device, rows); });
    spent += seconds;
    const bool wins = seconds < cpu_pace * static_cast<double>(rows);
    const bool is_full = seconds > std::exchange(previous, seconds) * kSampleGrowth / 2;
    if (wins || is_full || rows == job.rows || spent > at_stake / 4)
      return gpu_wins[magnitude] = wins;
  }
}

bool Router::compiles_for(at::Device device) const {
  return execution_.backend != Backend::Eager &&
         (device.is_cpu() ? has_cpu_kernels_ : has_gpu_kernels_);
}

bool Router::spares_compiling(const Trace& trace, int64_t rows, int64_t steps) {
  if (execution_.backend != Backend::Auto || execution_.record->is_training) return false;
  const auto needed = trace.graph.needed_by(trace.outputs);
  const auto instructions = static_cast<double>(needed.size());
  if (instructions * kToCompile < kBriefCompiling) return false;
  const auto elements = static_cast<double>(rows * columns_of(trace.graph, needed));
  spared_seconds_ +=
      static_cast<double>(steps) * (instructions * kToDispatch + elements * kToComputeEagerly);
  if (spared_seconds_ >= instructions * kToCompile) return false;
  execution_.record->spared_compiling = true;
  return true;
}

void Router::give_up_tracing(std::string_view reason) {
  give_up_kernels(reason, at::kCPU);
  has_gpu_kernels_ = false;
}

void Router::give_up_kernels(std::string_view reason, at::Device device) {
  const auto message = fmt::format("the model cannot be compiled{}: {}",
                                   device.is_cpu() ? "" : " for the GPU", reason);
  if (execution_.backend == Backend::Fused) throw Unsupported(message);
  auto& record = *execution_.record;
  if (!device.is_cpu() || !std::exchange(record.fell_back, true))
    warn(message + "; running it eagerly, which is much slower");
  (device.is_cpu() ? has_cpu_kernels_ : has_gpu_kernels_) = false;
}

bool Router::runs_eagerly_on_gpu(const std::function<DryRun()>& trial) {
  auto& record = *execution_.record;
  if (!dry_run_) {
    const Stopwatch stopwatch;
    dry_run_ = trial();
    record.compile_seconds += stopwatch.seconds();
    if (!dry_run_->obstacle.empty())
      warn(fmt::format("the model cannot run on the GPU: {}; running it on the CPU",
                       dry_run_->obstacle));
  }
  if (!dry_run_->obstacle.empty()) return false;
  // Every other cause has been named by now.
  const bool is_too_wide = execution_.backend != Backend::Eager && has_gpu_kernels_;
  if (!std::exchange(record.ran_eagerly_on_gpu, true) && is_too_wide)
    warn("the model is too wide for a GPU kernel; running it eagerly there");
  return true;
}

}  // namespace odeon::compile
