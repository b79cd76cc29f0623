#include "odeon/apps/grid/commands.h"

#include "odeon/apps/console.h"
#include "odeon/apps/grid/fault_list.h"
#include "odeon/apps/grid/output.h"
#include "odeon/apps/start.h"
#include "odeon/core/warnings.h"

namespace odeon::command {
namespace {

Setting settings_of(const Options& options) {
  const auto settings = Setting::parse("", "--set");
  for (const auto& assignment : options.assignments) settings.assign(assignment);
  return settings;
}

/// Like `start_run`, for a command with several input files, which its configuration names.
RunFolder start_grid_run(const Options& options, const Setting& settings,
                         const std::vector<std::pair<std::string, std::filesystem::path>>& inputs) {
  for (const auto& [key, file] : inputs) {
    if (file.empty()) continue;
    settings[key].record(std::filesystem::absolute(file).string());
    if (options.out.empty()) continue;
    for (const auto& replaced : RunFolder(options.out).run_files()) {
      Place{options.out.string()}.require(!std::filesystem::equivalent(replaced, file),
                                          "holds this command's own input; choose another --out");
    }
  }
  return start_run(options, stem_of(options.input), settings);
}

void print_page(const Page& page, const RunFolder& folder) {
  auto rows = page.rows;
  rows.emplace_back("report", folder.report().string());
  print_rows(rows);
  for (const auto& warning : page.warnings) warn(warning);
}

}  // namespace

void powerflow(const Options& options) {
  const WarningLog log;
  set_up(options);
  const auto settings = settings_of(options);
  grid::PowerFlowOptions flow_options;
  read_options(settings, flow_options);
  settings.reject_unknown();
  const Stopwatch clock;
  const auto power_case = grid::read_case(options.input);
  const auto flow = solve_power_flow(power_case, flow_options);
  const double seconds = clock.seconds();
  const auto folder = start_grid_run(options, settings, {{"case", options.input}});
  print_page(write_power_flow(power_case, flow, seconds, folder), folder);
}

void screen(const Options& options, const std::filesystem::path& machines,
            const std::filesystem::path& faults) {
  const WarningLog log;
  const auto execution = set_up(options);
  const auto settings = settings_of(options);
  grid::ModelOptions model_options;
  grid::ScreenOptions screen_options;
  read_options(settings, model_options);
  read_options(settings, screen_options);
  settings.reject_unknown();
  const grid::ClassicalModel model(options.input, machines, model_options);
  const auto listed =
      faults.empty() ? branch_end_faults(model.grid) : read_faults(faults, model.grid);
  grid::FaultScreen screen(model, screen_options, execution);
  const auto folder = start_grid_run(
      options, settings, {{"case", options.input}, {"machines", machines}, {"faults", faults}});

  std::vector<grid::Clearing> clearings;
  ProgressBar bar;
  const Stopwatch clock;
  for (const auto& fault : listed) {
    clearings.push_back(screen.clearing_time(fault));
    bar.show(fmt::format("screening {} faults", listed.size()),
             static_cast<double>(clearings.size()) / static_cast<double>(listed.size()));
  }
  const double seconds = clock.seconds() - execution.record->compile_seconds;
  bar.end_line();
  print_page(write_screening(screen, clearings, seconds, execution, folder), folder);
  const auto failures =
      std::ranges::count(clearings, grid::Status::SolverFailure, &grid::Clearing::status);
  if (failures > 0)
    throw NumericalError(
        fmt::format("the solver failed on {} fault(s), which cct.csv marks", failures));
}

}  // namespace odeon::command
