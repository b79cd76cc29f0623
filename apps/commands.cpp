#include "odeon/apps/commands.h"

#include "odeon/apps/console.h"
#include "odeon/apps/cut_offs.h"
#include "odeon/apps/report/report.h"
#include "odeon/apps/saved_run.h"
#include "odeon/apps/stability/output.h"
#include "odeon/apps/start.h"
#include "odeon/core/files.h"
#include "odeon/core/warnings.h"

namespace odeon::command {
namespace {

namespace fs = std::filesystem;

void print_notes(const Problem& problem) {
  for (const auto& note : problem.notes) output().results(note + '\n');
}

fs::path finish_run(const RunFolder& folder, const Config& config, const RunSummary& run) {
  folder.write_results(run);
  write_file(folder.report(), make_report(run, config.report));
  auto rows = summary_rows(run);
  std::ranges::move(score_rows(run.node_scores), std::back_inserter(rows));
  rows.emplace_back("report", folder.report().string());
  print_rows(rows);
  for (const auto& warning : run.warnings()) warn(warning);
  if (const auto failures = run.failures(); !failures.empty()) throw NumericalError(failures);
  return folder.path();
}

void start_from(const TrainingOptions& training, const OwnParts& parts, const Models& models) {
  if (!training.from.empty()) {
    const RunFolder from(training.from);
    const auto checkpoint = Archive::read(from.checkpoint());
    if (fs::exists(from.config())) parts.require_networks_of(Setting::load(from.config()));
    for (size_t member = 0; member < models.size(); ++member) {
      const auto own = checkpoint.part(member_name(member, "model"));
      models[member]->restore(own.tensors.empty() ? checkpoint.part(member_name(0, "model")) : own,
                              false);
    }
  }
  require(training.freeze.empty() || !training.from.empty(),
          "--freeze needs --from, the run whose values are kept");
  for (const auto& model : models) {
    for (const auto& name : training.freeze) model->freeze(name);
  }
}

/// Trains each member, keeping the checkpoint up to date.
std::vector<Trained> train_members(const Models& models, Problem& problem, const Config& config,
                                   const Execution& execution, const RunFolder& folder,
                                   const TrainingOptions& training) {
  const auto& team = execution.team;
  auto checkpoint = training.resume && fs::exists(folder.checkpoint())
                        ? Archive::read(folder.checkpoint())
                        : Archive{};
  if (team.leads()) checkpoint.insert("origin", origin_of(folder, config, problem));
  std::vector<Trained> trainings;
  for (size_t member = 0; const auto& model : models) {
    ProgressBar bar;
    const auto label =
        models.size() > 1 ? fmt::format(", member {} of {}", member + 1, models.size()) : "";
    TrainingHooks hooks{
        .progress =
            [&](const std::string& stage, double share, double loss) {
              if (team.leads()) bar.show(stage + label, share, loss);
            },
        .interrupted =
            [&] {
              return team.sum(training.interrupted && training.interrupted() ? 1.0 : 0.0) > 0;
            }};
    hooks.checkpoint = [&](const Archive& state) {
      checkpoint.insert(member_name(member, "model"), model->to_archive());
      checkpoint.insert(member_name(member, "training"), state);
      if (team.leads()) checkpoint.write(folder.checkpoint());
    };
    // Only the first process goes on to assess the model, on all the data.
    if (!team.leads() && model == models.back() && model->as<Ude>() != nullptr) {
      hooks.release_data = [&] {
        problem.observations = {};
        problem.outputs.reset();
        problem.true_states.reset();
      };
    }
    if (const auto state = checkpoint.part(member_name(member, "training"));
        !state.tensors.empty()) {
      model->restore(checkpoint.part(member_name(member, "model")), true);
      hooks.resume = state;
    }
    trainings.push_back(odeon::train(
        *model, problem, config.train.member(static_cast<int64_t>(member)), execution, hooks));
    if (trainings.back().training.stop_reason == "interrupted") {
      if (!team.leads()) break;
      throw Interrupted(folder.path());
    }
    checkpoint.insert(member_name(member++, "model"), model->to_archive());
  }
  checkpoint.texts["finished"] = {};
  if (team.leads()) checkpoint.write(folder.checkpoint());
  return trainings;
}

/// A forecast starts at its first observation, noise and all, so its band must come from runs that
/// do.
Tensor forecast_misses(const Models& models, const Observations& observations,
                       const Assessment& assessment, const Execution& execution) {
  const auto& timeline = observations.timeline;
  if (models[0]->with_fitted_starts(timeline) == timeline) return assessment.misses;
  const at::NoGradGuard no_gradients;
  std::vector<Tensor> members;
  for (const auto& model : models) {
    const auto states = model->predict(timeline, execution).states;
    members.push_back(evaluate_columns(*model, timeline, states, observations.names()));
  }
  return at::stack(members).mean(0) - observations.values;
}

/// Adds to the checkpoint what is known only once the model has been assessed.
void save_findings(const RunFolder& folder, const Assessment& assessment, const Verdict* verdict) {
  auto checkpoint = Archive::read(folder.checkpoint());
  checkpoint.insert("band", assessment.band.to_archive());
  if (assessment.needed_stiff) checkpoint.texts["stiff"] = {};
  if (verdict != nullptr && verdict->grade == Verdict::Grade::Failed)
    checkpoint.texts["failure"] = {verdict->summary};
  checkpoint.write(folder.checkpoint());
}

Assessment assess_saved(const SavedRun& run, const Execution& execution) {
  const auto& data = run.config.problem.data;
  const bool has_roles = run.problem.training_end.has_value() || data.split.has_value();
  return {run.models, run.problem, run.config.train.pinn, execution, has_roles, data.observe};
}

}  // namespace

fs::path simulate(const Options& options) {
  const WarningLog log;
  const auto execution = set_up(options);
  const auto config = load_config(options);
  const auto problem = config.make_problem(execution);
  print_notes(problem);
  const Models models{std::make_shared<Ude>(problem)};
  require(options.own.networks.empty(),
          "a simulation leaves learned terms at their offsets, so it takes no networks");
  if (!models[0]->terms().empty())
    output().results("learned terms are untrained, so they rest at their offsets\n");
  for (const auto& [name, term] : models[0]->terms()) term->silence();
  const Assessment assessment(models, problem, config.train.pinn, execution, false);
  return finish_run(
      start_run(options, stem_of(options.input), config.source), config,
      {"Simulation of " + stem_of(options.input), problem, models, assessment, {}, execution});
}

fs::path train(const Options& options, const TrainingOptions& training) {
  const WarningLog log;
  const auto execution = set_up(options);
  const auto config = load_config(options);
  auto problem = config.make_problem(execution);
  if (options.team.leads()) print_notes(problem);
  const auto models = make_models(problem, config.train);
  config.own.install_networks(models);
  start_from(training, config.own, models);
  require_trainable(*models[0], problem, config.train);
  require(training.from.empty() || !fs::exists(options.out) ||
              !fs::equivalent(training.from, options.out),
          "--out must differ from --from");
  const auto& team = options.team;
  const auto leaders = [&](const std::function<std::string()>& text) {
    return team.size == 1 ? text() : team.join(team.leads() ? text() : "");
  };
  require(leaders([&] { return config.source.yaml(); }) == config.source.yaml(),
          "the processes of one job train one model, but were given different configurations");
  // The leader's claim on the folder serves the whole job.
  RunFolder folder(options.out);
  if (team.leads()) {
    folder = training.resume ? resume_run(options, config, problem)
                             : start_run(options, stem_of(options.input), config.source);
  }
  if (const auto path = leaders([&] { return folder.path().string(); }); !team.leads())
    folder = RunFolder(path);
  auto together = execution;
  together.team = team;
  auto trainings = train_members(models, problem, config, together, folder, training);
  if (!team.leads()) return folder.path();
  Assessment assessment(models, problem, config.train.pinn, execution, true);
  if (const auto target = config.train.target_rmse;
      target && trainings[0].training.stop_reason != "target_rmse") {
    assessment.warnings.push_back(
        fmt::format("training stopped short of train.target_rmse = {}", *target));
  }
  if (assessment.failures.empty())
    assessment.failures = describe_early_cut_off(problem, assessment);
  const auto* verdict = worst_verdict(trainings);
  const bool has_files = !config.problem.data.files.empty();
  const bool fit_failed = verdict != nullptr && verdict->grade == Verdict::Grade::Failed;
  const bool follows_measurements =
      has_files && !problem.observations.empty() && assessment.failures.empty() && !fit_failed;
  // One shot through a chaotic record misses by the size of the attractor, however good the fit.
  const bool is_chaotic = verdict != nullptr && verdict->segments > 0;
  if (follows_measurements && !is_chaotic) {
    const auto misses = forecast_misses(models, problem.observations, assessment, execution);
    assessment.use_band(ErrorBand::calibrate(problem.observations, misses), *models[0],
                        problem.outputs);
  }
  if (has_files || fit_failed) save_findings(folder, assessment, verdict);
  const auto held_out = follows_measurements
                            ? compare_held_out(problem, assessment, config.train, execution)
                            : HeldOut{};
  return finish_run(
      folder, config,
      {"Training of " + stem_of(options.input), problem, models, assessment, std::move(trainings),
       execution, held_out, score_nodes(problem, assessment, false)});
}

fs::path predict(const Options& options, const std::vector<fs::path>& data) {
  const WarningLog log;
  const auto execution = set_up(options);
  const SavedRun run(options.input, options.assignments, execution,
                     options.data ? std::vector{options.data->file} : data, DataUse::Forecast,
                     options.own);
  print_notes(run.problem);
  auto assessment = assess_saved(run, execution);
  if (auto cut_off = describe_early_cut_off(run.problem, assessment); !cut_off.empty())
    assessment.warnings.push_back(std::move(cut_off));
  assessment.use_band(run.band, *run.models[0], run.problem.outputs);
  return finish_run(start_run(options, stem_of(options.input) + "-prediction", run.config.source),
                    run.config,
                    {"Prediction from " + stem_of(options.input),
                     run.problem,
                     run.models,
                     assessment,
                     {},
                     execution,
                     {},
                     score_nodes(run.problem, assessment, run.has_other_data)});
}

fs::path save(const Options& options, const Models& models) {
  const WarningLog log;
  const auto execution = set_up(options);
  const SavedRun run(options.input, {}, execution, {}, DataUse::Refit, options.own);
  Archive checkpoint;
  for (size_t member = 0; member < run.models.size(); ++member) {
    const auto values = models.at(member)->to_archive();
    run.models[member]->restore(values, true);
    checkpoint.insert(member_name(member, "model"), values);
  }
  const auto assessment = assess_saved(run, execution);
  const auto stem = stem_of(options.input);
  const auto folder = start_run(keeping_data_of(run, options), stem + "-saved", run.config.source);
  checkpoint.insert("origin", origin_of(folder, run.config, run.problem));
  if (assessment.needed_stiff) checkpoint.texts["stiff"] = {};
  checkpoint.texts["finished"] = {};
  checkpoint.write(folder.checkpoint());
  return finish_run(
      folder, run.config,
      {"Model saved from " + stem, run.problem, run.models, assessment, {}, execution});
}

fs::path explain(const Options& options, int64_t degree, const std::vector<std::string>& terms) {
  const WarningLog log;
  const auto execution = set_up(options);
  const SavedRun run(options.input, options.assignments, execution, {}, DataUse::Refit,
                     options.own);
  const auto folder = folder_for_addition(options);
  const auto explanation = odeon::explain(*run.models[0], run.problem, {degree, terms}, execution);
  folder.write_explanation(explanation);
  std::vector<std::pair<std::string, std::string>> rows;
  for (const auto& term : explanation.terms) {
    rows.emplace_back(term.name, term.formula());
    rows.emplace_back("", fmt::format("R^2 against the network: {:.5f}", term.r_squared));
  }
  rows.emplace_back("train RMSE", fmt::format("{:.3g} with the formula, {:.3g} with the network",
                                              explanation.formula_rmse, explanation.network_rmse));
  rows.emplace_back("details", folder.explanation().string());
  print_rows(rows);
  return folder.path();
}

void stability(const Options& options, const fs::path& surrogate) {
  const WarningLog log;
  const auto execution = set_up(options);
  Place{options.input.string()}.require(
      !fs::is_directory(options.input),
      "is a folder; give a configuration, and a trained run with --surrogate");
  const auto config = load_config(options);
  const auto trained =
      surrogate.empty() ? nullptr : SavedRun(surrogate, {}, execution, {}, DataUse::None).models[0];
  Place{surrogate.string()}.require(
      !trained || trained->as<Surrogate>() != nullptr,
      "holds no surrogate; one is trained with 'range' bindings and train.horizon");
  require(!trained || !fs::exists(options.out) || !fs::equivalent(surrogate, options.out),
          "--out must differ from --surrogate");
  const StabilityStudy study(config.make_problem(execution), config.stability,
                             trained ? trained->as<Surrogate>() : nullptr, execution);
  const auto folder = start_run(options, stem_of(options.input), config.source);
  auto rows = write_stability(study, "Stability of " + stem_of(options.input), folder, execution);
  rows.emplace_back("report", folder.report().string());
  print_rows(rows);
}

}  // namespace odeon::command
