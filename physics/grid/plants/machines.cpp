// Synchronous machines, as in the PSS/E model library. Both subtransient reactances are equal, and
// the stator has no transients of its own, so each is a voltage behind one impedance.
#include <array>
#include <cmath>

#include "odeon/physics/grid/plants/blocks.h"

namespace odeon::grid {
namespace {

enum class Saturation : uint8_t { Quadratic, Exponential };

/// The share by which saturation raises the current that holds `flux`, from S(1.0) and S(1.2).
Tensor saturation_share(Blocks& b, Saturation kind, const Tensor& flux) {
  const auto s10 = b("s10");
  const auto s12 = b("s12");
  const auto saturates = s10 * s12 > 0;
  b.refuse((s10 < 0) | (saturates & (s12 < s10)), "S(1.0) must be from 0 to S(1.2)");
  if (b.is_zero(s10) || b.is_zero(s12)) return at::zeros({1, 1}, at::kDouble);
  const auto positive_flux = flux.clamp_min(1e-6);
  if (kind == Saturation::Quadratic) {
    const auto one = at::ones_like(s10);
    return quadratic_saturation(flux, one, s10, 1.2 * one, s12) / positive_flux;
  }
  const auto ratio = at::where(saturates, s12 * inverse_or_zero(s10), 1);
  return at::where(saturates, s10, 0) * (ratio.log() / std::log(1.2) * positive_flux.log()).exp();
}

/// At rest, the q axis lies along the voltage behind this much more reactance.
Tensor q_axis_angle(const Operating& rest, const Tensor& reactance) {
  return at::atan2(rest.emf.im + reactance * rest.current.re,
                   rest.emf.re - reactance * rest.current.im);
}

/// Two windings on one axis of the rotor: the field or a slow damper, and a fast damper. `current`
/// is the stator's on that axis, positive where it weakens their flux.
class RotorAxis {
 public:
  RotorAxis(Blocks& b, const std::string& axis, const Tensor& rest_flux, const Tensor& rest_current)
      : blocks_(&b),
        axis_(axis),
        synchronous_(b("x" + axis)),
        transient_(b("x" + axis + "p")),
        leakage_(b("xl")) {
    b.refuse(transient_ <= leakage_, "the leakage reactance must be below the transient ones");
    const auto subtransient = b("xpp");
    coupling_ = (subtransient - leakage_) / (transient_ - leakage_);
    slow_ = b.state("transient_" + axis, rest_flux + (transient_ - subtransient) * rest_current);
    fast_ = b.state("damper_" + axis, rest_flux - (subtransient - leakage_) * rest_current);
  }

  Tensor flux() const { return fast_ + coupling_ * (slow_ - fast_); }
  const Tensor& slow_flux() const { return slow_; }

  /// Of the slow winding, before saturation.
  Tensor winding_current(const Tensor& current) const {
    const auto damper_share = (1 - coupling_) / (transient_ - leakage_);
    return slow_ + (synchronous_ - transient_) * (current + damper_share * damper_drive(current));
  }

  /// `surplus` is the slow winding's voltage less its current.
  void drive(const Tensor& current, const Tensor& surplus) const {
    auto& b = *blocks_;
    b.set_rate("transient_" + axis_, surplus * b.positive("t" + axis_ + "p").reciprocal());
    b.set_rate("damper_" + axis_,
               damper_drive(current) * b.positive("t" + axis_ + "pp").reciprocal());
  }

 private:
  Tensor damper_drive(const Tensor& current) const {
    return slow_ - fast_ - (transient_ - leakage_) * current;
  }

