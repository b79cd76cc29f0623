#include "odeon/trainers/fit/best_minimum.h"

#include "odeon/trainers/fit/multiple_shooting.h"
#include "odeon/trainers/fit/reweighting.h"
#include "odeon/trainers/fit/start_search.h"

namespace odeon {
namespace {

/// Each pass over such data is dear.
bool has_long_episodes(DataFit& fit) {
  constexpr int64_t kObservationsInAll = 10'000;
  constexpr int64_t kObservationsInEach = 2000;
  return fit.data().all_values >=
         std::max(kObservationsInAll, kObservationsInEach * fit.data().all_episodes);
}

class MinimumFinder {
 public:
  MinimumFinder(DataFit& fit, const WholeRecords& records, const DataFit::Snapshot& start)
      : fit_(fit), records_(records), start_(start) {}

  SearchOutcome run() {
    settle();
    if (!is_settled() && records_.observed_starts && records_.is_complete) doubt_first_samples();
    if (StartSearch::suits(fit_)) {
      if (is_worth_a_search()) search();
    } else if (!is_settled() && (!noise_ || !noise_->is_near_noise())) {
      retry_from_start();
    }
    return outcome_;
  }

 private:
  /// Real records always leave more than noise. A model that follows every variable of a long one
  /// closely has little to gain, and each start would cost as much as the fit did.
  bool is_worth_a_search() const {
    if (!noise_ || !has_long_episodes(fit_) || fit_.options.starts > TrainOptions{}.starts)
      return true;
    return !std::ranges::all_of(noise_->variables, [](const VariableNoise& own) {
      return own.is_steady || own.fit.residual < 0.2 * own.spread;
    });
  }

  /// The closer a fit is to the noise, the less another minimum could gain.
  int64_t most_idle_waves() const {
    if (!noise_ || !(noise_->explained() > 0.9) || !noise_->is_near_noise()) return 8;
    const auto is_at_noise = [](const VariableNoise& own) {
      return own.fit.residual <= 1.25 * own.fit.noise;
    };
    return std::ranges::all_of(noise_->variables, is_at_noise) ? 2 : 4;
  }

  void search() {
    int64_t agreeing = 0;
    // Only waves that gain nothing count towards the limit, since there may be many nodes to mend.
    for (int64_t wave = 0, idle = 0; idle < most_idle_waves(); ++wave) {
      const bool is_done =
          is_settled() ? wave >= waves_to_confirm() : wave > 1 && is_confirmed(agreeing);
      if (is_done || outcome_.starts >= fit_.options.starts) break;
      // What a false minimum cannot follow may pass for outliers, so some waves keep those.
      const bool drops_outliers = (wave % 2 == 0) == has_gross_outliers();
      std::optional<StartSearch> search;
      StartSearch::Found found;
      fit_.rounds.spend([&] {
        const ModelVisit on_cpu(fit_.model, at::kCPU);
        search.emplace(fit_, drops_outliers ? without_outliers() : records_.observations,
                       noise_ && noise_->explained() > 0.9);
        try {
          found = search->run_wave(wave, fit_.options.starts - outcome_.starts);
        } catch (const NumericalError&) {
          found = {};  // A candidate failed only with its derivatives, and took the wave with it.
        }
      });
      outcome_.starts += found.starts;
      const bool gains = search && try_candidates(*search, found, drops_outliers);
      if (gains) outcome_.rivals.clear();
      if (can_tell_rivals(drops_outliers))
        std::ranges::copy(found.rivals, std::back_inserter(outcome_.rivals));
      agreeing = found.agreeing + (gains ? 0 : agreeing);
      idle += gains ? 0 : 1;
    }
  }

  /// How many waves a fit needs although it leaves only noise.
  int64_t waves_to_confirm() const {
    constexpr double kFarFromStart = 6;  // About 400 times.
    constexpr int64_t kMostToConfirm = 32;
    const auto& system = *fit_.model.system();
    const auto point = Objective(nullptr, fit_.model.trainable()).point();
    if (!noise_ || noise_->is_exact() || fit_.course.is_segmented || point.numel() > kMostToConfirm)
      return 0;
    if (noise_->outliers.any().item<bool>() || point.abs().max().item<double>() > kFarFromStart)
      return 2;
    // Hidden states can trade their roles, as two rates in a chain do, at almost no cost in loss.
    return point.numel() > 2 && std::ssize(fit_.data().names) < system.states() ? 1 : 0;
  }

  /// In a long record that the model follows closely, no first sample explains this much.
  bool has_lasting_misfit() const {
    return noise_ && !is_worth_a_search() &&
           std::ranges::any_of(noise_->variables, [](const VariableNoise& own) {
             return own.fit.residual > 6 * own.fit.noise;
           });
  }

  void settle() {
    noise_ = reweight(fit_);
    if (!records_.observed_starts || fit_.course.starts || has_lasting_misfit()) return;
    free_first_samples(fit_, records_.observed_starts);
    if (fit_.course.starts) noise_ = reweight(fit_);
  }

  bool is_settled() const {
    return noise_ && (fit_.course.is_segmented || !noise_->leaves_doubt());
  }

  /// A wide false minimum is found again and again too, so the less a fit explains, and the more it
  /// leaves beside the noise, the more candidates must agree on it.
  bool is_confirmed(int64_t agreeing) const {
    if (!noise_ || !(noise_->explained() > 0.8)) return false;
    return agreeing >= (noise_->has_structure() ? 40 : 4);
  }

  Observations without_outliers() const {
    auto observations = records_.observations;
    if (noise_ && records_.is_complete)
      observations.values = observations.values.masked_fill(noise_->outliers, NAN);
    return observations;
  }

