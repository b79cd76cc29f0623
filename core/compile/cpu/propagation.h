#pragma once

#include <memory>

#include "odeon/core/compile/cpu/tile.h"

namespace odeon::compile {

/// A way to take a tile's steps one by one, with the derivatives of their outputs.
class Propagation {
 public:
  Propagation() = default;
  Propagation(const Propagation&) = delete;
  Propagation& operator=(const Propagation&) = delete;
  virtual ~Propagation() = default;

  /// For the trajectories that the tile has selected.
  virtual void start() = 0;
  virtual void take_step() = 0;
  /// Adds one row's present Jacobian to `[outputs, columns]`.
  virtual void read(int64_t row, double* jacobian, int64_t columns) const = 0;
};

/// Reverse mode, with a pass for each output of a step. The initial carry has columns too.
std::unique_ptr<Propagation> propagation_by_outputs(const Batch& batch, Tile& tile);
/// Forward mode, with a pass for each weight and fitted column.
std::unique_ptr<Propagation> propagation_by_unknowns(const Batch& batch, Tile& tile,
                                                     const Tensor& of_initial);

}  // namespace odeon::compile
