#include "odeon/apps/run_model.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "odeon/core/system/system_ode.h"
#include "odeon/models/surrogate.h"
#include "odeon/models/ude.h"
#include "odeon/models/windowed_pinn.h"

namespace odeon {
namespace {

bool takes_steps(const Model& model) {
  return model.as<Ude>() != nullptr || model.as<Surrogate>() != nullptr;
}

void require_as_trained(const Model& model) {
  for (const auto& tensors : {model.parameters(), model.buffers()}) {
    for (const auto& tensor : tensors) {
      require(tensor.scalar_type() == at::kDouble && tensor.is_cpu(),
              "a run's model must stay in float64, on the CPU");
    }
  }
}

Tensor starting_states(const BatchRequest& request, const EpisodeInputs& varying,
                       const Tensor& fixed, const Tensor& fitted) {
  const auto& system = varying.system();
  const auto& rows = varying.timeline();
  std::vector<int64_t> episodes(rows.size());
  std::ranges::iota(episodes, 0);
  std::vector<double> starts;
  std::ranges::transform(rows.episodes, std::back_inserter(starts), &Episode::start);
  auto point = varying.points(episodes, starts);
  point.fixed = fixed;
  point.fitted = fitted;
  point.state = request.y0.defined()
                    ? request.y0.to(fixed.options()).expand({rows.size(), -1})
                    : system.values(system.with_role_for_states(System::Role::Initial), point, {});
  return system.confined_start(point);
}

/// The states and then the outputs, at each time of each row.
Tensor result_values(const Model& model, const EpisodeInputs& varying, const Tensor& fixed,
                     const Tensor& fitted, const Tensor& states) {
  const auto& system = *model.system();
  if (system.options().outputs.empty()) return states;
  const auto owners = varying.timeline().episode_of_samples();
  auto point = varying.points(owners, varying.timeline().times);
  point.state = states;
  point.fixed = fixed.index_select(0, to_indices(owners));
  point.fitted = fitted.index_select(0, to_indices(owners));
  auto names = system.state_names();
  for (const auto& [name, binding] : system.options().outputs) names.push_back(name);
  return system.values(names, point, model.networks());
}

}  // namespace

RunModel::RunModel(const SavedRun& run, Execution execution)
    : models_(run.models), execution_(std::move(execution)) {
  const auto& episodes = run.problem.outputs;
  execution_.usual_batch = episodes->size();  // Small batches then share the kernels of training.
  std::ranges::transform(*episodes->nodes, std::back_inserter(nodes_), &Node::name);
  for (const auto& model : models_) {
    members_.push_back({model, {model->system(), model->with_fitted_starts(episodes)}});
    // Windows were solved for these values, and would not follow them.
    if (model->as<WindowedPinn>() == nullptr) continue;
    for (const auto& parameter : model->parameters()) parameter.requires_grad_(false);
  }
}

OdeSolver& RunModel::solver_of(Member& member) const {
  const auto& model = *member.model;
  const auto networks = model.networks();
  const auto is_same = [](const Tensor& a, const Tensor& b) { return a.is_same(b); };
  // The caller may have frozen some weights since the last call, or thawed them.
  if (member.solver && std::ranges::equal(member.weights, networks.weights, is_same))
    return *member.solver;
  const auto* surrogate = model.as<Surrogate>();
  const auto flow = surrogate != nullptr ? surrogate->flow_map(model.system()) : FlowMap{};
  const auto options =
      surrogate != nullptr ? surrogate->solver_options() : model.as<Ude>()->solver_options();
  member.solver =
      std::make_shared<OdeSolver>(ode_of(model.system(), networks, flow), options, execution_);
  member.weights = networks.weights;
  return *member.solver;
}

Tensor RunModel::solve(Member& member, const BatchRequest& request, const EpisodeInputs& varying,
                       const Tensor& fixed, const Tensor& fitted) const {
  auto trajectories = varying.trajectories();
  trajectories.fixed = fixed;
  Task task{std::move(trajectories)};
  const auto solution = solver_of(member).solve_and_check(
      task, starting_states(request, varying, fixed, fitted), fitted);
  require_success(varying.timeline(), solution.failures);
  return solution.states;
}

Tensor RunModel::forward_of(Member& member, const BatchRequest& request) const {
  const auto& model = *member.model;
  require_as_trained(model);
  require(takes_steps(model) || (!request.y0.defined() && request.inputs.empty()),
          "a PINN knows only the start and the inputs that it was trained on, so it takes no y0 "
          "or inputs");
  const auto rows = std::make_shared<const Timeline>(member.inputs.rows_of(request));
  const auto varying = member.inputs.varying(request, *rows);
  const auto fixed = member.inputs.fixed(request, *rows);
  const auto fitted = member.inputs.overridden(request, System::Home::Fitted, model.fitted(*rows));
  const auto states = takes_steps(model) ? solve(member, request, varying, fixed, fitted)
                                         : model.forward(rows, execution_);
  return result_values(model, varying, fixed, fitted, states)
      .reshape({rows->size(), request.times.numel(), -1});
}

Tensor RunModel::forward(const BatchRequest& request) {
  const std::scoped_lock lock(mutex_);
  std::vector<Tensor> results;
  for (auto& member : members_) results.push_back(forward_of(member, request));
  return at::stack(results).mean(0);
}

Tensor RunModel::term(const std::string& name, const Tensor& inputs) const {
  const auto names = std::views::keys(models_[0]->terms());
  require(models_[0]->terms().contains(name), "'{}' is no learned term; {}", excerpt(name),
          suggest(name, {names.begin(), names.end()}));
  const auto columns = std::ssize(models_[0]->system()->input_columns(name));
  require(inputs.dim() == 2 && inputs.size(1) == columns, "the inputs of '{}' must be [batch, {}]",
          name, columns);
  std::vector<Tensor> results;
  for (const auto& model : models_)
    results.push_back(model->terms().at(name)->forward(inputs.to(at::kDouble)));
  return at::stack(results).mean(0);
}

std::map<std::string, Tensor> RunModel::fitted_values() const {
  std::map<std::string, Tensor> values;
  for (size_t i = 0; i < models_[0]->fits().size(); ++i) {
    std::vector<Tensor> of_members;
    for (const auto& model : models_) of_members.push_back(model->fits()[i]->value());
    const auto& fit = models_[0]->fits()[i]->definition();
    values[fit.role == System::Role::Initial ? fit.subject : fit.name] =
        at::stack(of_members).mean(0);
  }
  return values;
}

}  // namespace odeon
