#include "odeon/core/odeint/row_solver.h"

#include <algorithm>
#include <ranges>

#include "odeon/core/odeint/fixed_grid.h"
#include "odeon/core/odeint/named_methods.h"
#include "odeon/core/solve/stepper.h"
#include "odeon/core/solve/structure.h"

namespace odeon::odeint {
namespace {

using SourceKind = CaptureSource::Kind;

struct FixedStepSignals : Ports {
  Port time = add(1), h = add(1);
};

/// Unlike Odeon's own fixed steps, these are never cut at a jump: a model that was trained with
/// torchdiffeq's must get the same sums.
Step fixed_step_of(const Ode& ode, const Method& method) {
  const FixedStepSignals signals;
  const auto rate_at = [rate = ode.rate, signals](const StepInputs& in, const Tensor& fraction,
                                                  const Tensor& state) {
    return rate(
        {signals.time(in.signals) + fraction * signals.h(in.signals), state, in.fitted, in.fixed});
  };
  const auto one_stage = ode.step(ode.size(), signals.columns(), [&](const StepInputs& in) {
    return rate_at(in, signals.h(in.signals), in.carry);
  });
  auto step = ode.step(ode.size(), signals.columns(), [=, &method](const StepInputs& in) {
    const Rate rate = [&](const auto& fraction, const auto& y) { return rate_at(in, fraction, y); };
    return take_step(method, rate, in.carry, signals.h(in.signals)).state;
  });
  step.form = form_for(compile::trace_one_row(one_stage, Form::Arrays), ode);
  return step;
}

/// Float32 pays only in layers. Adaptive steps are chosen in float64 all the same.
Precision precision_for(const Tape& tape, const NamedMethod& method) {
  const bool has_layers =
      std::ranges::contains(tape.captures, Capture::Kind::Layer, &Capture::kind);
  return tape.is_float32 && has_layers && !method.may_be_stiff() ? Precision::Float32
                                                                 : Precision::Float64;
}

SolverOptions solver_options_for(const Options& options) {
  const auto& method = method_named(options.method);
  return {.method = method.solver_name,
          .rtol = std::clamp(method.error_scale * options.rtol, 1e-14, 0.5),
          .atol = std::max(method.error_scale * options.atol, 1e-300)};
}

Tensor take_fixed_steps(const Scan& scan, const Tensor& initial, const Tensor& fitted,
                        const Tensor& fixed, const Tensor& times, const Options& options) {
  const FixedGrid grid(times, options);
  const auto rows = initial.size(0);
  const auto schedule = std::make_shared<Schedule>();
  schedule->fixed = fixed;
  schedule->steps.assign(rows, grid.needed().back());
  schedule->signal_twins.assign(rows, 0);
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto node : grid.needed())
      schedule->result_steps.push_back(static_cast<int32_t>(node));
    schedule->first_result.push_back(std::ssize(schedule->result_steps));
  }
  schedule->signals = [starts = to_vector(grid.nodes()), lengths = to_vector(grid.nodes().diff())](
                          int64_t /*row*/, int64_t first, int64_t count, double* out) {
    const FixedStepSignals signals;
    for (auto step = first; step < first + count; ++step, out += signals.columns()) {
      const auto own = std::min(step, std::ssize(lengths) - 1);
      out[signals.time.offset] = starts[own];
      out[signals.h.offset] = lengths[own];
    }
  };
  const auto states = scan.run(initial, fitted, schedule);
  return grid.interpolate(states.view({rows, -1, initial.size(1)}).transpose(0, 1), {});
}

Tensor take_adaptive_steps(OdeSolver& solver, const Tensor& initial, const Tensor& fitted,
                           const Tensor& fixed, const Tensor& times, const Options& options) {
  const auto outputs = to_vector(times);
  Task task{Trajectories::alike(fixed, outputs.front(), outputs)};
  task.lists_firings = false;
  const double longest_step =
      std::min(outputs.back() - outputs.front(), options.max_step.value_or(INFINITY));
  task.whole_span = longest_step / kShareOfLongestStep;
  if (options.max_num_steps)
    task.most_steps = std::min<int64_t>(*options.max_num_steps, INT32_MAX) * (times.numel() - 1);
  const auto solution = solver.solve(task, initial, fitted);
  if (!solution.failures.empty()) {
    const auto& [row, time, cause] = solution.failures[0];
    const bool is_spent = options.max_num_steps && cause.contains("max_steps");
    throw NumericalError(fmt::format(
        "row {} failed after {:.7g} units of time: {}", row, time - outputs.front(),
        is_spent ? fmt::format("max_num_steps = {} were not enough", *options.max_num_steps)
                 : cause));
  }
  return solution.states.view({initial.size(0), times.numel(), -1}).transpose(0, 1);
}

}  // namespace

