#include "odeon/physics/grid/plants/plants.h"

#include <algorithm>
#include <numeric>

namespace odeon::grid {
namespace {

std::vector<ModelGroup> groups_of(const DynamicModel& model) {
  std::map<std::pair<PlantRole, std::string_view>, ModelGroup> by_kind;
  for (int64_t i = 0; const auto& machine : model.machines) {
    for (const auto& [role, record] : machine.data.models) {
      auto& group = by_kind[{role, record.kind->name}];
      group.kind = record.kind;
      group.machines.push_back(i);
      group.labels.push_back(model.names[i]);
      group.places.push_back(record.place);
      for (const auto& [field, value] : record.values) group.values[field].push_back(value);
      if (record.kind != &classical_kind()) continue;
      group.values["emf"].push_back(model.emf[i]);
      group.values["xpp"].push_back(machine.data.impedance.imag() * machine.rating);
    }
    ++i;
  }
  std::vector<ModelGroup> groups;
  for (auto& [key, group] : by_kind) groups.push_back(std::move(group));
  return groups;
}

Tensor of_members(const Tensor& all, const ModelGroup& group) {
  if (!all.defined() || all.size(1) == std::ssize(group.machines)) return all;
  return all.index_select(1, to_indices(group.machines));
}

Phasor of_members(const Phasor& all, const ModelGroup& group) {
  return {of_members(all.re, group), of_members(all.im, group)};
}

Signals of_members(Signals all, const ModelGroup& group) {
  for (auto* signal : {&all.speed, &all.terminal.re, &all.terminal.im, &all.current.re,
                       &all.current.im, &all.voltage, &all.field, &all.field_current, &all.p_elec,
                       &all.p_mech, &all.stabiliser, &all.set_point_change})
    *signal = of_members(*signal, group);
  return all;
}

}  // namespace

Plants::Plants(const DynamicModel& model, const BoundValues& bound)
    : groups(groups_of(model)),
      machines_(model.machines),
      synchronous_(2 * std::numbers::pi * model.grid.frequency) {
  for (auto& group : groups) {
    has_windings_ |= group.kind->role == PlantRole::Machine && group.kind != &classical_kind();
    for (const auto& [field, values] : group.values) {
      const bool is_bound = bound.contains(group.full_name(field));
      const bool is_used = std::ranges::count(values, 0) < std::ssize(values) && field != "xpp";
      if (!field.starts_with('#') && (is_bound || is_used)) group.parameters.push_back(field);
      has_free_reactance_ |= is_bound && field == "xpp";
    }
  }
  survey({});
  try {
    if (!bound.empty()) survey(bound);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}, with the values under 'parameters'", error.what()));
  }
}

void Plants::survey(const BoundValues& bound) {
  std::map<std::string, Tensor> values;
  for (const auto& parameter : parameters()) {
    const auto given =
        bound.contains(parameter.name) ? bound.at(parameter.name) : std::vector<double>{};
    const bool fits = given.size() == 1 || given.size() == parameter.labels.size();
    values[parameter.name] =
        to_tensor(fits ? given : parameter.default_value, {1, -1}).expand({1, parameter.size()});
  }
  violations.clear();
  std::vector<Blocks::Survey> surveys(groups.size());
  const PlantsAtPoint surveyed(
      *this, [&](const std::string& name) { return values.at(name); }, 1, surveys);
  for (size_t i = 0; i < groups.size(); ++i) {
    groups[i].states = surveys[i].states;
    std::ranges::copy(surveys[i].violations, std::back_inserter(violations));
  }
}

std::vector<Quantity> Plants::parameters(bool machines_only) const {
  std::vector<Quantity> all;
  for (const auto& group : groups) {
    if (machines_only && group.kind->role != PlantRole::Machine) break;
    for (const auto& field : group.parameters) {
      all.push_back({group.full_name(field), "",
                     fmt::format("{} of {}", upper_case(field), upper_case(group.kind->name)),
                     group.values.at(field), group.labels});
    }
  }
  return all;
}

