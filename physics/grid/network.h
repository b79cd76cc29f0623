#pragma once

#include "odeon/physics/grid/dynamic_model.h"
#include "odeon/physics/grid/plants/model_kind.h"

namespace odeon::grid {

/// The network in one of its states, as the tensors that kernels take. A complex matrix is
/// `[[G, -B], [B, G]]`, and a complex vector has its real parts first.
struct NetworkTensors {
  /// To the machines' currents and the voltages of the dynamic loads, from the sources: the
  /// machines' internal voltages, and what those loads draw beyond their admittances.
  Tensor ports;
  Tensor watched;  ///< From the sources to the voltages of the buses with outputs; or undefined.
  Tensor loads;    ///< `[2 loads, 1]`: their admittances, at the voltages of rest; or undefined.

  NetworkTensors(const DynamicModel& model, const Disturbance& changes,
                 const std::vector<size_t>& dynamic_loads,
                 const std::vector<size_t>& watched_buses);
  std::vector<Tensor> all() const;
};

/// A complex vector as a matrix takes and gives it, and back.
Tensor packed(const Phasor& value);
Phasor unpacked(const Tensor& columns);

/// What loads draw at `voltage` beyond their `admittance`. The shares, each for P and for Q, are of
/// constant current and of constant power.
Phasor further_load_current(const Phasor& voltage, const Tensor& rest_voltage,
                            const Phasor& admittance, const Tensor& current_shares,
                            const Tensor& power_shares);

}  // namespace odeon::grid
