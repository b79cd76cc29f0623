#pragma once

#include "odeon/core/physics.h"
#include "odeon/physics/grid/grid_equations.h"

namespace odeon {

struct PowerGridOptions {
  std::vector<grid::Disturbance> faults;
  /// The shares of every load that are of constant current and of constant power, for P and for Q.
  std::vector<double> load_current{0, 0};
  std::vector<double> load_power{0, 0};
  /// The buses with outputs. By default all of a small case, and those of a large one's machines.
  std::optional<std::vector<size_t>> buses;
  bool pmu = true;               ///< Whether there are any outputs.
  bool keep_equilibrium = true;  ///< Whether learned terms are held at their offsets at rest.
  grid::BoundValues bound;
};

/// The machines and controls of a PSS/E or MATPOWER case. On the system's base,
///
///     delta' = w0 (omega - 1)        2 H omega' = Pm - Pe - D (omega - 1)
///
/// Initial states and parameters default to the case's, at rest. Each node suffers one of the
/// listed disturbances, which the parameter `fault` picks.
class PowerGrid : public Physics {
 public:
  /// From `case:`, `machines:` and `faults:`. Without any settings it only describes itself.
  explicit PowerGrid(const Setting& block);
  explicit PowerGrid(std::shared_ptr<const grid::GridParts> parts, PowerGridOptions options);

  PhysicsInfo info() const override { return info_; }
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;
  std::vector<Tensor> buffers() const override;

  const grid::DynamicModel& model() const { return *parts_->model; }
  const PowerGridOptions& options() const { return options_; }
  /// Whether any state has a limit, or is the flux of a winding.
  bool has_fast_states() const { return !parts_->plants.states().empty(); }

  /// The same grid, whose network is at all times the one that `hold` last set. Kernels take the
  /// network as an argument, so one serves every disturbance.
  std::shared_ptr<PowerGrid> with_held_network() const;
  grid::NetworkTensors network(const grid::Disturbance& changes) const;
  void hold(const grid::NetworkTensors& network);

 private:
  std::shared_ptr<const grid::GridParts> parts_;
  PowerGridOptions options_;
  PhysicsInfo info_;
};

}  // namespace odeon
