#pragma once

#include <memory>
#include <optional>

#include "odeon/core/episodes/readout.h"
#include "odeon/trainers/misfit.h"

namespace odeon {

/// The misfit between observations and a model that is run through the solver.
class DataLoss final : public Loss {
 public:
  struct Setup {
    const Model* model;
    std::shared_ptr<const Integrator> solver;  ///< On any timeline.
    Tensor sigmas;
    Execution execution;
    int64_t seed = 0;  ///< Of the batches.
    std::optional<double> half_life;
    bool bootstrap = false;  ///< Weights the data at random, as a member of an ensemble sees them.
  };

  DataLoss(Setup setup, Observations observations);

  Tensor value() override;
  std::string failure() const override;
  double rmse() const override { return part_->misfit.rmse(predictions_, part_->team); }
  Team team() const override { return part_->team; }
  Tensor residuals() const override { return part_->misfit.residuals(predictions_); }
  void linearise(NormalEquations& equations) override;
  void draw_batch(int64_t size, int64_t round) override;

 private:
  struct Part {
    std::shared_ptr<const Integrator> solver;
    Readout readout;
    Misfit misfit;
    SquaredLoss squares;  ///< The misfit on the states themselves, if it can be put so.
    Team team;
  };

  /// Takes this process's share of these episodes.
  void use(const Tensor& episodes);
  Tensor fitted() const;

  Setup setup_;
  Observations observations_;
  Misfit misfit_;
  double unevenness_ = 1;  ///< The mean square of the weights for age, whose mean is 1.
  std::unique_ptr<Part> part_;
  Tensor predictions_;
  std::vector<Failure> failures_;
};

}  // namespace odeon
