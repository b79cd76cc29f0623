#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/trainers/misfit.h"
#include "odeon/trainers/noise.h"

namespace odeon {

/// How observations count in a loss.
struct Weighting {
  Tensor sigmas;
  std::optional<double> half_life;
  /// Weights the data at random, as the member of an ensemble with this seed sees them.
  std::optional<int64_t> bootstrap_seed;
};

/// One process's episodes, with their observations weighted as part of all. It holds nothing of the
/// other episodes.
struct DataShare {
  DataShare(const Observations& observations, const Weighting& weighting,
            const Team& whole_team = {});

  /// Those of these episodes, numbered among all, that are its own. They stand for all episodes.
  DataShare batch(const Tensor& numbers) const;
  /// The same data, as if there were no other processes.
  DataShare alone() const;

  /// With its weights times its own rows of `factors`, `[all samples, variables]`, if defined.
  DataShare reweighted(const Tensor& factors) const;
  /// From `[all samples, any]`.
  Tensor own_samples(const Tensor& all) const;
  /// Joins its predictions, `[samples, variables]`, with those of the other processes.
  Comparison compare(const Tensor& predictions) const;

  std::vector<Observed> variables;
  std::vector<std::string> names;  ///< Of those.
  int64_t all_episodes;
  int64_t all_values;
  Team team;
  std::shared_ptr<const Timeline> timeline;
  Misfit misfit;

 private:
  /// `numbers` count among its own episodes.
  void keep(const Tensor& numbers);

  int64_t first_sample_ = 0;  ///< Among those of all processes.
};

/// With measurements for only those nodes that have an episode in it.
std::shared_ptr<const Timeline> without_other_nodes(Timeline timeline);

}  // namespace odeon
