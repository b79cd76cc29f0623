#pragma once

#include <optional>
#include <string>
#include <vector>

#include "odeon/core/compile/scan.h"
#include "odeon/core/episodes/episode_inputs.h"

namespace odeon {

/// Columns such as `soc` or `delta[2]`, as positions among the values of some definitions. A
/// vector's own name stands for all its elements.
struct ColumnSelection {
  /// Throws InputError, blaming `place`, for a name that the system lacks.
  ColumnSelection(const System& system, const std::vector<std::string>& columns,
                  const Place& place = {});

  std::vector<std::string> names;  ///< The states come first.
  Tensor positions;
};

/// Turns the states at a timeline's times into named columns: states, outputs or parameters.
class Readout {
 public:
  /// Its arguments and results will be on `device`.
  Readout(const std::shared_ptr<const System>& system, const EpisodeInputs& episode_inputs,
          const Networks& networks, const std::vector<std::string>& columns,
          const Execution& execution, at::Device device = at::kCPU);

  /// Undefined unless the columns are different states.
  Tensor positions_among_states() const;

  /// From `[times, states]` and `[episodes, fitted columns]` to `[times, columns]`.
  Tensor operator()(const Tensor& states, const Tensor& fitted) const;

  /// From a block of states, with derivatives along weights, fitted columns and perhaps initial
  /// states, to the same for the columns.
  Sensitivities operator()(const Sensitivities& states, const Tensor& fitted) const;

 private:
  Tensor positions_;      ///< Of the columns: among the states, or among the values of `function_`.
  int64_t unknowns_ = 0;  ///< Weights and fitted columns.
  bool repeats_ = false;
  bool is_every_state_ = false;
  bool is_on_cpu_ = true;                              ///< The weights too.
  std::function<Tensor(const StepInputs&)> function_;  ///< Empty if all columns are states.
  std::optional<Scan> scan_;
  Tensor episodes_;
  Tensor fixed_;
  Tensor signals_;
  mutable std::shared_ptr<const Schedule> schedule_;
};

}  // namespace odeon
