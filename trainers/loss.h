#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <vector>

#include "odeon/core/error.h"
#include "odeon/trainers/block_matrix.h"

namespace odeon {

/// For a loss r.r with Jacobian J, summed in parts so that memory stays bounded.
struct NormalEquations {
  /// On the device of `point`.
  NormalEquations(std::shared_ptr<const BlockLayout> layout, const Tensor& point)
      : matrix(std::move(layout), point), gradient(at::zeros_like(point)) {}

  /// Some rows of J, and where they lie in `Loss::residuals`.
  struct Rows : BlockRows {
    Tensor positions;
  };

  BlockMatrix matrix;  ///< J'J
  Tensor gradient;     ///< J'r, half the gradient of the loss.
  /// The data's part of r as `[times, variables]`, with zeros for missing values. That of priors
  /// follows it in `Loss::residuals`.
  Tensor terms;
  double loss = 0;  ///< Of those terms.
  int64_t residuals = 0;

  /// Adds up the sums of all processes. Call it after the last `add`.
  void finish(const Team& team);
  void add(const Rows& rows, const Tensor& values);
  /// J' times other residuals. Undefined if J was too large to keep.
  Tensor project(const Tensor& other_residuals) const;
  /// This process's rows of J, or none if it was too large to keep.
  const std::vector<Rows>& kept_rows() const { return kept_rows_; }

 private:
  void drop_rows_if_large();

  std::vector<Rows> kept_rows_;
  int64_t rows_ = 0;
  Team team_;
};

/// What a method of training asks the optimisers to lower.
class Loss {
 public:
  Loss() = default;
  Loss(const Loss&) = delete;
  Loss& operator=(const Loss&) = delete;
  virtual ~Loss() = default;

  /// A scalar for autograd, at the model's present weights. Not finite where the model fails.
  virtual Tensor value() = 0;
  /// The processes whose values and equations add up to the loss.
  virtual Team team() const { return {}; }
  /// Why the last `value` was not finite.
  virtual std::string failure() const { return "the loss is not a finite number"; }
  /// The error behind the last `value`, in the data's own units; NaN without data.
  virtual double rmse() const { return NAN; }

  /// For a sum of squares: the terms behind the last `value`, before squaring.
  virtual Tensor residuals() const { return {}; }
  /// For a sum of squares: which variables act on which of them, or null if all act on all.
  virtual std::shared_ptr<const BlockLayout> layout() const { return nullptr; }
  /// For a sum of squares, along the optimiser's variables.
  virtual void linearise(NormalEquations& /*equations*/) {
    throw InputError("this loss is no sum of squares");
  }
  /// Called before a stage's first step, and again on resuming. What it settles from the model's
  /// present state it keeps in `memory`, and takes from there if it is there.
  virtual void prepare(std::map<std::string, Tensor>& /*memory*/) {}
  /// Moves to a random part of the problem, of `size` episodes or points, that depends on `round`.
  virtual void draw_batch(int64_t /*size*/, int64_t /*round*/) {}
};

/// The loss at one point.
struct Evaluation {
  Tensor point;
  double loss = NAN;
  Tensor gradient;  ///< Undefined if it was not asked for, or the loss is not finite.
  double rmse = NAN;

  bool is_finite() const { return std::isfinite(loss); }
};

/// A Loss as a function of one vector: some tensors laid end to end, on their device.
class Objective {
 public:
  /// The first elements are weights, to which weight decay applies; `first_weights` are their
  /// values before any training.
  Objective(std::shared_ptr<Loss> loss, std::vector<Tensor> variables,
            Tensor first_weights = at::empty({0}, at::kDouble), bool needs_rmse = false);

  Tensor point() const;
  void move_to(const Tensor& point);
  /// With `decay`, that times the sum of squared weights is added. A gradient that is not finite
  /// makes the loss NaN.
  Evaluation evaluate(const Tensor& point, bool with_gradient, double decay = 0);
  NormalEquations linearise(const Tensor& point);

  Loss& loss() const { return *loss_; }
  const Tensor& first_weights() const { return first_weights_; }

 private:
  Tensor gradient_of(const Tensor& value) const;

  std::shared_ptr<Loss> loss_;
  std::vector<Tensor> variables_;
  Tensor first_weights_;
  bool needs_rmse_;
  at::Device device_;
};

}  // namespace odeon
