#pragma once

#include <optional>

#include "odeon/core/physics.h"
#include "odeon/physics/grid/classical_model.h"

namespace odeon {

/// The classical model of a PSS/E or MATPOWER case, in the units of DYR on the system's base:
///
///     delta' = w0 (omega - 1)        2 H omega' = Pm - Pe - D (omega - 1)
///
/// Pe is that of MultiMachine. Initial states and parameters default to the case's, at rest. Each
/// node suffers one of the listed faults, which the parameter `fault` picks.
class PowerGrid : public Physics {
 public:
  PowerGrid(const grid::ClassicalModel& model, const std::vector<grid::Fault>& faults);
  /// From `case:`, `machines:` and `faults:`. Without any settings it only describes itself.
  explicit PowerGrid(const Setting& block);

  PhysicsInfo info() const override { return info_; }
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;
  std::vector<Tensor> buffers() const override { return admittances_; }

 private:
  void adopt(const grid::ClassicalModel& model, const std::vector<grid::Fault>& faults);

  PhysicsInfo info_;
  double frequency_ = 0;
  std::vector<Tensor> admittances_;  ///< Before any fault, then during and after each.
};

/// A reduced admittance matrix as `[[G, -B], [B, G]]`, which gives GridCurrents by `at::linear`.
Tensor real_form(const std::vector<grid::Complex>& admittance);

}  // namespace odeon
