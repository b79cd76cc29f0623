// Turbines and their governors, after the block diagrams of the PSS/E model library.
#include <array>

#include "odeon/physics/grid/plants/blocks.h"

namespace odeon::grid {
namespace {

Tensor demand_with_droop(const Blocks& b, const Signals& now, const Signals& rest) {
  return rest.p_mech - now.speed * b.positive("r").reciprocal();
}

Tensor tgov1(Blocks& b, const Signals& now, const Signals& rest) {
  const auto valve =
      b.limited_lag("valve", demand_with_droop(b, now, rest), b("t1"), {b("vmin"), b("vmax")});
  return b.lead_lag("reheater", valve, b("t2"), b("t3")) - b("dt") * now.speed;
}

Tensor gast(Blocks& b, const Signals& now, const Signals& rest) {
  const auto hottest = b("at") + b("kt") * (b("at") - b.state("exhaust", rest.p_mech));
  const auto demand = b.limit("load", demand_with_droop(b, now, rest), {.high = hottest});
  const auto fuel =
      b.lag("fuel", b.limited_lag("valve", demand, b("t1"), {b("vmin"), b("vmax")}), b("t2"));
  b.lag("exhaust", fuel, b.positive("t3"));
  return fuel - b("dturb") * now.speed;
}

/// On one shaft, K2, K4, K6 and K8 have no machine to drive.
Tensor ieeeg1(Blocks& b, const Signals& now, const Signals& rest) {
  const auto total = b("k1") + b("k3") + b("k5") + b("k7");
  b.refuse(total <= 0, "K1 + K3 + K5 + K7 must be positive");
  const auto rest_valve = rest.p_mech / total;
  auto steam = b.state("valve", rest_valve);
  const auto demand = rest_valve - b("k") * b.lead_lag("lead", now.speed, b("t2"), b("t1"));
  const auto pace =
      b.limit("pace", (demand - steam) * b.positive("t3").reciprocal(), {b("uc"), b("uo")});
  b.set_limited_rate("valve", pace, {b("pmin"), b("pmax")});
  auto power = at::zeros_like(steam);
  for (const auto& [stage, time, share] : {std::array{"chest", "t4", "k1"},
                                           {"reheater", "t5", "k3"},
                                           {"crossover", "t6", "k5"},
                                           {"last_stage", "t7", "k7"}}) {
    steam = b.lag(stage, steam, b(time));
    if (!b.is_zero(b(share))) power = power + b(share) * steam;
  }
  return power;
}

std::string second_shaft(std::span<const double> values, double /*bus*/) {
  return values[0] == 0 ? "" : "a second shaft";
}

Tensor hygov(Blocks& b, const Signals& now, const Signals& rest) {
  // The head is singular at a closed gate.
  constexpr double kNarrowestGate = 0.01;
  const auto rest_gate = rest.p_mech / b.positive("at") + b("qnl");
  const auto desired = b.state("desired_gate", rest_gate);
  const auto error = b("r") * (rest_gate - desired) - now.speed;
  const auto filtered = b.lag("error", error, b.positive("tf"));
  const auto pace = (b.rate_of("error") + filtered / b.positive("tr")) / b.positive("r_temporary");
  b.set_limited_rate("desired_gate", b.limit("pace", pace, {-b("velm"), b("velm")}),
                     {b("gmin"), b("gmax")});
  const auto gate = b.lag("gate", desired, b("tg")).clamp_min(kNarrowestGate);
  const auto flow = b.state("flow", gate);
  const auto head = (flow / gate).square();
  b.set_rate("flow", (1 - head) * b.positive("tw").reciprocal());
  return b("at") * head * (flow - b("qnl")) - b("dturb") * gate * now.speed;
}

constexpr auto kGovernor = PlantRole::Governor;

constexpr std::array<ModelKind, 4> kGovernorKinds{
    {{"tgov1", kGovernor, "r t1 vmax vmin t2 t3 dt", tgov1},
     {"gast", kGovernor, "r t1 t2 t3 at kt vmax vmin dturb", gast},
     {"ieeeg1", kGovernor,
      "#jbus #m k t1 t2 t3 uo uc pmax pmin t4 k1 #k2 t5 k3 #k4 t6 k5 #k6 t7 k7 #k8", ieeeg1,
      nullptr, second_shaft},
     {"hygov", kGovernor, "r r_temporary tr tf tg velm gmax gmin tw at dturb qnl", hygov}}};

}  // namespace

std::span<const ModelKind> governor_kinds() { return kGovernorKinds; }

}  // namespace odeon::grid
