#pragma once

#include <cmath>

#include "odeon/physics/grid/admittance.h"
#include "odeon/physics/grid/plant.h"

namespace odeon::grid {

inline double within_half_turn(double angle) { return std::remainder(angle, 2 * std::numbers::pi); }

/// The unknowns of a power flow, and the limits that decide which of them are free.
struct FlowState {
  std::vector<double> magnitudes;  ///< For each bus.
  std::vector<double> angles;
  std::vector<double> slack_power;  ///< What each bus makes beyond the file's real power.
  std::vector<double> reactive;     ///< For each plant.
  std::vector<ReactiveLimit> limits;
};

/// The balance of power at every bus, for a given choice of plants at their limits.
///
/// Every bus has two equations, for P and Q, and two unknowns. The first is its angle, or at a
/// slack bus the power made there. The second is its magnitude or, where that is held, the reactive
/// power of the plants that hold it, wherever they are.
class FlowEquations {
 public:
  /// `grid` and `plants` must outlive it.
  FlowEquations(const Case& grid, const std::vector<Plant>& plants, double tolerance);

  /// Takes at most `most` steps of Newton's method. Gives what went wrong, unless it converged.
  std::optional<std::string> solve(FlowState& state, int64_t most);
  /// The steps of all solves.
  int64_t iterations() const { return iterations_; }

  /// The angles at which, to first order, the branches carry no power into any bus but a slack.
  /// Newton's method diverges from equal angles across a transformer that shifts them.
  std::vector<double> flat_angles() const;

 private:
  bool is_slack(size_t bus) const { return grid_.buses[bus].kind == Bus::Kind::Slack; }
  void assign_roles(FlowState& state);
  void linearise(const FlowState& state);
  std::optional<size_t> worst_bus() const;
  void move(FlowState& state, const std::vector<double>& step) const;

  const Case& grid_;
  const std::vector<Plant>& plants_;
  double tolerance_;
  std::vector<MatrixTerm<Complex>> terms_;
  std::vector<Complex> scheduled_;  ///< The generation at each bus that no unknown changes.
  std::vector<bool> is_held_;
  std::vector<double> weights_;  ///< Each plant's part of an unknown Q.
  std::vector<Complex> mismatches_;
  std::vector<double> rounding_;  ///< What a mismatch cannot fall below, beside a tiny impedance.
  std::vector<MatrixTerm<double>> jacobian_;
  int64_t iterations_ = 0;
};

}  // namespace odeon::grid
