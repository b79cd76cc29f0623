#include "odeon/apps/grid/output.h"

#include <ATen/Parallel.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "odeon/core/data/csv.h"
#include "odeon/core/files.h"
#include "odeon/core/warnings.h"

namespace odeon::grid {
namespace {

constexpr std::array kStatusNames{"unstable_at_once", "critical", "solver_failure",
                                  "stable_throughout", "islanded"};
constexpr int kListedFaults = 10;
constexpr int kDrawnFaults = 4;
constexpr size_t kDrawnMachines = 8;

const char* name_of(Status status) { return kStatusNames.at(static_cast<size_t>(status)); }

Page page_for(const std::string& study, const Case& grid) {
  return {fmt::format("{} of {}", study, std::filesystem::path(grid.place.text).stem().string()),
          {{"case", fmt::format("{} buses, {} branches, {} generators", grid.buses.size(),
                                grid.branches.size(), grid.generators.size())}},
          grid.notes};
}

void write_summary(Page page, nlohmann::ordered_json metrics, const RunFolder& folder) {
  page.warnings = logged_warnings(page.warnings);
  metrics["warnings"] = page.warnings;
  write_file(folder.path() / "metrics.json",
             metrics.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  write_file(folder.report(), page.html());
}

std::string clearing_table(const Case& grid, const std::vector<Clearing>& clearings) {
  std::string text = "fault_bus,trip_from,trip_to,trip_ckt,stable_s,status\n";
  for (const auto& [fault, status, stable] : clearings) {
    std::string trip = ",,";
    if (fault.opened) {
      const auto& branch = grid.branches[*fault.opened];
      trip = fmt::format("{},{},{}", grid.buses[branch.buses[0]].number,
                         grid.buses[branch.buses[1]].number, csv_cell(branch.circuit));
    }
    text += fmt::format("{},{},{},{}\n", grid.buses[fault.bus].number, trip,
                        std::isnan(stable) ? "" : fmt::format("{:.12g}", stable), name_of(status));
  }
  return text;
}

std::string describe(const Case& grid, const Fault& fault) {
  auto text = fmt::format("bus {}", grid.buses[fault.bus].number);
  if (!fault.opened) return text;
  const auto& branch = grid.branches[*fault.opened];
  std::vector<int64_t> ends;
  for (const auto bus : branch.buses) ends.push_back(grid.buses[bus].number);
  return fmt::format("{}, trip {} ({})", text, fmt::join(ends, "-"), excerpt(branch.circuit));
}

/// How an unstable run comes apart.
struct Parting {
  int64_t sample;  ///< Where the machines are furthest apart, or first twice the limit apart.
  std::vector<size_t> order;       ///< The machines by their angles there.
  std::vector<size_t> separating;  ///< The lighter side of the widest gap between them.
};

Parting find_parting(const Swings& swings, const ClassicalModel& model, double limit) {
  Parting parting{
      separation(swings.angles).nan_to_num().clamp_max(2 * limit).argmax().item<int64_t>(),
      std::vector<size_t>(model.names.size())};
  const auto angles = to_vector(swings.angles[parting.sample].nan_to_num());
  auto& order = parting.order;
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](size_t machine) { return angles[machine]; });
  const auto gap =
      order.begin() +
      std::ranges::max(std::views::iota(int64_t{1}, std::ssize(order)), {},
                       [&](int64_t i) { return angles[order[i]] - angles[order[i - 1]]; });
  const auto weight = [&](const std::vector<size_t>& machines) {
    double total = 0;
    for (const auto i : machines) total += model.inertia[i] == 0 ? INFINITY : model.inertia[i];
    return total;
  };
  parting.separating =
      std::ranges::min(std::vector(gap, order.end()), std::vector(order.begin(), gap), {}, weight);
  std::ranges::sort(parting.separating);
  return parting;
}

/// Of many machines, it draws those that end furthest ahead and behind.
Figure draw_swings(std::string title, const Swings& swings, int64_t samples,
                   std::vector<size_t> order, const ClassicalModel& model) {
  if (order.size() > kDrawnMachines) {
    title += fmt::format(" ({} outermost machines)", kDrawnMachines);
    order.erase(order.begin() + kDrawnMachines / 2, order.end() - kDrawnMachines / 2);
  }
  std::ranges::sort(order);
  auto weights = to_tensor(model.inertia);
  if ((weights == 0).any().item<bool>()) weights = (weights == 0).to(at::kDouble);
  const auto angles = swings.angles.slice(0, 0, samples);
  const auto relative = (angles - angles.mv(weights / weights.sum()).unsqueeze(1)) / kDegree;
  Figure figure{std::move(title), "t (s)", "degrees from the centre of inertia"};
  for (const auto machine : order) {
    figure.curves.push_back({model.names[machine],
                             Curve::Style::Line,
                             std::ssize(figure.curves),
                             {swings.times.begin(), swings.times.begin() + samples},
                             to_vector(relative.select(1, static_cast<int64_t>(machine)))});
  }
  return figure;
}

/// Lists and draws the head of the ranking, and gives it for the metrics.
nlohmann::ordered_json add_worst(FaultScreen& screen, const std::vector<Clearing>& ranked,
                                 Page& page) {
  const auto& model = screen.model();
  auto worst = nlohmann::ordered_json::array();
  for (const auto& [fault, status, stable] : ranked | std::views::take(kListedFaults)) {
    if (status > Status::Critical) break;
    const double unstable = status == Status::Critical ? stable + screen.options().resolution : 0;
    const auto swings = screen.swings(fault, unstable);
    const auto parting = find_parting(swings, model, screen.options().limit * kDegree);
    std::vector<std::string> names;
    for (const auto machine : parting.separating) names.push_back(model.names[machine]);
    const auto label = describe(model.grid, fault);
    page.rows.emplace_back(
        label,
        fmt::format("{}; separating: {}",
                    status == Status::Critical ? fmt::format("{:.6g} s", stable) : name_of(status),
                    some_of(names)));
    worst.push_back({{"fault", label}, {"stable_s", stable}, {"separating", names}});
    if (worst.size() > kDrawnFaults) continue;
    const auto draw = [&](const char* verdict, double duration, const Swings& run,
                          int64_t samples) {
      page.figures.push_back(
          draw_swings(fmt::format("{}: {} at {:.6g} s", label, verdict, duration), run, samples,
                      parting.order, model));
      page.figures.back().marks = {screen.options().fault_start + duration};
    };
    if (status == Status::Critical) {
      const auto held = screen.swings(fault, stable);
      draw("stable", stable, held, std::ssize(held.times));
    }
    draw("unstable", unstable, swings, parting.sample + 1);
  }
  return worst;
}

Figure draw_ranking(const std::vector<Clearing>& ranked) {
  Curve curve{"critical", Curve::Style::Points};
  for (double rank = 1; const auto& clearing : ranked) {
    if (clearing.status > Status::Critical) break;
    curve.x.push_back(rank++);
    curve.y.push_back(clearing.status == Status::Critical ? clearing.stable : 0);
  }
  return {"Critical clearing times", "rank in cct.csv", "seconds", {curve}};
}

}  // namespace

