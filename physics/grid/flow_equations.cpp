#include "odeon/physics/grid/flow_equations.h"

#include <Eigen/SparseLU>
#include <algorithm>
#include <limits>

namespace odeon::grid {
namespace {

/// From a poor start, a whole step can take a magnitude through zero. Longer ones are shortened.
constexpr double kLargestMagnitudeStep = 0.4;

}  // namespace

FlowEquations::FlowEquations(const Case& grid, const std::vector<Plant>& plants, double tolerance)
    : grid_(grid),
      plants_(plants),
      tolerance_(tolerance),
      terms_(admittance_terms(grid)),
      scheduled_(grid.buses.size()),
      rounding_(grid.buses.size()) {
  for (const auto& generator : grid.generators)
    scheduled_[generator.bus] += generator.held_bus ? generator.power.real() : generator.power;
  for (const auto& [i, j, admittance] : terms_)
    rounding_[i] += 4 * std::numeric_limits<double>::epsilon() * std::abs(admittance);
}

std::vector<double> FlowEquations::flat_angles() const {
  const auto count = std::ssize(grid_.buses);
  std::vector<MatrixTerm<double>> terms;
  std::vector<double> pulls(count);
  for (size_t i = 0; i < pulls.size(); ++i) {
    if (!is_slack(i)) continue;
    terms.push_back({i, i, 1});
    pulls[i] = std::arg(grid_.buses[i].voltage);
  }
  for (const auto& branch : grid_.branches) {
    for (size_t k = 0; k < branch.admittance.size(); ++k) {
      const auto near = k / branch.buses.size();
      const auto far = k % branch.buses.size();
      const auto i = branch.buses[near];
      if (near == far || is_slack(i)) continue;
      const double weight = std::abs(branch.admittance[k]);
      terms.insert(terms.end(), {{i, i, weight}, {i, branch.buses[far], -weight}});
      pulls[i] += weight * within_half_turn(branch.shifts[near] - branch.shifts[far]);
    }
  }
  Eigen::SparseMatrix<double> matrix(count, count);
  matrix.setFromTriplets(terms.begin(), terms.end());
  const Eigen::SparseLU<Eigen::SparseMatrix<double>> factors(matrix);
  std::vector<double> angles(count);
  if (factors.info() == Eigen::Success)
    Eigen::VectorXd::Map(angles.data(), count) =
        factors.solve(Eigen::VectorXd::Map(pulls.data(), count));
  for (size_t i = 0; i < angles.size(); ++i) {
    if (is_slack(i)) angles[i] = pulls[i];
  }
  return angles;
}

void FlowEquations::assign_roles(FlowState& state) {
  const auto count = grid_.buses.size();
  std::vector<double> shares(count);
  std::vector<double> totals(count);
  is_held_.assign(count, false);
  for (size_t p = 0; p < plants_.size(); ++p) {
    if (state.limits[p] != ReactiveLimit::None) continue;
    const auto held = plants_[p].held_bus;
    is_held_[held] = true;
    state.magnitudes[held] = plants_[p].set_point;
    shares[held] += plants_[p].share;
    totals[held] += state.reactive[p];
  }
  // The unknowns are changes, so the plants that hold one bus must start in proportion.
  weights_.clear();
  for (size_t p = 0; p < plants_.size(); ++p) {
    const auto& plant = plants_[p];
    const bool holds = state.limits[p] == ReactiveLimit::None;
    weights_.push_back(holds ? plant.share / shares[plant.held_bus] : 0);
    state.reactive[p] =
        holds ? weights_[p] * totals[plant.held_bus] : plant.power_at(state.limits[p]);
  }
}

/// The power that leaves each bus, less what is made there, and its derivatives.
void FlowEquations::linearise(const FlowState& state) {
  const auto count = grid_.buses.size();
  const auto& magnitudes = state.magnitudes;
  jacobian_.clear();
  mismatches_.assign(count, 0);
  const auto add = [&](size_t bus, size_t unknown, Complex slope) {
    jacobian_.push_back({2 * bus, unknown, slope.real()});
    jacobian_.push_back({2 * bus + 1, unknown, slope.imag()});
  };
  const auto along_voltage = [&](size_t bus, size_t moved, Complex by_angle, Complex by_magnitude) {
    if (!is_slack(moved)) add(bus, 2 * moved, by_angle);
    if (!is_held_[moved]) add(bus, 2 * moved + 1, by_magnitude);
  };
  std::vector<Complex> voltages;
  for (size_t i = 0; i < count; ++i)
    voltages.push_back(std::polar(1.0, state.angles[i]) * magnitudes[i]);
  constexpr Complex kQuarterTurn(0, 1);
  for (const auto& [i, j, admittance] : terms_) {
    const auto power = voltages[i] * std::conj(admittance * voltages[j]);
    mismatches_[i] += power;
    along_voltage(i, j, -kQuarterTurn * power, power / magnitudes[j]);
  }
  for (size_t i = 0; i < count; ++i) {
    const auto& bus = grid_.buses[i];
    along_voltage(i, i, kQuarterTurn * mismatches_[i],
                  mismatches_[i] / magnitudes[i] + bus.current);
    mismatches_[i] += bus.power + bus.current * magnitudes[i];
    mismatches_[i] -= scheduled_[i] + state.slack_power[i];
    if (is_slack(i)) add(i, 2 * i, -1);
  }
  for (size_t p = 0; p < plants_.size(); ++p) {
    mismatches_[plants_[p].bus] -= Complex(0, state.reactive[p]);
    if (weights_[p] > 0) add(plants_[p].bus, 2 * plants_[p].held_bus + 1, {0, -weights_[p]});
  }
}

/// The bus furthest from balance, if any is outside the tolerance.
std::optional<size_t> FlowEquations::worst_bus() const {
  std::optional<size_t> worst;
  for (size_t i = 0; i < mismatches_.size(); ++i) {
    const double size = std::abs(mismatches_[i]);
    if (!(size <= tolerance_ + rounding_[i]) && (!worst || size > std::abs(mismatches_[*worst])))
      worst = i;
  }
  return worst;
}

void FlowEquations::move(FlowState& state, const std::vector<double>& step) const {
  double largest = kLargestMagnitudeStep;
  for (size_t i = 0; i < grid_.buses.size(); ++i) {
    if (!is_held_[i]) largest = std::max(largest, std::abs(step[2 * i + 1]) / state.magnitudes[i]);
  }
  const double part = kLargestMagnitudeStep / largest;
  for (size_t i = 0; i < grid_.buses.size(); ++i) {
    (is_slack(i) ? state.slack_power : state.angles)[i] += part * step[2 * i];
    if (!is_held_[i]) state.magnitudes[i] += part * step[2 * i + 1];
  }
  for (size_t p = 0; p < plants_.size(); ++p)
    state.reactive[p] += part * weights_[p] * step[2 * plants_[p].held_bus + 1];
}

std::optional<std::string> FlowEquations::solve(FlowState& state, int64_t most) {
  assign_roles(state);
  const auto size = 2 * std::ssize(grid_.buses);
  Eigen::SparseMatrix<double> matrix(size, size);
  Eigen::SparseLU<Eigen::SparseMatrix<double>> factors;
  for (int64_t iteration = 0;; ++iteration, ++iterations_) {
    linearise(state);
    const auto worst = worst_bus();
    if (!worst) return std::nullopt;
    const auto failure = [&](std::string_view cause) {
      return fmt::format("{} after {} iterations, with a mismatch of {:.3g} MVA at bus {}", cause,
                         iteration, std::abs(mismatches_[*worst]) * grid_.base_mva,
                         grid_.buses[*worst].number);
    };
    if (iteration == most) return failure("has not converged");
    matrix.setFromTriplets(jacobian_.begin(), jacobian_.end());
    if (!matrix.coeffs().allFinite()) return failure("diverges");
    if (iteration == 0) factors.analyzePattern(matrix);
    factors.factorize(matrix);
    if (factors.info() != Eigen::Success) return failure("has a singular Jacobian");
    std::vector<double> wanted;
    for (const auto mismatch : mismatches_)
      wanted.insert(wanted.end(), {-mismatch.real(), -mismatch.imag()});
    std::vector<double> step(size);
    Eigen::VectorXd::Map(step.data(), size) =
        factors.solve(Eigen::VectorXd::Map(wanted.data(), size));
    move(state, step);
  }
}

}  // namespace odeon::grid
