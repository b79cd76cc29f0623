#pragma once

#include <functional>
#include <map>
#include <string_view>

#include "odeon/core/compile/eager/dry_run.h"
#include "odeon/core/compile/execution.h"
#include "odeon/core/compile/trace.h"

namespace odeon::compile {

/// Decides where one function runs, and what takes over when a kernel for it fails.
///
/// Work that arrives on a GPU stays there. With `Gpu::only_where_faster`, work that arrives on the
/// CPU moves only if it is long enough to repay starting the GPU, and a sample was faster there.
class Router {
 public:
  struct Job {
    at::Device origin;  ///< Of its arguments.
    int64_t rows;
    int kind;  ///< Jobs of one kind take about the same time for a row.
    /// Does the work on a device if it can, and says on which it did.
    std::function<at::Device(at::Device)> run;
    /// The same for so many of its first rows, only to be timed; it waits for their results. Empty
    /// for work that cannot be repeated, which then moves only if the user says so.
    std::function<at::Device(at::Device, int64_t rows)> sample;
  };

  explicit Router(Execution execution) : execution_(std::move(execution)) {}

  void run(const Job& job);

  const Execution& execution() const { return execution_; }
  bool compiles_for(at::Device device) const;
  /// Whether these steps, with all that were spared before, take less time eagerly than compiling
  /// would. It goes by counts and not by clocks, so that a run repeats bit for bit.
  bool spares_compiling(const Trace& trace, int64_t rows, int64_t steps);

  /// These warn, or under Backend::Fused throw. The first holds for all devices.
  void give_up_tracing(std::string_view reason);
  void give_up_kernels(std::string_view reason, at::Device device);

  /// Whether the function can run eagerly on this GPU. `trial` finds that out, the first time.
  bool runs_eagerly_on_gpu(const std::function<DryRun()>& trial);
  bool can_repeat_steps() const { return dry_run_ && dry_run_->can_be_repeated; }

 private:
  struct Pace {
    double cpu = 0;  ///< Seconds for one row, or 0 until they are known.
    std::map<int, bool>
        gpu_wins;  ///< By the magnitude of the batch, since small ones leave it idle.
  };

  /// Counts the seconds of `work` for the device that it gives, and gives them.
  double timed(const std::function<at::Device()>& work) const;
  bool knows_cpu_pace(const Job& job);
  bool gpu_is_faster(const Job& job, const Gpu& gpu);

  Execution execution_;
  bool has_cpu_kernels_ = true;
  bool has_gpu_kernels_ = true;
  std::optional<DryRun> dry_run_;
  std::map<int, Pace> paces_;
  double cpu_seconds_ = 0;
  double spared_seconds_ = 0;  ///< An estimate of the eager work that stood in for a kernel.
};

}  // namespace odeon::compile
