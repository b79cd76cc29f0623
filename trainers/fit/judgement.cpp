#include "odeon/trainers/fit/judgement.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "odeon/trainers/fit/time_offset.h"
#include "odeon/trainers/scaling.h"

namespace odeon {
namespace {

/// A fit that explains less is as good as a constant.
constexpr double kLeastExplained = 0.02;
constexpr double kHalfExplained = 0.5;
constexpr double kMostlyExplained = 0.9;

/// What the derivatives at the end of a fit allow.
enum class Slope : uint8_t { Usable, Zero, NotFinite };

std::vector<Outlier> list_outliers(const Comparison& comparison, const NoiseModel& noise,
                                   const DataShare& data) {
  std::vector<Outlier> outliers;
  const auto positions = noise.outliers.nonzero();
  const auto position = positions.accessor<int64_t, 2>();
  for (int64_t i = 0; i < position.size(0); ++i) {
    const auto sample = position[i][0];
    const auto& variable = data.variables[position[i][1]];
    const auto value_in = [&](const Tensor& all) {
      const double value = all.accessor<double, 2>()[sample][position[i][1]];
      return variable.transform == Transform::Log ? std::exp(value) : value;
    };
    outliers.push_back(
        {variable.name,
         data.timeline->nodes->at(comparison.nodes.accessor<int64_t, 1>()[sample]).name,
         comparison.times.accessor<double, 1>()[sample], value_in(comparison.observed),
         value_in(comparison.predicted)});
  }
  return outliers;
}

const VariableNoise& worst_of(const NoiseModel& noise) {
  return *std::ranges::min_element(noise.variables, {}, [](const VariableNoise& own) {
    return std::pair(
        own.is_steady || (!own.fit.has_structure && own.fit.explained > kHalfExplained),
        own.fit.explained);
  });
}

std::string possible_causes(const Verdict& verdict) {
  if (verdict.gain && verdict.gain->action != LearnedGain::Action::Kept) {
    return "the learned terms were restrained, since they did not predict the data that were held "
           "back; train.validation: 0 leaves them free";
  }
  if (verdict.starts == 1)
    return "the model may lack something, the noise may be correlated, or this is a local minimum";
  return fmt::format(
      "none of {} starts did better, so the model may lack something, the noise may be correlated, "
      "or the right values lie far from those given",
      verdict.starts);
}

/// Empty if there is none.
std::string cause_of_failure(const NoiseModel& noise, Slope slope, const TrainingResult& training,
                             const Verdict& verdict) {
  const bool is_poor = !(noise.explained() > kHalfExplained) || noise.has_structure();
  if (slope == Slope::Zero && !noise.is_exact()) {
    return "the fit could not move: no observed value changes with any unknown here; check that "
           "they act on what is observed, and within the time of the data";
  }
  if (slope == Slope::NotFinite && is_poor)
    return "the fit could not move on: the derivatives along its unknowns are not finite numbers";
  const auto& worst = *std::ranges::min_element(
      noise.variables, {}, [](const VariableNoise& own) { return own.fit.explained; });
  const auto figures = fmt::format("'{}' misses by {:.3g}, and its data spread by {:.3g}",
                                   worst.fit.name, worst.fit.residual, worst.spread);
  if (training.stop_reason == "max_iterations" && training.iterations > 0 &&
      !(noise.explained() > kHalfExplained)) {
    return fmt::format("the fit did not converge in {} iterations, and has little to show: {}",
                       training.iterations, figures);
  }
  if (noise.explained() > kLeastExplained || training.stop_reason == "max_iterations") return "";
  const bool looks_random = !noise.has_structure() && noise.is_near_noise();
  return fmt::format("the fit is no better than a constant: {}; {}", figures,
                     looks_random ? "the data may hold nothing but noise, or change faster than "
                                    "they were sampled"
                                  : possible_causes(verdict));
}

/// Empty if there is none. Only measured inputs give the observations a clock to differ from, and a
/// fit that was cut short may be out of phase by itself.
std::string time_offset_failure(const DataFit& fit, const Comparison& comparison,
                                const NoiseModel& noise, const TrainingResult& training) {
  constexpr int64_t kMostExamined = 8;
  if (fit.model.system()->bound<Column>().empty() || training.stop_reason == "max_iterations" ||
      training.stop_reason == "target_rmse")
    return "";
  for (const auto& variable : noise.variables | std::views::take(kMostExamined)) {
    const auto offset = find_time_offset(comparison, noise, variable);
    if (!offset) continue;
    return fmt::format(
        "'{}' is offset in time from the inputs, which explains {:.0f} % of the misfit and bends "
        "the fitted values: it runs {:.4g} {} the model, as with means that are stamped with their "
        "{}, or another clock; in data.columns, give '{}' `shift: {:.4g}`, on top of any shift "
        "that "
        "it has",
        variable.fit.name, 100 * offset->explained, std::abs(offset->shift),
        offset->shift > 0 ? "ahead of" : "behind", offset->shift > 0 ? "start" : "end",
        fit.data().variables[variable.columns[0]].column, offset->shift);
  }
  return "";
}

void grade(const NoiseModel& noise, Verdict& verdict) {
  const auto& worst = worst_of(noise);
  const auto& fit = worst.fit;
  const bool can_tell = !std::isnan(fit.noise);
  verdict.grade = Verdict::Grade::Structure;
  if (noise.has_structure() && fit.has_structure) {
    verdict.summary = fit.explained > 0.9999 && verdict.starts == 1
                          ? fmt::format(
                                "the model follows the data closely, and the little that is left "
                                "in '{}' is smooth",
                                fit.name)
                          : fmt::format("more than random noise is left in '{}': {}", fit.name,
                                        possible_causes(verdict));
  } else if (!(noise.explained() > (can_tell ? kHalfExplained : kMostlyExplained))) {
    verdict.summary = fmt::format(
        "the model explains only {:.0f} % of the variance; {}",
        100 * std::max(noise.explained(), 0.0),
        can_tell ? "the rest looks like noise, but so does a misfit that changes between samples"
                 : "there are too few samples to tell noise from a misfit");
  } else {
    verdict.grade = Verdict::Grade::Good;
    verdict.summary = can_tell
                          ? "only noise is left"
                          : "the model follows the data, which are too few to tell their noise";
    if (noise.is_exact()) verdict.summary = "the model matches the data";
  }
  if (verdict.grade == Verdict::Grade::Structure && !(fit.explained > kMostlyExplained))
    verdict.warnings.push_back(verdict.summary);
}

/// A model that lacks a fast phase misses just the first sample, as it does an outlier.
void warn_of_first_outlier(const Comparison& comparison, const NoiseModel& noise,
                           Verdict& verdict) {
  const auto is_first = at::constant_pad_nd(comparison.episodes.diff(), {1, 0}, 1) != 0;
  if ((noise.outliers.any(1) & is_first).any().item<bool>()) {
    verdict.warnings.emplace_back(
        "an episode's first sample was left out as an outlier; if it is real, the initial state is "
        "wrong or the model lacks a fast phase");
  }
}

void warn_of_bounds(const Model& model, const std::vector<Estimate>& estimates, Verdict& verdict) {
  auto estimate = estimates.begin();
  for (const auto& fit : model.fits()) {
    if (fit->definition().role == System::Role::Embedding) continue;
    const auto& options = *fit->definition().binding.as<Fit>();
    const auto first = std::exchange(estimate, estimate + fit->raw.numel());
    for (const auto& bound : {options.min, options.max}) {
      const auto on_bound = std::find_if(first, estimate, [&](const Estimate& own) {
        return bound && std::isfinite(own.standard_error) &&
               std::abs(own.value - *bound) <
                   1e-3 * std::min(own.standard_error, std::abs(options.start[0] - *bound));
      });
      if (on_bound == estimate) continue;
      verdict.warnings.push_back(
          fmt::format("'{}' ends on its bound of {}, and the data would take it further",
                      on_bound->name, bound.value_or(0)));
    }
  }
}

/// Standard errors describe one minimum, and say nothing of another far outside them.
void warn_of_rival(const std::vector<Estimate>& estimates, const std::vector<Numbers>& rivals,
                   Verdict& verdict) {
  constexpr double kFar = 6;
  if (std::ranges::any_of(estimates, &Estimate::unidentifiable)) return;
  for (const auto& rival : rivals) {
    std::vector<std::string> far;
    for (size_t i = 0; i < rival.size() && rival.size() == estimates.size(); ++i) {
      const auto& own = estimates[i];
      const double distance = std::abs(rival[i] - own.value);
      if (distance > kFar * own.standard_error && distance > 0.1 * std::abs(own.value))
        far.push_back(fmt::format("{} = {:.4g}", own.name, rival[i]));
    }
    if (far.empty()) continue;
    verdict.warnings.push_back(
        fmt::format("the data fit almost as well far outside the standard errors, at {}",
                    fmt::join(far, ", ")));
    return;
  }
}

}  // namespace

Trained judge_fit(DataFit& fit, Verdict verdict, bool has_dropped_outliers,
                  const std::vector<Numbers>& rivals) {
  constexpr int64_t kJudgedEpisodes = 2048;
  const auto comparison =
      fit.affords_inspection()
          ? fit.compare()
          : fit.compare_with(
                fit.data().batch(to_indices(spread_out(fit.data().all_episodes, kJudgedEpisodes))));
  if (!comparison) throw NumericalError("the fit ended where the model cannot be solved");
  const NoiseModel noise(*comparison, fit.data().variables);
  Trained trained{fit.rounds.total(fit.course.training)};

  auto slope = Slope::Usable;
  Tensor variances;
  const bool has_values =
      weight_count(fit.model.trainable()) > weight_count(fit.model.networks().weights);
  const bool is_doubtful = !(noise.explained() > kHalfExplained) && fit.affords_gauss_newton();
  if ((has_values || is_doubtful) && fit.affords_errors()) {
    const auto equations = fit.linearise();
    const auto diagonal = equations.matrix.diagonal();
    const bool is_switched_off =
        verdict.gain && verdict.gain->action == LearnedGain::Action::SwitchedOff;
    const auto of_model = diagonal.narrow(0, 0, weight_count(fit.model.trainable()));
    if (!diagonal.isfinite().all().item<bool>()) {
      slope = Slope::NotFinite;
    } else if (of_model.max().item<double>() == 0 && !is_switched_off) {
      slope = Slope::Zero;
    } else if (has_values) {
      variances = fit.uncertainty(equations, noise).variances;
    }
  }

  for (const auto& variable : noise.variables) verdict.variables.push_back(variable.fit);
  verdict.outliers = list_outliers(*comparison, noise, fit.data());
  verdict.segments = fit.course.is_segmented ? std::ssize(fit.course.target->episodes) : 0;
  verdict.summary = cause_of_failure(noise, slope, trained.training, verdict);
  if (verdict.summary.empty())
    verdict.summary = time_offset_failure(fit, *comparison, noise, trained.training);
  if (verdict.summary.empty()) {
    grade(noise, verdict);
  } else {
    verdict.grade = Verdict::Grade::Failed;
  }
  if (!verdict.outliers.empty() && !has_dropped_outliers && !fit.course.factors.defined())
    verdict.warnings.emplace_back(
        "the outliers were not left out, since the fit stopped early or has too many data");
  if (verdict.segments > 0) {
    verdict.warnings.push_back(fmt::format(
        "small errors grow so much over this record that it was fitted in {} segments, each from "
        "its own start; a single run, as in prediction.csv, follows the data only at first",
        verdict.segments));
  }

  const bool is_good =
      verdict.grade == Verdict::Grade::Good ||
      (verdict.grade == Verdict::Grade::Structure && noise.explained() > kMostlyExplained);
  trained.estimates = estimates_of(fit.model, variances, is_good);
  if (fit.priors) trained.populations = fit.priors->populations(variances);
  warn_of_bounds(fit.model, trained.estimates, verdict);
  if (has_dropped_outliers && verdict.segments == 0)
    warn_of_first_outlier(*comparison, noise, verdict);
  if (is_good) warn_of_rival(trained.estimates, rivals, verdict);
  trained.verdict = std::move(verdict);
  return trained;
}

}  // namespace odeon
