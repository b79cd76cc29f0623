#pragma once

#include "odeon/trainers/fit/candidates.h"
#include "odeon/trainers/fit/data_fit.h"
#include "odeon/trainers/shooting.h"

namespace odeon {

/// Looks for a better minimum from many starts, in waves that reach ever further.
///
/// A subject is what one candidate is tried on: all episodes or, if they have values of their own,
/// one node or one episode. Each wave takes the subjects that are fitted worst.
class StartSearch {
 public:
  /// Whether the model has no weights to train, and few enough fitted columns.
  static bool suits(const DataFit& fit);

  /// `follows_data` tells whether the model's present values do, at least roughly.
  StartSearch(DataFit& fit, Observations observations, bool follows_data);

  struct Found {
    Candidates best;  ///< For each subject, its best.
    /// The same for the longest stretch of the data that any candidate followed, if there was one.
    std::optional<Candidates> furthest;
    bool improves = false;        ///< On the present values, for some subject.
    std::vector<Numbers> rivals;  ///< See SearchOutcome. Only for a single subject.
    int64_t starts = 0;
    int64_t agreeing = 0;  ///< How many of the first subject's candidates ended at its best.
  };
  Found run_wave(int64_t wave, int64_t most_starts);
  bool has_one_subject() const { return first_episodes_.size() == 1; }
  /// Puts the candidates' values into the model. Shared ones take their median.
  void move_to(const Candidates& candidates) const;

 private:
  int64_t subject_of(const Episode& episode) const;
  /// The model's present values for each subject, with their losses.
  Candidates present(const BatchDescent& descent) const;
  /// A candidate whose solve takes more fails, so that it does not hold up the others.
  int64_t most_steps() const;
  std::vector<WarmUp> warm_ups(const Observations& observations, int64_t wave) const;

  DataFit& fit_;
  Observations observations_;
  SearchSpace space_;
  bool follows_data_;
  bool has_episode_values_ = false;
  bool has_node_values_ = false;
  std::map<int64_t, Episode> first_episodes_;  ///< By subject.
};

}  // namespace odeon
