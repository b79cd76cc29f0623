#include "odeon/trainers/sparse_regression.h"

#include <algorithm>
#include <cmath>

#include "odeon/trainers/block_matrix.h"

namespace odeon {
namespace {

/// On long records everything is significant, so a term must also remove this share of the loss.
constexpr double kLeastGain = 0.04;
constexpr size_t kMostTermsToEliminate = 60;

class SubsetSearch {
 public:
  SubsetSearch(const QuadraticLoss& loss, const std::vector<double>& costs, double floor)
      : loss_(loss),
        costs_(costs),
        floor_(floor * loss.at_zero + 1e-300),
        sizes_(loss.gram.diagonal().sqrt().clamp_min(1e-150)),
        gram_(loss.gram / sizes_.outer(sizes_)),
        target_(loss.target / sizes_),
        price_(
            std::max(kLeastGain, 2 * std::log(loss.samples) / static_cast<double>(loss.samples))) {}

  SparseFit fit(const std::vector<bool>& kept) const {
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      if (kept[i]) positions.push_back(i);
    }
    SparseFit result{kept, at::zeros_like(target_), loss_.at_zero};
    const auto index = to_indices(positions);
    const auto target = target_.index_select(0, index);
    const DampedSystem system(gram_.index_select(0, index).index_select(1, index), 1e-13);
    if (!system.is_positive_definite()) return result;
    const auto solution = system.solve(target);
    result.coefficients = result.coefficients.index_copy(0, index, solution) / sizes_;
    result.loss = std::max(loss_.at_zero - solution.dot(target).item<double>(), 0.0);
    return result;
  }

  double score(const std::vector<bool>& kept) const {
    double total = std::log(fit(kept).loss + floor_);
    for (size_t i = 0; i < kept.size(); ++i) total += kept[i] ? price_ * costs_[i] : 0;
    return total;
  }

  std::vector<bool> descend(std::vector<bool> kept) const {
    for (double best_score = score(kept);;) {
      auto best = kept;
      for (size_t i = 0; i < kept.size(); ++i) {
        for (size_t j = 0; j < kept.size() && costs_[i] > 0; ++j) {
          if (i != j && (!kept[i] || kept[j])) continue;
          auto trial = kept;
          trial[i] = !kept[i];
          trial[j] = !kept[j];
          if (const double trial_score = score(trial); trial_score < best_score - 1e-9)
            std::tie(best, best_score) = std::tie(trial, trial_score);
        }
      }
      if (best == kept) return kept;
      kept = best;
    }
  }

 private:
  const QuadraticLoss& loss_;
  const std::vector<double>& costs_;
  double floor_;
  Tensor sizes_;
  Tensor gram_;
  Tensor target_;
  double price_;
};

}  // namespace

SparseFit fit_sparsely(const QuadraticLoss& loss, const std::vector<double>& costs, double floor) {
  const SubsetSearch search(loss, costs, floor);
  std::vector<bool> required;
  for (const double cost : costs) required.push_back(cost == 0);
  auto best = search.descend(required);
  // Terms that help only together are missed when adding one at a time.
  if (costs.size() <= kMostTermsToEliminate) {
    const auto from_all = search.descend(std::vector<bool>(costs.size(), true));
    if (search.score(from_all) < search.score(best)) best = from_all;
  }
  return search.fit(best);
}

}  // namespace odeon
