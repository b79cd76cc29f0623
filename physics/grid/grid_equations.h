#pragma once

#include "odeon/physics/grid/network.h"
#include "odeon/physics/grid/plants/plants.h"

namespace odeon::grid {

/// All that the equations of a grid hold constant.
struct GridParts {
  std::shared_ptr<const DynamicModel> model;
  Plants plants;
  std::vector<size_t> dynamic_loads;  ///< The buses whose loads need not be impedances.
  std::vector<size_t> watched;        ///< The buses with outputs.
  /// Before any disturbance, then during and after each. Or, if `is_held`, before any and as it is
  /// at all times.
  std::vector<NetworkTensors> networks;
  bool is_held = false;

  void add_network(const Disturbance& changes) {
    networks.emplace_back(*model, changes, dynamic_loads, watched);
  }
};

/// A value of the parameter `fault` at which a held network is undisturbed too.
constexpr double kNeverDisturbed = -1;

/// The plants and the network together, for a batch of values. Only what is asked for is read.
class GridEquations {
 public:
  /// `may_rest` says whether `fault` can be kNeverDisturbed, which costs a second product.
  GridEquations(const GridParts& parts, NamedValues values, bool may_rest);

  /// Of a state; for an algebraic variable, what is kept at zero.
  Tensor rate_of(const std::string& state);

  Tensor bus_voltage() const { return watched_voltages().magnitude(); }
  /// In radians. It runs on with the rotors, without wrapping.
  Tensor bus_angle() const;
  Tensor bus_frequency();
  /// At the machines' terminals, on the system's base.
  Phasor generation() const;
  Tensor field_voltage() { return controlled().signals().field; }
  Tensor turbine_power() { return values_("p_mech") + controlled().governed_power(); }

 private:
  /// A product with one of the present network's matrices.
  Tensor through(Tensor NetworkTensors::* matrix, const Tensor& columns) const;
  Phasor watched_voltages() const { return unpacked(through(&NetworkTensors::watched, sources_)); }
  /// What the algebraic variable `name` must equal, given the present ones.
  Tensor implied(const std::string& name) const;
  PlantsAtPoint& controlled();

  const GridParts& parts_;
  NamedValues values_;
  bool may_rest_;
  PlantsAtPoint plants_;
  Phasor emf_;
  Tensor sources_;
  Phasor currents_, load_voltages_;
  bool has_run_controls_ = false;
};

/// The algebraic variables: the voltage across a machine's added reactance, and what a dynamic load
/// draws beyond its admittance.
inline const std::string kReactanceDrop = "reactance_drop";
inline const std::string kLoadCurrent = "further_load_current";

}  // namespace odeon::grid
