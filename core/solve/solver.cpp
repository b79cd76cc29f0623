#include "odeon/core/solve/solver.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/stopwatch.h"

namespace odeon {

struct Solver::Shared {
  enum class Use : uint8_t { Advance, Attempt, ProbedAttempt };

  const Scan& scan(const Method& method, Use use) {
    const std::pair key(&method, use);
    if (!scans.contains(key)) {
      // A stiff method that `auto` turned to has no continuous adjoint.
      const SystemStep step{system,
                            networks,
                            &method,
                            !options.step,
                            finder.depends_on_fitted(),
                            method.is_stiff() ? GradientMethod::Backprop : options.gradient,
                            options.flow};
      scans.try_emplace(
          key, use == Use::Advance ? step.advance() : step.attempt(use == Use::ProbedAttempt),
          execution);
    }
    return scans.at(key);
  }

  std::shared_ptr<const System> system;
  Networks networks;
  SolverOptions options;
  Execution execution;
  SwitchFinder finder;
  std::map<std::pair<const Method*, Use>, Scan> scans;
};

Solver::Solver(std::shared_ptr<const System> system, Networks networks, SolverOptions options,
               Execution execution, std::shared_ptr<const Timeline> timeline)
    : sampler_(std::make_shared<const Sampler>(system, std::move(timeline))) {
  validate(options);
  if (execution.usual_batch == 0) execution.usual_batch = sampler_->timeline().size();
  const Stopwatch tracing;
  SwitchFinder finder(*system, networks);
  execution.record->compile_seconds += tracing.seconds();
  shared_ = std::make_shared<Shared>(std::move(system), std::move(networks), std::move(options),
                                     std::move(execution), std::move(finder));
}

std::shared_ptr<const Integrator> Solver::on(std::shared_ptr<const Timeline> timeline,
                                             const SquaredLoss& expected) const {
  const auto other = std::make_shared<Solver>(*this);
  other->sampler_ = std::make_shared<const Sampler>(shared_->system, std::move(timeline));
  other->expected_ = expected;
  other->stops_.clear();
  other->fixed_schedule_.reset();
  return other;
}

at::Device Solver::device() const {
  return shared_->execution.device_for(
      sampler_->timeline().size(),
      Step{.parameters = shared_->networks.parameters}.parameter_count());
}

Solver::Plan Solver::plan(const Tensor& initial, const Tensor& fitted, bool for_gradients) const {
  const auto& options = shared_->options;
  const bool automatic = options.method == "auto";
  const auto* method = &find_method(!automatic ? options.method : (options.step ? "rk4" : "tsit5"));
  const auto moving = shared_->finder.depends_on_fitted() ? fitted : Tensor();
  const auto schedule_for = [&](std::vector<std::shared_ptr<const Grid>> grids) {
    auto schedule = schedule_steps(sampler_, std::move(grids), moving);
    schedule->expected = expected_;
    return schedule;
  };
  if (stops_.empty() || moving.defined()) {
    stops_ = find_stops(*sampler_, shared_->finder, fitted);
    if (options.step) fixed_schedule_ = schedule_for(fixed_grids(stops_, options));
  }
  if (options.step)
    return {{.method = method, .steps = std::ranges::max(fixed_schedule_->steps)}, fixed_schedule_};

  while (true) {
    StepControl control(*sampler_, stops_, initial, options,
                        {*method, for_gradients, automatic && !method->is_stiff()});
    shared_->scan(*method, for_gradients ? Shared::Use::ProbedAttempt : Shared::Use::Attempt)
        .drive(fitted.detach(), sampler_->fixed(), control);
    if (control.found_stiffness()) {
      method = &find_method("rodas4");
      continue;
    }
    Plan chosen{{control.states(), control.failures(), method, control.accepted_steps()}};
    if (for_gradients && chosen.solution.failures.empty())
      chosen.schedule = schedule_for(control.take_grids());
    return chosen;
  }
}

Solution Solver::solve(Tensor fitted, Tensor initial) const {
  const auto episodes = sampler_->timeline().size();
  const auto& system = *shared_->system;
  require(fitted.sizes().equals({episodes, system.columns(System::Home::Fitted)}),
          "the fitted values must be [{}, {}]", episodes, system.columns(System::Home::Fitted));
  const auto device = (initial.defined() ? initial : fitted).device();
  fitted = fitted.to(at::kCPU, at::kDouble);
  initial =
      initial.defined() ? initial.to(at::kCPU, at::kDouble) : sampler_->initial_states(fitted);
  require(initial.sizes().equals({episodes, system.states()}),
          "the initial states must be [{}, {}]", episodes, system.states());
  const bool for_gradients =
      at::GradMode::is_enabled() &&
      (initial.requires_grad() || fitted.requires_grad() || !shared_->networks.parameters.empty());
  auto [solution, schedule] = plan(initial, fitted, for_gradients);
  if (schedule) {
    solution.states = shared_->scan(*solution.method, Shared::Use::Advance)
                          .run(initial.to(device), fitted, schedule);
    if (!std::isfinite(solution.states.detach().sum().item<double>()))
      solution.failures = find_failures(solution.states.cpu());
  }
  solution.states = solution.states.to(device);
  return solution;
}

std::vector<Failure> Solver::find_failures(const Tensor& states) const {
  const auto& timeline = sampler_->timeline();
  const auto count = states.size(1);
  const auto* values = states.const_data_ptr<double>();
  const auto& flow = shared_->options.flow;
  std::vector<Failure> failures;
  for (int64_t n = 0; n < timeline.size(); ++n) {
    const auto* end = values + timeline.first_sample[n + 1] * count;
    const auto* bad = std::find_if_not(values + timeline.first_sample[n] * count, end,
                                       [](double y) { return std::isfinite(y); });
    if (bad == end) continue;
    failures.push_back({n, timeline.times[(bad - values) / count],
                        flow.advance
                            ? flow.refusal
                            : "the state is no longer finite; without solver.step, steps adapt"});
  }
  return failures;
}

void Solver::sensitivities(const Tensor& fitted, const SensitivityConsumer& consumer) const {
  const at::NoGradGuard no_gradients;
  const auto initial = sampler_->initial_states(fitted.cpu());
  const auto [solution, schedule] = plan(initial, fitted.cpu(), true);
  require_success(sampler_->timeline(), solution.failures);
  auto of_initial = sampler_->initial_jacobian(fitted.cpu());
  if (of_initial.defined()) of_initial = of_initial.to(fitted.device());
  const auto first_samples = to_indices(sampler_->timeline().first_sample).to(fitted.device());
  shared_->scan(*solution.method, Shared::Use::Advance)
      .sensitivities(
          initial.to(fitted.device()), fitted, *schedule, [&](const Sensitivities& block) {
            const auto direct = block.jacobian.size(2) - initial.size(1);
            auto jacobian = block.jacobian.narrow(2, 0, direct);
            if (of_initial.defined()) {
              const auto episodes = at::searchsorted(first_samples, block.results, false, true) - 1;
              jacobian = jacobian.clone();
              jacobian.slice(2, direct - fitted.size(1)) +=
                  at::bmm(block.jacobian.slice(2, direct), of_initial.index_select(0, episodes));
            }
            consumer({block.results, block.values, jacobian});
          });
}

}  // namespace odeon
