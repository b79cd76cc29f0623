#include "odeon/physics/grid/power_flow.h"

#include <Eigen/SparseLU>
#include <algorithm>
#include <limits>

#include "odeon/physics/grid/admittance.h"

namespace odeon::grid {
namespace {

/// Every bus has two equations, for P and Q, and two unknowns. The first is its angle, or at a
/// slack bus the power made there. The second is its magnitude or, where that is held, the reactive
/// power of the generators that hold it, wherever they are.
class Newton {
 public:
  Newton(const Case& grid, const PowerFlowOptions& options)
      : grid_(grid),
        options_(options),
        generators_(grid.generators),
        terms_(admittance_terms(grid)) {
    for (const auto& bus : grid.buses) {
      flow_.magnitudes.push_back(std::abs(bus.voltage));
      flow_.angles.push_back(std::arg(bus.voltage));
    }
    for (const auto& generator : generators_) flow_.generation.push_back(generator.power);
    if (std::ranges::count(flow_.angles, flow_.angles[0]) == std::ssize(flow_.angles))
      start_from_phase_shifts();
  }

  PowerFlow solve() {
    do {
      assign_roles();
      iterate();
    } while (options_.reactive_limits && enforce_limits());
    return flow_;
  }

 private:
  bool is_slack(size_t bus) const { return grid_.buses[bus].kind == Bus::Kind::Slack; }

  /// Newton's method diverges from equal angles across a transformer that shifts them. This takes
  /// the angles at which, to first order, the branches carry no power into any bus.
  void start_from_phase_shifts() {
    const auto count = std::ssize(grid_.buses);
    std::map<std::pair<size_t, size_t>, Complex> mutual;
    for (const auto& [i, j, admittance] : terms_) mutual[{i, j}] += admittance;
    std::vector<MatrixTerm<double>> terms;
    Eigen::VectorXd pulls = Eigen::VectorXd::Zero(count);
    for (const auto& [buses, admittance] : mutual) {
      const auto [i, j] = buses;
      if (i == j && is_slack(i)) terms.push_back({i, i, 1});
      if (i == j || is_slack(i) || admittance == 0.0) continue;
      terms.insert(terms.end(), {{i, i, std::abs(admittance)}, {i, j, -std::abs(admittance)}});
      pulls[static_cast<Eigen::Index>(i)] +=
          std::abs(admittance) * std::arg(admittance * std::conj(mutual[{j, i}])) / 2;
    }
    Eigen::SparseMatrix<double> matrix(count, count);
    matrix.setFromTriplets(terms.begin(), terms.end());
    const Eigen::SparseLU<Eigen::SparseMatrix<double>> factors(matrix);
    if (factors.info() == Eigen::Success)
      Eigen::VectorXd::Map(flow_.angles.data(), count) += factors.solve(pulls);
  }

  void assign_roles() {
    struct Plant {
      const Generator* first = nullptr;
      double rating = 0;
      double reactive = 0;
    };
    const auto count = grid_.buses.size();
    std::vector<Plant> plants(count);
    std::vector<double> ratings(count);
    std::vector<double> shares(count);
    is_held_.assign(count, false);
    for (size_t g = 0; const auto& generator : generators_) {
      const double reactive = flow_.generation[g++].imag();
      ratings[generator.bus] += generator.rating;
      if (!generator.held_bus) continue;
      const auto held = *generator.held_bus;
      auto& plant = plants[generator.bus];
      if (plant.first == nullptr) {
        plant.first = &generator;
        shares[held] += generator.share;
      }
      generator.place.require(plant.first->held_bus == held,
                              "the generators at one bus must hold the same bus's voltage");
      generator.place.require(
          !is_held_[held] || std::abs(flow_.magnitudes[held] - generator.set_point) < 1e-4,
          "this generator holds bus {} at {} pu, but another at {} pu", grid_.buses[held].number,
          generator.set_point, flow_.magnitudes[held]);
      is_held_[held] = true;
      flow_.magnitudes[held] = generator.set_point;
      plant.rating += generator.rating;
      plant.reactive += reactive;
    }
    // The unknowns are changes, so the plants that hold one bus must start in proportion.
    std::vector<double> totals(count);
    for (const auto& plant : plants) {
      if (plant.first != nullptr) totals[plant.first->held_bus.value_or(0)] += plant.reactive;
    }
    weights_.clear();
    for (size_t g = 0; const auto& generator : generators_) {
      auto& power = flow_.generation[g++];
      auto& weight = weights_.emplace_back(
          is_slack(generator.bus) ? generator.rating / ratings[generator.bus] : 0);
      if (!generator.held_bus) continue;
      const auto& plant = plants[generator.bus];
      const double within_plant = generator.rating / plant.rating;
      weight.imag(within_plant * plant.first->share / shares[*generator.held_bus]);
      power +=
          Complex(0, weight.imag() * totals[*generator.held_bus] - within_plant * plant.reactive);
    }
  }

