#include "odeon/apps/stability/output.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numbers>

#include "odeon/apps/report/page.h"
#include "odeon/core/files.h"

namespace odeon {
namespace {

constexpr double kDegrees = 180 / std::numbers::pi;
constexpr std::array kVerdictNames{"stable", "unstable", "unknown"};

using Rows = std::vector<std::pair<std::string, std::string>>;

Numbers in_degrees(Numbers angles, double most = INFINITY) {
  for (auto& angle : angles) angle = std::min(angle, most) * kDegrees;
  return angles;
}

void write_tables(const StabilityStudy& study, const RunFolder& folder) {
  std::string clearing = "source,status,critical_clearing_time\n";
  for (const auto& answer : study.answers) {
    if (answer.clearing)
      append_cell(clearing += fmt::format("{},{}", answer.source, answer.clearing->status),
                  answer.clearing->value, "\n");
  }
  if (study.equal_area) clearing += fmt::format("equal_area,critical,{}\n", *study.equal_area);
  std::string portraits = "duration,stable,t,angle,speed\n";
  for (const auto& [duration, stable, times, angles, speeds] : study.portraits) {
    for (size_t i = 0; i < times.size(); ++i)
      portraits +=
          fmt::format("{},{:d},{},{},{}\n", duration, stable, times[i], angles[i], speeds[i]);
  }
  if (!study.portraits.empty()) {
    write_file(folder.path() / "clearing_time.csv", clearing);
    write_file(folder.path() / "portraits.csv", portraits);
  }
  if (study.axis_names.empty()) return;

  const auto& values = study.axis_values;
  auto map = fmt::format("source,{},{},peak_angle,verdict\n", csv_cell(study.axis_names[0]),
                         csv_cell(study.axis_names[1]));
  auto boundary =
      fmt::format("source,{},{}\n", csv_cell(study.axis_names[1]), csv_cell(study.axis_names[0]));
  for (const auto& answer : study.answers) {
    for (size_t i = 0; const auto verdict : answer.map.verdicts) {
      map += fmt::format("{},{},{},{},{}\n", answer.source, values[0][i / values[1].size()],
                         values[1][i % values[1].size()], answer.map.angles[i],
                         kVerdictNames.at(static_cast<size_t>(verdict)));
      ++i;
    }
    for (size_t j = 0; j < values[1].size(); ++j)
      append_cell(boundary += fmt::format("{},{}", answer.source, values[1][j]), answer.boundary[j],
                  "\n");
  }
  write_file(folder.path() / "stability_map.csv", map);
  write_file(folder.path() / "boundary.csv", boundary);
}

Rows summarise(const StabilityStudy& study, nlohmann::ordered_json& metrics) {
  Rows rows{{"angle limit", fmt::format("{:g} degrees", study.limit * kDegrees)},
            {"solver step", fmt::format("{:g}", study.step)}};
  metrics["limit_degrees"] = study.limit * kDegrees;
  metrics["step"] = study.step;
  for (const auto& [source, clearing, map, boundary] : study.answers) {
    if (clearing) {
      metrics[source] = {{"status", clearing->status}, {"critical_clearing_time", clearing->value}};
      rows.emplace_back("clearing time, " + source, std::isnan(clearing->value)
                                                        ? clearing->status
                                                        : fmt::format("{:.6f}", clearing->value));
    }
    if (map.verdicts.empty()) continue;
    const auto count = [&](Synchronism verdict) { return std::ranges::count(map.verdicts, verdict); };
    metrics[source]["map_seconds"] = map.seconds;
    metrics[source]["stable_cells"] = count(Synchronism::Stable);
    metrics[source]["unknown_cells"] = count(Synchronism::Unknown);
    rows.emplace_back("map, " + source,
                      fmt::format("{} of {} cells stable, {} without an answer, in {:.3g} s",
                                  count(Synchronism::Stable), map.verdicts.size(),
                                  count(Synchronism::Unknown), map.seconds));
  }
  if (study.equal_area) {
    metrics["equal_area"] = *study.equal_area;
    rows.emplace_back("equal-area time", fmt::format("{:.6f}, without damping", *study.equal_area));
  }
  if (study.answers.size() > 1 && !study.axis_names.empty()) {
    metrics["agreement"] = study.agreement();
    rows.emplace_back("agreement", fmt::format("{:.3f} % of the map", 100 * study.agreement()));
  }
  return rows;
}

Figure map_figure(const StabilityStudy& study, const StabilityAnswer& answer) {
  const auto& [x, y] = std::tie(study.axis_values[0], study.axis_values[1]);
  Figure figure{fmt::format("Stability map from the {}: peak angle in degrees, grey where unstable",
                            answer.source),
                study.axis_names[0], study.axis_names[1]};
  figure.field = {x, y, in_degrees(answer.map.angles)};
  for (size_t i = 0; auto& angle : figure.field.values)
    angle = answer.map.verdicts[i++] == Synchronism::Stable ? std::round(10 * angle) / 10 : NAN;
  figure.curves.push_back({"boundary", Curve::Style::Line, 1, answer.boundary, y});
  if (&answer == &study.answers.front()) return figure;
  auto& differing = figure.curves.emplace_back("differs from the solver", Curve::Style::Points, 6);
  for (size_t i = 0; i < answer.map.verdicts.size(); ++i) {
    if (answer.map.verdicts[i] == study.answers.front().map.verdicts[i]) continue;
    differing.x.push_back(x[i / y.size()]);
    differing.y.push_back(y[i % y.size()]);
  }
  return figure;
}

std::vector<Figure> draw_study(const StabilityStudy& study) {
  std::vector<Figure> figures;
  Figure peaks{"Peak angle against the length of the fault, cut off at the limit", "fault duration",
               "degrees"};
  for (const auto& answer : study.answers) {
    if (!study.axis_names.empty()) figures.push_back(map_figure(study, answer));
    if (!answer.clearing) continue;
    peaks.curves.push_back({answer.source,
                            peaks.curves.empty() ? Curve::Style::Line : Curve::Style::Reference,
                            std::ssize(peaks.curves), answer.clearing->durations,
                            in_degrees(answer.clearing->peaks.angles, study.limit)});
    if (!std::isnan(answer.clearing->value)) peaks.marks.push_back(answer.clearing->value);
  }
  if (study.portraits.empty()) return figures;
  Figure phase{"Phase portraits from the " + study.answers.back().source,
               "angle (degrees)",
               "speed",
               {},
               {study.limit * kDegrees}};
  Figure swings{"The same swings over time", "t", "angle (degrees)"};
  for (const auto& [duration, stable, times, angles, speeds] : study.portraits) {
    const auto name = fmt::format("{:.4g}, {}", duration, stable ? "stable" : "not stable");
    phase.curves.push_back(
        {name, Curve::Style::Line, std::ssize(phase.curves), in_degrees(angles), speeds});
    swings.curves.push_back(
        {name, Curve::Style::Line, std::ssize(swings.curves), times, in_degrees(angles)});
  }
  figures.insert(figures.end(), {peaks, phase, swings});
  return figures;
}

}  // namespace

Rows write_stability(const StabilityStudy& study, const std::string& title, const RunFolder& folder,
                     const Execution& execution) {
  write_tables(study, folder);
  nlohmann::ordered_json metrics{{"backend", execution.backend_name()},
                                 {"device", execution.record->main_device()},
                                 {"device_seconds", execution.record->device_seconds},
                                 {"compile_seconds", execution.record->compile_seconds}};
  auto rows = summarise(study, metrics);
  rows.emplace_back("backend", execution.describe());
  write_file(folder.path() / "metrics.json", metrics.dump(2) + "\n");
  write_file(folder.report(), Page{title, rows, {}, draw_study(study)}.html());
  return rows;
}

}  // namespace odeon
