#include "odeon/apps/grid/output.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "odeon/core/data/csv.h"
#include "odeon/core/files.h"
#include "odeon/core/warnings.h"

namespace odeon::grid {
namespace {

constexpr int kListedModes = 10;
/// A mode is electromechanical if angles and speeds have more than this share in it.
constexpr double kRotorShare = 0.25;

std::pair<std::string, std::string> size_row(const Case& grid) {
  return {"case", fmt::format("{} buses, {} branches, {} generators", grid.buses.size(),
                              grid.branches.size(), grid.generators.size())};
}

}  // namespace

void Summary::write(const RunFolder& folder) const {
  auto shown = page;
  shown.warnings = logged_warnings(page.warnings);
  auto kept = metrics;
  kept["warnings"] = shown.warnings;
  write_file(folder.path() / "metrics.json",
             kept.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  write_file(folder.report(), shown.html());
}

Summary summary_of(const std::string& study, const Subject& subject, const std::string& stem) {
  Summary summary{{fmt::format("{} of {}", study, stem)}};
  if (subject.grid() == nullptr) return summary;
  const auto& model = subject.grid()->model();
  std::map<std::pair<PlantRole, std::string>, int64_t> counts;
  for (const auto& machine : model.machines) {
    for (const auto& [role, record] : machine.data.models)
      ++counts[{role, upper_case(record.kind->name)}];
  }
  std::vector<std::string> simulated;
  for (const auto& [kind, count] : counts) {
    simulated.push_back(fmt::format("{} {}", count, kind.second));
    summary.metrics["models"][kind.second] = count;
  }
  auto& rows = summary.page.rows = {size_row(model.grid),
                                    {"models", fmt::format("{}", fmt::join(simulated, ", "))}};
  summary.metrics["models_left_out"] = nlohmann::ordered_json::object();
  for (const auto& [name, records, share] : model.missing) {
    rows.emplace_back("left out",
                      fmt::format("{} {}, on {:.3g} % of generation", records, name, 100 * share));
    summary.metrics["models_left_out"][name] = {{"records", records},
                                                {"generation_percent", 100 * share}};
  }
  return summary;
}

Summary summarise_power_flow(const Case& grid, const PowerFlow& flow, double seconds,
                             const RunFolder& folder) {
  std::string table = "bus,vm_pu,va_deg\n";
  Curve magnitudes{.style = Curve::Style::Points, .y = flow.magnitudes};
  Curve angles{.style = Curve::Style::Points};
  for (size_t i = 0; i < grid.buses.size(); ++i) {
    angles.x.push_back(static_cast<double>(grid.buses[i].number));
    table += fmt::format("{},{},{}\n", grid.buses[i].number, flow.magnitudes[i],
                         angles.y.emplace_back(flow.angles[i] / kDegree));
  }
  magnitudes.x = angles.x;
  write_file(folder.path() / "powerflow.csv", table);

  int64_t beyond = 0;
  for (size_t g = 0; const auto& generator : grid.generators) {
    const double reactive = flow.generation[g++].imag();
    beyond += reactive < generator.q_min - kLimitMargin || reactive > generator.q_max + kLimitMargin
                  ? 1
                  : 0;
  }
  const auto [lowest, highest] = std::ranges::minmax_element(flow.magnitudes);
  const auto at_bus = [&](auto magnitude) {
    return fmt::format("{:.4f} pu at bus {}", *magnitude,
                       grid.buses[magnitude - flow.magnitudes.begin()].number);
  };
  auto page = Page{"Power flow of " + std::filesystem::path(grid.place.text).stem().string(),
                   {size_row(grid)},
                   grid.notes};
  std::ranges::copy(flow.notes, std::back_inserter(page.warnings));
  page.rows.insert(page.rows.end(),
                   {{"power flow",
                     fmt::format("{} iterations, {:.2g} s with reading", flow.iterations, seconds)},
                    {"voltages", fmt::format("{} to {}", at_bus(lowest), at_bus(highest))},
                    {"reactive limits", fmt::format("{} generator(s) fixed at one, {} beyond one",
                                                    flow.limited, beyond)}});
  page.figures = {{"Voltage magnitudes", "bus", "pu", {magnitudes}},
                  {"Voltage angles", "bus", "degrees", {angles}}};
  return {page,
          {{"buses", grid.buses.size()},
           {"iterations", flow.iterations},
           {"seconds", seconds},
           {"generators_at_limits", flow.limited},
           {"generators_beyond_limits", beyond}}};
}

void add_modes(const std::vector<Mode>& modes, const RunFolder& folder, Summary& summary) {
  std::string table =
      "frequency_hz,damping_percent,real,imag_rad_s,rotor_participation,leading_states\n";
  std::vector<Curve> curves{{"of the rotors", Curve::Style::Points, 0},
                            {"of controls and fluxes", Curve::Style::Points, 1}};
  int64_t growing = 0;
  for (int listed = 0; const auto& mode : modes) {
    const auto leading = fmt::format("{}", fmt::join(mode.leading, " "));
    table += fmt::format("{},{},{},{},{},{}\n", mode.frequency(), mode.damping_percent(),
                         mode.eigenvalue.real(), mode.eigenvalue.imag(), mode.rotor_participation,
                         csv_cell(leading));
    const bool is_of_rotors = mode.rotor_participation > kRotorShare;
    growing += mode.grows() ? 1 : 0;
    curves[is_of_rotors ? 0 : 1].x.push_back(mode.frequency());
    curves[is_of_rotors ? 0 : 1].y.push_back(mode.damping_percent());
    if ((is_of_rotors || mode.grows()) && listed++ < kListedModes) {
      summary.page.rows.emplace_back(
          fmt::format("{:.3f} Hz", mode.frequency()),
          fmt::format("{:.2f} % damping; {}", mode.damping_percent(), leading));
    }
  }
  write_file(folder.path() / "modes.csv", table);
  std::erase_if(curves, [](const Curve& curve) { return curve.x.empty(); });
  summary.page.figures = {{"Modes", "frequency (Hz)", "damping (%)", curves}};
  summary.metrics["modes"] = modes.size();
  summary.metrics["growing_modes"] = growing;
  if (growing > 0)
    summary.page.warnings.push_back(
        fmt::format("{} mode(s) grow, so the case is unstable at rest", growing));
}

}  // namespace odeon::grid
