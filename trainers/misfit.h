#pragma once

#include "odeon/core/compile/scan.h"
#include "odeon/core/data/observations.h"
#include "odeon/models/model.h"
#include "odeon/trainers/loss.h"

namespace odeon {

/// A weighted sum of squared differences between predictions and targets, `[rows, columns]`.
struct Misfit {
  Tensor targets;  ///< After the transform; 0 where there is none.
  Tensor weights;  ///< Multiply the differences; 0 where there is no target.
  Tensor logged;   ///< `[columns]`: compared as logarithms. Undefined if none is.

  /// The mean of ((prediction - observation) / sigma)^2 over the values that are not missing.
  static Misfit of(const Observations& observations, const Tensor& sigmas);

  /// With `change` applied to the targets and the weights, and all on the device that it gives.
  Misfit with(const std::function<Tensor(const Tensor&)>& change) const;

  /// The same loss on a wider tensor that has these columns at `positions`. Empty if there are
  /// logarithms.
  SquaredLoss as_squares(const Tensor& positions, int64_t columns) const;
  /// The results of single steps, whose outputs are its columns, with their loss.
  Scored score(const Scan& scan, const Tensor& carry, const Tensor& fitted,
               const std::shared_ptr<const Schedule>& schedule) const;
  /// With logarithms in the columns that are compared so.
  Tensor transformed(const Tensor& values) const;
  Tensor residuals(const Tensor& predictions) const;
  Tensor value(const Tensor& predictions) const;
  /// The root mean square difference, after the transform and without the weights.
  double rmse(const Tensor& predictions, const Team& team = {}) const;

  /// The weighted differences of a block of predictions, one for each target.
  struct Linearised {
    Tensor rows;       ///< In the block.
    Tensor positions;  ///< Among all `residuals`.
    Tensor residuals;
    Tensor jacobian;
  };
  Linearised linearise(const Sensitivities& block) const;
  /// Adds a block of predictions, with derivatives along weights and then fitted columns.
  /// `links` has a row for each row of the block.
  void add(const Sensitivities& block, const FittedLinks& links, NormalEquations& equations) const;
};

/// For each observed variable, its `sigma`, or else its spread in `observations`.
Tensor observation_sigmas(const Observations& observations);

/// For each column, the standard deviation; or the size, if it is constant; or 1, if it is zero.
Tensor column_spreads(const Tensor& values);

}  // namespace odeon