  /// The power that leaves each bus, less what is made there, and its derivatives.
  void linearise() {
    const auto count = grid_.buses.size();
    jacobian_.clear();
    mismatches_.assign(count, 0);
    rounding_.assign(count, 0);
    const auto add = [&](size_t bus, size_t unknown, Complex slope) {
      jacobian_.push_back({2 * bus, unknown, slope.real()});
      jacobian_.push_back({2 * bus + 1, unknown, slope.imag()});
    };
    const auto along_voltage = [&](size_t bus, size_t moved, Complex by_angle,
                                   Complex by_magnitude) {
      if (!is_slack(moved)) add(bus, 2 * moved, by_angle);
      if (!is_held_[moved]) add(bus, 2 * moved + 1, by_magnitude);
    };
    std::vector<Complex> voltages;
    for (size_t i = 0; i < count; ++i) voltages.push_back(flow_.voltage(i));
    constexpr Complex kQuarterTurn(0, 1);
    for (const auto& [i, j, admittance] : terms_) {
      const auto power = voltages[i] * std::conj(admittance * voltages[j]);
      mismatches_[i] += power;
      rounding_[i] += 4 * std::numeric_limits<double>::epsilon() * std::abs(admittance);
      along_voltage(i, j, -kQuarterTurn * power, power / flow_.magnitudes[j]);
    }
    for (size_t i = 0; const auto& bus : grid_.buses) {
      along_voltage(i, i, kQuarterTurn * mismatches_[i],
                    mismatches_[i] / flow_.magnitudes[i] + bus.current);
      mismatches_[i] += bus.power + bus.current * flow_.magnitudes[i];
      ++i;
    }
    for (size_t g = 0; const auto& generator : generators_) {
      mismatches_[generator.bus] -= flow_.generation[g];
      if (is_slack(generator.bus)) add(generator.bus, 2 * generator.bus, -weights_[g].real());
      if (generator.held_bus)
        add(generator.bus, 2 * *generator.held_bus + 1, {0, -weights_[g].imag()});
      ++g;
    }
  }

  /// The bus furthest from balance, if any is outside the tolerance.
  std::optional<size_t> worst_bus() const {
    std::optional<size_t> worst;
    for (size_t i = 0; i < mismatches_.size(); ++i) {
      const double size = std::abs(mismatches_[i]);
      if (!(size <= options_.tolerance + rounding_[i]) &&
          (!worst || size > std::abs(mismatches_[*worst])))
        worst = i;
    }
    return worst;
  }

  void move_by(const Eigen::VectorXd& step) {
    const auto change = [&](size_t bus, int unknown) {
      return step[static_cast<Eigen::Index>(2 * bus) + unknown];
    };
    for (size_t i = 0; i < grid_.buses.size(); ++i) {
      if (!is_slack(i)) flow_.angles[i] += change(i, 0);
      if (!is_held_[i]) flow_.magnitudes[i] += change(i, 1);
    }
    for (size_t g = 0; const auto& generator : generators_) {
      flow_.generation[g] +=
          Complex(weights_[g].real() * change(generator.bus, 0),
                  weights_[g].imag() * change(generator.held_bus.value_or(0), 1));
      ++g;
    }
  }

  void iterate() {
    const auto size = 2 * std::ssize(grid_.buses);
    Eigen::SparseMatrix<double> matrix(size, size);
    Eigen::SparseLU<Eigen::SparseMatrix<double>> factors;
    for (int64_t iteration = 0;; ++iteration, ++flow_.iterations) {
      linearise();
      const auto worst = worst_bus();
      if (!worst) return;
      const auto go_on_if = [&](bool possible, std::string_view cause) {
        if (possible) return;
        throw NumericalError(fmt::format(
            "{}: the power flow {} after {} iterations, with a mismatch of {:.3g} MVA at bus {}; "
            "the case may have no solution",
            grid_.place.text, cause, iteration, std::abs(mismatches_[*worst]) * grid_.base_mva,
            grid_.buses[*worst].number));
      };
      go_on_if(iteration < options_.max_iterations, "has not converged");
      matrix.setFromTriplets(jacobian_.begin(), jacobian_.end());
      go_on_if(matrix.coeffs().allFinite() && std::ranges::min(flow_.magnitudes) > 0, "diverges");
      if (iteration == 0) factors.analyzePattern(matrix);
      factors.factorize(matrix);
      go_on_if(factors.info() == Eigen::Success, "has a singular Jacobian");
      Eigen::VectorXd wanted(size);
      for (Eigen::Index i = 0; const auto mismatch : mismatches_) {
        wanted[i++] = -mismatch.real();
        wanted[i++] = -mismatch.imag();
      }
      move_by(factors.solve(wanted));
    }
  }

  bool enforce_limits() {
    const auto before = flow_.limited;
    for (size_t g = 0; auto& generator : generators_) {
      auto& power = flow_.generation[g++];
      if (!generator.held_bus || is_slack(generator.bus)) continue;
      generator.place.require(generator.q_min <= generator.q_max,
                              "the lower reactive limit is above the upper one");
      const double allowed = std::clamp(power.imag(), generator.q_min, generator.q_max);
      if (std::abs(allowed - power.imag()) <= kLimitMargin) continue;
      power.imag(allowed);
      generator.held_bus.reset();
      ++flow_.limited;
    }
    return flow_.limited > before;
  }

  const Case& grid_;
  const PowerFlowOptions& options_;
  std::vector<Generator> generators_;
  std::vector<MatrixTerm<Complex>> terms_;
  PowerFlow flow_;
  std::vector<bool> is_held_;
  std::vector<Complex> weights_;  ///< Each generator's part of an unknown P, and of an unknown Q.
  std::vector<Complex> mismatches_;
  std::vector<double> rounding_;  ///< What a mismatch cannot fall below, beside a tiny impedance.
  std::vector<MatrixTerm<double>> jacobian_;
};

}  // namespace

PowerFlow solve_power_flow(const Case& grid, const PowerFlowOptions& options) {
  options.place.require(
      options.tolerance > 0 && options.max_iterations >= 1 && options.max_iterations <= 1000,
      "the power flow's tolerance must be positive, and its max_iterations from 1 to 1000");
  return Newton(grid, options).solve();
}

}  // namespace odeon::grid