std::vector<Quantity> Plants::states(bool machines_only) const {
  std::vector<Quantity> all;
  for (const auto& group : groups) {
    if (machines_only && group.kind->role != PlantRole::Machine) break;
    for (const auto& state : group.states) {
      all.push_back({group.full_name(state),
                     "pu",
                     "a state of " + upper_case(group.kind->name),
                     {},
                     group.labels});
    }
  }
  return all;
}

PlantsAtPoint::PlantsAtPoint(const Plants& plants, NamedValues values, int64_t batch,
                             std::span<Blocks::Survey> surveys)
    : plants_(plants),
      values_(std::move(values)),
      batch_(batch),
      none_(at::zeros({batch, std::ssize(plants.machines_)}, at::kDouble)) {
  for (size_t i = 0; const auto& group : plants.groups)
    blocks_.emplace_back(group, values_, surveys.empty() ? nullptr : &surveys[i++]);
  const Phasor current{of_machines([](const Machine& m) { return m.current.real() / m.rating; }),
                       of_machines([](const Machine& m) { return m.current.imag() / m.rating; })};
  operating_ = {{of_machines([](const Machine& m) { return m.emf.real(); }),
                 of_machines([](const Machine& m) { return m.emf.imag(); })},
                current};
  if (plants.has_free_reactance()) {
    const auto added = added_reactance() * of_machines(&Machine::rating);
    operating_.emf = operating_.emf + Phasor{none_, added} * current;
  }
  run_windings();
  const auto angle = joined([&](size_t i) { return windings_[i].rest_angle; });
  rest_angle_ = angle + of_machines(&Machine::bus_angle);
  rest_ = {.speed = none_,
           .stabiliser = none_,
           .set_point_change = none_,
           .synchronous = plants.synchronous_};
  measure(to_rotor(current, angle), rest_);
  rest_.field = rest_.field_current;
  rest_.p_mech = rest_.p_elec;
  if (surveys.empty()) return;
  drive_windings(rest_);
  for (auto i = windings_.size(); i < blocks_.size(); ++i) control_at_rest(i);
}

Tensor PlantsAtPoint::of_machines(const std::function<double(const Machine&)>& value) const {
  std::vector<double> values;
  std::ranges::transform(plants_.machines_, std::back_inserter(values), value);
  return to_tensor(values, {1, -1});
}

Tensor PlantsAtPoint::joined(const std::function<Tensor(size_t)>& of_group, PlantRole role) const {
  std::vector parts{none_};
  std::vector<int64_t> columns(none_.size(1));
  std::ranges::iota(columns, 0);
  auto next = none_.size(1);
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const auto& members = plants_.groups[i].machines;
    const auto part = plants_.groups[i].kind->role == role ? of_group(i) : Tensor();
    if (!part.defined()) continue;
    parts.push_back(part.expand({batch_, std::ssize(members)}));
    if (members.size() == columns.size()) return parts.back();
    for (const auto machine : members) columns[machine] = next++;
  }
  return parts.size() == 1 ? parts[0] : at::cat(parts, 1).index_select(1, to_indices(columns));
}

Tensor PlantsAtPoint::added_reactance() const {
  return joined([&](size_t i) { return blocks_[i]("xpp") - blocks_[i].as_in_file("xpp"); }) /
         of_machines(&Machine::rating);
}

void PlantsAtPoint::run_windings() {
  windings_.clear();
  for (size_t i = 0; const auto& group : plants_.groups) {
    if (group.kind->role != PlantRole::Machine) break;
    windings_.push_back(group.kind->windings(
        blocks_[i++], {of_members(operating_.emf, group), of_members(operating_.current, group)}));
  }
  emf_ = {joined([&](size_t i) { return windings_[i].emf.re; }),
          joined([&](size_t i) { return windings_[i].emf.im; })};
}

