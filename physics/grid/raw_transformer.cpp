#include "odeon/physics/grid/raw_transformer.h"

#include <algorithm>
#include <array>
#include <set>

namespace odeon::grid {
namespace {

constexpr double kWattsPerMegawatt = 1e6;

/// The winding's nominal voltage over its bus's. NOMV = 0 means that they are equal.
double nominal_ratio(const Record& winding, const Bus& bus) {
  const double nominal = winding.number(1, "NOMV", 0);
  if (nominal == 0) return 1;
  winding.place.require(nominal > 0 && bus.base_kv > 0,
                        "NOMV and the BASKV of bus {} must be positive", bus.number);
  return nominal / bus.base_kv;
}

Complex winding_ratio(const Record& winding, int64_t units, const Bus& bus) {
  double ratio = winding.number(0, "WINDV", units == 2 ? bus.base_kv : 1);
  if (units == 2) {
    winding.place.require(bus.base_kv > 0, "WINDV is in kV, so bus {} needs a BASKV", bus.number);
    ratio /= bus.base_kv;
  }
  if (units == 3) ratio *= nominal_ratio(winding, bus);
  winding.place.require(ratio > 0, "WINDV must be positive, got {}", ratio);
  return std::polar(ratio, winding.number(2, "ANG", 0) * kDegree);
}

/// The winding base of a pair of windings over the system's.
double pair_rating(const Record& impedances, size_t pair, double base_mva) {
  const double rating = impedances.number(3 * pair + 2, "SBASE", base_mva);
  impedances.place.require(rating > 0, "a winding's MVA base must be positive, got {}", rating);
  return rating / base_mva;
}

/// From a loss in watts and a magnitude on the winding base, both parts on that base.
Complex from_loss(double watts, double magnitude, double winding_mva, const Place& place) {
  const double real = watts / kWattsPerMegawatt / winding_mva;
  place.require(std::abs(real) <= magnitude,
                "a loss of {} W is more than the magnitude {} pu allows", watts, magnitude);
  return {real, std::sqrt(magnitude * magnitude - real * real)};
}

Complex pair_impedance(const Record& impedances, size_t pair, int64_t units, double base_mva) {
  const double r = impedances.number(3 * pair, "R", 0);
  const double x = impedances.number(3 * pair + 1, "X");
  if (units == 1) return {r, x};
  const double rating = pair_rating(impedances, pair, base_mva);
  return (units == 2 ? Complex(r, x) : from_loss(r, x, rating * base_mva, impedances.place)) /
         rating;
}

Complex magnetising_admittance(const std::vector<Record>& records, const Bus& bus,
                               double base_mva) {
  const Complex given(records[0].number(7, "MAG1", 0), records[0].number(8, "MAG2", 0));
  if (records[0].code(6, "CM", 1, 2, 1) == 1) return given;
  const double rating = pair_rating(records[1], 0, base_mva);
  return std::conj(from_loss(given.real(), given.imag(), rating * base_mva, records[0].place)) *
         rating / std::pow(nominal_ratio(records[2], bus), 2);
}

Complex correction_factor(const Record& winding, int64_t version, double ratio,
                          const CorrectionTables& tables) {
  const auto number = winding.whole(version >= 35 ? 23 : (version == 34 ? 22 : 13), "TAB", 0);
  if (number == 0) return 1;
  if (const auto table = tables.find(number); table != tables.end())
    return table->second.factor(ratio, winding.number(2, "ANG", 0));
  winding.place.fail("the file has no impedance correction table {}; add it, or set TAB to 0",
                     number);
}

/// The impedance from each of three windings to their star point, with its correction.
std::array<Complex, 3> star_legs(const std::vector<Record>& records,
                                 const std::array<Complex, 3>& factors, double base_mva) {
  const auto& head = records[0];
  const bool corrects_pairs = head.code(21, "ZCOD", 0, 1, 0) == 1;
  // Pair i is between windings i and i + 1.
  const auto pair = [&](size_t i) {
    return pair_impedance(records[1], i % 3, head.code(5, "CZ", 1, 3, 1), base_mva) *
           (corrects_pairs ? factors.at(i % 3) : 1);
  };
  std::array<Complex, 3> legs;
  for (size_t i = 0; i < 3; ++i)
    legs.at(i) = (pair(i) + pair(i + 2) - pair(i + 1)) / 2.0 * (corrects_pairs ? 1 : factors.at(i));
  return legs;
}

}  // namespace

void add_transformer(const std::vector<Record>& records, int64_t version,
                     const CorrectionTables& tables, Case& grid) {
  const auto& head = records[0];
  const size_t count = records.size() - 2;
  const auto status = head.code(11, "the status", 0, count == 2 ? 1 : 4, 1);
  if (status == 0) return;
  // Status 2 and 3 open that winding, and 4 the first.
  const size_t open = status == 1 ? count : (status - 1) % 3;
  std::vector<size_t> windings;
  std::vector<size_t> buses;
  std::vector<Complex> ratios;
  std::array<Complex, 3> factors{1, 1, 1};
  for (size_t i = 0; i < count; ++i) {
    if (i == open) continue;
    const auto& winding = records[2 + i];
    windings.push_back(i);
    buses.push_back(grid.find_bus(std::abs(head.whole(i, "the bus number")), head.place));
    ratios.push_back(winding_ratio(winding, head.code(4, "CW", 1, 3, 1), grid.buses[buses.back()]));
    // Of two windings, only the first has a table.
    if (count == 3 || i == 0)
      factors.at(i) = correction_factor(winding, version, std::abs(ratios.back()), tables);
  }
  head.place.require(std::set(buses.begin(), buses.end()).size() == buses.size(),
                     "a transformer must join different buses");
  auto& branch = grid.branches.emplace_back(buses, head.text(3, "1"));
  if (windings[0] == 0)
    branch.ground(0, magnetising_admittance(records, grid.buses[buses[0]], grid.base_mva));
  const auto join_two = [&](Complex impedance) {
    branch.join(0, 1, grid.series_admittance(impedance, records[1].place), ratios[0], ratios[1]);
  };
  if (count == 2) {
    join_two(factors[0] *
             pair_impedance(records[1], 0, head.code(5, "CZ", 1, 3, 1), grid.base_mva));
    return;
  }
  const auto legs = star_legs(records, factors, grid.base_mva);
  if (buses.size() == 2) {
    join_two(legs.at(windings[0]) + legs.at(windings[1]));
    return;
  }
  // The delta that equals the windings' star needs no star bus, and lets a leg be zero.
  const auto products = legs[0] * legs[1] + legs[1] * legs[2] + legs[2] * legs[0];
  records[1].place.require(std::abs(products) > 0, "these impedances short the windings together");
  for (size_t i = 0; i < 3; ++i)
    branch.join(i, (i + 1) % 3, legs.at((i + 2) % 3) / products, ratios[i], ratios[(i + 1) % 3]);
}

}  // namespace odeon::grid
