#include <ATen/Parallel.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "odeon/apps/grid/output.h"

namespace odeon::grid {
namespace {

using Status = Clearing::Status;

constexpr int kListedFaults = 10;
constexpr int kDrawnFaults = 4;
constexpr size_t kDrawnMachines = 8;

/// How an unstable run comes apart.
struct Parting {
  int64_t sample;  ///< Where the machines are furthest apart, or first twice the limit apart.
  std::vector<size_t> order;       ///< The machines by their angles there.
  std::vector<size_t> separating;  ///< The lighter side of the widest gap between them.
};

Parting find_parting(const Swings& swings, const Screen& screen, double limit) {
  Parting parting{
      separation(swings.angles).nan_to_num().clamp_max(2 * limit).argmax().item<int64_t>(),
      std::vector<size_t>(screen.machines.size())};
  const auto angles = to_vector(swings.angles[parting.sample].nan_to_num());
  auto& order = parting.order;
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](size_t machine) { return angles[machine]; });
  if (order.size() == 1) return {parting.sample, order, order};
  const auto gap =
      order.begin() +
      std::ranges::max(std::views::iota(int64_t{1}, std::ssize(order)), {},
                       [&](int64_t i) { return angles[order[i]] - angles[order[i - 1]]; });
  const auto weight = [&](const std::vector<size_t>& machines) {
    double total = 0;
    for (const auto i : machines) total += screen.inertia[i] == 0 ? INFINITY : screen.inertia[i];
    return total;
  };
  parting.separating =
      std::ranges::min(std::vector(gap, order.end()), std::vector(order.begin(), gap), {}, weight);
  std::ranges::sort(parting.separating);
  return parting;
}

/// Of many machines, it draws those that end furthest ahead and behind.
Figure draw_swings(std::string title, const Swings& swings, int64_t samples,
                   std::vector<size_t> order, const Screen& screen) {
  if (order.size() > kDrawnMachines) {
    title += fmt::format(" ({} outermost machines)", kDrawnMachines);
    order.erase(order.begin() + kDrawnMachines / 2, order.end() - kDrawnMachines / 2);
  }
  std::ranges::sort(order);
  auto weights = to_tensor(screen.inertia);
  if ((weights == 0).any().item<bool>()) weights = (weights == 0).to(at::kDouble);
  const auto angles = swings.angles.slice(0, 0, samples);
  const bool is_alone = screen.machines.size() == 1;
  const auto relative =
      (is_alone ? angles : angles - angles.mv(weights / weights.sum()).unsqueeze(1)) / kDegree;
  Figure figure{std::move(title), "t (s)",
                is_alone ? "degrees" : "degrees from the machines' centre"};
  figure.marks = swings.clearances;
  for (const auto machine : order) {
    figure.curves.push_back({screen.machines[machine],
                             Curve::Style::Line,
                             std::ssize(figure.curves),
                             {swings.times.begin(), swings.times.begin() + samples},
                             to_vector(relative.select(1, static_cast<int64_t>(machine)))});
  }
  return figure;
}

/// Lists and draws the head of the ranking, and gives it for the metrics.
nlohmann::ordered_json add_worst(Screen& screen, const ClearingTable& table,
                                 const std::vector<size_t>& ranked, Page& page) {
  auto worst = nlohmann::ordered_json::array();
  for (const auto fault : ranked | std::views::take(kListedFaults)) {
    const auto [status, stable] = table[fault];
    if (status > Status::Critical) break;
    const double unstable = status == Status::Critical ? stable + screen.search.resolution : 0;
    const auto swings = screen.swings(fault, unstable);
    const auto parting = find_parting(swings, screen, screen.search.limit * kDegree);
    std::vector<std::string> names;
    for (const auto machine : parting.separating) names.push_back(screen.machines[machine]);
    const auto& label = screen.entries[fault].label;
    page.rows.emplace_back(label,
                           fmt::format("{}; separating: {}",
                                       status == Status::Critical ? fmt::format("{:.6g} s", stable)
                                                                  : std::string(name_of(status)),
                                       some_of(names)));
    worst.push_back({{"fault", label}, {"stable_s", stable}, {"separating", names}});
    if (worst.size() > kDrawnFaults) continue;
    const auto draw = [&](const char* verdict, double duration, const Swings& run,
                          int64_t samples) {
      page.figures.push_back(
          draw_swings(fmt::format("{}: {} at {:.6g} s", label, verdict, duration), run, samples,
                      parting.order, screen));
    };
    if (status == Status::Critical) {
      const auto held = screen.swings(fault, stable);
      draw("stable", stable, held, std::ssize(held.times));
    }
    draw("unstable", unstable, swings, parting.sample + 1);
  }
  return worst;
}

Figure draw_ranking(const ClearingTable& table, const std::vector<size_t>& ranked) {
  Curve curve{"critical", Curve::Style::Points};
  for (double rank = 1; const auto fault : ranked) {
    const auto& clearing = table[fault];
    if (clearing.status > Status::Critical) break;
    curve.x.push_back(rank++);
    curve.y.push_back(clearing.status == Status::Critical ? clearing.stable : 0);
  }
  return {"Critical clearing times", "rank in cct.csv", "seconds", {curve}};
}

}  // namespace

void add_screening(Screen& screen, ClearingTable& table, const ScreenEffort& effort,
                   const Execution& execution, Summary& summary) {
  const auto ranked = table.rank();
  auto& [page, metrics] = summary;
  metrics.update(nlohmann::ordered_json{
      {"backend", execution.backend_name()},
      {"device", execution.record->main_device()},
      {"device_seconds", execution.record->device_seconds},
      {"threads", at::get_num_threads()},
      {"compile_seconds", execution.record->compile_seconds},
      {"seconds", effort.seconds},
      {"seconds_per_fault", effort.seconds / static_cast<double>(effort.faults)},
      {"faults", ranked.size()}});
  std::vector<std::string> counts;
  for (const auto status : {Status::UnstableAtOnce, Status::Critical, Status::SolverFailure,
                            Status::StableThroughout, Status::Islanded}) {
    const auto count =
        std::ranges::count(ranked, status, [&](size_t fault) { return table[fault].status; });
    metrics["statuses"][name_of(status)] = count;
    if (count > 0) counts.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  page.rows.insert(
      page.rows.end(),
      {{"criterion", fmt::format("{} machine(s) within {:g} degrees until {:g} s",
                                 screen.machines.size(), screen.search.limit, screen.end)},
       {"faults", fmt::format("{}", fmt::join(counts, ", "))},
       {"time", fmt::format("{:.3g} s, {}, and {:.2g} s to compile", effort.seconds,
                            execution.describe(), execution.record->compile_seconds)}});
  metrics["worst"] = add_worst(screen, table, ranked, page);
  if (!page.figures.empty()) page.figures.push_back(draw_ranking(table, ranked));
}

}  // namespace odeon::grid
