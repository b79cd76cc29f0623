#pragma once

#include <torch/nn/module.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "odeon/core/problem.h"
#include "odeon/core/solve/solver.h"
#include "odeon/models/archive.h"
#include "odeon/models/fitted_value.h"
#include "odeon/models/mlp.h"

namespace odeon {

/// Where each fitted column of each episode lies among the optimiser's variables.
struct FittedLinks {
  Tensor index;  ///< `[episodes, fitted columns]`, among all of `Model::trainable` laid end to end.
  Tensor slope;  ///< The column's derivative along that variable; 0 if it is frozen.
};

/// For each `fit` binding, the row of it that each episode of a timeline takes.
struct FittedRows {
  Tensor no_columns;  ///< `[episodes, 0]`, on the model's device.
  std::vector<Tensor> of_fits;
};

/// A system together with what it leaves unknown: its learned terms and its fitted values.
///
/// `to(device)` moves it, and its results are then on that device. Its tensors stay float64.
class Model : public torch::nn::Module {
 public:
  Model(const Problem& problem, int64_t seed);

  /// The states at a timeline's times. Its nodes and episodes are among the problem's.
  virtual Solution predict(const std::shared_ptr<const Timeline>& timeline,
                           const Execution& execution) const = 0;
  /// `[times, states]`, differentiable. Throws NumericalError if an episode fails.
  Tensor forward(const std::shared_ptr<const Timeline>& timeline,
                 const Execution& execution = {}) const {
    auto solution = predict(timeline, execution);
    require_success(*timeline, solution.failures);
    return solution.states;
  }

  /// Where its tensors are; the CPU if it has none.
  at::Device device() const;
  const std::shared_ptr<const System>& system() const { return system_; }
  const std::map<std::string, std::shared_ptr<Mlp>>& terms() const { return terms_; }
  const std::vector<std::shared_ptr<FittedValue>>& fits() const { return fits_; }

  /// Puts a module of the user's own in place of a learned term's layers, before training.
  /// A residual's term is called `residual:STATE`.
  void use_network(const std::string& term, const OwnLayers& layers);

  /// The learned terms, and the weights of any other network in the model. Frozen ones are buffers.
  Networks networks() const;
  /// `[episodes, fitted columns]`
  Tensor fitted(const Timeline& timeline) const { return fitted(fitted_rows(timeline)); }
  /// The same in two parts, of which training repeats only the second.
  FittedRows fitted_rows(const Timeline& timeline) const;
  Tensor fitted(const FittedRows& rows) const;
  FittedLinks fitted_links(const FittedRows& rows) const;
  /// What an optimiser moves: the weights of `networks`, learned terms first, then the fits.
  std::vector<Tensor> trainable() const;
  /// How many elements at the start of `trainable` are weights of learned terms.
  int64_t term_weights() const;

  /// Remembers the initial states that training found for episodes that start at a noisy
  /// observation. `starts` is `[episodes, states]`, and NaN for a state that stays as it is bound.
  void keep_fitted_starts(const Timeline& timeline, const Tensor& starts);
  /// The timeline with those episodes starting there. Others, such as those of new data, stay.
  std::shared_ptr<const Timeline> with_fitted_starts(
      const std::shared_ptr<const Timeline>& timeline) const;

  /// Keeps training away from all `networks`, all `parameters`, or one of either, by its name.
  void freeze(const std::string& name);

  virtual Archive to_archive() const;
  /// With `whole`, everything must be there. Otherwise, what is not keeps its start, so that a
  /// trained model can be carried to new nodes, and fits keep their own bounds. Values per node or
  /// episode are matched by name.
  virtual void restore(const Archive& archive, bool whole);

 private:
  std::shared_ptr<const System> system_;
  std::map<std::string, std::shared_ptr<Mlp>> terms_;
  std::vector<std::shared_ptr<FittedValue>> fits_;
  Archive fitted_starts_;  ///< The episodes' `keys`, and their `observed` and `fitted` states.
};

/// Moves a model's tensors to a device, and back when it ends. They keep their identity, so solvers
/// and optimisers that hold them go on working.
class ModelVisit {
 public:
  ModelVisit(const Model& model, at::Device device);
  ModelVisit(const ModelVisit&) = delete;
  ModelVisit& operator=(const ModelVisit&) = delete;
  ~ModelVisit();

 private:
  /// Each tensor that was moved, and its memory at home. Going back thus allocates nothing.
  std::vector<std::pair<Tensor, Tensor>> moved_;
};

/// Everything that a model's system can name, at the times of a timeline, from the states there.
Tensor evaluate_columns(const Model& model, const std::shared_ptr<const Timeline>& timeline,
                        const Tensor& states, const std::vector<std::string>& columns);

}  // namespace odeon
