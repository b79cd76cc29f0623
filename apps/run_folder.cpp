#include "odeon/apps/run_folder.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/files.h"

namespace odeon {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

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

void add_estimates(const std::vector<Estimate>& estimates, Json& metrics) {
  // Unlike an ordered object, this one stays quick with a value for each of many nodes.
  auto values = nlohmann::json::object();
  auto errors = nlohmann::json::object();
  metrics["unidentifiable"] = Json::array();
  for (const auto& [name, owner, value, error, unidentifiable] : estimates) {
    (owner.empty() ? values[name] : values[name][owner]) = value;
    (owner.empty() ? errors[name] : errors[name][owner]) = error;
    if (unidentifiable)
      metrics["unidentifiable"].push_back(owner.empty() ? name
                                                        : fmt::format("{} of {}", name, owner));
  }
  metrics["parameters"] = values;
  metrics["standard_errors"] = errors;
}

/// Appends, since an ordered object would search all its keys for each new one.
Json by_name(const std::vector<std::string>& names, const std::vector<double>& values) {
  Json::object_t object;
  for (size_t i = 0; i < values.size(); ++i) object.emplace_back(names[i], values[i]);
  return object;
}

Json metrics_of(const RunSummary& run) {
  const auto& assessment = run.assessment;
  int64_t iterations = 0;
  double seconds = 0;
  for (const auto& trained : run.trainings) {
    iterations += trained.training.iterations;
    seconds += trained.training.seconds;
  }
  Json metrics{{"backend", run.execution.backend_name()},
               {"device", run.execution.record->main_device()},
               {"device_seconds", run.execution.record->device_seconds},
               {"threads", at::get_num_threads()},
               {"iterations", iterations},
               {"stop_reason",
                run.trainings.empty() ? "not_trained" : run.trainings[0].training.stop_reason},
               {"train_seconds", seconds},
               {"compile_seconds", run.execution.record->compile_seconds}};
  if (!run.trainings.empty()) metrics["loss"] = run.trainings[0].training.loss;
  add_estimates(run.estimates(), metrics);
  for (const auto& errors : assessment.errors) {
    metrics[errors.against + "_rmse"] = errors.pooled;
    auto names = errors.variables;
    auto values = errors.rmse;
    for (const auto& group : group_columns(errors.variables)) {
      if (!group.is_long()) continue;
      names.push_back(group.name);
      values.push_back(pooled_rms(group, errors.rmse));
    }
    if (!names.empty()) metrics["rmse"][errors.against] = by_name(names, values);
  }
  auto by_node = nlohmann::json::object();
  for (const auto& [node, variable, model, persistence, physics_only, coverage] :
       run.held_out.rows) {
    const nlohmann::json figures{{"model", model},
                                 {"persistence", persistence},
                                 {"physics_only", physics_only},
                                 {"coverage", coverage}};
    if (node.empty()) metrics["held_out"][variable] = figures;
    if (!node.empty()) by_node[node][variable] = figures;
  }
  if (!by_node.empty()) metrics["held_out_by_node"] = by_node;
  if (!assessment.relative_errors.empty())
    metrics["relative_error"] = by_name(assessment.columns, assessment.relative_errors);
  if (!assessment.method.empty())
    metrics["solver"] = {{"method", assessment.method}, {"steps", assessment.steps}};
  if (assessment.step_error) metrics["solver"]["step_error"] = *assessment.step_error;
  if (!assessment.failures.empty()) metrics["failures"] = assessment.failures;
  metrics["warnings"] = assessment.warnings;
  return metrics;
}

void write_json(const fs::path& file, const Json& json) {
  write_file(file, json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace

std::vector<Estimate> RunSummary::estimates() const {
  if (models.size() == 1)
    return trainings.empty() ? estimates_of(*models[0]) : trainings[0].estimates;
  std::vector<Tensor> members;
  for (const auto& model : models) {
    std::vector<double> values;
    std::ranges::transform(estimates_of(*model), std::back_inserter(values), &Estimate::value);
    members.push_back(to_tensor(values, {std::ssize(values)}));
  }
  auto combined = estimates_of(*models[0]);
  if (combined.empty()) return combined;
  const auto means = to_vector(at::stack(members).mean(0));
  const auto spreads = to_vector(at::stack(members).std(at::IntArrayRef{0}));
  for (size_t i = 0; auto& estimate : combined) {
    estimate.value = means[i];
    const bool blind = !trainings.empty() && std::isinf(trainings[0].estimates[i].standard_error);
    estimate.standard_error = blind ? INFINITY : spreads[i];
    ++i;
  }
  return combined;
}

std::vector<std::span<const Estimate>> group_estimates(const std::vector<Estimate>& estimates) {
  std::vector<std::span<const Estimate>> groups;
  for (auto first = estimates.begin(); first != estimates.end();) {
    const auto end = std::find_if(first, estimates.end(), [&](const Estimate& other) {
      return other.owner != first->owner || vector_name(other.name) != vector_name(first->name);
    });
    const auto length = std::cmp_greater(end - first, kLongestListedVector) ? end - first : 1;
    for (; first != end; first += length) groups.emplace_back(first, first + length);
  }
  return groups;
}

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

std::vector<fs::path> RunFolder::run_files() const {
  std::vector files{checkpoint(), config(), report(), exported(), explanation()};
  for (const auto* name :
       {"prediction.csv", "events.csv", "history.csv", "metrics.json", "clearing_time.csv",
        "portraits.csv", "stability_map.csv", "boundary.csv", "powerflow.csv", "cct.csv"}) {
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
  write_json(path_ / "metrics.json", metrics_of(run));
}

void RunFolder::write_explanation(const Explanation& explained) const {
  Json json{{"network_rmse", explained.network_rmse}, {"formula_rmse", explained.formula_rmse}};
  for (const auto& term : explained.terms) {
    auto& entry =
        json["terms"][term.name] = {{"formula", term.formula()}, {"r_squared", term.r_squared}};
    for (const auto& part : term.parts) {
      entry["coefficients"][part.factor] = part.coefficient;
      entry["standard_errors"][part.factor] = part.standard_error;
    }
  }
  write_json(explanation(), json);
}

}  // namespace odeon
