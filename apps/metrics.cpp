#include "odeon/apps/metrics.h"

#include <ATen/Parallel.h>

#include <array>
#include <nlohmann/json.hpp>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/warnings.h"

namespace odeon {
namespace {

using Json = nlohmann::ordered_json;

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

Json verdict_json(const Verdict& verdict) {
  constexpr std::array kGrades{"good", "structure", "failed"};
  constexpr std::array kActions{"kept", "shrunk", "switched_off"};
  Json json{{"grade", kGrades.at(static_cast<size_t>(verdict.grade))},
            {"summary", verdict.summary},
            {"starts", verdict.starts},
            {"segments", verdict.segments},
            {"variables", Json::object()},
            {"outliers", Json::array()}};
  for (const auto& fit : verdict.variables) {
    json["variables"][fit.name] = {
        {"residual", fit.residual},       {"noise", fit.noise},
        {"explained", fit.explained},     {"correlation", fit.correlation},
        {"structure", fit.has_structure}, {"proportional_noise", fit.noise_is_proportional}};
  }
  for (const auto& outlier : verdict.outliers) {
    json["outliers"].push_back({{"variable", outlier.variable},
                                {"node", outlier.node},
                                {"t", outlier.time},
                                {"observed", outlier.observed},
                                {"predicted", outlier.predicted}});
  }
  if (const auto& gain = verdict.gain) {
    json["learned_terms"] = {{"physics_error", gain->physics_error},
                             {"model_error", gain->model_error},
                             {"action", kActions.at(static_cast<size_t>(gain->action))}};
  }
  return json;
}

std::string file_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string metrics_json(const RunSummary& run) {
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
  if (const auto* verdict = run.verdict()) metrics["verdict"] = verdict_json(*verdict);
  add_estimates(run.estimates(), metrics);
  for (const auto& population : run.populations()) {
    metrics["populations"][population.name] = {{"centre", population.centre},
                                               {"standard_error", population.standard_error},
                                               {"spread", population.spread}};
  }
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
  for (const auto& [node, against, rmse] : run.node_scores) {
    for (const auto& [variable, error] : rmse) {
      by_node[node][variable]["model"] = error;
      by_node[node][variable]["against"] = against;
    }
  }
  if (!by_node.empty()) metrics["held_out_by_node"] = by_node;
  if (!assessment.relative_errors.empty())
    metrics["relative_error"] = by_name(assessment.columns, assessment.relative_errors);
  if (!assessment.method.empty())
    metrics["solver"] = {{"method", assessment.method}, {"steps", assessment.steps}};
  if (assessment.step_error) metrics["solver"]["step_error"] = *assessment.step_error;
  if (const auto failures = run.failures(); !failures.empty()) metrics["failures"] = failures;
  metrics["warnings"] = run.warnings();
  return file_text(metrics);
}

std::string explanation_json(const Explanation& explained) {
  Json json{{"network_rmse", explained.network_rmse}, {"formula_rmse", explained.formula_rmse}};
  for (const auto& term : explained.terms) {
    auto& entry =
        json["terms"][term.name] = {{"formula", term.formula()}, {"r_squared", term.r_squared}};
    for (const auto& part : term.parts) {
      entry["coefficients"][part.factor] = part.coefficient;
      entry["standard_errors"][part.factor] = part.standard_error;
    }
  }
  json["warnings"] = logged_warnings();
  return file_text(json);
}

}  // namespace odeon
