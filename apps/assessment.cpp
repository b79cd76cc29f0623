#include "odeon/apps/assessment.h"

#include <algorithm>
#include <set>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/episodes/readout.h"
#include "odeon/trainers/misfit.h"
#include "odeon/trainers/scaling.h"

namespace odeon {
namespace {

constexpr double kTolerableStepError = 1e-3;

/// Student's 97.5 % quantile, by its Cornish-Fisher series past two degrees of freedom.
double band_factor(int64_t members) {
  if (members <= 3) return members == 2 ? 12.706 : 4.303;
  const auto freedom = static_cast<double>(members - 1);
  return 1.96 + (2.3723 + (2.8225 + 2.5558 / freedom) / freedom) / freedom;
}

/// For each column, whether it is observed with `transform: log`, alone or in a whole vector.
Tensor observed_in_logarithm(const std::vector<std::string>& columns,
                             const std::vector<Observed>& observed) {
  std::set<std::string> names;
  for (const auto& variable : observed) {
    if (variable.transform == Transform::Log) names.insert(variable.name);
  }
  std::vector<int64_t> flags;
  for (const auto& column : columns)
    flags.push_back(names.contains(column) || names.contains(vector_name(column)) ? 1 : 0);
  return to_indices(flags) == 1;
}

/// The edges of a band from the spread of `members`, which are `[members, times, columns]`.
std::pair<Tensor, Tensor> spread_band(const Tensor& members, const Tensor& logged) {
  const double factor = band_factor(members.size(0));
  const auto mean = members.mean(0);
  const auto reach = factor * members.std(at::IntArrayRef{0});
  if (!logged.any().item<bool>()) return {mean - reach, mean + reach};
  const auto ratio = (factor * members.log().std(at::IntArrayRef{0})).exp();
  // Where a member is not positive, as at an empty start, there is no ratio.
  const auto has_ratio = logged & ratio.isfinite();
  const auto low = at::where(has_ratio, mean / ratio, mean - reach);
  const auto high = at::where(has_ratio, mean * ratio, mean + reach);
  return {at::where(logged, low.clamp_min(0), low), at::where(logged, high.clamp_min(0), high)};
}

Errors errors_of(std::string against, std::vector<std::string> variables, const Tensor& misses) {
  return {std::move(against), std::move(variables), column_rms(misses),
          column_rms(misses.reshape({-1, 1}))[0]};
}

/// Far tighter than any PINN, even where errors grow a thousandfold.
SolverOptions reference_options(const Problem& problem) {
  return {.rtol = std::min(problem.solver.rtol, 1e-11), .place = problem.solver.place};
}

Tensor relative_l2(const Tensor& states, const Tensor& reference) {
  const auto sizes = reference.square().mean(0).sqrt();
  // A state that only rounding moves from zero is judged by the size of the others.
  return (states - reference).square().mean(0).sqrt() / (sizes + 1e-9 * sizes.max() + 1e-300);
}

void judge(const Tensor& errors, double tolerance, Assessment& assessment) {
  assessment.relative_errors = to_vector(errors);
  for (size_t i = 0; i < assessment.relative_errors.size() && assessment.failures.empty(); ++i) {
    if (assessment.relative_errors[i] <= tolerance) continue;
    assessment.failures = fmt::format(
        "the PINN misses train.tolerance = {:g}: '{}' has a relative error of {:.2g} against the "
        "solver",
        tolerance, assessment.columns[i], assessment.relative_errors[i]);
  }
}

void check_against_solver(const Model& model, const Problem& problem, const PinnOptions& options,
                          const Execution& execution, Assessment& assessment) {
  const auto outputs = model.with_fitted_starts(problem.outputs);
  const auto solution =
      Solver(model.system(), model.networks(), reference_options(problem), execution, outputs)
          .solve(model.fitted(*outputs));
  if (assessment.failures.empty())
    assessment.failures = describe(*problem.outputs, solution.failures);
  const auto solved = evaluate_columns(model, outputs, solution.states, assessment.columns);
  assessment.errors.push_back(errors_of("solver", assessment.columns, assessment.values - solved));
  if (!assessment.reference.defined())
    std::tie(assessment.reference, assessment.reference_name) = std::pair(solved, "solver");
  const auto states = solution.states.size(1);
  auto errors = relative_l2(assessment.values.narrow(1, 0, states), solution.states);
  if (const auto* surrogate = model.as<Surrogate>()) {
    const auto [flowed, expected] = compare_on_unseen_points(
        surrogate->flow(), reference_options(problem), options.points, execution);
    assessment.errors.push_back(
        errors_of("unseen", {assessment.columns.begin(), assessment.columns.begin() + states},
                  flowed - expected));
    errors = at::maximum(errors, relative_l2(flowed, expected));
  }
  judge(errors, options.tolerance, assessment);
}

void compare_with_observations(const Observations& observations, const Tensor& predicted,
                               bool by_role, Assessment& assessment) {
  assessment.misses = predicted - observations.values;
  if (!by_role) {
    assessment.errors.push_back(errors_of("data", observations.names(), assessment.misses));
    return;
  }
  std::map<Role, std::vector<int64_t>> samples;
  for (int64_t sample = 0; const auto role : observations.roles) samples[role].push_back(sample++);
  for (const auto& [role, rows] : samples) {
    assessment.errors.push_back(errors_of(name_of(role), observations.names(),
                                          assessment.misses.index_select(0, to_indices(rows))));
  }
}

}  // namespace

void Assessment::use_band(ErrorBand measured, const Model& model,
                          const std::shared_ptr<const Timeline>& outputs) {
  const at::NoGradGuard no_gradients;
  band = std::move(measured);
  if (band.empty()) return;
  if (!low.defined())
    std::tie(low, high) = std::pair(at::full_like(values, NAN), at::full_like(values, NAN));
  std::map<std::string_view, int64_t> positions;
  for (int64_t i = 0; const auto& column : columns) positions[column] = i++;
  std::vector<int64_t> of_band;
  std::vector<int64_t> banded;
  for (int64_t k = 0; k < std::ssize(band.variables); ++k) {
    if (!positions.contains(band.variables[k])) continue;
    of_band.push_back(k);
    banded.push_back(positions.at(band.variables[k]));
  }
  const auto& system = *model.system();
  const auto limits = [&](System::Role role, double otherwise) {
    auto all = at::full_like(values, otherwise);
    for (const auto& name : system.with_role_for_states(role)) {
      const auto& state = system.definitions()[system.definitions()[name].subject];
      all.narrow(1, state.offset, state.size)
          .copy_(evaluate_columns(model, outputs, values.narrow(1, 0, system.states()), {name}));
    }
    return all.index_select(1, to_indices(banded));
  };
  const auto centres =
      at::full({values.size(0), std::ssize(band.variables)}, NAN, at::kDouble)
          .index_copy_(1, to_indices(of_band), values.index_select(1, to_indices(banded)));
  const auto [lower, upper] = band.edges(*outputs, centres);
  low.index_copy_(1, to_indices(banded),
                  at::maximum(lower.index_select(1, to_indices(of_band)),
                              limits(System::Role::Min, -INFINITY)));
  high.index_copy_(
      1, to_indices(banded),
      at::minimum(upper.index_select(1, to_indices(of_band)), limits(System::Role::Max, INFINITY)));
}

std::vector<double> Assessment::stop_times(int64_t episodes) const {
  std::vector<double> times(episodes, INFINITY);
  for (const auto& firing : firings) {
    // An output at the time of the stop still counts, whichever way rounding goes.
    if (firing.stops) times[firing.episode] = firing.time + 1e-12 * std::abs(firing.time);
  }
  return times;
}

Assessment::Assessment(const Models& models, const Problem& problem, const PinnOptions& pinn,
                       const Execution& execution, bool by_role,
                       const std::vector<Observed>& configured)
    : columns(problem.system->result_columns()) {
  const at::NoGradGuard no_gradients;
  const auto& observations = problem.observations;
  std::vector<Tensor> members;
  std::vector<Tensor> at_observations;
  for (const auto& model : models) {
    const ModelVisit on_cpu(*model, at::kCPU);
    const auto outputs = model->with_fitted_starts(problem.outputs);
    const auto solution = model->predict(outputs, execution);
    members.push_back(evaluate_columns(*model, outputs, solution.states, columns));
    needed_stiff = needed_stiff || (solution.method != nullptr && solution.method->is_stiff());
    if (failures.empty()) failures = describe(*problem.outputs, solution.failures);
    if (members.size() == 1) {
      method = solution.method == nullptr ? "" : solution.method->name;
      steps = solution.steps;
      step_error = solution.step_error;
      firings = solution.firings;
      warnings = find_extrapolation(*model, outputs, solution.states);
    }
    if (observations.empty()) continue;
    const auto sampled = model->with_fitted_starts(observations.timeline);
    const auto states = observations.timeline == problem.outputs
                            ? solution.states
                            : model->predict(sampled, execution).states;
    at_observations.push_back(evaluate_columns(*model, sampled, states, observations.names()));
  }
  const auto all = at::stack(members);
  values = all.mean(0);
  if (models.size() > 1) {
    const auto& observed = configured.empty() ? observations.variables : configured;
    std::tie(low, high) = spread_band(all, observed_in_logarithm(columns, observed));
  }
  if (!observations.empty())
    compare_with_observations(observations, at::stack(at_observations).mean(0), by_role, *this);
  if (problem.true_system)
    std::tie(reference, reference_name) = std::pair(problem.true_columns(columns), "truth");

  if (models[0]->as<Ude>() == nullptr) {
    method = models[0]->as<Surrogate>() != nullptr ? "surrogate" : (steps > 0 ? "windows" : "");
    const ModelVisit on_cpu(*models[0], at::kCPU);
    check_against_solver(*models[0], problem, pinn, execution, *this);
  } else if (step_error > kTolerableStepError) {
    warnings.push_back(
        fmt::format("solver.step is coarse: halving it moves a state by {:.2g} % of its range",
                    100 * step_error.value_or(0)));
  }
}

}  // namespace odeon
