#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/solve/grid.h"
#include "odeon/core/solve/integrator.h"

namespace odeon {

/// Chooses each episode's steps from the errors that SystemStep::attempt reports. An episode's
/// steps depend on that episode alone.
class StepControl final : public Driver {
 public:
  struct Task {
    const Method& method;
    bool for_gradients;      ///< Attempts carry a probe, and the steps are kept.
    bool notices_stiffness;  ///< Stop everything once an episode would be cheaper with a stiff
                             ///< method.
  };

  StepControl(const Sampler& sampler, const std::vector<std::shared_ptr<const Stops>>& stops,
              const Tensor& initial, const SolverOptions& options, Task task);

  bool propose(int64_t episode, double* carry, double* signals) const override;
  void receive(int64_t episode, const double* outputs) override;

  bool found_stiffness() const { return found_stiffness_; }
  /// `[wanted times, states]`
  const Tensor& states() const { return states_; }
  std::vector<Failure> failures() const;
  std::vector<std::shared_ptr<const Grid>> take_grids();
  int64_t accepted_steps() const;

 private:
  struct Track {
    Grid grid;
    double time = 0;
    double h = 0;
    double longest_step = 0;
    size_t stop = 0;    ///< The last one reached.
    size_t target = 0;  ///< The next one that a step must land on.
    size_t result = 0;  ///< The next one to write.
    std::vector<double> carry;
    std::vector<double> peaks;  ///< The largest size of each carried value so far.
    int64_t attempts = 0;
    int64_t accepted = 0;
    int64_t stiff_steps = 0;
    bool was_rejected = false;
    std::string failure;
  };

  static double step_end(const Track& track);
  double error_ratio(const Track& track, const double* outputs, double h) const;
  void arrive(int64_t episode);
  void write_results(int64_t episode, const std::function<double(int64_t state)>& value);
  void interpolate(int64_t episode, const double* outputs, double end);
  void note_stiffness(Track& track, double stiffness, double h);

  const Sampler& sampler_;
  const SolverOptions& options_;
  Task task_;
  bool dense_;
  int64_t count_;
  std::vector<Track> tracks_;
  Tensor states_;
  double* results_;
  std::atomic<bool> found_stiffness_ = false;
};

}  // namespace odeon
