#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "odeon/apps/batch_inputs.h"
#include "odeon/apps/saved_run.h"
#include "odeon/core/solve/ode_solver.h"

namespace odeon {

/// A trained run as a differentiable function, for a loss of one's own. It follows its parameters
/// as they change. An ensemble gives the mean of its members.
class RunModel {
 public:
  RunModel(const SavedRun& run, Execution execution);

  /// `[batch, times, columns]`. Autograd reaches the parameters, `y0`, and any fitted values that
  /// the request sets. Throws NumericalError if a row fails.
  Tensor forward(const BatchRequest& request);
  /// A learned term, from `[batch, inputs]` to `[batch, outputs]`, in the units of the physics.
  Tensor term(const std::string& name, const Tensor& inputs) const;
  /// Each `fit` by its name: `[1, size]`, or with a row for each node or episode.
  std::map<std::string, Tensor> fitted_values() const;

  const Models& models() const { return models_; }
  std::vector<std::string> columns() const { return models_[0]->system()->result_columns(); }
  const std::vector<std::string>& nodes() const { return nodes_; }

 private:
  struct Member {
    std::shared_ptr<const Model> model;
    BatchInputs inputs;
    std::shared_ptr<OdeSolver> solver;
    std::vector<Tensor> weights;  ///< Those that `solver` gives gradients to.
  };

  Tensor forward_of(Member& member, const BatchRequest& request) const;
  OdeSolver& solver_of(Member& member) const;
  Tensor solve(Member& member, const BatchRequest& request, const EpisodeInputs& varying,
               const Tensor& fixed, const Tensor& fitted) const;

  Models models_;
  std::vector<Member> members_;
  std::vector<std::string> nodes_;
  Execution execution_;
  std::mutex mutex_;  ///< A solver serves one thread at a time.
};

}  // namespace odeon
