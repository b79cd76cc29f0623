#pragma once

#include <string>
#include <vector>

#include "odeon/core/options/setting.h"
#include "odeon/core/physics.h"

namespace odeon {

/// The most machines in one system, whose matrices are dense.
constexpr int64_t kMostMachines = 1000;

/// Classical machines coupled by a reduced admittance matrix G + jB, in the units of Swing:
///
///     (2 H_i / w0) delta_i'' = Pm_i - Pe_i - D_i delta_i'
///     Pe_i = E_i sum_j E_j (G_ij cos(delta_i - delta_j) + B_ij sin(delta_i - delta_j))
///
/// A fault is a `steps` binding of the matrices. A machine with H = 0 is an infinite bus.
class MultiMachine : public Physics {
 public:
  explicit MultiMachine(std::vector<std::string> names) : names_(std::move(names)) {}
  /// From `machines:`, a count or a list of names.
  explicit MultiMachine(const Setting& block);

  PhysicsInfo info() const override;
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;

 private:
  std::vector<std::string> names_;
};

}  // namespace odeon
