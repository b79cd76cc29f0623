#include "odeon/apps/grid/fault_screen.h"

#include <ATen/Parallel.h>

#include "odeon/core/problem.h"
#include "odeon/physics/grid/power_grid.h"
#include "odeon/physics/swing/multi_machine.h"

namespace odeon::grid {
namespace {

constexpr double kLongestScreenStep = 0.025;
/// The first step is this many radians of the fastest swing.
constexpr double kRadiansPerStep = 0.25;
constexpr int kMostStepHalvings = 6;
constexpr double kMostStepsOrDurations = 1e6;
/// Runs in a batch, for each thread. A larger batch goes further past the answer.
constexpr int64_t kRunsPerThread = 8;
/// A halved step starts again this many durations before the answer.
constexpr int64_t kRechecked = 5;
constexpr int64_t kFaultedBlock = 64;
constexpr int64_t kDrawnPoints = 300;

ScreenOptions checked(const ScreenOptions& options, const ClassicalModel& model) {
  const auto& place = options.place;
  place.require(options.limit > 0 && options.resolution > 0 && options.step.value_or(1) > 0 &&
                    options.fault_start >= 0,
                "limit, resolution and step must be positive, and fault_start cannot be negative");
  place.require(
      options.resolution <= options.longest && options.fault_start + options.longest <= options.end,
      "longest must be from resolution to end - fault_start, got {}", options.longest);
  place.require(options.longest / options.resolution <= kMostStepsOrDurations,
                "longest / resolution must be at most {:g}", kMostStepsOrDurations);
  model.grid.place.require(
      model.names.size() >= 2,
      "screening compares the angles of two or more machines; one with H = 0 is an infinite bus");
  model.grid.place.require(
      !model.splits_machines({}),
      "its machines are in separate islands; screen each as a case of its own");
  return options;
}

/// From the rate at which each machine would swing, or settle, if the others stood still.
double first_step(const ClassicalModel& model, const ScreenOptions& options) {
  const auto admittance = model.reduce();
  const auto count = model.names.size();
  double step = kLongestScreenStep;
  for (size_t i = 0; i < count; ++i) {
    if (model.inertia[i] == 0) continue;
    double stiffness = 0;
    for (size_t j = 0; j < count; ++j)
      stiffness += i == j ? 0 : model.emf[i] * model.emf[j] * std::abs(admittance[i * count + j]);
    const double rate = std::hypot(
        std::sqrt(std::numbers::pi * model.grid.frequency * stiffness / model.inertia[i]),
        model.damping[i] / (2 * model.inertia[i]));
    step = std::min(step, kRadiansPerStep / rate);
  }
  step = options.step.value_or(step);
  model.grid.place.require(options.end / step <= kMostStepsOrDurations,
                           "steps of {:.3g} s are more than {:g} to the end; check the smallest H, "
                           "and the settings step and end",
                           step, kMostStepsOrDurations);
  return step;
}

/// The states are the angles, then the speeds in rad/s. Time runs from 0 to 1, and the one fitted
/// value is how many seconds that is, so that runs of different lengths share their steps.
Ode swing_ode(const ClassicalModel& model, const Tensor& admittance) {
  const auto count = std::ssize(model.names);
  const auto frequency = to_tensor(std::vector{model.grid.frequency});
  const MachineValues machines{to_tensor(model.inertia),
                               to_tensor(model.damping) / (2 * std::numbers::pi * frequency),
                               frequency, to_tensor(model.p_mech), to_tensor(model.emf)};
  const auto rate = [=](const Point& at) {
    return at.fitted * machine_rates(at.state, machines, [&](const Tensor& voltages) {
             return at::linear(voltages, admittance);
           });
  };
  return {.states = std::vector<std::string>(2 * count),
          .fitted = 1,
          .rate = rate,
          .buffers = {admittance, machines.inertia, machines.damping, machines.frequency,
                      machines.p_mech, machines.emf}};
}

/// The single run with the fault on would otherwise compile a kernel of its own.
Execution with_one_kernel(Execution execution) {
  execution.usual_batch = 2 * kRunsPerThread;
  return execution;
}

}  // namespace

void read_options(const Setting& block, ScreenOptions& options) {
  options.place = block.place();
  block["fault_start"].read(options.fault_start);
  block["end"].read(options.end);
  block["limit"].read(options.limit);
  block["resolution"].read(options.resolution);
  block["longest"].read(options.longest);
  block["step"].read(options.step);
}

FaultScreen::FaultScreen(const ClassicalModel& model, const ScreenOptions& options,
                         const Execution& execution)
    : model_(model),
      options_(checked(options, model)),
      step_(first_step(model, options)),
      durations_(1 + static_cast<int64_t>(options.longest / options.resolution + 1e-6)),
      admittance_(real_form(model.reduce())),
      solver_(swing_ode(model, admittance_), {0, std::ssize(model.names)}, {.step = 1},
              with_one_kernel(execution)) {}

void FaultScreen::prepare(const Fault& fault) {
  during_ = real_form(model_.reduce(fault.bus));
  after_ = real_form(model_.reduce({}, fault.opened));
  faulted_ = at::constant_pad_nd(to_tensor(model_.angle, {1, -1}), {0, std::ssize(model_.angle)});
}

PeakSolver::Results FaultScreen::run(const Tensor& admittance, const Tensor& starts,
                                     const std::vector<double>& lengths, double step,
                                     int64_t samples) {
  const double longest = std::ranges::max(lengths) / static_cast<double>(samples);
  const auto between = std::max<int64_t>(1, std::llround(std::ceil(longest / step)));
  const std::array key{starts.size(0), samples, between};
  if (!tasks_.contains(key)) {
    const auto times = evenly_spaced(0, 1, samples + 1);
    tasks_[key] = {Trajectories::alike(starts.narrow(1, 0, 0), 0, std::span(times).subspan(1)),
                   1 / static_cast<double>(samples * between)};
  }
  admittance_.copy_(admittance);
  return solver_.solve(tasks_.at(key), starts, to_tensor(lengths, {-1, 1}));
}

Tensor FaultScreen::states_at_clearing(int64_t first, int64_t count) {
  while (faulted_.size(0) < first + count) {
    const auto block =
        std::min(std::max(kFaultedBlock, faulted_.size(0) / 4), durations_ - faulted_.size(0));
    faulted_ =
        at::cat({faulted_, run(during_, faulted_.slice(0, -1),
                               {static_cast<double>(block) * options_.resolution}, step_ / 8, block)
                               .states});
  }
  return faulted_.narrow(0, first, count);
}

FirstLoss FaultScreen::first_loss(int64_t from, double step, int64_t batch) {
  return odeon::first_loss(from, durations_, batch, [&](int64_t first, int64_t count) {
    std::vector<double> lengths;
    for (auto i = first; i < first + count; ++i)
      lengths.push_back(options_.end - options_.fault_start -
                        static_cast<double>(i) * options_.resolution);
    return run(after_, states_at_clearing(first, count), lengths, step)
        .verdicts(options_.limit * kDegree);
  });
}

Clearing FaultScreen::clearing_time(const Fault& fault) {
  if (model_.splits_machines(fault.opened)) return {fault, Status::Islanded};
  prepare(fault);
  const auto batch = kRunsPerThread * at::get_num_threads();
  double step = step_;
  auto loss = first_loss(0, step, 2 * batch);
  for (int halving = 0; halving < kMostStepHalvings; ++halving) {
    step /= 2;
    const auto from = std::max<int64_t>(0, loss.position - kRechecked);
    auto finer = first_loss(from, step, batch);
    if (finer.position == from && from > 0) finer = first_loss(0, step, 2 * batch);
    if (std::exchange(loss, finer).position != finer.position || finer.verdict == Synchronism::Unknown)
      continue;
    if (loss.position == 0) return {fault, Status::UnstableAtOnce};
    return {fault, loss.position == durations_ ? Status::StableThroughout : Status::Critical,
            static_cast<double>(loss.position - 1) * options_.resolution};
  }
  return {fault, Status::SolverFailure};
}

Swings FaultScreen::swings(const Fault& fault, double duration) {
  prepare(fault);
  std::vector times{options_.fault_start};
  auto states = faulted_;
  for (const auto& [admittance, end] :
       {std::pair(during_, options_.fault_start + duration), std::pair(after_, options_.end)}) {
    const double start = times.back();
    const auto samples = 1 + std::llround(kDrawnPoints * (end - start) / options_.end);
    const auto later = evenly_spaced(start, end, samples + 1);
    times.insert(times.end(), later.begin() + 1, later.end());
    states = at::cat(
        {states, run(admittance, states.slice(0, -1), {end - start}, step_ / 8, samples).states});
  }
  return {times, states.narrow(1, 0, std::ssize(model_.names))};
}

}  // namespace odeon::grid