  Blocks* blocks_;
  std::string axis_;
  Tensor synchronous_, transient_, leakage_, coupling_, slow_, fast_;
};

Tensor q_axis_saturation_ratio(const Blocks& b) {
  return (b("xq") - b("xl")) / (b("xd") - b("xl"));
}

Windings classical_machine(Blocks& b, const Operating& rest) {
  const auto emf = b("emf") + (rest.emf.magnitude() - b.as_in_file("emf"));
  return {at::atan2(rest.emf.im, rest.emf.re), {at::zeros_like(emf), emf}};
}

template <Saturation kKind>
Windings round_rotor(Blocks& b, const Operating& rest) {
  const auto ratio = q_axis_saturation_ratio(b);
  const auto rest_share = saturation_share(b, kKind, rest.emf.magnitude());
  const auto angle = q_axis_angle(rest, (b("xq") - b("xpp")) / (1 + ratio * rest_share));
  const auto rest_emf = to_rotor(rest.emf, angle);
  const auto rest_current = to_rotor(rest.current, angle);
  const RotorAxis direct(b, "d", rest_emf.im, rest_current.re);
  const RotorAxis quadrature(b, "q", rest_emf.re, -rest_current.im);

  const Phasor emf{quadrature.flux(), direct.flux()};
  const auto share = saturation_share(b, kKind, emf.magnitude());
  const auto field_current = [=](const Phasor& current) {
    return direct.winding_current(current.re) + share * emf.im;
  };
  return {angle, emf, field_current, [=](const Phasor& current, const Tensor& field) {
            direct.drive(current.re, field - field_current(current));
            quadrature.drive(-current.im,
                             -quadrature.winding_current(-current.im) - share * ratio * emf.re);
          }};
}

/// GENSAL saturates on the d axis alone, by the field's flux. GENSAE does as a round rotor.
template <Saturation kKind>
Windings salient_pole(Blocks& b, const Operating& rest) {
  constexpr bool kOnBothAxes = kKind == Saturation::Exponential;
  const auto ratio = q_axis_saturation_ratio(b) * (kOnBothAxes ? 1 : 0);
  const auto reaction = b("xq") - b("xpp");
  const auto rest_share = saturation_share(b, kKind, rest.emf.magnitude());
  const auto angle = q_axis_angle(rest, reaction / (1 + ratio * rest_share));
  const auto rest_emf = to_rotor(rest.emf, angle);
  const RotorAxis direct(b, "d", rest_emf.im, to_rotor(rest.current, angle).re);

  const Phasor emf{b.state("damper_q", rest_emf.re), direct.flux()};
  const auto saturating = kOnBothAxes ? emf.im : direct.slow_flux();
  const auto share = saturation_share(b, kKind, kOnBothAxes ? emf.magnitude() : saturating);
  const auto field_current = [=](const Phasor& current) {
    return direct.winding_current(current.re) + share * saturating;
  };
  return {angle, emf, field_current,
          [=, &b](const Phasor& current, const Tensor& field) {
            direct.drive(current.re, field - field_current(current));
            b.set_rate("damper_q", (reaction * current.im - (1 + share * ratio) * emf.re) *
                                       b.positive("tqpp").reciprocal());
          },
          true};
}

constexpr auto kRoundFields = "tdp tdpp tqp tqpp #h #d xd xq xdp xqp xpp xl s10 s12";
constexpr auto kSalientFields = "tdp tdpp tqpp #h #d xd xq xdp xpp xl s10 s12";

constexpr std::array<ModelKind, 5> kMachineKinds{
    {{"gencls", PlantRole::Machine, "#h #d", nullptr, classical_machine},
     {"genrou", PlantRole::Machine, kRoundFields, nullptr, round_rotor<Saturation::Quadratic>},
     {"genroe", PlantRole::Machine, kRoundFields, nullptr, round_rotor<Saturation::Exponential>},
     {"gensal", PlantRole::Machine, kSalientFields, nullptr, salient_pole<Saturation::Quadratic>},
     {"gensae", PlantRole::Machine, kSalientFields, nullptr,
      salient_pole<Saturation::Exponential>}}};

}  // namespace

std::span<const ModelKind> machine_kinds() { return kMachineKinds; }

}  // namespace odeon::grid
