#include "odeon/trainers/fit/best_minimum.h"

#include "odeon/trainers/fit/multiple_shooting.h"
#include "odeon/trainers/fit/reweighting.h"
#include "odeon/trainers/fit/start_search.h"

namespace odeon {
namespace {

class MinimumFinder {
 public:
  MinimumFinder(DataFit& fit, const WholeRecords& records, const DataFit::Snapshot& start)
      : fit_(fit), records_(records), start_(start) {}

  int64_t run() {
    settle();
    if (is_settled()) return 1;
    if (!StartSearch::suits(fit_)) {
      if (!noise_ || !noise_->is_near_noise()) retry_from_start();
      return 1;
    }
    int64_t starts = 1;
    int64_t agreeing = 0;
    // Waves that gain nothing count towards the limit, but others may have more nodes to mend.
    for (int64_t wave = 0, idle = 0; idle < kMostIdleWaves && starts < fit_.options.starts;
         ++wave) {
      std::optional<StartSearch> search;
      StartSearch::Found found;
      fit_.rounds.spend([&] {
        const ModelVisit on_cpu(fit_.model, at::kCPU);
        search.emplace(fit_, without_outliers());
        try {
          found = search->run_wave(wave, fit_.options.starts - starts);
        } catch (const NumericalError&) {
          found = {};  // A candidate failed only with its derivatives, and took the wave with it.
        }
      });
      starts += found.starts;
      const bool gains = search && try_candidates(*search, found);
      agreeing = found.agreeing + (gains ? 0 : agreeing);
      idle += gains ? 0 : 1;
      if (is_settled() || (wave >= 1 && is_confirmed(agreeing))) break;
    }
    return starts;
  }

 private:
  static constexpr int64_t kMostIdleWaves = 8;
  /// Less than this is the same minimum again.
  static constexpr double kLeastGain = 1e-3;

  void settle() {
    noise_ = reweight(fit_);
    if (!records_.observed_starts || fit_.course.starts) return;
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

  /// Leaves the plain loss, but for the outliers, on which minima can be compared.
  void use_plain_loss() {
    fit_.course.starts = nullptr;
    fit_.course.factors =
        noise_ ? factors_without_outliers(*noise_, fit_.data().variables) : Tensor();
  }

  /// Runs `attempt` on the plain loss, and keeps its result if it is better than the present one.
  bool improve_by(const std::function<void()>& attempt) {
    const auto settled = fit_.snapshot();
    const auto settled_noise = noise_;
    const bool had_starts = fit_.course.starts != nullptr;
    use_plain_loss();
    const double plain = fit_.loss();
    attempt();
    // A noisy first sample can rank two minima wrongly, so fitted starts decide between them.
    if (had_starts || fit_.loss() < (1 - kLeastGain) * plain) {
      settle();
      const bool is_better =
          noise_ && (!settled_noise || is_clearly_better(*noise_, *settled_noise));
      if (is_better) return true;
    }
    fit_.go_back(settled);
    noise_ = settled_noise;
    return false;
  }

  /// By the likelihood, which allows for weights that differ between the two.
  static bool is_clearly_better(const NoiseModel& found, const NoiseModel& before) {
    const auto counted = (before.sizes > 0) & (found.sizes > 0);
    const auto ratios = (found.sizes / before.sizes).masked_select(counted).log();
    return found.is_exact() || 2 * ratios.mean().item<double>() < -kLeastGain;
  }

  bool try_candidates(const StartSearch& search, const StartSearch::Found& found) {
    const bool gains = found.best.size() > 0 && improve_by([&] {
                         search.move_to(found.best);
                         fit_.minimise("from a searched start");
                       });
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
    // An outlier that outweighs all other data leads the first fit far astray.
    const auto has_gross_outliers = [](const VariableNoise& own) {
      return own.spread_with_outliers > 2 * own.spread;
    };
    if (noise_ && std::ranges::any_of(noise_->variables, has_gross_outliers)) {
      improve_by([&] {
        move_to_start();
        fit_.minimise("without outliers");
      });
    }
    if (may_need_segments()) try_segments([&] { move_to_start(); });
  }

  DataFit& fit_;
  const WholeRecords& records_;
  const DataFit::Snapshot& start_;
  std::optional<NoiseModel> noise_;
};

}  // namespace

bool minimise_first(DataFit& fit) {
  if (fit.course.target->warm_ups.empty() || fit.rounds.is_single())
    return fit.minimise_from_afar();
  const auto start = fit.snapshot();
  const bool is_finite = fit.minimise_from_afar();
  if (std::isinf(start.loss) || (is_finite && fit.loss() <= start.loss)) return is_finite;
  fit.go_back(start);
  return fit.minimise("without a warm-up");
}

int64_t find_best_minimum(DataFit& fit, const WholeRecords& records,
                          const DataFit::Snapshot& start) {
  return MinimumFinder(fit, records, start).run();
}

}  // namespace odeon
