#include "odeon/apps/grid/fault_list.h"

#include <fmt/ranges.h>

#include "odeon/core/data/csv.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {
namespace {

constexpr size_t kMostFaults = 1'000'000;

}  // namespace

std::vector<Disturbance> branch_end_faults(const Case& grid) {
  grid.place.require(!grid.branches.empty(), "has no branches; list the faults with --faults");
  std::vector<Disturbance> faults;
  for (size_t i = 0; i < grid.branches.size(); ++i) {
    for (const auto bus : grid.branches[i].buses) faults.push_back({bus, i});
  }
  return faults;
}

std::vector<Disturbance> read_faults(const std::filesystem::path& file, const Case& grid) {
  const std::vector<std::string> required{"fault_bus", "trip_from", "trip_to", "trip_ckt"};
  const CsvFile table(file, required, {"load_bus", "load_mw", "load_mvar"});
  table.place().require(table.rows() <= kMostFaults, "lists more than {} faults", kMostFaults);
  std::map<std::string, std::vector<double>> columns;
  for (const auto* name : {"fault_bus", "trip_from", "trip_to", "load_bus", "load_mw", "load_mvar"})
    columns[name] = table.has(name) ? table.numbers(name) : std::vector<double>(table.rows(), NAN);
  std::vector<Disturbance> faults;
  for (size_t row = 0; row < table.rows(); ++row) {
    const auto place = table.place(row);
    const auto has = [&](const char* column) { return !std::isnan(columns[column][row]); };
    const auto bus_number = [&](const char* column) {
      const double value = columns[column][row];
      place.require(value == std::floor(value) && std::abs(value) < 0x1p53,
                    "{} must be a bus number, got '{}'", column,
                    excerpt(table.has(column) ? table.cells(column)[row] : ""));
      return static_cast<int64_t>(value);
    };
    auto& changes = faults.emplace_back();
    if (has("trip_from") || has("trip_to")) {
      changes.opened = grid.find_branch(bus_number("trip_from"), bus_number("trip_to"),
                                        identifier_in(table.cells("trip_ckt")[row]), place);
    }
    if (has("load_bus") || has("load_mw") || has("load_mvar")) {
      place.require(has("load_mw") || has("load_mvar"), "a load step needs load_mw or load_mvar");
      const auto size = [&](const char* column) { return has(column) ? columns[column][row] : 0; };
      changes.load_step = {grid.find_bus(bus_number("load_bus"), place),
                           Complex(size("load_mw"), size("load_mvar")) / grid.base_mva};
    }
    if (has("fault_bus") || (!changes.opened && !changes.load_step))
      changes.faulted = grid.find_bus(bus_number("fault_bus"), place);
  }
  return faults;
}

std::string fault_list_header(bool with_load_steps) {
  return std::string("fault_bus,trip_from,trip_to,trip_ckt") +
         (with_load_steps ? ",load_bus,load_mw,load_mvar" : "");
}

std::string fault_list_row(const Case& grid, const Disturbance& changes, bool with_load_steps) {
  auto text = changes.faulted ? std::to_string(grid.buses[*changes.faulted].number) : "";
  if (changes.opened) {
    const auto& branch = grid.branches[*changes.opened];
    text += fmt::format(",{},{},{}", grid.buses[branch.buses[0]].number,
                        grid.buses[branch.buses[1]].number, csv_cell(branch.circuit));
  } else {
    text += ",,,";
  }
  if (!changes.load_step) return with_load_steps ? text + ",,," : text;
  const auto power = changes.load_step->power * grid.base_mva;
  return fmt::format("{},{},{:.12g},{:.12g}", text, grid.buses[changes.load_step->bus].number,
                     power.real(), power.imag());
}

std::string describe(const Case& grid, const Disturbance& changes) {
  std::vector<std::string> parts;
  if (changes.faulted) parts.push_back(fmt::format("bus {}", grid.buses[*changes.faulted].number));
  if (changes.opened) {
    const auto& branch = grid.branches[*changes.opened];
    std::vector<int64_t> ends;
    for (const auto bus : branch.buses) ends.push_back(grid.buses[bus].number);
    parts.push_back(fmt::format("trip {} ({})", fmt::join(ends, "-"), excerpt(branch.circuit)));
  }
  if (const auto step = changes.load_step) {
    const auto power = step->power * grid.base_mva;
    parts.push_back(fmt::format("load {:+g} MW {:+g} Mvar at {}", power.real(), power.imag(),
                                grid.buses[step->bus].number));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace odeon::grid
