// Power system stabilisers, after the block diagrams of the PSS/E model library.
#include <array>

#include "odeon/physics/grid/plants/blocks.h"

namespace odeon::grid {
namespace {

/// The codes of a stabiliser's input.
enum InputCode : uint8_t { kSpeed = 1, kFrequency, kPower, kAcceleration, kVoltage, kVoltageRate };

/// Derivatives are measured through a lag of this many seconds.
constexpr double kMeasuringTime = 0.02;
/// A cut-out acts over this much voltage, so that it is no event.
constexpr double kCutOutWidth = 0.002;

/// The rotor's speed, plus that at which the terminal voltage turns away from the rotor.
Tensor terminal_frequency(Blocks& b, const Signals& now) {
  const auto time = at::full({1, 1}, kMeasuringTime, at::kDouble);
  const Phasor seen{b.lag("seen_d", now.terminal.re, time), b.lag("seen_q", now.terminal.im, time)};
  const auto turning = (seen.re * now.terminal.im - seen.im * now.terminal.re) /
                       (seen.re.square() + seen.im.square()).clamp_min(1e-4);
  return now.speed + turning / (kMeasuringTime * now.synchronous);
}

/// How far the signal that `code` chooses has moved from rest.
Tensor stabiliser_input(Blocks& b, const std::string& code, const Signals& now,
                        const Signals& rest) {
  auto input = at::zeros_like(now.speed);
  const auto offer = [&](InputCode offered, const std::function<Tensor()>& signal) {
    const auto is_chosen = b.has_code(code, offered);
    if (!b.is_zero(is_chosen)) input = input + is_chosen * signal();
  };
  offer(kSpeed, [&] { return now.speed; });
  offer(kFrequency, [&] { return terminal_frequency(b, now); });
  offer(kPower, [&] { return now.p_elec - rest.p_elec; });
  offer(kAcceleration, [&] { return now.p_mech - now.p_elec; });
  offer(kVoltage, [&] { return now.voltage - rest.voltage; });
  offer(kVoltageRate, [&] {
    const auto time = at::full({1, 1}, kMeasuringTime, at::kDouble);
    return b.washout("seen_voltage", now.voltage, at::ones_like(time), time);
  });
  return input;
}

std::string lacking_input(double code, double remote_bus, double bus) {
  const auto is = [&](int known) { return code == known; };
  const bool reads_bus = is(kFrequency) || is(kVoltage) || is(kVoltageRate);
  if (!reads_bus && !is(0) && !is(kSpeed) && !is(kPower) && !is(kAcceleration))
    return "an unknown input code";
  return reads_bus && remote_bus != 0 && remote_bus != bus ? "an input from a remote bus" : "";
}

/// s gain / (1 + s time), where a gain of zero leaves only the lag.
Tensor washout_or_lag(Blocks& b, const Tensor& input, const Tensor& gain, const Tensor& time) {
  const auto lagged = b.lag("washout", input, time);
  const auto washed = gain * inverse_or_zero(time) * (input - lagged);
  return at::where(gain * time == 0, lagged, washed);
}

/// Within its limits, and zero while the voltage is beyond a cut-out that is not zero.
Tensor stabiliser_output(Blocks& b, const Tensor& signal, const Tensor& voltage) {
  auto output = b.limit("vs", signal, {b("lsmin"), b("lsmax")});
  for (const auto& [field, side] : {std::pair("vcu", -1.0), std::pair("vcl", 1.0)}) {
    if (b.is_zero(b(field))) continue;
    const auto passes = (0.5 + side * (voltage - b(field)) / kCutOutWidth).clamp(0, 1);
    output = output * at::where(b(field) == 0, 1, passes);
  }
  return output;
}

/// A signal with as many of its derivatives as filters have made known.
struct Filtered {
  Tensor value, rate, acceleration;
};

/// 1 / (1 + a1 s + a2 s^2), of any order up to two.
Filtered low_pass(Blocks& b, const std::string& name, const Filtered& input, const Tensor& a1,
                  const Tensor& a2) {
  if (b.is_zero(a1) && b.is_zero(a2)) return input;
  const auto value = b.state(name, input.value);
  const auto slope = (input.value - value) * inverse_or_zero(a1);
  Filtered output{
      at::where(a1 == 0, input.value, value), at::where(a1 == 0, input.rate, slope),
      at::where(a1 == 0, input.acceleration, (input.rate - slope) * inverse_or_zero(a1))};
  b.set_rate(name, slope);
  if (b.is_zero(a2)) return output;
  const auto rate = b.state(name + "_rate", at::zeros_like(value));
  const auto acceleration = (input.value - value - a1 * rate) * inverse_or_zero(a2);
  b.set_rate(name, at::where(a2 == 0, slope, rate));
  b.set_rate(name + "_rate", acceleration);
  return {at::where(a2 == 0, output.value, value), at::where(a2 == 0, output.rate, rate),
          at::where(a2 == 0, output.acceleration, acceleration)};
}

Tensor ieeest(Blocks& b, const Signals& now, const Signals& rest) {
  const auto order = [&](const char* first, const char* second) {
    return at::where(b(second) != 0, 2, (b(first) != 0).to(at::kDouble));
  };
  const auto poles = order("a1", "a2") + order("a3", "a4");
  b.refuse((poles > 0) & (order("a5", "a6") > poles), "the filter has more zeros than poles");
  const auto input = stabiliser_input(b, "#ics", now, rest);
  const auto none = at::zeros_like(input);
  const auto [value, rate, acceleration] =
      low_pass(b, "filter2", low_pass(b, "filter1", {input, none, none}, b("a1"), b("a2")), b("a3"),
               b("a4"));
  auto signal = value;
  if (!b.is_zero(b("a5")) || !b.is_zero(b("a6")))
    signal = signal + b("a5") * rate + b("a6") * acceleration;
  signal = b.lead_lag("lead1", signal, b("t1"), b("t2"));
  signal = b.lead_lag("lead2", signal, b("t3"), b("t4"));
  return stabiliser_output(b, washout_or_lag(b, b("ks") * signal, b("t5"), b("t6")), now.voltage);
}

/// Its cut-outs count from the voltage at rest.
Tensor st2cut(Blocks& b, const Signals& now, const Signals& rest) {
  auto signal = b.lag("input1", b("k1") * stabiliser_input(b, "#ics1", now, rest), b("t1"));
  signal = signal + b.lag("input2", b("k2") * stabiliser_input(b, "#ics2", now, rest), b("t2"));
  signal = washout_or_lag(b, signal, b("t3"), b("t4"));
  signal = b.lead_lag("lead1", signal, b("t5"), b("t6"));
  signal = b.lead_lag("lead2", signal, b("t7"), b("t8"));
  signal = b.lead_lag("lead3", signal, b("t9"), b("t10"));
  return stabiliser_output(b, signal, now.voltage - rest.voltage);
}

std::string lacking_one_input(std::span<const double> values, double bus) {
  return lacking_input(values[0], values[1], bus);
}

std::string lacking_either_input(std::span<const double> values, double bus) {
  auto first = lacking_one_input(values, bus);
  return first.empty() ? lacking_one_input(values.subspan(2), bus) : first;
}

constexpr std::array<ModelKind, 2> kStabiliserKinds{
    {{"ieeest", PlantRole::Stabiliser,
      "#ics #ib a1 a2 a3 a4 a5 a6 t1 t2 t3 t4 t5 t6 ks lsmax lsmin vcu vcl", ieeest, nullptr,
      lacking_one_input},
     {"st2cut", PlantRole::Stabiliser,
      "#ics1 #ib1 #ics2 #ib2 k1 k2 t1 t2 t3 t4 t5 t6 t7 t8 t9 t10 lsmax lsmin vcu vcl", st2cut,
      nullptr, lacking_either_input}}};

}  // namespace

std::span<const ModelKind> stabiliser_kinds() { return kStabiliserKinds; }

}  // namespace odeon::grid
