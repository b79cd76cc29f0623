#include "odeon/core/compile/router.h"

#include <bit>
#include <utility>

#include "odeon/core/compile/graph.h"
#include "odeon/core/error.h"

namespace odeon::compile {
namespace {

int magnitude_of(int64_t rows) { return std::bit_width(static_cast<uint64_t>(rows)); }

}  // namespace

void Router::run(const Job& job) {
  auto& record = *execution_.record;
  const auto chosen = choose(job);
  const double inner_before = record.total_seconds();
  auto used = chosen;
  double seconds = 0;
  try {
    seconds = execution_.seconds_of([&] { used = job.run(chosen); });
  } catch (const c10::Error& error) {
    const bool was_optional = chosen != job.origin && job.origin.is_cpu() && execution_.gpu &&
                              execution_.gpu->only_where_faster;
    if (!was_optional) throw;
    warn_gpu_failed(error);
    execution_.gpu.reset();
    return run(job);
  }
  // A job may run others, which have counted their own time.
  const double inner = record.total_seconds() - inner_before;
  record.device_seconds[used.str()] += seconds - inner;
  // Only results that came back to the host were waited for.
  if (!execution_.gpu || !job.origin.is_cpu() || job.rows < kFewestGpuRows) return;
  const double pace = seconds / static_cast<double>(job.rows);
  if (chosen.is_cpu()) {
    paces_[job.kind].cpu = pace;
    cpu_seconds_ += seconds;
  } else {
    paces_[job.kind].gpu[magnitude_of(job.rows)] = pace;
  }
}

at::Device Router::choose(const Job& job) {
  const auto& gpu = execution_.gpu;
  if (!gpu) return job.origin;
  if (!job.origin.is_cpu() || !gpu->only_where_faster) return gpu->device;
  if (execution_.record->is_training || job.rows < kFewestGpuRows || !job.sample) return at::kCPU;
  return gpu_is_worth_trying(job, *gpu) ? gpu->device : at::kCPU;
}

bool Router::gpu_is_worth_trying(const Job& job, const Gpu& gpu) {
  auto& pace = paces_[job.kind];
  if (!pace.cpu) {
    // A sample must be a small part of the work. Otherwise, the work itself is timed.
    if (job.rows < 8 * kFewestGpuRows) return false;
    pace.cpu = execution_.seconds_of([&] { job.sample(kFewestGpuRows); }) / kFewestGpuRows;
  }
  if (const auto known = pace.gpu.find(magnitude_of(job.rows)); known != pace.gpu.end())
    return known->second < *pace.cpu;
  return cpu_seconds_ + *pace.cpu * static_cast<double>(job.rows) > gpu.start_seconds;
}

bool Router::compiles_for(at::Device device) const {
  return execution_.backend != Backend::Eager &&
         (device.is_cpu() ? has_cpu_kernels_ : has_gpu_kernels_);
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
  if (!dry_run_) {
    dry_run_ = trial();
    if (!dry_run_->obstacle.empty())
      warn(fmt::format("the model cannot run on the GPU: {}; running it on the CPU",
                       dry_run_->obstacle));
  }
  if (dry_run_->obstacle.empty()) execution_.record->ran_eagerly_on_gpu = true;
  return dry_run_->obstacle.empty();
}

}  // namespace odeon::compile
