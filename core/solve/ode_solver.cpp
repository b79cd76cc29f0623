#include "odeon/core/solve/ode_solver.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/solve/step_check.h"

namespace odeon {
namespace {

/// A replay moves each trigger's time and each algebraic variable to first order only, so its
/// second derivatives would be wrong.
void refuse_second_derivatives(const Tensor& states) {
  if (!states.requires_grad()) return;
  states.register_hook([](const Tensor&) {
    require(!at::GradMode::is_enabled(),
            "second derivatives cannot be taken through events, thresholds that jump or algebraic "
            "equations");
  });
}

}  // namespace

OdeSolver::OdeSolver(Ode ode, SolverOptions options, Execution execution)
    : execution_(std::move(execution)), planner_(std::move(ode), std::move(options), execution_) {}

const Scan& OdeSolver::scan(bool is_stiff) {
  if (!scans_.contains(is_stiff))
    scans_.try_emplace(is_stiff, Replay(planner_.scheme(is_stiff)).step(), execution_);
  return scans_.at(is_stiff);
}

Tensor OdeSolver::initial_carry(const Leg& leg, const Tensor& initial) const {
  return Replay(planner_.scheme(leg.is_stiff)).carry_of(leg.own_rows(initial));
}

Tensor OdeSolver::replay(const Leg& leg, const Tensor& initial, const Tensor& fitted) {
  return scan(leg.is_stiff).run(initial_carry(leg, initial), leg.own_rows(fitted), leg.schedule);
}

void OdeSolver::score(const Plan& plan, const Tensor& initial, const Tensor& fitted,
                      const SquaredLoss& loss, Solution& solution) {
  solution.states = plan.replay([&](const Leg& leg) {
    const auto for_carry = [&](const Tensor& all) {
      return initial_carry({}, leg.own_results(all)).contiguous();
    };
    const auto scored = scan(leg.is_stiff)
                            .score(initial_carry(leg, initial), leg.own_rows(fitted), leg.schedule,
                                   {for_carry(loss.targets), for_carry(loss.weights)});
    solution.loss = solution.loss.defined() ? solution.loss + scored.loss : scored.loss;
    return scored.results;
  });
}

Solution OdeSolver::solve(Task& task, const Tensor& initial, const Tensor& fitted,
                          const SquaredLoss& loss) {
  const auto& ode = dynamics().ode();
  const bool for_gradients =
      at::GradMode::is_enabled() &&
      (initial.requires_grad() || fitted.requires_grad() || !ode.weights.empty());
  const auto plan = planner_.plan(task, initial, fitted, for_gradients);
  auto solution = plan->solution;
  if (plan->legs.empty() || !solution.failures.empty()) {
    if (!loss.empty()) solution.loss = loss(solution.states);
    return solution;
  }
  if (loss.empty()) {
    solution.states = plan->replay([&](const Leg& leg) { return replay(leg, initial, fitted); });
  } else {
    score(*plan, initial, fitted, loss, solution);
  }
  if (dynamics().has_jumps() || dynamics().constraints() != nullptr) {
    solution.states = solution.states.narrow(1, 0, ode.size()).contiguous();
    refuse_second_derivatives(solution.states);
  }
  if (!std::isfinite(
          (loss.empty() ? solution.states.detach().sum() : solution.loss).item<double>()))
    solution.failures = find_failures(task.trajectories, solution.states.cpu().contiguous());
  return solution;
}

Solution OdeSolver::solve_and_check(Task& task, const Tensor& initial, const Tensor& fitted) {
  auto solution = solve(task, initial, fitted);
  if (!planner_.scheme(false).is_adaptive() && !dynamics().ode().flow.advance &&
      !solution.states.requires_grad()) {
    solution.states = solution.states.cpu();
    check_step(*this, task.trajectories, initial.cpu(), fitted.cpu(), solution);
    solution.states = solution.states.to(initial.device());
  }
  return solution;
}

std::vector<Failure> OdeSolver::find_failures(const Trajectories& trajectories,
                                              const Tensor& states) const {
  const auto count = states.size(1);
  const auto& flow = dynamics().ode().flow;
  std::vector<Failure> failures;
  const auto* end = states.const_data_ptr<double>();
  for (int64_t n = 0; n < trajectories.size(); ++n) {
    const auto times = trajectories.courses->outputs_of(trajectories.course_of[n]);
    const auto* begin = std::exchange(end, end + std::ssize(times) * count);
    const auto* bad = std::find_if_not(begin, end, [](double y) { return std::isfinite(y); });
    if (bad == end) continue;
    failures.push_back(
        {n, times[(bad - begin) / count], flow.advance ? flow.refusal : kDivergence});
  }
  return failures;
}

Solution OdeSolver::sensitivities(Task& task, const Tensor& initial, const Tensor& of_initial,
                                  const Tensor& fitted, const SensitivityConsumer& consumer) {
  const auto plan = planner_.plan(task, initial, fitted, true);
  if (!plan->solution.failures.empty()) return plan->solution;
  const auto count = dynamics().ode().size();
  for (const auto& leg : plan->legs) {
    const auto positions = leg.results.defined() ? leg.results.to(initial.device()) : Tensor();
    const auto carry = initial_carry(leg, initial);
    const auto beyond_states = carry.size(1) - count;
    const auto pass_on = [&](const Sensitivities& block) {
      const auto columns = block.jacobian.size(2) - (of_initial.defined() ? 0 : beyond_states);
      consumer({positions.defined() ? positions.index_select(0, block.results) : block.results,
                block.values.narrow(1, 0, count),
                block.jacobian.narrow(1, 0, count).narrow(2, 0, columns)});
    };
    if (of_initial.defined()) {
      const auto of_carry = at::constant_pad_nd(leg.own_rows(of_initial), {0, 0, 0, beyond_states});
      scan(leg.is_stiff)
          .sensitivities_from(carry, of_carry, leg.own_rows(fitted), leg.schedule, pass_on);
    } else {
      scan(leg.is_stiff).sensitivities(carry, leg.own_rows(fitted), leg.schedule, pass_on);
    }
  }
  return plan->solution;
}

}  // namespace odeon
