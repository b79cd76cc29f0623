#pragma once

#include <deque>

#include "odeon/core/physics.h"
#include "odeon/physics/grid/dynamic_model.h"
#include "odeon/physics/grid/plants/blocks.h"

namespace odeon::grid {

/// The parameters that will not keep their defaults, each with its value or start if it has one.
using BoundValues = std::map<std::string, std::vector<double>>;

/// The machines of a case with their controls, in a group for each kind of model.
class Plants {
 public:
  /// A field is a parameter unless it is zero throughout or is a reactance within the network.
  /// Those are parameters only if they are among the names that are `bound`.
  /// Throws InputError, with its record, for a value that its model cannot have.
  Plants(const DynamicModel& model, const BoundValues& bound);

  std::vector<ModelGroup> groups;       ///< By role.
  std::vector<std::string> violations;  ///< Limits that had to be widened.

  /// Whether any machine has a field winding.
  bool has_windings() const { return has_windings_; }
  /// Whether a machine's reactance may differ from the one that the network was reduced with.
  bool has_free_reactance() const { return has_free_reactance_; }
  std::vector<Quantity> parameters(bool machines_only = false) const;
  /// Without their initial values.
  std::vector<Quantity> states(bool machines_only = false) const;

 private:
  friend class PlantsAtPoint;

  /// Checks the values, and finds the states and the violations.
  void survey(const BoundValues& bound);

  std::vector<Machine> machines_;
  double synchronous_;
  bool has_windings_ = false;
  bool has_free_reactance_ = false;
};

/// The plants' equations for a batch of values. It starts at rest; `leave_rest`, `connect` and
/// `run_controls` then take it to the present states, each as far as it is needed.
class PlantsAtPoint {
 public:
  /// With `surveys`, one for each group, the values must be plain numbers.
  PlantsAtPoint(const Plants& plants, NamedValues values, int64_t batch,
                std::span<Blocks::Survey> surveys = {});

  /// `delta`, or a state of a model.
  Tensor rest_state(const std::string& name);
  const Tensor& rest_angle() const { return rest_angle_; }

  /// Gives the machines' internal voltages, in the network's frame.
  Phasor leave_rest();
  /// How far the machines' reactances are above those within the network, on the system's base.
  Tensor added_reactance() const;
  /// Takes the machines' currents, in the network's frame and on the system's base.
  void connect(const Phasor& currents);
  void run_controls();

  /// On each machine's own base.
  const Signals& signals() const { return now_; }
  /// What the governors add to the mechanical power, on the system's base.
  Tensor governed_power() const;
  /// From what is left of the mechanical power after damping, on any base.
  Tensor torque(const Tensor& power) const;
  /// Of one of `Plants::states`.
  Tensor rate_of(const std::string& name) const;

 private:
  Tensor of_machines(const std::function<double(const Machine&)>& value) const;
  /// One column for each machine, from the groups of a role. Machines that get none have zero.
  Tensor joined(const std::function<Tensor(size_t group)>& of_group,
                PlantRole role = PlantRole::Machine) const;
  void run_windings();
  void drive_windings(const Signals& signals) const;
  void measure(const Phasor& current, Signals& signals) const;
  Tensor control_at_rest(size_t group);

  const Plants& plants_;
  NamedValues values_;
  int64_t batch_;
  std::deque<Blocks> blocks_;       ///< For each group.
  std::vector<Windings> windings_;  ///< For each group of machines; these come first.
  Tensor none_;                     ///< A zero for each machine.
  Operating operating_;
  Tensor rest_angle_;
  Phasor emf_;  ///< In the rotors' frames.
  Signals rest_, now_;
  Tensor governed_;
};

}  // namespace odeon::grid
