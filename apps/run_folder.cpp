#include "odeon/apps/run_folder.h"

#include <algorithm>
#include <charconv>

#include "odeon/apps/metrics.h"
#include "odeon/core/files.h"

namespace odeon {
namespace {

namespace fs = std::filesystem;

fs::path numbered_path(const std::string& stem, int64_t number) {
  return fs::path("runs") / fmt::format("{}-{}", stem, number);
}

int64_t last_run_number(const std::string& stem) {
  int64_t last = 0;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator("runs", absent)) {
    const auto name = entry.path().filename().string();
    int64_t number = 0;
    if (name.starts_with(stem + "-") &&
        std::from_chars(name.data() + stem.size() + 1, name.data() + name.size(), number).ptr ==
            name.data() + name.size()) {
      last = std::max(last, number);
    }
  }
  return last;
}

std::string episode_cells(const Timeline& timeline, int64_t episode) {
  const auto& own = timeline.episodes[episode];
  return fmt::format("{},{}", csv_cell(timeline.nodes->at(own.node).name), own.number);
}

std::string prediction_table(const Problem& problem, const Assessment& assessment) {
  std::string text = "node,episode,t";
  const bool banded = assessment.low.defined();
  for (const auto* suffix : {"", "_low", "_high"}) {
    for (const auto& column : assessment.columns) text += "," + csv_cell(column + suffix);
    if (!banded) break;
  }
  text += problem.clock ? ",timestamp\n" : "\n";
  const auto table = (banded ? at::cat({assessment.values, assessment.low, assessment.high}, 1)
                             : assessment.values)
                         .contiguous();
  const auto width = table.size(1);
  text.reserve(table.size(0) * (20 * width + 20));
  const auto& outputs = *problem.outputs;
  const auto stop_times = assessment.stop_times(outputs.size());
  for (int64_t n = 0; n < outputs.size(); ++n) {
    const auto prefix = episode_cells(outputs, n);
    const auto* value = table.const_data_ptr<double>() + outputs.first_sample[n] * width;
    // The time at which an episode stops is located only to rounding.
    for (const double time : outputs.times_of(n)) {
      if (time > stop_times[n]) break;
      append_cell(text += prefix, time);
      for (int64_t i = 0; i < width; ++i) append_cell(text, *value++);
      if (problem.clock) text += "," + problem.clock->text(time);
      text += '\n';
    }
  }
  return text;
}

std::string events_table(const Problem& problem, const Assessment& assessment) {
  std::string text = problem.clock ? "node,episode,t,event,timestamp\n" : "node,episode,t,event\n";
  for (const auto& firing : assessment.firings) {
    // Further digits are the rounding of the search for it.
    text += fmt::format("{},{:.14g},{}", episode_cells(*problem.outputs, firing.episode),
                        firing.time, csv_cell(firing.event));
    text += problem.clock ? "," + problem.clock->text(firing.time) + "\n" : "\n";
  }
  return text;
}

std::string history_table(const std::vector<Trained>& trainings) {
  std::string text = "iteration,loss,validation_loss,seconds,stage,member\n";
  for (int member = 0; const auto& trained : trainings) {
    const auto& training = trained.training;
    for (const auto& row : training.history) {
      text += std::to_string(row.iteration);
      for (const double value : {row.loss, row.validation_loss, row.seconds})
        append_cell(text, value);
      text += fmt::format(",{},{}\n", training.stages[row.stage], member);
    }
    ++member;
  }
  return text;
}

}  // namespace

RunFolder RunFolder::numbered(const std::string& stem) {
  auto number = last_run_number(stem) + 1;
  while (!fs::create_directories(numbered_path(stem, number))) ++number;
  return RunFolder(numbered_path(stem, number));
}

RunFolder RunFolder::latest(const std::string& stem) {
  const auto number = last_run_number(stem);
  require(number > 0, "there is no run of {} to resume under runs/; name its folder with --out",
          stem);
  return RunFolder(numbered_path(stem, number));
}

void RunFolder::claim() {
  std::error_code error;
  fs::create_directories(path_, error);
  Place{path_.string()}.require(!error, "cannot be made a folder: {}", error.message());
  if (!lock_) lock_ = std::make_shared<const FolderLock>(path_);
}

std::vector<fs::path> RunFolder::run_files() const {
  std::vector files{checkpoint(), config(), report(), exported(), explanation()};
  for (const auto* name :
       {"prediction.csv", "events.csv", "history.csv", "metrics.json", "clearing_time.csv",
        "portraits.csv", "stability_map.csv", "boundary.csv", "powerflow.csv", "cct.csv",
        "modes.csv", "model.py", "model_weights.pt", "model.c", "model.h"}) {
    files.push_back(path_ / name);
  }
  std::erase_if(files, [](const fs::path& file) { return !fs::exists(file); });
  return files;
}

void RunFolder::write_results(const RunSummary& run) const {
  write_file(path_ / "prediction.csv", prediction_table(run.problem, run.assessment));
  if (!run.problem.system->options().events.empty())
    write_file(path_ / "events.csv", events_table(run.problem, run.assessment));
  write_file(path_ / "history.csv", history_table(run.trainings));
  write_file(path_ / "metrics.json", metrics_json(run));
}

void RunFolder::write_explanation(const Explanation& explained) const {
  write_file(explanation(), explanation_json(explained));
}

}  // namespace odeon
