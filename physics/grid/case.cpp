#include "odeon/physics/grid/case.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "odeon/physics/grid/converter_control.h"
#include "odeon/physics/grid/matpower.h"
#include "odeon/physics/grid/raw.h"

namespace odeon::grid {
namespace {

constexpr double kTieReactance = 1e-7;
constexpr size_t kListedNames = 8;

}  // namespace

Branch::Branch(std::vector<size_t> its_buses, std::string its_circuit)
    : buses(std::move(its_buses)),
      circuit(std::move(its_circuit)),
      admittance(buses.size() * buses.size()),
      shifts(buses.size()) {}

void Branch::join(size_t i, size_t j, Complex series, Complex ratio_i, Complex ratio_j) {
  shifts[i] = std::arg(ratio_i);
  shifts[j] = std::arg(ratio_j);
  ground(i, series / std::norm(ratio_i));
  ground(j, series / std::norm(ratio_j));
  admittance[i * buses.size() + j] -= series / (std::conj(ratio_i) * ratio_j);
  admittance[j * buses.size() + i] -= series / (std::conj(ratio_j) * ratio_i);
}

void Case::add_bus(int64_t number, int64_t kind, double base_kv, double magnitude, double degrees,
                   const Place& at) {
  at.require(buses.size() < kMostBuses, "a case has at most {} buses", kMostBuses);
  at.require(number > 0, "a bus number must be positive, got {}", number);
  at.require(kind >= 1 && kind <= 4, "a bus type must be 1, 2, 3 or 4, got {}", kind);
  at.require(positions_.try_emplace(number, buses.size()).second, "bus {} is defined twice",
             number);
  buses.push_back({.number = number,
                   .kind = static_cast<Bus::Kind>(kind),
                   .base_kv = base_kv,
                   .voltage = std::polar(magnitude > 0 ? magnitude : 1, degrees * kDegree),
                   .place = at});
}

void Case::add_dc_line(const std::string& name, const std::vector<DcTerminal>& terminals) {
  for (const auto& terminal : terminals) {
    if (buses[terminal.bus].kind != Bus::Kind::Isolated) continue;
    notes.push_back(fmt::format("left out DC line {}, since bus {} is out of service",
                                excerpt(name), buses[terminal.bus].number));
    return;
  }
  std::vector<std::string> flows;
  for (const auto& [bus, drawn, control] : terminals) {
    buses[bus].power += drawn;
    dc_buses_.push_back(bus);
    if (control) converters.push_back(*control);
    flows.push_back(fmt::format("{:.5g} MW {} bus {}", std::abs(drawn.real()) * base_mva,
                                drawn.real() < 0 ? "into" : "from", buses[bus].number));
  }
  dc_lines_.push_back(fmt::format("{} ({})", excerpt(name), fmt::join(flows, ", ")));
}

size_t Case::find_bus(int64_t number, const Place& at) const {
  const auto found = positions_.find(number);
  at.require(found != positions_.end(), "the case has no bus {} in service", number);
  return found->second;
}

size_t Case::find_branch(int64_t from, int64_t to, const std::string& circuit,
                         const Place& at) const {
  const auto first = find_bus(from, at);
  const auto second = find_bus(to, at);
  std::vector<std::string> circuits;
  std::vector<size_t> found;
  for (size_t i = 0; i < branches.size() && first != second; ++i) {
    const auto& branch = branches[i];
    if (!std::ranges::contains(branch.buses, first) || !std::ranges::contains(branch.buses, second))
      continue;
    circuits.push_back("'" + excerpt(branch.circuit) + "'");
    if (lower_case(branch.circuit) == lower_case(circuit)) found.push_back(i);
  }
  at.require(!circuits.empty(), "no branch in service joins buses {} and {}", from, to);
  at.require(found.size() == 1, "{} branches from bus {} to {} are circuit '{}'; in service are {}",
             found.size(), from, to, excerpt(circuit), some_of(circuits));
  return found[0];
}

Complex Case::series_admittance(Complex impedance, const Place& at) {
  at.require(std::isfinite(std::abs(impedance)), "the impedance is not a finite number");
  if (std::abs(impedance) >= kTieReactance) return 1.0 / impedance;
  ++ties_;
  return 1.0 / Complex(0, kTieReactance);
}

std::vector<size_t> Case::islands(std::optional<size_t> opened) const {
  std::vector<size_t> first(buses.size());
  std::ranges::iota(first, 0);
  const auto root = [&](size_t bus) {
    while (first[bus] != bus) bus = first[bus] = first[first[bus]];
    return bus;
  };
  for (size_t i = 0; i < branches.size(); ++i) {
    if (i == opened) continue;
    for (const auto bus : branches[i].buses) {
      const auto [low, high] = std::minmax({root(bus), root(branches[i].buses[0])});
      first[high] = low;
    }
  }
  for (size_t bus = 0; bus < first.size(); ++bus) first[bus] = root(bus);
  return first;
}

void Case::keep_buses(const std::vector<bool>& kept) {
  std::vector<size_t> moved_to;
  std::vector<std::string> dropped;
  positions_.clear();
  for (size_t i = 0; auto& bus : std::exchange(buses, {})) {
    moved_to.push_back(buses.size());
    if (kept[i++]) {
      positions_[bus.number] = buses.size();
      buses.push_back(std::move(bus));
    } else {
      dropped.push_back(std::to_string(bus.number));
    }
  }
  if (!dropped.empty())
    notes.push_back("left out buses that nothing supplies: " + some_of(dropped));
  std::erase_if(branches, [&](const Branch& branch) { return !kept[branch.buses[0]]; });
  for (auto& branch : branches) {
    for (auto& bus : branch.buses) bus = moved_to[bus];
  }
  for (auto* units : {&generators, &converters}) {
    std::erase_if(*units, [&](const Generator& unit) { return !kept[unit.bus]; });
    for (auto& unit : *units) {
      unit.bus = moved_to[unit.bus];
      if (unit.held_bus) unit.held_bus = moved_to[*unit.held_bus];
    }
  }
}

void Case::check_generators(const std::vector<size_t>& island) const {
  std::set<std::pair<size_t, std::string>> names;
  for (const auto& generator : generators) {
    const auto& at = generator.place;
    at.require(names.emplace(generator.bus, lower_case(generator.id)).second,
               "bus {} has two generators '{}'", buses[generator.bus].number,
               excerpt(generator.id));
    at.require(generator.set_point > 0 && generator.rating > 0 && generator.share > 0,
               "a generator's voltage set point, MVA base and RMPCT must be positive");
    at.require(island[generator.held_bus.value_or(generator.bus)] == island[generator.bus],
               "the generator holds the voltage of a bus that it is not connected with");
  }
  for (const auto& converter : converters) {
    converter.place.require(converter.set_point > 0 && converter.share > 0,
                            "a converter's voltage set point and RMPCT must be positive");
    converter.place.require(
        island[converter.held_bus.value_or(converter.bus)] == island[converter.bus],
        "the converter holds the voltage of a bus that it is not connected with");
  }
}

/// An island gets a new slack if its own has no generator, or if it hangs on a DC line without one.
void Case::replace_slacks(const std::vector<size_t>& island, NewSlack choice) {
  std::vector<bool> generates(buses.size());
  std::vector<double> ratings(buses.size());
  for (const auto& generator : generators) {
    generates[generator.bus] = true;
    if (generator.held_bus) ratings[generator.bus] += generator.rating;
  }
  std::map<size_t, std::string> reasons;
  for (const auto bus : dc_buses_)
    reasons[island[bus]] = "its island has none, and is joined to the rest only by DC";
  std::vector<bool> has_slack(buses.size());
  std::vector<size_t> idle;
  std::map<size_t, size_t> successors;
  for (size_t i = 0; i < buses.size(); ++i) {
    if (buses[i].kind == Bus::Kind::Generator && ratings[i] > 0) {
      auto& best = successors.try_emplace(island[i], i).first->second;
      if (choice == NewSlack::Largest && ratings[i] > ratings[best]) best = i;
    }
    if (buses[i].kind != Bus::Kind::Slack) continue;
    if (generates[i]) {
      has_slack[island[i]] = true;
    } else {
      idle.push_back(i);
    }
  }
  for (const auto i : idle) {
    buses[i].kind = Bus::Kind::Load;
    const auto reason =
        fmt::format("the slack bus {} has no generator in service", buses[i].number);
    if (has_slack[island[i]] || !successors.contains(island[i]))
      notes.push_back(reason + ", so it is an ordinary bus");
    reasons[island[i]] = reason;
  }
  for (const auto& [first, reason] : reasons) {
    if (has_slack[first] || !successors.contains(first)) continue;
    auto& successor = buses[successors[first]];
    successor.kind = Bus::Kind::Slack;
    notes.push_back(fmt::format("made bus {} a slack, since {}", successor.number, reason));
  }
  if (!idle.empty() && !std::ranges::contains(buses, Bus::Kind::Slack, &Bus::kind)) {
    buses[idle[0]].place.fail(
        "the slack bus {} has no generator in service, and nor has any bus of type 2 that it is "
        "connected with",
        buses[idle[0]].number);
  }
}

void Case::finish(NewSlack choice) {
  place.require(base_mva > 0 && frequency > 0, "the base power and frequency must be positive");
  const auto is_isolated = [&](size_t bus) { return buses[bus].kind == Bus::Kind::Isolated; };
  std::erase_if(branches, [&](const Branch& branch) {
    return std::ranges::any_of(branch.buses, is_isolated);
  });
  const auto island = islands();
  check_generators(island);
  place.require(std::ranges::contains(buses, Bus::Kind::Slack, &Bus::kind),
                "has no slack bus, of type 3");
  if (!dc_lines_.empty()) notes.push_back("took DC lines as fixed loads: " + some_of(dc_lines_));
  replace_slacks(island, choice);
  std::vector<bool> generates(buses.size());
  for (const auto& generator : generators) generates[generator.bus] = true;
  std::vector<bool> has_slack(buses.size());
  for (size_t i = 0; i < buses.size(); ++i) {
    if (buses[i].kind == Bus::Kind::Slack) has_slack[island[i]] = true;
  }
  std::vector<bool> has_dc(buses.size());
  for (const auto bus : std::exchange(dc_buses_, {})) {
    if (!has_slack[island[bus]] && !has_dc[island[bus]])
      notes.push_back(fmt::format(
          "left out the island of bus {}, where no generator holds a voltage; the other ends of "
          "its DC lines keep their power",
          buses[bus].number));
    has_dc[island[bus]] = true;
  }
  std::vector<bool> kept;
  for (size_t i = 0; const auto& bus : buses) {
    kept.push_back(has_slack[island[i]]);
    const bool is_empty = !generates[i] && bus.power == 0.0 && bus.current == 0.0;
    bus.place.require(
        kept[i] || is_isolated(i) || is_empty || has_dc[island[i]],
        "bus {} has load or generation, but no path to a slack bus with a generator; give its "
        "island one, or make its buses type 4",
        bus.number);
    ++i;
  }
  keep_buses(kept);
  if (ties_ > 0)
    notes.push_back(fmt::format("gave a reactance of {:g} pu to {} branch(es) with less",
                                kTieReactance, ties_));
}

Case read_case(const std::filesystem::path& file) {
  const bool is_matpower = lower_case(file.extension().string()) == ".m";
  auto read = is_matpower ? read_matpower(file) : read_raw(file);
  read.finish(is_matpower ? Case::NewSlack::First : Case::NewSlack::Largest);
  settle_converters(read);
  return read;
}

std::string some_of(const std::vector<std::string>& names) {
  const auto listed = fmt::format("{}", fmt::join(names | std::views::take(kListedNames), ", "));
  return names.size() <= kListedNames
             ? listed
             : fmt::format("{} and {} more", listed, names.size() - kListedNames);
}

}  // namespace odeon::grid
