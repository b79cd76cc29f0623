#include "odeon/apps/grid/fault_list.h"

#include "odeon/core/data/csv.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {
namespace {

constexpr size_t kMostFaults = 1'000'000;

}  // namespace

std::vector<Fault> branch_end_faults(const Case& grid) {
  grid.place.require(!grid.branches.empty(), "has no branches; list the faults with --faults");
  std::vector<Fault> faults;
  for (size_t i = 0; i < grid.branches.size(); ++i) {
    for (const auto bus : grid.branches[i].buses) faults.push_back({bus, i});
  }
  return faults;
}

std::vector<Fault> read_faults(const std::filesystem::path& file, const Case& grid) {
  const CsvFile table(file, {"fault_bus", "trip_from", "trip_to", "trip_ckt"});
  table.place().require(table.rows() <= kMostFaults, "lists more than {} faults", kMostFaults);
  const auto buses = table.numbers("fault_bus");
  const auto from = table.numbers("trip_from");
  const auto to = table.numbers("trip_to");
  std::vector<Fault> faults;
  for (size_t row = 0; row < table.rows(); ++row) {
    const auto place = table.place(row);
    const auto bus_number = [&](const char* column, double value) {
      place.require(value == std::floor(value) && std::abs(value) < 0x1p53,
                    "{} must be a bus number, got '{}'", column, excerpt(table.cells(column)[row]));
      return static_cast<int64_t>(value);
    };
    auto& fault = faults.emplace_back(grid.find_bus(bus_number("fault_bus", buses[row]), place));
    if (std::isnan(from[row]) && std::isnan(to[row])) continue;
    fault.opened =
        grid.find_branch(bus_number("trip_from", from[row]), bus_number("trip_to", to[row]),
                         identifier_in(table.cells("trip_ckt")[row]), place);
  }
  return faults;
}

}  // namespace odeon::grid
