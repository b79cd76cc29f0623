#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "odeon/apps/error_band.h"
#include "odeon/trainers/train.h"

namespace odeon {

using Models = std::vector<std::shared_ptr<Model>>;

/// Root mean square errors, by variable.
struct Errors {
  std::string against;  ///< train, validation, test, data (for a forecast), solver or unseen.
  std::vector<std::string> variables;
  std::vector<double> rmse;
  double pooled;
};

/// What the members of an ensemble, or one model, predict for a problem, and how well.
struct Assessment {
  /// With `by_role`, errors are kept apart by what training did with the observations.
  /// `configured` is `data.observe`, for a problem whose data may lack some of it.
  Assessment(const Models& models, const Problem& problem, const PinnOptions& pinn,
             const Execution& execution, bool by_role,
             const std::vector<Observed>& configured = {});

  /// Draws `low` and `high` of the observed columns from measured errors, within the states'
  /// limits.
  void use_band(ErrorBand measured, const Model& model,
                const std::shared_ptr<const Timeline>& outputs);

  /// For each episode, the time at which an event stopped it, or infinity.
  std::vector<double> stop_times(int64_t episodes) const;

  std::vector<std::string> columns;
  Tensor values;  ///< `[times, columns]` at the problem's output times; the mean of the members.
  Tensor low;     ///< A 95 % band, from `band` or else their spread; undefined without either.
  Tensor high;
  ErrorBand band;
  Tensor reference;  ///< The truth of simulated data, or the solver's answer for a PINN; else
                     ///< undefined.
  std::string reference_name;
  Tensor misses;  ///< Prediction minus observation, for every observation.
  std::vector<Errors> errors;

  /// For a PINN, each state's relative L2 error against the solver. For a surrogate, the worse of
  /// that and the error of one step from points it has not seen.
  std::vector<double> relative_errors;
  std::string method;         ///< Of the solver, if one was used.
  bool needed_stiff = false;  ///< Any member was solved by a stiff method.
  int64_t steps = 0;
  std::optional<double>
      step_error;               ///< How far a fixed step's result moves when the step is halved.
  std::vector<Firing> firings;  ///< Of the first model's events.
  std::string failures;         ///< Empty if every episode was solved, and within the tolerance.
  std::vector<std::string> warnings;
};

}  // namespace odeon