void PlantsAtPoint::measure(const Phasor& current, Signals& signals) const {
  const Phasor impedance{
      of_machines([](const Machine& m) { return m.data.impedance.real() * m.rating; }),
      joined([&](size_t i) { return blocks_[i]("xpp"); })};
  signals.current = current;
  signals.terminal = emf_ - impedance * current;
  signals.voltage = signals.terminal.magnitude();
  signals.p_elec = emf_.re * current.re + emf_.im * current.im;
  signals.field_current = joined([&](size_t i) {
    const auto& of_current = windings_[i].field_current;
    return of_current ? of_current(of_members(current, plants_.groups[i])) : Tensor();
  });
}

void PlantsAtPoint::drive_windings(const Signals& signals) const {
  for (size_t i = 0; const auto& windings : windings_) {
    const auto& group = plants_.groups[i++];
    if (windings.drive)
      windings.drive(of_members(signals.current, group), of_members(signals.field, group));
  }
}

Tensor PlantsAtPoint::control_at_rest(size_t group) {
  const auto rest = of_members(rest_, plants_.groups[group]);
  return plants_.groups[group].kind->control(blocks_[group], rest, rest);
}

Tensor PlantsAtPoint::rest_state(const std::string& name) {
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const auto& group = plants_.groups[i];
    for (const auto& state : group.states) {
      if (group.full_name(state) != name) continue;
      if (i >= windings_.size()) control_at_rest(i);
      return blocks_[i].rest_of(state).expand({batch_, std::ssize(group.machines)});
    }
  }
  return rest_angle_;
}

Phasor PlantsAtPoint::leave_rest() {
  for (size_t i = 0; i < windings_.size(); ++i) blocks_[i].leave_rest();
  run_windings();
  return to_network(emf_, values_("delta"));
}

void PlantsAtPoint::connect(const Phasor& currents) {
  const auto to_own_base = of_machines([](const Machine& m) { return 1 / m.rating; });
  now_ = rest_;
  measure(to_rotor({currents.re * to_own_base, currents.im * to_own_base}, values_("delta")), now_);
}

void PlantsAtPoint::run_controls() {
  // Gives the control's output less that at rest, which is then zero to the bit.
  const auto change = [&](size_t i) {
    const auto& group = plants_.groups[i];
    const auto at_rest = control_at_rest(i);
    blocks_[i].leave_rest();
    return group.kind->control(blocks_[i], of_members(now_, group), of_members(rest_, group)) -
           at_rest;
  };
  now_.speed = values_("omega") - 1;
  governed_ = joined(change, PlantRole::Governor);
  now_.p_mech = rest_.p_mech + governed_;
  if (!plants_.has_windings()) return;
  now_.stabiliser = joined(change, PlantRole::Stabiliser);
  now_.set_point_change = values_("v_ref_change");
  now_.field = rest_.field + values_("efd_change") + joined(change, PlantRole::Exciter);
  drive_windings(now_);
}

Tensor PlantsAtPoint::governed_power() const { return governed_ * of_machines(&Machine::rating); }

Tensor PlantsAtPoint::torque(const Tensor& power) const {
  if (std::ranges::none_of(windings_, &Windings::divides_by_speed)) return power;
  return power / (1 + joined([&](size_t i) {
                    return windings_[i].divides_by_speed ? of_members(now_.speed, plants_.groups[i])
                                                         : Tensor();
                  }));
}

Tensor PlantsAtPoint::rate_of(const std::string& name) const {
  for (size_t i = 0; const auto& group : plants_.groups) {
    for (const auto& state : group.states) {
      if (group.full_name(state) == name)
        return blocks_[i].rate_of(state).expand({batch_, std::ssize(group.machines)});
    }
    ++i;
  }
  throw std::logic_error("no model has the state " + name);
}

}  // namespace odeon::grid