  /// Those outweigh all other data, and so lead a fit far astray.
  bool has_gross_outliers() const {
    return noise_ && std::ranges::any_of(noise_->variables, [](const VariableNoise& own) {
             return own.spread_with_outliers > 2 * own.spread;
           });
  }

  /// Minimises the plain loss from where `move` goes, and keeps the result if it is likelier than
  /// the present one.
  bool improve_by(const std::function<void()>& move, bool drops_outliers,
                  bool must_gain_at_once = false) {
    const auto settled = fit_.snapshot();
    const auto settled_noise = noise_;
    fit_.course.starts = nullptr;
    fit_.course.factors = noise_ && drops_outliers
                              ? factors_without_outliers(*noise_, fit_.data().variables)
                              : Tensor();
    const double to_beat = must_gain_at_once ? fit_.loss() : INFINITY;
    move();
    if (!must_gain_at_once || fit_.loss() < to_beat) {
      fit_.minimise("from another start");
      settle();
      if (noise_ && (!settled_noise || noise_->is_likelier_than(*settled_noise))) return true;
    }
    fit_.go_back(settled);
    noise_ = settled_noise;
    return false;
  }

  /// An outlier that an episode starts from leaves no residual there, and spoils all others.
  void doubt_first_samples() {
    auto later = records_.observations;
    if (later.values.size(0) < 2) return;
    const auto& first_sample = later.timeline->first_sample;
    const auto firsts = to_indices({first_sample.begin(), first_sample.end() - 1});
    later.values = later.values.index_fill(0, firsts, NAN);
    // Otherwise the first samples lie among the others, and fitted starts have had their chance.
    const auto spreads = column_spreads(later.values);
    const auto steps = records_.observations.values.diff(1, 0).abs();
    const auto first_steps = steps.index_select(0, firsts.clamp_max(steps.size(0) - 1));
    if (!(first_steps > 2 * spreads).any().item<bool>()) return;
    const auto& system = *fit_.model.system();
    improve_by(
        [&] {
          move_to_start();
          fit_.course.starts =
              observed_starts(started_at_first_values(later, system), system, fit_.model.device());
          fit_.course.factors = (~later.values.isnan()).to(at::kDouble);
          if (start_.course.factors.defined() && start_.course.target == fit_.course.target)
            fit_.course.factors = fit_.course.factors * start_.course.factors;
        },
        false);
  }

  /// Candidates are compared on the plain loss, so only where that is the fit's own.
  bool can_tell_rivals(bool drops_outliers) const {
    return noise_ && !fit_.course.starts &&
           (drops_outliers || !noise_->outliers.any().item<bool>()) &&
           std::ranges::none_of(noise_->variables, &VariableNoise::is_uneven);
  }

  /// A candidate for all episodes that is better only on those that it was tried on is not worth a
  /// fit.
  bool try_candidates(const StartSearch& search, const StartSearch::Found& found,
                      bool drops_outliers) {
    const bool gains = found.improves && improve_by([&] { search.move_to(found.best); },
                                                    drops_outliers, search.has_one_subject());
    if (!found.furthest || !may_need_segments()) return gains;
    return try_segments([&] { search.move_to(*found.furthest); }) || gains;
  }

  bool may_need_segments() const {
    return records_.is_complete && fit_.options.segment != 0 && fit_.solver().suits_search() &&
           (!noise_ || (noise_->has_structure() && noise_->explained() < 0.99));
  }

  bool try_segments(const std::function<void()>& move) {
    const auto one_shot = fit_.snapshot();
    move();
    fit_.course.factors.reset();
    if (!shoot_segments(fit_, records_.observations, records_.weighting, one_shot)) return false;
    noise_ = noise_of(fit_);
    return true;
  }

  void move_to_start() {
    const auto variables = fit_.model.trainable();
    Objective(nullptr, variables).move_to(start_.point);
  }

  /// What is left where no search is possible.
  void retry_from_start() {
    if (has_gross_outliers()) improve_by([&] { move_to_start(); }, true);
    const bool is_poor = !noise_ || noise_->explained() < 0.9;
    if (is_poor && may_need_segments()) try_segments([&] { move_to_start(); });
  }

  DataFit& fit_;
  const WholeRecords& records_;
  const DataFit::Snapshot& start_;
  std::optional<NoiseModel> noise_;
  SearchOutcome outcome_;
};

}  // namespace

bool minimise_first(DataFit& fit) {
  if (fit.course.target->warm_ups.empty() || fit.rounds.is_single())
    return fit.minimise_from_afar();
  if (has_long_episodes(fit) && !fit.options.segment) {
    // A model that follows the whole record from the start has no error of phase to mend.
    const auto untrained = noise_of(fit);
    if (untrained && untrained->explained() > 0.9) return fit.minimise_from_afar(false);
  }
  const auto start = fit.snapshot();
  const bool is_finite = fit.minimise_from_afar();
  if (std::isinf(start.loss)) return is_finite;
  const auto warmed = fit.snapshot();
  const auto noise = is_finite ? noise_of(fit) : std::nullopt;
  // A search makes up for a poor warm-up, but there is none for networks.
  const bool is_poor =
      !is_finite || (noise && fit.model.term_weights() > 0 && noise->explained() < 0.9);
  if (warmed.loss <= start.loss && !is_poor) return true;
  fit.go_back(start);
  if (fit.minimise("without a warm-up") && fit.loss() < warmed.loss) return true;
  fit.go_back(warmed);
  return is_finite;
}

SearchOutcome find_best_minimum(DataFit& fit, const WholeRecords& records,
                                const DataFit::Snapshot& start) {
  return MinimumFinder(fit, records, start).run();
}

}  // namespace odeon
