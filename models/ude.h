#pragma once

#include "odeon/models/model.h"

namespace odeon {

/// A universal differential equation: the physics with its unknowns, run through the solver.
class Ude : public Model {
 public:
  explicit Ude(const Problem& problem, int64_t seed = 0)
      : Model(problem, seed), options_(problem.solver) {}

  const SolverOptions& solver_options() const { return options_; }
  /// Keep it to solve the same timeline many times: it follows the weights as they change.
  std::shared_ptr<const Solver> solver(std::shared_ptr<const Timeline> timeline,
                                       const Execution& execution = {}) const {
    return std::make_shared<Solver>(system(), networks(), options_, execution, std::move(timeline));
  }

  Solution predict(const std::shared_ptr<const Timeline>& timeline,
                   const Execution& execution) const override {
    return solver(timeline, execution)->solve(fitted(*timeline));
  }

 private:
  SolverOptions options_;
};

}  // namespace odeon
