// Exciters, after the block diagrams of IEEE 421.5 and the PSS/E model library.
#include <array>

#include "odeon/physics/grid/case.h"
#include "odeon/physics/grid/plants/blocks.h"

namespace odeon::grid {
namespace {

/// The regulator's error, with the set point that makes it `at_rest` at rest.
Tensor voltage_error(Blocks& b, const Signals& now, const Signals& rest, const Tensor& at_rest) {
  const auto set_point = rest.voltage + at_rest + now.set_point_change;
  return set_point - b.lag("sensed", now.voltage, b("tr")) + now.stabiliser;
}

/// A limit of an exciter that is fed from the terminal. One such as 9999 stands for none, also at
/// the voltage of a fault.
Tensor fed_limit(const Tensor& limit, const Signals& now) {
  constexpr double kNoLimit = 999;
  return at::where(limit.abs() >= kNoLimit, limit, limit * now.voltage);
}

/// The field current that holds a rotating exciter at `voltage`.
Tensor exciter_current(Blocks& b, const Tensor& voltage, const Tensor& ke) {
  b.refuse((b("e1") * b("se1") * b("se2") > 0) & (b("e2") > 0) &
               ((b("e2") * b("se2") - b("e1") * b("se1")) * (b("e2") - b("e1")) <= 0),
           "the saturation must rise with the voltage");
  if (b.is_zero(b("se1")) || b.is_zero(b("se2"))) return ke * voltage;
  return ke * voltage + quadratic_saturation(voltage, b("e1"), b("se1"), b("e2"), b("se2"));
}

// A rectifier's three modes are an arc and its two tangents, which touch it at these loadings.
constexpr double kArcBegin = 0.433;
constexpr double kArcEnd = 0.75;

/// What a rectifier gives from `source`, where `load` is KC times the field current.
Tensor rectified(const Tensor& source, const Tensor& load) {
  const auto touch = (load / source.clamp_min(1e-6)).clamp(kArcBegin, kArcEnd);
  return at::minimum((0.75 * source - touch * load) / (0.75 - touch.square()).sqrt(), source)
      .relu();
}

/// The source for which `rectified` is `field`, at rest, where the field's current equals it.
Tensor rectifier_source(const Tensor& field, const Tensor& kc) {
  const auto touch = (kc * (0.75 / (1 + kc.square())).sqrt()).clamp(kArcBegin, kArcEnd);
  return field * ((0.75 - touch.square()).sqrt() + touch * kc) / 0.75;
}

Tensor sexs(Blocks& b, const Signals& now, const Signals& rest) {
  const auto set_point = rest.voltage + rest.field / b.positive("k") + now.set_point_change;
  const auto error = set_point - now.voltage + now.stabiliser;
  const auto shaped = b.lead_lag("lead", error, b("ta_tb") * b("tb"), b("tb"));
  return b.limited_lag("efd", b("k") * shaped, b("te"), {b("emin"), b("emax")});
}

/// What tells the DC exciters apart.
struct DcExciter {
  bool has_lead_lag = true;
  bool is_fed_from_terminal = false;  ///< Its regulator's limits scale with the voltage.
  bool follows_speed = false;
};

template <DcExciter kKind>
Tensor dc_exciter(Blocks& b, const Signals& now, const Signals& rest) {
  // A KE of zero asks for the one at which the regulator rests at zero, and a VRMAX of zero for
  // limits that just reach the upper point of saturation.
  const auto saturation_at_rest = exciter_current(b, rest.field, at::zeros_like(rest.field));
  const auto ke = at::where(b("ke") == 0, -saturation_at_rest / rest.field, b("ke"));
  const auto top = at::maximum(b("e1"), b("e2"));
  const auto ceiling = exciter_current(b, top, b("ke").relu());
  Bounds bounds{at::where(b("vrmax") == 0, -ceiling, b("vrmin")),
                at::where(b("vrmax") == 0, ceiling, b("vrmax"))};
  if (kKind.is_fed_from_terminal)
    bounds = {fed_limit(bounds.low, now), fed_limit(bounds.high, now)};

  const auto output = b.state("efd", rest.field);
  const auto rest_error = exciter_current(b, rest.field, ke) / b.positive("ka");
  auto error =
      voltage_error(b, now, rest, rest_error) - b.washout("feedback", output, b("kf"), b("tf"));
  if (kKind.has_lead_lag) error = b.lead_lag("lead", error, b("tc"), b("tb"));
  const auto regulator = b.limited_lag("vr", b("ka") * error, b("ta"), bounds);
  b.set_rate("efd", (regulator - exciter_current(b, output, ke)) * b.positive("te").reciprocal());
  return kKind.follows_speed ? output * (1 + now.speed) : output;
}

/// ESAC1A has a limit of its amplifier, and then one of its regulator. EXAC1 has only one.
template <bool kHasTwoLimits>
Tensor ac_exciter(Blocks& b, const Signals& now, const Signals& rest) {
  const auto rest_source = rectifier_source(rest.field, b("kc"));
  const auto source = b.state("ve", rest_source);
  const auto current = exciter_current(b, source, b("ke")) + b("kd") * now.field_current;
  const auto rest_current = exciter_current(b, rest_source, b("ke")) + b("kd") * rest.field;
  const auto error = voltage_error(b, now, rest, rest_current / b.positive("ka")) -
                     b.washout("feedback", current, b("kf"), b("tf"));
  const auto demand = b("ka") * b.lead_lag("lead", error, b("tc"), b("tb"));
  const Bounds bounds{b("vrmin"), b("vrmax")};
  const auto regulator =
      kHasTwoLimits
          ? b.limit("vr", b.limited_lag("va", demand, b("ta"), {b("vamin"), b("vamax")}), bounds)
          : b.limited_lag("vr", demand, b("ta"), bounds);
  b.set_limited_rate("ve", (regulator - current) * b.positive("te").reciprocal(),
                     {.low = at::zeros_like(rest_source)});
  return rectified(source, b("kc") * now.field_current);
}

/// The regulator of a static exciter, whose own output is fed back. Without a lag, that is an
/// algebraic loop; limits only clip its linear solution.
Tensor static_regulator(Blocks& b, const Tensor& error, const Tensor& rest_output,
                        const std::function<Tensor(const Tensor&)>& compensate,
                        const Bounds& bounds, const Tensor& added) {
  const auto forward = [&](const Tensor& input) {
    const auto limited = b.limit("vi", input, {b("vimin"), b("vimax")});
    return b.limited_lag("va", b("ka") * compensate(limited), b("ta"), bounds) + added;
  };
  if (b.is_zero(b("kf")) || b.is_zero(b("tf"))) return forward(error);
  const auto feedback_gain = b("kf") * inverse_or_zero(b("tf"));
  const auto open_loop = error + feedback_gain * b.state("feedback", rest_output);
  const auto linear = [&](const Tensor& input) { return b("ka") * compensate(input) + added; };
  const auto loop_gain = feedback_gain * (linear(open_loop + 1) - linear(open_loop));
  const auto output = forward(open_loop - feedback_gain * linear(open_loop) / (1 + loop_gain));
  return forward(error - b.washout("feedback", output, b("kf"), b("tf")));
}

Tensor exst1(Blocks& b, const Signals& now, const Signals& rest) {
  const auto regulator = static_regulator(
      b, voltage_error(b, now, rest, rest.field / b.positive("ka")), rest.field,
      [&](const Tensor& input) { return b.lead_lag("lead", input, b("tc"), b("tb")); }, {},
      at::zeros_like(rest.field));
  const auto drop = b("kc") * now.field_current;
  return b.limit("efd", regulator,
                 {fed_limit(b("vrmin"), now) - drop, fed_limit(b("vrmax"), now) - drop});
}

Tensor esst1a(Blocks& b, const Signals& now, const Signals& rest) {
  const auto relief = [&](const Signals& at) {
    return (b("klr") * (at.field_current - b("ilr"))).relu();
  };
  // VOS = 2 adds the stabiliser's signal behind the amplifier.
  const auto late = b.has_code("#vos", 2) * now.stabiliser;
  const auto error =
      voltage_error(b, now, rest, (rest.field + relief(rest)) / b.positive("ka")) - late;
  const auto regulator = static_regulator(
      b, error, rest.field,
      [&](const Tensor& input) {
        return b.lead_lag("lead1", b.lead_lag("lead", input, b("tc"), b("tb")), b("tc1"), b("tb1"));
      },
      {b("vamin"), b("vamax")}, late - relief(now));
  return b.limit(
      "efd", regulator,
      {fed_limit(b("vrmin"), now), fed_limit(b("vrmax"), now) - b("kc") * now.field_current});
}

/// |KP V + j (KI + KP XL) I| with a complex KP, through the rectifier.
Tensor compound_source(const Blocks& b, const Signals& at) {
  const Phasor kp{b("kp") * (b("thetap") * kDegree).cos(), b("kp") * (b("thetap") * kDegree).sin()};
  const Phasor by_current{-kp.im * b("xl"), b("ki") + kp.re * b("xl")};
  const auto source = kp * at.terminal + by_current * at.current;
  return at::minimum(rectified(source.magnitude(), b("kc") * at.field_current), b("vbmax"));
}

Tensor esst3a(Blocks& b, const Signals& now, const Signals& rest) {
  const auto inner_feedback = [&](const Tensor& field) {
    return at::minimum(b("kg") * field, b("vgmax"));
  };
  const auto rest_source = compound_source(b, rest);
  b.refuse(rest_source <= 0, "KP, KI, KC and VBMAX leave the exciter without a supply");
  const auto rest_firing = rest.field / rest_source;
  const auto field = compound_source(b, now) * b.state("vm", rest_firing);
  const auto rest_regulator = rest_firing / b.positive("km") + inner_feedback(rest.field);
  const auto error = b.limit("vi", voltage_error(b, now, rest, rest_regulator / b.positive("ka")),
                             {b("vimin"), b("vimax")});
  const auto regulator = b.limited_lag("vr", b("ka") * b.lead_lag("lead", error, b("tc"), b("tb")),
                                       b("ta"), {b("vrmin"), b("vrmax")});
  b.limited_lag("vm", b("km") * (regulator - inner_feedback(field)), b.positive("tm"),
                {b("vmmin"), b("vmmax")});
  return field;
}

constexpr auto kExciter = PlantRole::Exciter;
constexpr auto kDcFields = "tr ka ta tb tc vrmax vrmin ke te kf tf #switch e1 se1 e2 se2";

constexpr std::array<ModelKind, 10> kExciterKinds{
    {{"sexs", kExciter, "ta_tb tb k te emin emax", sexs},
     {"ieeet1", kExciter, "tr ka ta vrmax vrmin ke te kf tf #switch e1 se1 e2 se2",
      dc_exciter<DcExciter{.has_lead_lag = false}>},
     {"ieeex1", kExciter, kDcFields, dc_exciter<DcExciter{}>},
     {"exdc2", kExciter, kDcFields, dc_exciter<DcExciter{.follows_speed = true}>},
     {"esdc2a", kExciter, kDcFields, dc_exciter<DcExciter{.is_fed_from_terminal = true}>},
     {"exst1", kExciter, "tr vimax vimin tc tb ka ta vrmax vrmin kc kf tf", exst1},
     {"esst1a", kExciter,
      "#uel #vos tr vimax vimin tc tb tc1 tb1 ka ta vamax vamin vrmax vrmin kc kf tf klr ilr",
      esst1a},
     {"esst3a", kExciter,
      "tr vimax vimin km tc tb ka ta vrmax vrmin kg kp ki vbmax kc xl vgmax thetap tm vmmax vmmin",
      esst3a},
     {"exac1", kExciter, "tr tb tc ka ta vrmax vrmin te kf tf kc kd ke e1 se1 e2 se2",
      ac_exciter<false>},
     {"esac1a", kExciter, "tr tb tc ka ta vamax vamin te kf tf kc kd ke e1 se1 e2 se2 vrmax vrmin",
      ac_exciter<true>}}};

}  // namespace

std::span<const ModelKind> exciter_kinds() { return kExciterKinds; }

}  // namespace odeon::grid