Page write_power_flow(const Case& grid, const PowerFlow& flow, double seconds,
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
  auto page = page_for("Power flow", grid);
  page.rows.insert(page.rows.end(),
                   {{"power flow",
                     fmt::format("{} iterations, {:.2g} s with reading", flow.iterations, seconds)},
                    {"voltages", fmt::format("{} to {}", at_bus(lowest), at_bus(highest))},
                    {"reactive limits", fmt::format("{} generator(s) fixed at one, {} beyond one",
                                                    flow.limited, beyond)}});
  page.figures = {{"Voltage magnitudes", "bus", "pu", {magnitudes}},
                  {"Voltage angles", "bus", "degrees", {angles}}};
  write_summary(page,
                {{"buses", grid.buses.size()},
                 {"iterations", flow.iterations},
                 {"seconds", seconds},
                 {"generators_at_limits", flow.limited},
                 {"generators_beyond_limits", beyond}},
                folder);
  return page;
}

Page write_screening(FaultScreen& screen, std::vector<Clearing> clearings, double seconds,
                     const Execution& execution, const RunFolder& folder) {
  const auto& grid = screen.model().grid;
  std::ranges::stable_sort(clearings, {}, [](const Clearing& clearing) {
    return std::pair(clearing.status, clearing.status == Status::Critical ? clearing.stable : 0);
  });
  write_file(folder.path() / "cct.csv", clearing_table(grid, clearings));

  nlohmann::ordered_json metrics{{"backend", execution.backend_name()},
                                 {"device", execution.record->main_device()},
                                 {"device_seconds", execution.record->device_seconds},
                                 {"threads", at::get_num_threads()},
                                 {"compile_seconds", execution.record->compile_seconds},
                                 {"seconds", seconds},
                                 {"faults", clearings.size()}};
  std::vector<std::string> counts;
  for (size_t i = 0; i < kStatusNames.size(); ++i) {
    const auto count = std::ranges::count(clearings, static_cast<Status>(i), &Clearing::status);
    metrics["statuses"][kStatusNames.at(i)] = count;
    if (count > 0) counts.push_back(fmt::format("{} {}", count, kStatusNames.at(i)));
  }
  // An islanding fault is not run, so it would flatter the mean.
  const auto solved =
      std::ssize(clearings) - std::ranges::count(clearings, Status::Islanded, &Clearing::status);
  metrics["seconds_per_fault"] = seconds / static_cast<double>(solved);
  auto page = page_for("Screening", grid);
  const auto& options = screen.options();
  page.rows.insert(
      page.rows.end(),
      {{"criterion", fmt::format("{} machines within {:g} degrees until {:g} s",
                                 screen.model().names.size(), options.limit, options.end)},
       {"faults", fmt::format("{}", fmt::join(counts, ", "))},
       {"time", fmt::format("{:.3g} s, {}, and {:.2g} s to compile", seconds, execution.describe(),
                            execution.record->compile_seconds)}});
  metrics["worst"] = add_worst(screen, clearings, page);
  if (!page.figures.empty()) page.figures.push_back(draw_ranking(clearings));
  write_summary(page, metrics, folder);
  return page;
}

}  // namespace odeon::grid
