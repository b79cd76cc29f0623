#include "odeon/core/solve/solve.h"

#include <algorithm>
#include <set>

#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/trace.h"

namespace odeon {
namespace {

/// A straight piece of a sampled input, as the fitted values that gradients reach.
struct Piece : Ports {
  Port value = add(1), slope = add(1);
};

/// Where each argument lies among the fitted columns. The one fixed column is the time at which the
/// pieces of the samples begin.
struct ArgumentPorts : Ports {
  std::vector<std::pair<Port, bool>> all;  ///< With whether it is sampled.

  std::vector<Tensor> values_at(const Point& point) const {
    std::vector<Tensor> values;
    for (const auto& [port, is_sampled] : all) {
      const auto own = port(point.fitted);
      values.push_back(
          is_sampled ? Piece().value(own) + Piece().slope(own) * (point.time - point.fixed) : own);
    }
    return values;
  }
};

Tensor as_rows(const Tensor& tensor, int64_t batch, at::Device device, std::string_view name) {
  require(tensor.dim() <= 2 && (tensor.dim() < 2 || tensor.size(0) == batch || tensor.size(0) == 1),
          "{} must be a number, a vector, or [{}, size] with a row for each row of y0", name,
          batch);
  return at::atleast_2d(tensor).to(device, at::kDouble).expand({batch, -1});
}

std::vector<double> checked_times(const Tensor& times, bool may_repeat, std::string_view name) {
  require(times.dim() == 1 && times.numel() > 0, "{} must be a vector with at least one time",
          name);
  auto values = to_vector(times);
  for (size_t i = 0; i < values.size(); ++i) {
    require(std::isfinite(values[i]), "{} must be finite, got {}", name, values[i]);
    require(i == 0 || values[i] > values[i - 1] || (may_repeat && values[i] == values[i - 1]),
            "{} must ascend, but {} follows {}", name, values[i],
            values[std::max<size_t>(i, 1) - 1]);
  }
  return values;
}

/// The arguments of one call, checked and laid out.
class Call {
 public:
  Call(const std::vector<Argument>& args, const Tensor& state, double start, double end)
      : no_columns_(state.new_empty({state.size(0), 0})) {
    for (const auto& argument : args) {
      const auto name = fmt::format("args[{}]", given_.size());
      const auto* samples = std::get_if<Samples>(&argument);
      auto& own = given_.emplace_back(
          as_rows(samples != nullptr ? samples->values : std::get<Tensor>(argument), state.size(0),
                  state.device(), name));
      ports.all.emplace_back(ports.add(samples != nullptr ? Piece().columns() : own.values.size(1)),
                             samples != nullptr);
      if (samples == nullptr) continue;
      own.times = checked_times(samples->times, false, "the times of " + name);
      own.hold = samples->hold;
      require(!samples->times.requires_grad(), "the times of {} cannot have a gradient", name);
      require(std::ssize(own.times) == own.values.size(1), "{} has {} times but {} values", name,
              own.times.size(), own.values.size(1));
      require(own.times.front() <= start && own.times.back() >= end,
              "{} runs from t = {} to {}, but is needed from {} to {}", name, own.times.front(),
              own.times.back(), start, end);
      own.columns = own.values.split(1, 1);
      knots.insert(std::ranges::upper_bound(own.times, start),
                   std::ranges::lower_bound(own.times, end));
    }
    knots.insert(end);
  }

  /// For the time from `from` up to the next knot.
  Tensor fitted(double from) const {
    std::vector columns{no_columns_};
    for (const auto& [values, times, samples, hold] : given_) {
      if (times.empty()) {
        columns.push_back(values);
        continue;
      }
      const auto i = std::ranges::upper_bound(times, from) - times.begin() - 1;
      const auto slope = hold || i + 1 == std::ssize(times)
                             ? at::zeros_like(samples[i])
                             : (samples[i + 1] - samples[i]) / (times[i + 1] - times[i]);
      const Piece piece;
      columns.push_back(piece.join(
          {{piece.value, samples[i] + slope * (from - times[i])}, {piece.slope, slope}}));
    }
    return at::cat(columns, 1);
  }

  ArgumentPorts ports;
  std::set<double> knots;  ///< After the start, up to the end.

 private:
  struct Given {
    Tensor values;
    std::vector<double> times;  ///< Empty for a plain tensor.
    std::vector<Tensor> columns;
    bool hold = false;
  };

