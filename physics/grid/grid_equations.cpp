#include "odeon/physics/grid/grid_equations.h"

#include "odeon/core/compile/step.h"

namespace odeon::grid {
namespace {

/// Substitutions that find how fast the algebraic variables change. Each takes off most of the
/// error.
constexpr int kRateSubstitutions = 12;

Phasor columns_of(const Phasor& value, int64_t first, int64_t count) {
  return {value.re.narrow(1, first, count), value.im.narrow(1, first, count)};
}

Tensor at_buses(const std::vector<double>& values, const std::vector<size_t>& buses) {
  std::vector<double> chosen;
  for (const auto bus : buses) chosen.push_back(values[bus]);
  return to_tensor(chosen, {1, -1});
}

}  // namespace

GridEquations::GridEquations(const GridParts& parts, NamedValues values, bool may_rest)
    : parts_(parts),
      values_(std::move(values)),
      may_rest_(may_rest),
      plants_(parts.plants, values_, values_("delta").size(0)),
      emf_(plants_.leave_rest()) {
  auto sources = emf_;
  if (parts.plants.has_free_reactance()) sources = sources - unpacked(values_(kReactanceDrop));
  if (!parts.dynamic_loads.empty()) {
    const auto drawn = unpacked(values_(kLoadCurrent));
    sources = {at::cat({sources.re, drawn.re}, 1), at::cat({sources.im, drawn.im}, 1)};
  }
  sources_ = packed(sources);
  const auto answer = unpacked(through(&NetworkTensors::ports, sources_));
  const auto machines = emf_.re.size(1);
  currents_ = columns_of(answer, 0, machines);
  load_voltages_ = columns_of(answer, machines, std::ssize(parts.dynamic_loads));
  plants_.connect(currents_);
}

Tensor GridEquations::through(Tensor NetworkTensors::* matrix, const Tensor& columns) const {
  const auto of = [&](size_t network) {
    return at::linear(columns, parts_.networks[network].*matrix);
  };
  const auto fault = values_("fault");
  if (parts_.is_held) return may_rest_ ? at::where(fault == kNeverDisturbed, of(0), of(1)) : of(1);
  const auto started = values_("t") >= values_("fault_start");
  const auto cleared = values_("t") >= values_("fault_start") + values_("duration");
  auto product = of(0);
  for (size_t listed = 1; 2 * listed < parts_.networks.size(); ++listed) {
    product = at::where(started & (fault == static_cast<int64_t>(listed)),
                        at::where(cleared, of(2 * listed), of(2 * listed - 1)), product);
  }
  return product;
}

Tensor GridEquations::implied(const std::string& name) const {
  if (name == kReactanceDrop) {
    const auto added = plants_.added_reactance();
    return packed({-added * currents_.im, added * currents_.re});
  }
  const auto admittance = through(&NetworkTensors::loads, at::ones_like(values_("t")));
  return packed(further_load_current(
      load_voltages_, at_buses(parts_.model->flow.magnitudes, parts_.dynamic_loads),
      unpacked(admittance), values_("load_current"), values_("load_power")));
}

PlantsAtPoint& GridEquations::controlled() {
  if (!std::exchange(has_run_controls_, true)) plants_.run_controls();
  return plants_;
}

Tensor GridEquations::rate_of(const std::string& state) {
  if (state == kReactanceDrop || state == kLoadCurrent) return values_(state) - implied(state);
  const auto slip = values_("omega") - 1;
  if (state == "delta") return 2 * std::numbers::pi * parts_.model->grid.frequency * slip;
  if (state != "omega") return controlled().rate_of(state);
  const auto p_elec = emf_.re * currents_.re + emf_.im * currents_.im;
  return (controlled().torque(turbine_power() - values_("damping") * slip) - p_elec) *
         inverse_or_zero(2 * values_("inertia"));
}

Phasor GridEquations::generation() const {
  std::vector<double> ratings;
  for (const auto& machine : parts_.model->machines) ratings.push_back(machine.rating);
  const auto own = plants_.signals().terminal * plants_.signals().current.conjugate();
  const auto rating = to_tensor(ratings, {1, -1});
  return {own.re * rating, own.im * rating};
}

Tensor GridEquations::bus_angle() const {
  const auto& model = *parts_.model;
  const auto expected = at_buses(model.flow.angles, parts_.watched) +
                        (values_("delta") - plants_.rest_angle()).mean(1, true);
  const auto turned = watched_voltages() * Phasor{expected.cos(), -expected.sin()};
  return expected + at::atan2(turned.im, turned.re);
}

Tensor GridEquations::bus_frequency() {
  std::vector<std::string> moving{"delta"};
  for (const auto& state : parts_.plants.states(true)) moving.push_back(state.name);
  std::vector<Tensor> states;
  std::vector<Tensor> rates;
  std::vector<int64_t> sizes;
  for (const auto& name : moving) {
    states.push_back(values_(name));
    rates.push_back(rate_of(name));
    sizes.push_back(states.back().size(1));
  }
  const Variable state(at::cat(states, 1));
  std::map<std::string, Tensor> moved;
  for (size_t i = 0; const auto& part : state.value().split_with_sizes(sizes, 1))
    moved[moving[i++]] = part;
  const auto with_moved = [&](const std::string& name) {
    return moved.contains(name) ? moved.at(name) : values_(name);
  };
  const bool has_drops = parts_.plants.has_free_reactance();
  const bool has_loads = !parts_.dynamic_loads.empty();
  for (int i = 0; (has_drops || has_loads) && i < kRateSubstitutions; ++i) {
    const GridEquations guess(parts_, with_moved, may_rest_);
    if (has_drops) moved[kReactanceDrop] = guess.implied(kReactanceDrop);
    if (has_loads) moved[kLoadCurrent] = guess.implied(kLoadCurrent);
  }
  const auto change = unpacked(state.derivative(
      packed(GridEquations(parts_, with_moved, may_rest_).watched_voltages()), at::cat(rates, 1)));
  const auto voltage = watched_voltages();
  const auto turning = (change * voltage.conjugate()).im /
                       (voltage.re.square() + voltage.im.square()).clamp_min(1e-12);
  return parts_.model->grid.frequency + turning / (2 * std::numbers::pi);
}

}  // namespace odeon::grid
