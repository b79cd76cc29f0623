#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/team.h"

namespace odeon {

enum class Backend : uint8_t {
  Auto,   ///< Compiled kernels, or eager with a warning where they cannot be had.
  Fused,  ///< Compiled kernels, or an error.
  Eager,
};

/// The arithmetic of kernels. Time, weights, results and eager execution are float64 always.
enum class Precision : uint8_t { Float64, Float32 };

/// What happened while running, shared by all copies of an Execution.
struct ExecutionRecord {
  double compile_seconds = 0;  ///< Tracing, compiling and checking kernels.
  bool fell_back = false;
  at::Device device = at::kCPU;  ///< The GPU, if anything ran there.
};

struct Execution {
  Backend backend = Backend::Auto;
  Precision precision = Precision::Float64;
  std::shared_ptr<ExecutionRecord> record = std::make_shared<ExecutionRecord>();

  /// If set, small batches reuse the kernels for this many trajectories instead of compiling their
  /// own.
  int64_t usual_batch = 0;
  std::optional<Gpu> gpu;
  Team team;  ///< The processes that share the work of training.

  bool is_fused() const { return backend != Backend::Eager && !record->fell_back; }
  /// The batch whose kernels this many trajectories use.
  int64_t kernel_batch(int64_t trajectories) const {
    constexpr int64_t kSmallBatch = 256;
    return usual_batch > 0 && trajectories <= kSmallBatch ? usual_batch : trajectories;
  }
  Execution in(Precision other) const {
    auto changed = *this;
    changed.precision = other;
    return changed;
  }

  /// Where this many trajectories run. A GPU gives each one thread, so it needs thousands of them,
  /// or else wide layers, whose products it spreads by itself.
  at::Device device_for(int64_t trajectories, int64_t weights) const {
    const bool pays =
        trajectories >= 8192 || (trajectories >= 256 && trajectories * weights >= 30'000'000);
    return gpu && backend != Backend::Eager && (pays || !gpu->only_where_faster) ? gpu->device
                                                                                 : at::kCPU;
  }
};

/// Where one function runs once a kernel for it has failed: on the CPU, and after that eagerly.
class Fallback {
 public:
  explicit Fallback(Execution execution) : execution_(std::move(execution)) {}

  bool is_eager() const { return execution_.backend == Backend::Eager || gave_up_; }
  at::Device device_for(int64_t trajectories, int64_t weights) const {
    return left_gpu_ ? at::kCPU : execution_.device_for(trajectories, weights);
  }
  /// Warns, or under Backend::Fused throws.
  void give_up(std::string_view reason, bool on_gpu);

 private:
  Execution execution_;
  bool gave_up_ = false;
  bool left_gpu_ = false;
};

}  // namespace odeon
