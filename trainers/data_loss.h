#pragma once

#include <memory>
#include <optional>

#include "odeon/core/system/readout.h"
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
  double rmse() const override { return part_->misfit.rmse(predictions_); }
  Tensor residuals() const override { return part_->misfit.residuals(predictions_); }
  void linearise(NormalEquations& equations) override;
  void draw_batch(int64_t size, int64_t round) override;

 private:
  struct Part {
    std::shared_ptr<const Integrator> solver;
    Readout readout;
    Misfit misfit;
    double unevenness;  ///< The mean square of the weights for age, whose mean is 1.
  };

  void use(const Observations& observations);

  Setup setup_;
  Observations observations_;
  std::unique_ptr<Part> part_;
  Tensor predictions_;
  std::vector<Failure> failures_;
};

}  // namespace odeon
