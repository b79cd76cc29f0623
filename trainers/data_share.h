#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "odeon/trainers/misfit.h"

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

  std::vector<std::string> names;  ///< Of the observed columns.
  int64_t all_episodes;
  Team team;
  std::shared_ptr<const Timeline> timeline;
  Misfit misfit;
  double unevenness = 1;  ///< The mean square of the weights for age, whose mean is 1.

 private:
  /// `numbers` count among its own episodes.
  void keep(const Tensor& numbers);
};

}  // namespace odeon
