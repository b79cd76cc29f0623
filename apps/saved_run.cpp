#include "odeon/apps/saved_run.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "odeon/apps/data_fingerprint.h"
#include "odeon/apps/problem_outline.h"
#include "odeon/apps/saved_config.h"

namespace odeon {
namespace {

[[noreturn]] void refuse_untrained(const RunFolder& folder) {
  Place{folder.path().string()}.fail("is no folder made by `odeon train`: it has no {}",
                                     folder.checkpoint().filename().string());
}

/// Empty for a simulation, which can only be exported.
Archive checkpoint_of(const RunFolder& folder, DataUse use) {
  if (std::filesystem::exists(folder.checkpoint())) return Archive::read(folder.checkpoint());
  if (use != DataUse::None || !std::filesystem::exists(folder.config())) refuse_untrained(folder);
  return {};
}

/// What a trained network's output means is settled, so there is nothing to ask about it.
Config as_trained(Config config) {
  config.problem.physics.may_spread_networks = true;
  if (auto& simulate = config.problem.data.simulate) simulate->physics.may_spread_networks = true;
  return config;
}

/// A checkpoint's origin has this if its gaps were judged by the spacing around them.
constexpr const char* kLocalGaps = "local_gaps";

bool names_data_files(const std::string& assignment) {
  const auto key = assignment.substr(0, assignment.find('='));
  return key == "data" || key == "data.file" || key.starts_with("data.file.");
}

bool names_other_data(const std::vector<std::filesystem::path>& data,
                      const std::vector<std::string>& assignments) {
  return !data.empty() || std::ranges::any_of(assignments, names_data_files);
}

/// Reads a run's configuration and data, and holds the data against those it was trained on.
class RunReader {
 public:
  RunReader(const RunFolder& folder, const Archive& checkpoint,
            const std::vector<std::string>& assignments, const Execution& execution,
            const OwnParts& own)
      : folder_(folder),
        origin_(checkpoint.part("origin")),
        assignments_(assignments),
        execution_(execution),
        own_(own) {}

  /// Gives the configuration, and fills in `problem`.
  Config read(const std::vector<std::filesystem::path>& data, DataUse use, Problem& problem) const {
    const auto trained_on = DataFingerprint::from_archive(origin_.part("data"));
    const bool is_named = names_other_data(data, assignments_);
    if (trained_on && !is_named && use == DataUse::None)
      return read_or_outline(*trained_on, problem);
    auto config = data.empty() ? config_with(assignments_) : for_new_data(data);
    problem = config.make_problem(execution_);
    if (!trained_on || (is_named && use == DataUse::Forecast)) return config;
    if (!is_named) {
      accept(change_in(*trained_on, problem), use, config.problem.data);
    } else if (trained_on->compare(problem) != DataChange::None) {
      warn(fmt::format("{}: these are not the data that the run was trained on",
                       config.problem.data.source().text));
    }
    return config;
  }

  Config config_with(const std::vector<std::string>& assignments) const {
    const auto setting = load_saved_config(folder_, origin_);
    for (const auto& assignment : assignments) setting.assign(assignment);
    auto config = as_trained(Config(setting, own_));
    config.problem.keeps_old_episodes =
        !origin_.texts.contains(kLocalGaps) && !names_other_data({}, assignments);
    return config;
  }

 private:
  /// Leaves out all that belongs to the old data's times.
  Config for_new_data(const std::vector<std::filesystem::path>& files) const {
    std::vector<std::string> all;
    for (const auto* key :
         {"time.start", "time.end", "time.forecast", "data.split", "data.simulate",
          "data.episodes.length", "data.episodes.offset", "data.episodes.at"})
      all.push_back(fmt::format("{}=", key));
    if (Setting::load(folder_.config())["time"]["output"].is_list())
      all.emplace_back("time.output=");
    std::vector<std::string> paths;
    for (const auto& file : files) paths.push_back(file.string());
    all.push_back("data.file=" + nlohmann::json(paths).dump());
    all.insert(all.end(), assignments_.begin(), assignments_.end());
    auto config = config_with(all);
    config.problem.data.may_lack_observations = true;
    return config;
  }

  DataChange change_in(const DataFingerprint& trained_on, const Problem& problem) const {
    const auto change = trained_on.compare(problem);
    if (change == DataChange::None || assignments_.empty()) return change;
    // The assignments may be the cause, as a new horizon is.
    return trained_on.compare(config_with({}).make_problem(execution_));
  }

