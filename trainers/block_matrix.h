#pragma once

#include <memory>
#include <vector>

#include "odeon/core/team.h"

namespace odeon {

/// Rows of a Jacobian, each with only the columns that it can have: those of the shared variables,
/// and then those of its own block.
struct BlockRows {
  Tensor jacobian;  ///< `[rows, width]`
  Tensor blocks;    ///< `[rows]`; undefined if there are no blocks.
};

/// Divides the variables of a least-squares problem into shared ones and blocks, such as the values
/// of each node. No residual depends on two blocks, so the work grows only linearly with those.
class BlockLayout {
 public:
  static constexpr int64_t kShared = -1;

  /// All variables are shared.
  explicit BlockLayout(int64_t variables) : variables_(variables), shared_(variables) {}
  /// `block_of` has, for each variable, the number of its block or kShared.
  BlockLayout(const std::vector<int64_t>& block_of, at::Device device);

  int64_t variables() const { return variables_; }
  int64_t shared() const { return shared_; }
  int64_t blocks() const { return own_.defined() ? own_.size(0) : 0; }
  /// Of the largest block. The others are padded to it.
  int64_t block_size() const { return own_.defined() ? own_.size(1) : 0; }
  int64_t width() const { return shared() + block_size(); }
  /// Multiplications that forming and solving the normal equations take.
  double cost(int64_t residuals) const;

  /// `leading` has the derivatives along the first variables, which must be shared. `slopes` has
  /// those along the variables that `index` names.
  BlockRows rows(const Tensor& leading, const Tensor& index, const Tensor& slopes) const;
  /// J' times `values`, `[variables]`.
  Tensor transposed_product(const BlockRows& rows, const Tensor& values) const;

  /// The parts of a vector: `[shared]`, and `[blocks, block size]` with zeros for the padding.
  std::pair<Tensor, Tensor> split(const Tensor& vector) const;
  Tensor join(const Tensor& shared, const Tensor& own) const;

 private:
  int64_t variables_;
  int64_t shared_ = 0;
  Tensor block_of_;
  Tensor column_of_;  ///< Each variable's column in BlockRows.
  Tensor shared_variables_;
  Tensor own_;  ///< The variables of each block; the padding is `variables_`.
};

/// A symmetric matrix such as J'J, without the zeros between blocks.
struct BlockMatrix {
  /// Zero, on the device of `like`.
  BlockMatrix(std::shared_ptr<const BlockLayout> its_layout, const Tensor& like);

  std::shared_ptr<const BlockLayout> layout;
  Tensor shared;    ///< `[shared, shared]`; all of it if there are no blocks.
  Tensor coupling;  ///< `[blocks, block size, shared]`
  Tensor own;       ///< `[blocks, block size, block size]`

  /// Adds J'J.
  void add(const BlockRows& rows);
  void sum_over(const Team& team);
  Tensor diagonal() const;
  /// With element (i, j) multiplied by `factors[i] * factors[j]`.
  BlockMatrix scaled(const Tensor& factors) const;
};

/// The Cholesky factor of `matrix + damping I`. The blocks are eliminated first, which leaves their
/// Schur complement.
class DampedSystem {
 public:
  DampedSystem(const BlockMatrix& matrix, double damping);
  /// For a matrix without blocks.
  DampedSystem(const Tensor& matrix, double damping);
  bool is_positive_definite() const { return shared_factor_.defined(); }
  Tensor solve(const Tensor& b) const;

 private:
  std::shared_ptr<const BlockLayout> layout_;
  Tensor own_factors_;       ///< Undefined without blocks.
  Tensor reduced_coupling_;  ///< The coupling, solved with those factors.
  Tensor shared_factor_;
};

}  // namespace odeon
