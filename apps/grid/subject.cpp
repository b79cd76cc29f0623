#include "odeon/apps/grid/subject.h"

#include <nlohmann/json.hpp>

#include "odeon/apps/start.h"
#include "odeon/models/ude.h"

namespace odeon::grid {
namespace {

void read_case_subject(const command::Options& options, const std::filesystem::path& machines,
                       const Execution& execution, Subject& subject) {
  const auto& settings = subject.settings;
  for (const auto& assignment : options.assignments) settings.assign(assignment);
  for (const auto& [key, file] :
       {std::pair("case", options.input), std::pair("machines", machines)})
    settings.assign(fmt::format("{}={}", key, nlohmann::json(file.string()).dump()));
  settings.assign("pmu=false");
  ProblemOptions problem;
  problem.physics.physics = std::make_shared<PowerGrid>(settings);
  problem.physics.place = settings.place();
  read_bindings(settings, problem.physics);
  problem.time.end = 1;
  subject.files = {options.input, machines};
  subject.problem = Problem(std::move(problem), execution);
}

void adopt_config(const Config& config, Subject& subject) {
  subject.stability = config.stability;
  subject.configuration = config.source.yaml();
  if (subject.grid() == nullptr) return;
  for (const auto* key : {"case", "machines"})
    subject.files.push_back(config.source["physics"][key].as<std::filesystem::path>());
}

}  // namespace

Subject::Subject(const command::Options& options, const std::filesystem::path& machines,
                 const Execution& execution)
    : settings(Setting::parse("", "--set")) {
  const Place place{options.input.string()};
  const auto extension = lower_case(options.input.extension().string());
  if (!machines.empty()) {
    read_case_subject(options, machines, execution, *this);
  } else {
    place.require(extension != ".raw" && extension != ".m",
                  "is a case, so its DYR file or table of machines must follow it");
    auto for_config = options;
    for_config.assignments.clear();
    for (const auto& assignment : options.assignments) {
      if (assignment.substr(0, assignment.find('=')).contains('.')) {
        for_config.assignments.push_back(assignment);
      } else {
        settings.assign(assignment);
      }
    }
    if (std::filesystem::is_directory(options.input)) {
      const SavedRun run(options.input, for_config.assignments, execution, {}, DataUse::None);
      if (run.models.size() > 1) warn("of this ensemble, only the first member is studied");
      problem = run.problem;
      model = run.models[0];
      if (std::filesystem::exists(run.folder.checkpoint())) files = {run.folder.checkpoint()};
      adopt_config(run.config, *this);
      return;
    }
    const auto config = command::load_config(for_config);
    problem = config.make_problem(execution);
    files = {options.input};
    adopt_config(config, *this);
  }
  model = std::make_shared<Ude>(problem);
  place.require(model->trainable().empty(),
                "has values to fit or terms to learn; train it, and give the folder of that run");
}

const PowerGrid* Subject::grid() const {
  return dynamic_cast<const PowerGrid*>(problem.system->options().physics.get());
}

GridAtRest::GridAtRest(const Subject& subject) : networks(subject.model->networks()) {
  auto options = subject.problem.system->options();
  options.place.require(subject.grid() != nullptr, "this study needs 'module: grid'");
  options.physics = physics = subject.grid()->with_held_network();
  system = std::make_shared<const System>(std::move(options));
  system->options().place.require(
      system->options().events.empty() && system->columns(System::Home::Input) == 0,
      "this study starts the grid at rest and disturbs it itself, so the physics cannot have "
      "events, "
      "columns or steps; replace those with --set");
  const at::NoGradGuard no_gradients;
  const auto& timeline = subject.problem.outputs;
  point = EpisodeInputs(system, timeline).points({0}, {timeline->episodes[0].start});
  point.fitted = subject.model->fitted(*timeline).narrow(0, 0, 1).detach();
  point.state = system->equilibrium(point);
  constexpr double kFastestRest = 1e-6;
  const auto [fastest, state] = rate(point.state).abs().nan_to_num(INFINITY).flatten().max(0);
  physics->model().grid.place.require(
      fastest.item<double>() < kFastestRest,
      "this study starts from an equilibrium, but with these parameters {} changes by {:.3g} a "
      "second; "
      "to change the dispatch or the voltages, change them in the case, not in p_mech or emf",
      system->result_columns().at(state.item<int64_t>()), fastest.item<double>());
}

Tensor GridAtRest::rate(const Tensor& states) const {
  const auto rows = [&](const Tensor& row) { return row.expand({states.size(0), -1}); };
  return system->rhs(
      {rows(point.time), states, rows(point.fitted), rows(point.fixed), rows(point.inputs)},
      networks);
}

}  // namespace odeon::grid
