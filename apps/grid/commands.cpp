#include "odeon/apps/grid/commands.h"

#include <c10/util/hash.h>

#include "odeon/apps/console.h"
#include "odeon/apps/grid/fault_list.h"
#include "odeon/apps/grid/fault_screen.h"
#include "odeon/apps/grid/node_screen.h"
#include "odeon/apps/grid/output.h"
#include "odeon/apps/start.h"
#include "odeon/core/files.h"
#include "odeon/core/warnings.h"

namespace odeon::command {
namespace {

/// Like `start_run`, for a command with several input files.
RunFolder start_grid_run(const Options& options, const Setting& settings,
                         const std::vector<std::filesystem::path>& inputs) {
  for (const auto& file : options.out.empty() ? std::vector<std::filesystem::path>{} : inputs) {
    for (const auto& replaced : RunFolder(options.out).run_files()) {
      Place{options.out.string()}.require(!std::filesystem::equivalent(replaced, file),
                                          "holds this command's own input; choose another --out");
    }
  }
  return start_run(options, stem_of(options.input), settings);
}

/// Notes in the settings what was studied, so that a screen is resumed only on the same.
void record_inputs(const Options& options, const grid::Subject& subject) {
  auto digests = subject.configuration;
  for (const auto& file : subject.files) digests += c10::sha1(read_file(file)).str();
  if (!subject.configuration.empty())
    subject.settings["input"].record(std::filesystem::absolute(options.input).string());
  subject.settings["inputs_sha1"].record(c10::sha1(digests).str());
}

RunFolder resume_screen(const Options& options, const grid::Subject& subject) {
  auto folder =
      options.out.empty() ? RunFolder::latest(stem_of(options.input)) : RunFolder(options.out);
  if (folder.run_files().empty()) return start_grid_run(options, subject.settings, subject.files);
  folder.claim();
  Place{folder.config().string()}.require(read_file(folder.config()) == subject.settings.yaml(),
                                          "has other settings or other input files than are given "
                                          "now, so the screen cannot be resumed");
  return folder;
}

void finish(const grid::Summary& summary, const RunFolder& folder) {
  summary.write(folder);
  auto rows = summary.page.rows;
  rows.emplace_back("report", folder.report().string());
  print_rows(rows);
  for (const auto& warning : summary.page.warnings) warn(warning);
}

std::unique_ptr<grid::Screen> make_screen(grid::Subject& subject,
                                          const std::filesystem::path& faults,
                                          const Execution& execution) {
  const auto& settings = subject.settings;
  if (subject.grid() == nullptr) {
    Place{faults.string()}.require(faults.empty(), "only 'module: grid' takes a list of faults");
    const auto& definitions = subject.problem.system->definitions();
    const auto& angle = subject.stability.angle;
    const bool is_alone = definitions.contains(angle) && definitions[angle].size == 1;
    SearchOptions search{.limit = subject.stability.limit_for(is_alone)};
    read_options(settings, search);
    settings.reject_unknown();
    return std::make_unique<grid::NodeScreen>(subject, search, execution);
  }
  grid::ScreenOptions screen_options;
  screen_options.search.limit = subject.stability.limit_for(false);
  read_options(settings, screen_options);
  settings.reject_unknown();
  const auto& power_case = subject.grid()->model().grid;
  auto listed = subject.grid()->options().faults;
  if (!faults.empty()) {
    listed = read_faults(faults, power_case);
    settings["fault_list"].record(std::filesystem::absolute(faults).string());
    subject.files.push_back(faults);
  } else if (listed.empty()) {
    listed = branch_end_faults(power_case);
  }
  return std::make_unique<grid::FaultScreen>(subject, std::move(listed), screen_options, execution);
}

}  // namespace

void powerflow(const Options& options) {
  const WarningLog log;
  set_up(options);
  const auto settings = Setting::parse("", "--set");
  for (const auto& assignment : options.assignments) settings.assign(assignment);
  grid::PowerFlowOptions flow_options;
  read_options(settings, flow_options);
  settings.reject_unknown();
  const Stopwatch clock;
  const auto power_case = grid::read_case(options.input);
  const auto flow = solve_power_flow(power_case, flow_options);
  const double seconds = clock.seconds();
  settings["case"].record(std::filesystem::absolute(options.input).string());
  const auto folder = start_grid_run(options, settings, {options.input});
  finish(summarise_power_flow(power_case, flow, seconds, folder), folder);
}

void screen(const Options& options, const std::filesystem::path& machines,
            const std::filesystem::path& faults, bool resume) {
  const WarningLog log;
  const auto execution = set_up(options);
  grid::Subject subject(options, machines, execution);
  const auto screen = make_screen(subject, faults, execution);
  if (!subject.model->terms().empty())
    warn(
        "faults near their clearing times may take the learned terms far beyond their training "
        "data");
  record_inputs(options, subject);
  const auto folder = resume ? resume_screen(options, subject)
                             : start_grid_run(options, subject.settings, subject.files);

  grid::ClearingTable table(*screen, folder.path() / "cct.csv");
  const auto count = screen->entries.size();
  grid::ScreenEffort effort;
  int64_t failures = 0;
  ProgressBar bar;
  const double compiled_before = execution.record->compile_seconds;
  const Stopwatch clock;
  for (size_t i = 0; i < count; ++i) {
    if (!table.has(i)) {
      table.add(i, screen->clearing_time(i));
      // An islanding fault is not run, so it would flatter the mean.
      effort.faults += table[i].status == Clearing::Status::Islanded ? 0 : 1;
    }
    failures += table[i].status == Clearing::Status::SolverFailure ? 1 : 0;
    bar.show(fmt::format("screening {} faults", count),
             static_cast<double>(i + 1) / static_cast<double>(count));
  }
  effort.seconds = clock.seconds() - (execution.record->compile_seconds - compiled_before);
  bar.end_line();
  auto summary = summary_of("Screening", subject, stem_of(options.input));
  add_screening(*screen, table, effort, execution, summary);
  finish(summary, folder);
  if (failures > 0)
    throw NumericalError(
        fmt::format("the solver failed on {} fault(s), which cct.csv marks", failures));
}

void modes(const Options& options, const std::filesystem::path& machines) {
  const WarningLog log;
  const grid::Subject subject(options, machines, set_up(options));
  subject.settings.reject_unknown();
  const auto found = find_modes(grid::GridAtRest(subject));
  record_inputs(options, subject);
  const auto folder = start_grid_run(options, subject.settings, subject.files);
  auto summary = summary_of("Modes", subject, stem_of(options.input));
  add_modes(found, folder, summary);
  finish(summary, folder);
}

}  // namespace odeon::command
