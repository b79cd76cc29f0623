#pragma once

#include "odeon/core/options/setting.h"
#include "odeon/core/physics.h"

namespace odeon {

/// What a cell has beyond its open-circuit voltage and its series resistance.
struct CellParts {
  int rc_pairs = 0;
  bool hysteresis = false;
  bool thermal = false;
  bool charge_loss = false;
  bool driven_by_power = false;
  bool min_voltage = false;
  bool max_voltage = false;
};

/// An equivalent circuit (Plett, Battery Management Systems, volume I, chapter 2), with t in
/// seconds and a current I that is positive when charging:
///
///     voltage = ocv + f r0 I + v1 + v2 + ... + hysteresis h
///     soc'    = I / (3600 capacity)
///     vk'     = (f rk I - vk) / tauk
///     h'      = hysteresis_rate (soc' - |soc'| h)
///     heat_capacity temperature' = I (voltage - ocv) + I kelvin entropic - cooling (temperature -
///     ambient)
///
/// `f` is `resistance_factor`, by default that of Arrhenius.
class BatteryCell final : public Physics {
 public:
  explicit BatteryCell(const CellParts& parts) : parts_(parts) {}
  /// It has the parts whose parameters the block binds.
  explicit BatteryCell(const Setting& block);

  PhysicsInfo info() const override;
  Tensor rhs(const Tensor& time, const Tensor& state, const Parameters& parameters) const override;
  std::string implausible(const Tensor& state, const Tensor& rate,
                          const Parameters& parameters) const override;

 private:
  void add_temperature(PhysicsInfo& info) const;
  void add_terminals(PhysicsInfo& info) const;

  CellParts parts_;
};

}  // namespace odeon
