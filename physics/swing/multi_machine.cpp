#include "odeon/physics/swing/multi_machine.h"

#include <numbers>
#include <set>

namespace odeon {

MultiMachine::MultiMachine(const Setting& block) {
  const auto machines = block["machines"];
  int64_t count = 2;
  if (machines.is_list()) {
    machines.get(names_);
    count = std::ssize(names_);
  } else {
    machines.read(count);
  }
  machines.place().require(count >= 1 && count <= kMostMachines,
                           "there must be 1 to {} machines, got {}", kMostMachines, count);
  while (std::ssize(names_) < count) names_.push_back(std::to_string(names_.size()));
  machines.place().require(std::set(names_.begin(), names_.end()).size() == names_.size(),
                           "two machines have the same name");
}

PhysicsInfo MultiMachine::info() const {
  std::vector<std::string> pairs;
  for (const auto& row : names_) {
    for (const auto& column : names_) pairs.push_back(fmt::format("{}-{}", row, column));
  }
  return {.summary = "Classical machines on a reduced network, with t in seconds",
          .states = {{"delta", "rad", "rotor angles", {}, names_},
                     {"omega", "rad/s", "speeds above synchronous", {0}, names_}},
          .parameters = {{"inertia", "s", "inertia constants H; 0 for an infinite bus", {}, names_},
                         {"damping", "pu s/rad", "damping coefficients D", {0}, names_},
                         {"frequency", "Hz", "grid frequency", {60}},
                         {"p_mech", "pu", "mechanical powers", {}, names_},
                         {"emf", "pu", "internal voltages E", {1}, names_},
                         {"conductance", "pu", "reduced matrix G, row by row", {0}, pairs},
                         {"susceptance", "pu", "reduced matrix B, row by row", {}, pairs}}};
}

Tensor MultiMachine::rhs(const Tensor& /*time*/, const Tensor& state,
                         const Parameters& parameters) const {
  const auto count = std::ssize(names_);
  const auto delta = state.narrow(1, 0, count);
  const auto omega = state.narrow(1, count, count);
  // As Re(V conj(Y V)), which takes 2 n sines and cosines instead of 2 n^2.
  const auto real = parameters("emf") * delta.cos();
  const auto imaginary = parameters("emf") * delta.sin();
  const auto times = [&](const char* matrix, const Tensor& voltage) {
    return (parameters(matrix).view({-1, count, count}) * voltage.unsqueeze(1)).sum(2);
  };
  const auto electrical =
      real * (times("conductance", real) - times("susceptance", imaginary)) +
      imaginary * (times("conductance", imaginary) + times("susceptance", real));
  const auto inertia = at::where(parameters("inertia") == 0, INFINITY, parameters("inertia"));
  const auto surplus = parameters("p_mech") - electrical - parameters("damping") * omega;
  const auto frequency = parameters("frequency").unsqueeze(1);
  return at::cat({omega, surplus * (std::numbers::pi * frequency / inertia)}, 1);
}

}  // namespace odeon
