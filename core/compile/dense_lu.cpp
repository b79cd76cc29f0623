#include "odeon/core/compile/dense_lu.h"

#include <Eigen/LU>

namespace odeon {

struct DenseLu::Factors {
  Eigen::PartialPivLU<Eigen::MatrixXd> lu;
};

DenseLu::DenseLu(const SparsePattern& pattern, std::span<const double> entries)
    : factors_(std::make_unique<Factors>()) {
  Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(pattern.size(), pattern.size());
  for (int k = 0; k < pattern.entries(); ++k)
    matrix(pattern.rows()[k], pattern.columns()[k]) = entries[k];
  factors_->lu.compute(matrix);
}

DenseLu::~DenseLu() = default;

void DenseLu::solve(double* x, bool transposed) const {
  const auto& lu = factors_->lu;
  Eigen::Map<Eigen::VectorXd> solution(x, lu.rows());
  const Eigen::VectorXd right_side = solution;
  if (transposed) {
    solution = lu.transpose().solve(right_side);
  } else {
    solution = lu.solve(right_side);
  }
}

}  // namespace odeon
