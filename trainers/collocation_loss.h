#pragma once

#include <memory>

#include "odeon/core/compile/scan.h"
#include "odeon/trainers/misfit.h"
#include "odeon/trainers/scaling.h"
#include "odeon/trainers/train_options.h"

namespace odeon {

/// A PINN's loss: the weighted means of the squared residual at random times, of the squared misfit
/// to the observations, and of the squared miss of the initial state. Each is made dimensionless by
/// the usual size of its quantity. One kernel computes all three, for every point.
class CollocationLoss final : public Loss {
 public:
  CollocationLoss(const Pinn& model, const Problem& problem, const TypicalPoints& typical,
                  const TrainOptions& options, const Execution& execution);

  Tensor value() override;
  Team team() const override { return team_; }
  double rmse() const override;
  Tensor residuals() const override { return misfit_.residuals(outputs_); }
  void linearise(NormalEquations& equations) override;
  void prepare(std::map<std::string, Tensor>& memory) override;
  void draw_batch(int64_t size, int64_t round) override;

 private:
  Tensor fitted() const;
  std::vector<double> random_times(int64_t size, int64_t round) const;
  void use(std::vector<double> times);

  const Pinn& model_;
  Observations observations_;
  EpisodeInputs episode_inputs_;
  FittedRows rows_;
  double start_;
  double end_;
  PinnOptions options_;
  int64_t seed_;
  std::vector<double> switches_;
  Tensor rate_sizes_;
  Tensor state_sizes_;
  Misfit data_;
  Scan scan_;
  Team whole_team_;
  Team team_;  ///< Of the present points.
  std::shared_ptr<const Schedule> schedule_;
  Tensor no_carry_;
  Misfit misfit_;
  Tensor outputs_;
};

}  // namespace odeon