  Tensor no_columns_;
  std::vector<Given> given_;
};

Ode ode_of(const Derivative& f, const ArgumentPorts& ports, int64_t states,
           const SolveOptions& options) {
  Ode ode{.fitted = ports.columns(), .fixed = 1, .buffers = options.buffers};
  for (int64_t i = 0; i < states; ++i) ode.states.push_back(fmt::format("y[{}]", i));
  for (const auto& parameter : options.parameters)
    (parameter.requires_grad() ? ode.weights : ode.buffers).push_back(parameter);
  ode.rate = [f, ports](const Point& at) {
    const auto rate = f(at.time, at.state, ports.values_at(at));
    require(rate.sizes() == at.state.sizes(), "f must give [batch, {}], like y", at.state.size(1));
    return rate.to(at::kDouble);
  };
  // A trainable tensor that f holds without declaring it still needs the steps replayed.
  if (ode.weights.empty()) {
    const at::AutoGradMode recording(true);
    const Placement on_cpu(at::kCPU);
    const auto ones = [](int64_t columns) { return at::ones({1, columns}, at::kDouble); };
    if (ode.rate({ones(1), ones(states), ones(ode.fitted), ones(1)}).requires_grad())
      ode.weights.push_back(at::zeros({1}, at::kDouble).requires_grad_());
  }
  return ode;
}

void require_solved(const Solution& solution) {
  if (solution.failures.empty()) return;
  const auto& [row, time, cause] = solution.failures[0];
  throw NumericalError(fmt::format("row {} failed at t = {:.7g}: {}", row, time, cause));
}

}  // namespace

Tensor FunctionSolver::operator()(const Tensor& y0, const Tensor& times,
                                  const std::vector<Argument>& args) {
  require((y0.dim() == 1 || y0.dim() == 2) && y0.numel() > 0 && y0.is_floating_point(),
          "y0 must be floating point, and [states] or [batch, states]");
  const auto outputs = checked_times(times, true, "times");
  auto state = at::atleast_2d(y0).to(at::kDouble);
  const auto batch = state.size(0);
  const Call call(args, state, outputs.front(), outputs.back());
  std::vector shapes{state.size(1)};
  for (const auto& [port, is_sampled] : call.ports.all)
    shapes.push_back(is_sampled ? -1 : port.size);
  if (!solvers_.contains(shapes))
    solvers_.try_emplace(shapes, ode_of(f_, call.ports, state.size(1), options_), options_.solver,
                         options_.execution);
  auto& solver = solvers_.at(shapes);

  // Zero in value: a result moves with its time at the rate there, and the start the other way.
  const auto drift = [&](int64_t i, const Tensor& at_time) {
    const Placement placement(state.device());
    const auto time = at::full({batch, 1}, outputs[i], state.options());
    const auto rate = solver.dynamics().ode().rate({time, at_time, call.fitted(outputs[i]), time});
    return rate * (times[i] - times[i].detach()).to(at::kDouble);
  };
  const bool moves = at::GradMode::is_enabled() && times.requires_grad();
  if (moves) state = state - drift(0, state);

  // The samples are fitted values of one piece after another, which is how gradients reach them.
  std::vector<Tensor> results;
  auto next = outputs.begin();
  for (double from = outputs.front(); const double to : call.knots) {
    std::vector wanted(next, std::upper_bound(next, outputs.end(), to));
    next += std::ssize(wanted);
    wanted.push_back(to);
    Task task{Trajectories::alike(at::full({batch, 1}, from, at::kDouble), from, wanted)};
    task.whole_span = outputs.back() - outputs.front();
    const auto solution = solver.solve_and_check(task, state, call.fitted(std::exchange(from, to)));
    require_solved(solution);
    const auto states = solution.states.view({batch, std::ssize(wanted), -1});
    results.push_back(states.slice(1, 0, -1));
    state = states.select(1, -1);
  }
  auto all = at::cat(results, 1).transpose(0, 1);
  if (moves) {
    auto each = all.unbind();
    for (int64_t i = 0; auto& result : each) result = result + drift(i++, result);
    all = at::stack(each);
  }
  return (y0.dim() == 1 ? all.squeeze(1) : all).to(y0.scalar_type()).contiguous();
}

}  // namespace odeon
