#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/team.h"

namespace odeon {

enum class Backend : uint8_t {
  Auto,   ///< Compiled kernels; eager for brief work, and with a warning if they cannot be had.
  Fused,  ///< Compiled kernels, or an error.
  Eager,
};

/// The arithmetic of kernels, and of eager layers on a GPU. Time, weights, results and all other
/// eager work are float64 always.
enum class Precision : uint8_t { Float64, Float32 };

/// What happened while running, shared by all copies of an Execution.
struct ExecutionRecord {
  double compile_seconds = 0;  ///< Tracing, compiling and checking kernels.
  bool fell_back = false;
  bool ran_eagerly_on_gpu = false;
  bool spared_compiling = false;  ///< Some work was too short to repay its kernel.
  /// Solving and training, by the name of the device, without compiling.
  std::map<std::string, double> device_seconds;
  bool is_training = false;  ///< Work then stays on the device that was chosen for the model.

  double total_seconds() const;
  /// The device that took the most time.
  std::string main_device() const;
};

struct Execution {
  Backend backend = Backend::Auto;
  Precision precision = Precision::Float64;
  std::shared_ptr<ExecutionRecord> record = std::make_shared<ExecutionRecord>();

  /// If set, small batches reuse the kernels for this many trajectories instead of compiling their
  /// own.
  int64_t usual_batch = 0;
  /// Where work runs. Without one, it runs on the device of its tensors.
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
  /// `gpu` if there is one, and otherwise the one that `device` names.
  Gpu gpu_for(at::Device device) const;
  Execution without_gpu() const {
    auto changed = *this;
    changed.gpu.reset();
    return changed;
  }
  Execution alone() const {
    auto changed = *this;
    changed.team = {};
    return changed;
  }
  /// Calls `work`, and gives the seconds it took, without those of compiling.
  double seconds_of(const std::function<void()>& work) const;
  /// What ran: "fused", "eager" or "partly eager".
  std::string backend_name() const;
  /// Such as "fused on cpu" or, if several devices worked, for how long each did.
  std::string describe() const;
};

/// Says that work goes on without a GPU that was only being tried, as when others have filled it.
void warn_gpu_failed(const c10::Error& error);

}  // namespace odeon
