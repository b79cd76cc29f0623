#include "odeon/apps/grid/fault_screen.h"

#include "odeon/apps/grid/fault_list.h"
#include "odeon/core/system/system_ode.h"

namespace odeon::grid {
namespace {

constexpr double kLongestScreenStep = 0.025;
/// The first step is this many radians of the fastest swing.
constexpr double kRadiansPerStep = 0.25;
/// The one run with the fault on can afford steps this much shorter.
constexpr double kFinerWhileFaulted = 8;
constexpr int64_t kFaultedBlock = 128;
constexpr int64_t kDrawnPoints = 300;
constexpr int64_t kUsualBatch = 16;

void check(const ScreenOptions& options, const DynamicModel& model) {
  validate(options.search);
  options.search.place.require(
      options.fault_start >= 0 && options.fault_start + options.search.longest <= options.end,
      "fault_start cannot be negative, and longest must be at most end - fault_start, got {}",
      options.search.longest);
  model.grid.place.require(
      model.names.size() >= 2,
      "screening compares the angles of two or more machines; one with H = 0 is an infinite bus");
  model.grid.place.require(
      !model.splits_machines({}),
      "its machines are in separate islands; screen each as a case of its own");
}

double first_step(const GridAtRest& rest, const ScreenOptions& options) {
  const at::NoGradGuard no_gradients;
  check(options, rest.physics->model());
  auto moving = at::ones({2, rest.system->states()}, at::kDouble);
  moving[0].slice(0, 2 * std::ssize(rest.physics->model().names)).zero_();
  moving.index_fill_(1, to_indices(rest.system->algebraic()), 0);
  const auto rates = fastest_rates([&](const Tensor& states) { return rest.rate(states); },
                                   rest.point.state, moving);
  // A limit acts only once it is reached.
  const double fastest = std::max(rates[1], rest.physics->has_fast_states() ? 0.8 / kLimitTime : 0);
  return stable_step(std::min(kLongestScreenStep, kRadiansPerStep / rates[0]), fastest, options.end,
                     options.search);
}

/// Time runs from 0 to 1, so that runs of different lengths share their steps. The two fitted
/// values are when a run starts and how long it takes; the system's own follow its fixed ones.
Ode stretched_ode(const GridAtRest& rest) {
  auto ode = ode_of(rest.system, rest.networks);
  const auto in_seconds = [fixed = ode.fixed](const OdeFunction& function) -> OdeFunction {
    return [=](const Point& at) {
      return function({at.fitted.narrow(1, 0, 1) + at.time * at.fitted.narrow(1, 1, 1), at.state,
                       at.fixed.slice(1, fixed), at.fixed.slice(1, 0, fixed), at.inputs});
    };
  };
  const auto is_algebraic =
      at::zeros({1, ode.size()}, at::kBool).index_fill_(1, to_indices(ode.algebraic), true);
  ode.rate = [=, rate = in_seconds(ode.rate), is_plain = ode.algebraic.empty()](const Point& at) {
    const auto length = at.fitted.narrow(1, 1, 1);
    return rate(at) * (is_plain ? length : at::where(is_algebraic, 1, length));
  };
  ode.lower.bounds = in_seconds(ode.lower.bounds);
  ode.upper.bounds = in_seconds(ode.upper.bounds);
  ode.has_many_runs = true;
  ode.fixed += std::exchange(ode.fitted, 2);
  return ode;
}

/// The first few runs would otherwise be eager, and the one with the fault on get its own kernel.
Execution with_one_kernel(Execution execution) {
  if (execution.backend == Backend::Auto) execution.backend = Backend::Fused;
  execution.usual_batch = kUsualBatch;
  return execution;
}

int64_t steps_for(double length, double step) {
  return std::max<int64_t>(1, std::llround(std::ceil(length / step - 1e-9)));
}

}  // namespace

void read_options(const Setting& block, ScreenOptions& options) {
  block["fault_start"].read(options.fault_start);
  block["end"].read(options.end);
  read_options(block, options.search);
}

FaultScreen::FaultScreen(const Subject& subject, std::vector<Disturbance> disturbances,
                         const ScreenOptions& options, const Execution& execution)
    : rest_(subject),
      disturbances_(std::move(disturbances)),
      fault_start_(options.fault_start),
      step_(first_step(rest_, options)),
      solver_(stretched_ode(rest_), {0, std::ssize(rest_.physics->model().names)}, {.step = 1},
              with_one_kernel(execution)) {
  const auto& model = rest_.physics->model();
  const bool has_load_steps = std::ranges::any_of(
      disturbances_, [](const Disturbance& changes) { return changes.load_step.has_value(); });
  header = fault_list_header(has_load_steps);
  for (const auto& changes : disturbances_)
    entries.push_back(
        {fault_list_row(model.grid, changes, has_load_steps), describe(model.grid, changes)});
  machines = model.names;
  inertia = model.inertia;
  search = options.search;
  end = options.end;
}

PeakSolver::Results FaultScreen::run(const NetworkTensors& network, const Tensor& starts,
                                     const std::vector<double>& from, const std::vector<double>& to,
                                     int64_t steps, int64_t samples) {
  const std::array key{starts.size(0), samples, steps};
  if (!tasks_.contains(key)) {
    const auto times = evenly_spaced(0, 1, samples + 1);
    const auto fixed =
        at::cat({rest_.point.fixed, rest_.point.fitted}, 1).repeat({starts.size(0), 1});
    tasks_[key] = {Trajectories::alike(fixed, 0, std::span(times).subspan(1)),
                   1 / static_cast<double>(samples * steps)};
  }
  rest_.physics->hold(network);
  return solver_.solve(tasks_.at(key), starts,
                       at::stack({to_tensor(from), to_tensor(to) - to_tensor(from)}, 1));
}

void FaultScreen::run_fault(const NetworkTensors& network, int64_t duration, Tensor& faulted) {
  const auto time_of = [&](int64_t row) {
    return std::vector{fault_start_ + static_cast<double>(row) * search.resolution};
  };
  while (faulted.size(0) <= duration) {
    const auto last = faulted.size(0) - 1;
    const auto block = std::min(std::max(kFaultedBlock, last / 4), search.durations() - 1);
    const auto later = run(network, faulted.slice(0, last), time_of(last), time_of(last + block),
                           steps_for(search.resolution, step_ / kFinerWhileFaulted), block);
    faulted = at::cat({faulted, later.states});
  }
}

Clearing FaultScreen::clearing_time(size_t disturbance) {
  const auto& changes = disturbances_[disturbance];
  if (rest_.physics->model().splits_machines(changes.opened)) return {Clearing::Status::Islanded};
  const auto during = rest_.physics->network(changes.during());
  const auto after = rest_.physics->network(changes.after());
  auto faulted = rest_.point.state;
  const auto trials = [&](const std::vector<int64_t>& durations, double step) {
    run_fault(during, std::ranges::max(durations), faulted);
    std::vector<double> cleared;
    for (const auto duration : durations)
      cleared.push_back(fault_start_ + static_cast<double>(duration) * search.resolution);
    return run(after, faulted.index_select(0, to_indices(durations)), cleared,
               std::vector(cleared.size(), end), steps_for(end - fault_start_, step));
  };
  if (changes.faulted) return find_clearing_time(trials, step_, search);
  auto once = search;
  once.longest = 0;
  return {find_clearing_time(trials, step_, once).status};
}

Swings FaultScreen::swings(size_t disturbance, double duration) {
  const auto& changes = disturbances_[disturbance];
  std::vector times{fault_start_};
  auto states = rest_.point.state;
  for (const auto& [network, until] :
       {std::pair(changes.during(), fault_start_ + duration), std::pair(changes.after(), end)}) {
    const double start = times.back();
    const auto samples = 1 + std::llround(kDrawnPoints * (until - start) / end);
    const auto later = evenly_spaced(start, until, samples + 1);
    times.insert(times.end(), later.begin() + 1, later.end());
    const auto steps = steps_for(later[1] - start, step_ / kFinerWhileFaulted);
    states = at::cat({states, run(rest_.physics->network(network), states.slice(0, -1), {start},
                                  {until}, steps, samples)
                                  .states});
  }
  return {times, states.narrow(1, 0, std::ssize(machines)), {fault_start_ + duration}};
}

}  // namespace odeon::grid
