#include "odeon/physics/grid/network.h"

namespace odeon::grid {
namespace {

/// No network can feed a constant power into a fault, so below this voltage a load is an impedance.
constexpr double kLowVoltage = 0.7;

Tensor real_form(std::span<const Complex> matrix, size_t rows) {
  std::vector<double> parts;
  for (const auto value : matrix) parts.insert(parts.end(), {value.real(), value.imag()});
  const auto both = to_tensor(parts, {static_cast<int64_t>(rows), -1, 2}).unbind(2);
  return at::cat({at::cat({both[0], -both[1]}, 1), at::cat({both[1], both[0]}, 1)});
}

}  // namespace

NetworkTensors::NetworkTensors(const DynamicModel& model, const Disturbance& changes,
                               const std::vector<size_t>& dynamic_loads,
                               const std::vector<size_t>& watched_buses) {
  auto buses = dynamic_loads;
  buses.insert(buses.end(), watched_buses.begin(), watched_buses.end());
  const auto matrix = model.reduce(changes, dynamic_loads, buses);
  const auto count = model.machines.size() + dynamic_loads.size();
  ports = real_form(std::span(matrix).first(count * count), count);
  if (!watched_buses.empty())
    watched = real_form(std::span(matrix).subspan(count * count), watched_buses.size());
  if (dynamic_loads.empty()) return;
  std::vector<Complex> admittances;
  for (const auto bus : dynamic_loads) {
    const auto step =
        changes.load_step && changes.load_step->bus == bus ? changes.load_step->power : 0;
    admittances.push_back(std::conj(model.loads[bus] + step) / std::norm(model.flow.voltage(bus)));
  }
  loads = real_form(admittances, admittances.size()).narrow(1, 0, 1).contiguous();
}

std::vector<Tensor> NetworkTensors::all() const {
  std::vector tensors{ports, watched, loads};
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

Tensor packed(const Phasor& value) { return at::cat({value.re, value.im}, 1); }

Phasor unpacked(const Tensor& columns) {
  const auto count = columns.size(1) / 2;
  return {columns.narrow(1, 0, count), columns.narrow(1, count, count)};
}

Phasor further_load_current(const Phasor& voltage, const Tensor& rest_voltage,
                            const Phasor& admittance, const Tensor& current_shares,
                            const Tensor& power_shares) {
  const auto lowest = rest_voltage.clamp_max(kLowVoltage);
  const auto squared = at::maximum(voltage.re.square() + voltage.im.square(), lowest.square());
  const auto by_power = rest_voltage.square() / squared;
  const auto by_current = by_power.sqrt();
  const auto growth = [&](int64_t part) {
    return current_shares.narrow(1, part, 1) * (by_current - 1) +
           power_shares.narrow(1, part, 1) * (by_power - 1);
  };
  return Phasor{admittance.re * growth(0), admittance.im * growth(1)} * voltage;
}

}  // namespace odeon::grid
