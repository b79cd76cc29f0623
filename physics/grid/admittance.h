#pragma once

#include "odeon/physics/grid/case.h"

namespace odeon::grid {

/// One term of a sparse matrix; terms at the same place add up. Eigen reads it as a triplet.
template <class Value>
struct MatrixTerm {
  size_t i;
  size_t j;
  Value term;

  int row() const { return static_cast<int>(i); }
  int col() const { return static_cast<int>(j); }
  Value value() const { return term; }
};

/// The bus admittance matrix of branches and shunts, once a branch is opened.
inline std::vector<MatrixTerm<Complex>> admittance_terms(const Case& grid,
                                                         std::optional<size_t> opened = {}) {
  std::vector<MatrixTerm<Complex>> terms;
  for (size_t i = 0; i < grid.buses.size(); ++i) terms.push_back({i, i, grid.buses[i].shunt});
  for (size_t number = 0; const auto& branch : grid.branches) {
    if (number++ == opened) continue;
    for (size_t k = 0; const auto term : branch.admittance) {
      terms.push_back(
          {branch.buses[k / branch.buses.size()], branch.buses[k % branch.buses.size()], term});
      ++k;
    }
  }
  return terms;
}

}  // namespace odeon::grid
