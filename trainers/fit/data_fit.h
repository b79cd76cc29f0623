#pragma once

#include <optional>

#include "odeon/trainers/fit/layout.h"
#include "odeon/trainers/fit/rounds.h"
#include "odeon/trainers/train_options.h"
#include "odeon/trainers/training_device.h"
#include "odeon/trainers/uncertainty.h"

namespace odeon {

/// Some observations to fit, as much as a process keeps of them.
struct Target {
  Target(const Observations& observations, const Weighting& weighting, const Team& team);

  DataShare data;
  std::optional<DataShare> resampled;  ///< What a member of an ensemble trains on.
  std::vector<EpisodeOwner> episodes;  ///< Of all processes.
  std::vector<std::pair<std::string, DataShare>> warm_ups;
  Tensor first_factors;  ///< For `Course::factors`, until there are residuals to go by.
};

/// A model, the loss that it is fitted by, and the optimisers. The steps of a fit change that loss,
/// minimise it, look at the residuals, and go back if they gained nothing.
class DataFit {
 public:
  /// What is minimised, and the way there so far.
  struct Course {
    std::shared_ptr<const Target> target;
    std::shared_ptr<const FreeStarts> starts;  ///< Null if all episodes start as they are bound.
    bool is_segmented = false;
    Tensor factors;   ///< On the weights, `[samples, variables]`; undefined for 1.
    double hold = 0;  ///< See LevenbergMarquardtOptions.
    std::shared_ptr<const DataShare> validation;  ///< If set, it picks the point that is kept.
    TrainingResult training;
  };
  struct Snapshot {
    Course course;
    Tensor point;
    double loss;
    std::optional<Priors> priors;  ///< With the noise and the spreads that it had then.
  };

  /// `solver` is on any timeline. `all_episodes` are the problem's.
  DataFit(Model& fitted_model, std::shared_ptr<const Integrator> solver,
          std::vector<EpisodeOwner> all_episodes, Course first, const TrainOptions& train_options,
          const Execution& execution, const TrainingHooks& hooks);

  Model& model;
  const TrainOptions& options;
  Course course;
  Rounds rounds;
  std::shared_ptr<Priors> priors;

  const Integrator& solver() const { return *solver_; }
  const Execution& execution() const { return execution_; }
  const DataShare& data() const { return course.target->data; }
  /// Whether Gauss-Newton steps are cheap enough to take by default.
  bool affords_gauss_newton() const;
  bool affords_errors() const;
  /// Whether all residuals can be inspected, which takes some 150 bytes for each.
  bool affords_inspection() const;

  /// Runs the target's warm-ups, and then all optimisers. Tells whether the loss was finite where
  /// those began; otherwise `failure` says why not.
  bool minimise_from_afar(bool warms_up = true);
  /// Runs the last optimiser from the present point. `purpose` names that in the history.
  bool minimise(const std::string& purpose, const std::shared_ptr<const Optimizer>& instead = {});
  const std::string& failure() const { return failure_; }

  /// Infinite where the model fails.
  double loss();
  /// Of the present point. Empty where the model fails.
  std::optional<Comparison> compare();
  std::optional<Comparison> compare_with(const DataShare& other_data);
  /// `[samples, states]` of all processes, on the CPU. Undefined where the model fails.
  Tensor states();
  /// At the present point, and without the weights of an ensemble's member.
  NormalEquations linearise();
  Uncertainty uncertainty(const NormalEquations& equations, const NoiseModel& noise) const;

  /// All variables, end to end.
  Tensor point() const;
  Snapshot snapshot();
  void go_back(const Snapshot& snapshot);

 private:
  DataLoss::Setup setup(bool has_starts = true) const;
  /// On the target's data with the course's weights. It is kept while the course stays the same.
  std::shared_ptr<DataLoss> current_loss();
  std::vector<std::shared_ptr<const Optimizer>> optimizers(const DataShare& share,
                                                           bool is_warm_up) const;
  bool run(std::vector<Stage> stages);
  bool is_noise_known() const;

  std::shared_ptr<const Integrator> solver_;
  std::vector<EpisodeOwner> all_episodes_;
  Execution execution_;
  std::optional<TrainingDevice> device_;
  Tensor first_weights_;
  std::string failure_;
  std::shared_ptr<DataLoss> loss_;
  Course course_of_loss_;
};

}  // namespace odeon
