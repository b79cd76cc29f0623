#include "odeon/apps/saved_run.h"

#include <nlohmann/json.hpp>

namespace odeon {
namespace {

RunFolder trained_folder(const std::filesystem::path& path) {
  RunFolder folder(path);
  Place{path.string()}.require(std::filesystem::exists(folder.checkpoint()),
                               "is no folder made by `odeon train`: it has no {}",
                               folder.checkpoint().filename().string());
  return folder;
}

/// Leaves out all that belongs to the old data's times.
Config for_new_data(const RunFolder& folder, const std::vector<std::string>& assignments,
                    const std::vector<std::filesystem::path>& files) {
  const auto setting = Setting::load(folder.config());
  for (const auto* key : {"time.start", "time.end", "time.forecast", "data.split", "data.simulate",
                          "data.episodes.length", "data.episodes.offset", "data.episodes.at"})
    setting.assign(fmt::format("{}=", key));
  if (setting["time"]["output"].is_list()) setting.assign("time.output=");
  std::vector<std::string> paths;
  for (const auto& file : files) paths.push_back(file.string());
  setting.assign("data.file=" + nlohmann::json(paths).dump());
  for (const auto& assignment : assignments) setting.assign(assignment);
  Config config(setting);
  config.problem.data.may_lack_observations = true;
  return config;
}

/// What a trained network's output means is settled, so there is nothing to ask about it.
Config as_trained(Config config) {
  config.problem.physics.may_spread_networks = true;
  if (auto& simulate = config.problem.data.simulate) simulate->physics.may_spread_networks = true;
  return config;
}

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

SavedRun::SavedRun(const std::filesystem::path& path, const std::vector<std::string>& assignments,
                   const Execution& execution, const std::vector<std::filesystem::path>& data)
    : folder(trained_folder(path)),
      config(as_trained(data.empty() ? Config::load(folder.config(), assignments)
                                     : for_new_data(folder, assignments, data))),
      problem(config.make_problem(execution)),
      models(make_models(
          problem, config.train,
          config.train.pinn.kind != PinnKind::Surrogate
              ? nullptr
              : std::make_shared<const System>(Config::load(folder.config()).problem.physics))) {
  const auto checkpoint = Archive::read(folder.checkpoint());
  band = ErrorBand::from_archive(checkpoint.part("band"));
  if (!checkpoint.texts.contains("finished"))
    warn("this run's training has not finished; `odeon train --resume` goes on with it");
  for (size_t member = 0; member < models.size(); ++member)
    models[member]->restore(checkpoint.part(member_name(member, "model")), true);
}

}  // namespace odeon