RowSolver::RowSolver(Tape tape, std::vector<CaptureSource> sources, const Options& options)
    : tape_(std::move(tape)),
      sources_(std::move(sources)),
      stores_(sources_.size()),
      ports_(sources_.size()) {
  // What is made here outlasts the caller's modes.
  const c10::InferenceMode ordinary_tensors(false);
  Ode ode{.rate = [this](const Point& at) { return rate(at); }};
  for (const auto& shape : tape_.state_shapes()) {
    for (auto count = c10::multiply_integers(shape); count > 0; --count)
      ode.states.push_back(fmt::format("y[{}]", ode.size()));
  }
  Ports fitted;
  Ports fixed;
  for (auto [capture, source, store, port] :
       std::views::zip(tape_.captures, sources_, stores_, ports_)) {
    if (source.kind == SourceKind::Columns) {
      port = (capture.has_gradient ? fitted : fixed).add(c10::multiply_integers(capture.shape));
      continue;
    }
    store = at::full(capture.shape, source.constant, at::kDouble);
    if (source.kind == SourceKind::Shared)
      (capture.has_gradient ? ode.weights : ode.buffers).push_back(store);
    store.requires_grad_(capture.has_gradient);
  }
  ode.fitted = fitted.columns();
  ode.fixed = fixed.columns();

  const auto& method = method_named(options.method);
  const Execution execution{.backend = Backend::Fused, .precision = precision_for(tape_, method)};
  if (method.has_fixed_steps) {
    steps_.emplace<Scan>(fixed_step_of(ode, *method.table), execution);
  } else {
    steps_.emplace<OdeSolver>(std::move(ode), solver_options_for(options), execution);
  }
}

/// Only a trace and the check of a kernel come here, and they have very few rows.
Tensor RowSolver::rate(const Point& at) const {
  Parts rates;
  for (int64_t row = 0; row < at.state.size(0); ++row) {
    auto captured = stores_;
    for (auto [value, capture, port] : std::views::zip(captured, tape_.captures, ports_)) {
      if (!value.defined())
        value = port(capture.has_gradient ? at.fitted : at.fixed)[row].reshape(capture.shape);
    }
    const auto state = from_rows(at.state.narrow(0, row, 1), tape_.state_shapes());
    rates.push_back(to_rows(tape_.replay(at.time[row][0], state, captured), 1));
  }
  return at::cat(rates);
}

Tensor RowSolver::solve(const Tensor& initial, const Tensor& times, const Options& options,
                        const Parts& captured, Parts& leaves) {
  const auto rows = initial.size(0);
  Parts fitted{at::empty({rows, 0}, at::kDouble)};
  auto fixed = fitted;
  leaves = stores_;
  for (auto [leaf, value, capture, source, port] :
       std::views::zip(leaves, captured, tape_.captures, sources_, ports_)) {
    if (source.kind == SourceKind::Shared) leaf.detach().copy_(value.detach());
    if (source.kind != SourceKind::Columns) continue;
    leaf = value.detach().to(at::kDouble, false, true).requires_grad_(capture.has_gradient);
    if (port.size == 0) continue;
    (capture.has_gradient ? fitted : fixed)
        .push_back(leaf.reshape({-1, port.size}).expand({rows, port.size}));
  }
  const auto all_fitted = at::cat(fitted, 1);
  const auto all_fixed = at::cat(fixed, 1);
  if (const auto* scan = std::get_if<Scan>(&steps_))
    return take_fixed_steps(*scan, initial, all_fitted, all_fixed, times, options);
  return take_adaptive_steps(std::get<OdeSolver>(steps_), initial, all_fitted, all_fixed, times,
                             options);
}

}  // namespace odeon::odeint