  void accept(DataChange change, DataUse use, const DataOptions& data) const {
    if (change == DataChange::None) return;
    const auto what = describe_change(change, data);
    require(change == DataChange::Grown && use == DataUse::Forecast,
            "{}. Put the old data back, or name the file with {}`--set data.file=FILE` to use it "
            "as it is now, or train on it with `odeon train --from {}`",
            what, use == DataUse::Forecast ? "`--data FILE` or " : "", folder_.path().string());
    warn(what + ", and the prediction covers the new rows too");
  }

  Config read_or_outline(const DataFingerprint& trained_on, Problem& problem) const {
    std::string obstacle;
    try {
      auto config = config_with(assignments_);
      problem = config.make_problem(execution_);
      const auto change = change_in(trained_on, problem);
      if (change == DataChange::None) return config;
      obstacle = describe_change(change, config.problem.data);
    } catch (const InputError& error) {
      // The outline would hide that these cannot be applied.
      if (std::ranges::any_of(assignments_, [](const std::string& assignment) {
            return assignment.starts_with("data") || assignment.starts_with("time");
          }))
        throw;
      obstacle = error.what();
    }
    auto all = assignments_;
    all.emplace_back("data.file=");
    auto config = config_with(all);
    problem = problem_from_outline(origin_.part("outline"), config.problem);
    warn(obstacle + "; the model is taken as it was trained, without the data");
    return config;
  }

  const RunFolder& folder_;
  Archive origin_;
  const std::vector<std::string>& assignments_;
  const Execution& execution_;
  const OwnParts& own_;
};

}  // namespace

Models make_models(const Problem& problem, const TrainOptions& options,
                   const std::shared_ptr<const System>& domain) {
  const auto& pinn = options.pinn;
  if (options.method == TrainingMethod::Pinn) {
    if (pinn.kind == PinnKind::Surrogate) {
      return {std::make_shared<Surrogate>(problem, domain ? domain : problem.system, pinn.surrogate,
                                          options.seed)};
    }
    options.place.require(problem.system->bound<Range>().empty(),
                          "'range' bindings make a surrogate, which needs train.horizon, the time "
                          "that one step of it spans");
    if (pinn.kind == PinnKind::Single)
      return {std::make_shared<Pinn>(problem, pinn.network, options.seed)};
    return {std::make_shared<WindowedPinn>(problem, pinn.units, options.seed)};
  }
  Models models;
  for (int64_t member = 0; member < options.ensemble; ++member)
    models.push_back(std::make_shared<Ude>(problem, options.member(member).seed));
  return models;
}

std::string member_name(size_t member, std::string_view part) {
  return fmt::format("{}/{}", member, part);
}

Archive origin_of(const RunFolder& folder, const Config& config, const Problem& problem) {
  Archive origin;
  record_location(folder, origin);
  if (!config.problem.keeps_old_episodes) origin.texts[kLocalGaps] = {};
  if (config.problem.data.files.empty()) return origin;
  origin.insert("data", DataFingerprint(problem).to_archive());
  origin.insert("outline", outline_of(problem));
  return origin;
}

SavedRun::SavedRun(const std::filesystem::path& path, const std::vector<std::string>& assignments,
                   const Execution& execution, const std::vector<std::filesystem::path>& data,
                   DataUse use, const OwnParts& own)
    : folder(path),
      checkpoint(checkpoint_of(folder, use)),
      config(RunReader(folder, checkpoint, assignments, execution, own).read(data, use, problem)),
      band(ErrorBand::from_archive(checkpoint.part("band"))),
      has_other_data(names_other_data(data, assignments)) {
  std::shared_ptr<const System> domain;
  if (config.train.pinn.kind == PinnKind::Surrogate) {
    const auto trained =
        RunReader(folder, checkpoint, assignments, execution, own).config_with({"data.file="});
    domain = std::make_shared<const System>(trained.problem.physics);
  }
  models = make_models(problem, config.train, domain);
  own.install_networks(models);
  if (!std::filesystem::exists(folder.checkpoint())) {
    // With nothing to train, the configuration is the whole model.
    if (models[0]->as<Ude>() == nullptr || !models[0]->trainable().empty())
      refuse_untrained(folder);
    return;
  }
  if (checkpoint.texts.contains("failure"))
    warn("this run's fit failed: " + checkpoint.texts.at("failure").at(0));
  if (!checkpoint.texts.contains("finished"))
    warn("this run's training has not finished; `odeon train --resume` goes on with it");
  for (size_t member = 0; member < models.size(); ++member)
    models[member]->restore(checkpoint.part(member_name(member, "model")), true);
}

}  // namespace odeon
