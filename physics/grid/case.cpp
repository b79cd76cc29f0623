#include "odeon/physics/grid/case.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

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
      admittance(buses.size() * buses.size()) {}

void Branch::join(size_t i, size_t j, Complex series, Complex ratio_i, Complex ratio_j) {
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
  std::erase_if(generators, [&](const Generator& generator) { return !kept[generator.bus]; });
  for (auto& branch : branches) {
    for (auto& bus : branch.buses) bus = moved_to[bus];
  }
  for (auto& generator : generators) {
    generator.bus = moved_to[generator.bus];
    if (generator.held_bus) generator.held_bus = moved_to[*generator.held_bus];
  }
}

void Case::finish() {
  place.require(base_mva > 0 && frequency > 0, "the base power and frequency must be positive");
  const auto is_isolated = [&](size_t bus) { return buses[bus].kind == Bus::Kind::Isolated; };
  std::erase_if(branches, [&](const Branch& branch) {
    return std::ranges::any_of(branch.buses, is_isolated);
  });
  const auto island = islands();
  std::set<std::pair<size_t, std::string>> names;
  std::vector<bool> generates(buses.size());
  for (const auto& generator : generators) {
    const auto& at = generator.place;
    at.require(names.emplace(generator.bus, lower_case(generator.id)).second,
               "bus {} has two generators '{}'", buses[generator.bus].number,
               excerpt(generator.id));
    at.require(generator.set_point > 0 && generator.rating > 0 && generator.share > 0,
               "a generator's voltage set point, MVA base and RMPCT must be positive");
    at.require(island[generator.held_bus.value_or(generator.bus)] == island[generator.bus],
               "the generator holds the voltage of a bus that it is not connected with");
    generates[generator.bus] = true;
  }
  std::vector<bool> has_slack(buses.size());
  for (size_t i = 0; i < buses.size(); ++i) {
    if (buses[i].kind != Bus::Kind::Slack) continue;
    buses[i].place.require(generates[i], "the slack bus {} has no generator in service",
                           buses[i].number);
    has_slack[island[i]] = true;
  }
  place.require(std::ranges::contains(has_slack, true), "has no slack bus, of type 3");
  std::vector<bool> kept;
  for (size_t i = 0; const auto& bus : buses) {
    kept.push_back(has_slack[island[i]]);
    bus.place.require(
        kept[i] || is_isolated(i) || (!generates[i] && bus.power == 0.0 && bus.current == 0.0),
        "bus {} has load or generation, but no path to a slack bus; give its island one, or make "
        "its buses type 4",
        bus.number);
    ++i;
  }
  keep_buses(kept);
  if (ties_ > 0)
    notes.push_back(fmt::format("gave a reactance of {:g} pu to {} branch(es) with less",
                                kTieReactance, ties_));
}

Case read_case(const std::filesystem::path& file) {
  auto read = lower_case(file.extension().string()) == ".m" ? read_matpower(file) : read_raw(file);
  read.finish();
  return read;
}

std::string some_of(const std::vector<std::string>& names) {
  const auto listed = fmt::format("{}", fmt::join(names | std::views::take(kListedNames), ", "));
  return names.size() <= kListedNames
             ? listed
             : fmt::format("{} and {} more", listed, names.size() - kListedNames);
}

}  // namespace odeon::grid
