#pragma once

#include <span>
#include <vector>

#include "odeon/core/system/binding.h"
#include "odeon/core/tensor.h"

namespace odeon {

/// The function that a table stands for: straight or a cubic spline between its knots along each
/// input, and constant beyond them. Inputs are `[batch, elements]` and broadcast, as the result
/// does.
class TableFunction {
 public:
  explicit TableFunction(const LookupTable& table);

  /// With the table's own values. The work grows with the logarithm of their number.
  Tensor operator()(std::span<const Tensor> inputs) const;
  /// With `[batch, values]` in their place, which gradients reach. The work grows with their
  /// number.
  Tensor operator()(std::span<const Tensor> inputs, const Tensor& values) const;

 private:
  /// Of the piece that holds an input: the weight of the value or the slope at one of its two
  /// knots.
  struct Term {
    int knot;
    bool is_slope;
    Tensor weight;
  };
  struct Piece {
    Tensor first_knot;
    std::vector<Term> terms;
  };

  class Axis {
   public:
    Axis(const Numbers& knots, bool is_cubic, bool is_fitted);
    int64_t size() const { return std::ssize(edges_); }
    Piece piece_of(const Tensor& x) const;
    /// `[batch, elements, knots]`: how much each knot's value counts.
    Tensor weights(const Tensor& x) const;

   private:
    bool is_cubic_;
    Numbers edges_;
    // For each piece, with a flat one before the first knot and another after the last:
    Numbers first_knots_, starts_, widths_, inverse_widths_;
    Numbers slopes_by_value_;  ///< For each knot, the derivatives of its slope along all values.
  };

  std::vector<Axis> axes_;
  /// The values, then for a spline their slopes along the last input, the first, and both.
  std::vector<Numbers> coefficients_;
};

}  // namespace odeon
