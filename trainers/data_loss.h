#pragma once

#include <memory>

#include "odeon/core/episodes/readout.h"
#include "odeon/trainers/data_share.h"
#include "odeon/trainers/free_starts.h"
#include "odeon/trainers/priors.h"

namespace odeon {

/// The misfit between observations and a model that is run through the solver, on the model's
/// device.
class DataLoss final : public Loss {
 public:
  struct Setup {
    const Model* model;
    std::shared_ptr<const Integrator> solver;  ///< On any timeline.
    Execution execution;
    int64_t seed = 0;  ///< Of the batches.
    /// Draws the batches once, so that they can stay on a GPU. That suits only large ones.
    bool repeats_batches = false;
    /// Each may be null. Their variables follow the model's, in this order.
    std::shared_ptr<const Priors> priors;
    std::shared_ptr<const FreeStarts> starts;
    std::shared_ptr<const BlockLayout> layout;

    std::vector<Tensor> variables() const;
  };

  DataLoss(Setup setup, DataShare share);

  Tensor value() override;
  std::string failure() const override;
  double rmse() const override { return part_->misfit.rmse(predictions_, own_.team); }
  Team team() const override { return own_.team; }
  Tensor residuals() const override;
  std::shared_ptr<const BlockLayout> layout() const override { return setup_.layout; }
  void linearise(NormalEquations& equations) override;
  void draw_batch(int64_t size, int64_t round) override;

  /// Forgets any batch, and any limit on steps.
  void start_afresh() {
    draw_batch(own_.all_episodes, 0);
    most_steps_.reset();
  }
  /// Of this process's samples, behind the last `value`, if that was finite.
  const Tensor& predictions() const { return predictions_; }
  const Tensor& states() const { return states_; }

 private:
  /// Some episodes, ready to be solved.
  struct Part {
    std::shared_ptr<const Integrator> solver;
    Readout readout;
    Misfit misfit;
    SquaredLoss squares;  ///< The misfit on the states themselves, if it can be put so.
    FittedRows rows;
  };

  std::shared_ptr<const Part> part_of(const DataShare& episodes) const;
  /// The present batch, or without one all own episodes.
  const Part& part();
  bool is_worth_keeping() const;
  /// Only one process adds them.
  bool has_priors() const { return setup_.priors && own_.team.leads(); }
  Tensor own_episodes(const Tensor& all) const;
  Tensor starts() const;

  Setup setup_;
  DataShare own_;
  std::shared_ptr<const Part> part_;
  bool is_batch_ = false;
  std::vector<std::shared_ptr<const Part>> kept_batches_;
  std::optional<int64_t> most_steps_;
  Tensor states_;
  Tensor predictions_;
  std::vector<Failure> failures_;
};

}  // namespace odeon
