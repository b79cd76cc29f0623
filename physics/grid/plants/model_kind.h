#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "odeon/core/tensor.h"

namespace odeon::grid {

class Blocks;

/// Complex values, one column for each machine. In a rotor's frame, the parts are d and q.
struct Phasor {
  Tensor re, im;

  Tensor magnitude() const { return (re.square() + im.square()).sqrt(); }
  Phasor operator+(const Phasor& other) const { return {re + other.re, im + other.im}; }
  Phasor operator-(const Phasor& other) const { return {re - other.re, im - other.im}; }
  Phasor operator*(const Phasor& other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  Phasor conjugate() const { return {re, -im}; }
};

/// What the controls of some machines can measure, per unit on each machine's own base.
struct Signals {
  Tensor speed;  ///< Above synchronous.
  Phasor terminal, current;
  Tensor voltage;  ///< The magnitude of `terminal`.
  Tensor field;    ///< The field voltage; only known at rest.
  Tensor field_current;
  Tensor p_elec, p_mech;
  Tensor stabiliser;
  Tensor set_point_change;  ///< Of the voltage.
  double synchronous = 0;   ///< In rad/s.
};

/// A machine at rest, in a frame that turns with the voltage of its bus.
struct Operating {
  Phasor emf;  ///< Behind the machine's impedance.
  Phasor current;
};

/// A machine as a voltage behind its impedance. Phasors are in the rotor's frame.
struct Windings {
  Tensor rest_angle;  ///< Of the q axis, in the frame of Operating.
  Phasor emf;
  std::function<Tensor(const Phasor& current)> field_current;  ///< Unset without a field winding.
  /// Sets the rates of the windings' states.
  std::function<void(const Phasor& current, const Tensor& field)> drive;
  /// Whether its torque is the turbine's power over the speed, as in PSS/E. If not, the two count
  /// as equal, as in the classical model and in ANDES, which damps swings a little less.
  bool divides_by_speed = false;
};

/// In the order in which they are evaluated.
enum class PlantRole : uint8_t { Machine, Governor, Stabiliser, Exciter };

/// One model of a DYR file. Its function serves all machines of the kind at once.
struct ModelKind {
  std::string_view name;
  PlantRole role;
  /// The numbers of its record, in order. Those with `#` do not become parameters of its own.
  std::string_view fields;
  /// Gives the mechanical power, the stabiliser's signal or the field voltage.
  Tensor (*control)(Blocks& blocks, const Signals& now, const Signals& rest) = nullptr;
  Windings (*windings)(Blocks& blocks, const Operating& rest) = nullptr;
  /// What a record asks for that the model lacks; empty if nothing.
  std::string (*lacks)(std::span<const double> values, double bus) = nullptr;

  std::vector<std::string> field_names() const;
};

std::span<const ModelKind> machine_kinds();
std::span<const ModelKind> exciter_kinds();
std::span<const ModelKind> governor_kinds();
std::span<const ModelKind> stabiliser_kinds();

const ModelKind& classical_kind();
/// By its name in any letter case; null if there is no such model.
const ModelKind* find_model_kind(const std::string& name);

/// From the network's frame to that of rotors at `angle`, and back.
Phasor to_rotor(const Phasor& value, const Tensor& angle);
Phasor to_network(const Phasor& value, const Tensor& angle);

}  // namespace odeon::grid
