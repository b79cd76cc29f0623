#include "odeon/core/solve/planner.h"

#include <algorithm>
#include <numeric>

#include "odeon/core/stopwatch.h"

namespace odeon {
namespace {

std::shared_ptr<const Dynamics> timed_dynamics(Ode ode, const SolverOptions& options,
                                               const Execution& execution) {
  validate(options);
  const Stopwatch tracing;
  auto dynamics = std::make_shared<const Dynamics>(std::move(ode), options);
  execution.record->compile_seconds += tracing.seconds();
  return dynamics;
}

Outcome outcome_in(const double* entry, int64_t states) {
  return static_cast<Outcome>(static_cast<int>(entry[OutcomeEntry(states).outcome.offset]));
}

std::vector<Tensor> tables_of(const Task& task) {
  const auto& courses = *task.trajectories.courses;
  return {courses.output_table(), courses.knot_table(), to_tensor(task.breaks.times, {-1, 1})};
}

/// One attempt for two trajectories, which have no outputs but their ends.
ProgramInputs first_attempt(const ProgramInputs& inputs, int64_t states) {
  ProgramInputs trial{inputs.fitted.slice(0, 0, 2), inputs.fixed.slice(0, 0, 2).clone(),
                      inputs.tables};
  const MarchArguments ports(states);
  const auto arguments = trial.fixed.slice(1, -ports.columns());
  ports.most_attempts(arguments).fill_(1);
  ports.first_output(arguments).copy_(2 * at::arange(arguments.size(0)).unsqueeze(1));
  trial.tables[kOutputTable] =
      at::constant_pad_nd(ports.end(arguments), {0, 1}, INFINITY).view({-1, 1});
  return trial;
}

Firing firing_of(const Dynamics& dynamics, int64_t trajectory, const double* entry) {
  const auto trigger = static_cast<int64_t>(entry[FiringEntry().trigger.offset]);
  const auto& ports = dynamics.triggers().of_events;
  const auto port = std::ranges::find_if(ports, [&](Port own) { return own.contains(trigger); });
  const auto& event = dynamics.ode().events[port - ports.begin()];
  const bool has_elements = event.condition && event.columns > 1;
  return {trajectory, entry[FiringEntry().time.offset],
          has_elements ? fmt::format("{}[{}]", event.name, trigger - port->offset) : event.name,
          event.stops};
}

void add_firings(const Dynamics& dynamics, const Log& log, const std::vector<Marched>& members,
                 Solution& solution) {
  for (const auto& [n, row] : members) {
    for (int64_t i = 0; i < log.count(row); ++i)
      solution.firings.push_back(firing_of(dynamics, n, log.entry(row, i)));
  }
}

}  // namespace

Planner::Planner(Ode ode, SolverOptions options, Execution execution)
    : dynamics_(timed_dynamics(std::move(ode), options, execution)),
      options_(std::move(options)),
      execution_(std::move(execution)),
      break_finder_(*dynamics_, options_.max_steps, execution_) {}

SolverOptions Planner::options_for(const Task& task) const {
  auto options = options_;
  if (task.step) options.step = task.step;
  if (task.whole_span) options.max_step = options.longest_step(*task.whole_span);
  return options;
}

std::shared_ptr<const Plan> Planner::plan(Task& task, const Tensor& initial, const Tensor& fitted,
                                          bool keeps_records) {
  const bool moves = break_finder_.depends_on_fitted();
  if (task.plan && !moves) return task.plan;
  const auto& courses = *task.trajectories.courses;
  for (int64_t n = 0; options_.step && !task.step && n < courses.size(); ++n) {
    options_.place.require((courses[n].end - courses[n].start) / *options_.step <=
                               static_cast<double>(options_.max_steps),
                           "a step of {} needs more than solver.max_steps = {} steps",
                           *options_.step, options_.max_steps);
  }
  if (task.breaks.first.empty() || moves) {
    task.breaks = break_finder_.find(task.trajectories, fitted, options_for(task));
    task.march_inputs.reset();
  }
  if (scheme(false).has_known_steps())
    return task.plan = std::make_shared<const Plan>(plan_known_steps(task));
  return std::make_shared<const Plan>(plan_by_marching(task, initial, fitted, keeps_records));
}

Tensor Planner::arguments(const Task& task, const std::vector<int64_t>& chosen) const {
  const MarchArguments ports(0);
  const auto options = options_for(task);
  const auto& first_breaks = task.breaks.first;
  // A step that is not the user's own may take as many as it needs.
  const auto most_attempts = task.step ? INFINITY : static_cast<double>(options.max_steps);
  auto all = at::zeros({std::ssize(chosen), ports.columns()}, at::kDouble);
  for (auto* row = all.data_ptr<double>(); const auto n : chosen) {
    const auto& course = task.trajectories.course(n);
    row[ports.start.offset] = course.start;
    row[ports.end.offset] = course.end;
    row[ports.longest_step.offset] = options.longest_step(course.end - course.start);
    row[ports.first_output.offset] = static_cast<double>(course.first_output);
    row[ports.first_knot.offset] = static_cast<double>(course.first_knot);
    row[ports.first_break.offset] = static_cast<double>(first_breaks[n]);
    row[ports.most_attempts.offset] = most_attempts;
    row += ports.columns();
  }
  return all;
}

Plan Planner::plan_known_steps(const Task& task) {
  const auto& trajectories = task.trajectories;
  const auto& breaks = task.breaks;
  const auto options = options_for(task);
  std::map<std::pair<int64_t, int64_t>, int64_t> rows;
  std::vector<int64_t> chosen;
  std::vector<Marched> members;
  members.reserve(trajectories.size());
  double steps = 0;
  auto entry = rows.end();
  for (int64_t n = 0; n < trajectories.size(); ++n) {
    const std::pair key(trajectories.course_of[n], breaks.first[n]);
    if (entry == rows.end() || entry->first != key)
      entry = rows.try_emplace(key, std::ssize(chosen)).first;
    if (rows.size() > chosen.size()) {
      chosen.push_back(n);
      const auto& course = trajectories.course(n);
      steps += static_cast<double>(course.outputs) +
               (course.end - course.start) / options.longest_step(0);
    }
    members.push_back({n, entry->second});
  }
  if (!time_march_) time_march_.emplace(time_march(scheme(false)), execution_);
  const auto fixed = arguments(task, chosen);
  const auto logs = time_march_->run({fixed.narrow(1, 0, 0), fixed, tables_of(task)}, steps);
  for (int64_t row = 0; row < std::ssize(chosen); ++row) {
    options_.place.require(outcome_in(logs[kOutcomeLog].entry(row), 0) == Outcome::Finished,
                           "a step of {} needs more than solver.max_steps = {} steps",
                           options.longest_step(0), options_.max_steps);
  }
  const auto leg = leg_of(Replay(scheme(false)), trajectories, logs, std::move(members));
  return {{.method = scheme(false).method, .steps = std::ranges::max(leg.schedule->steps)}, {leg}};
}

Routine& Planner::routine(bool is_stiff, bool keeps_records) {
  const std::pair key(is_stiff, keeps_records);
  if (const auto found = marches_.find(key); found != marches_.end()) return found->second;
  const auto shorten = [states = dynamics_->ode().size()](const ProgramInputs& inputs) {
    return first_attempt(inputs, states);
  };
  return marches_.try_emplace(key, march(scheme(is_stiff), keeps_records), shorten, execution_)
      .first->second;
}

ProgramInputs Planner::march_inputs(Task& task, const Tensor& initial, const Tensor& fitted) const {
  auto& kept = task.march_inputs;
  if (!kept || kept->fixed.device() != initial.device()) {
    std::vector<int64_t> all(task.trajectories.size());
    std::ranges::iota(all, 0);
    const auto fixed = at::cat({task.trajectories.fixed, arguments(task, all)}, 1);
    kept = ProgramInputs{fixed.narrow(1, 0, 0), fixed, tables_of(task)}.to(initial.device());
  }
  const auto fixed = at::cat({kept->fixed, initial.detach()}, 1);
  if (task.most_steps && scheme(false).is_adaptive()) {
    const MarchArguments ports(initial.size(1));
    ports.most_attempts(fixed.slice(1, -ports.columns())).clamp_max_(*task.most_steps);
  }
  return {fitted.detach().to(initial.device()).contiguous(), fixed, kept->tables};
}

Plan Planner::plan_by_marching(Task& task, const Tensor& initial, const Tensor& fitted,
                               bool keeps_records) {
  const auto& trajectories = task.trajectories;
  const auto all = march_inputs(task, initial, fitted);
  std::vector<int64_t> chosen(trajectories.size());
  std::ranges::iota(chosen, 0);
  Plan plan;
  auto& solution = plan.solution;
  for (const bool is_stiff : {false, true}) {
    const Leg part{.rows = is_stiff ? to_indices(chosen) : Tensor()};
    const ProgramInputs inputs{part.own_rows(all.fitted), part.own_rows(all.fixed), all.tables};
    const auto logs = routine(is_stiff, keeps_records).run(inputs);
    auto members = read_outcomes(logs[kOutcomeLog], chosen, solution);
    solution.method = scheme(is_stiff).method;

    const auto states = ResultEntry(initial.size(1)).state(logs[kResultLog].entries).contiguous();
    const auto positions = is_stiff ? leg_for(trajectories, members).results : Tensor();
    solution.states = positions.defined()
                          ? solution.states.index_copy_(0, positions.to(states.device()), states)
                          : states;
    if (task.lists_firings)
      add_firings(*dynamics_, logs[kFiringLog].to(at::kCPU), members, solution);
    if (keeps_records && !members.empty()) {
      const Replay replay(scheme(is_stiff));
      plan.legs.push_back(initial.is_cpu()
                              ? leg_of(replay, trajectories, logs, std::move(members))
                              : leg_on_gpu(replay, trajectories, inputs, logs, members));
      plan.legs.back().is_stiff = is_stiff;
    }
    if (chosen.empty()) break;
  }
  std::ranges::stable_sort(solution.failures, {}, &Failure::episode);
  std::ranges::stable_sort(solution.firings, {}, &Firing::episode);
  return plan;
}

std::vector<Marched> Planner::read_outcomes(const Log& log, std::vector<int64_t>& chosen,
                                            Solution& solution) const {
  const OutcomeEntry ports(dynamics_->ode().size());
  std::vector<Marched> members;
  for (const auto n : std::exchange(chosen, {})) members.push_back({n, std::ssize(members)});
  if (!log.entries.is_cpu()) {
    // Where all rows have finished, two numbers tell the host all it needs.
    const auto highest =
        to_vector(at::cat({ports.outcome(log.entries), ports.steps(log.entries)}, 1).amax(0));
    if (highest[0] < std::to_underlying(Outcome::Stiff)) {
      solution.steps = std::max(solution.steps, static_cast<int64_t>(highest[1]));
      return members;
    }
  }
  const auto outcomes = log.to(at::kCPU);
  for (const auto& member : std::exchange(members, {})) {
    const auto* entry = outcomes.entry(member.row);
    const auto outcome = outcome_in(entry, ports.state.size);
    if (outcome == Outcome::Stiff) {
      chosen.push_back(member.trajectory);
      continue;
    }
    members.push_back(member);
    solution.steps = std::max(solution.steps, static_cast<int64_t>(entry[ports.steps.offset]));
    if (outcome > Outcome::Stiff)
      solution.failures.push_back({member.trajectory, entry[ports.time.offset], cause_of(entry)});
  }
  return members;
}

std::string Planner::cause_of(const double* outcome) const {
  const OutcomeEntry ports(dynamics_->ode().size());
  const auto trigger = static_cast<int64_t>(outcome[ports.trigger.offset]);
  const auto kind = outcome_in(outcome, ports.state.size);
  auto format = failure_format(kind, options_);
  if (kind == Outcome::NotFinite && dynamics_->constraints() != nullptr)
    format += ". The algebraic equations may also be singular here, as q * abs(q) - h is at q = 0";
  return fmt::format(fmt::runtime(format), fmt::format("{:.2g}", outcome[ports.h.offset]),
                     trigger < 0 ? "" : dynamics_->triggers().descriptions[trigger]);
}

}  // namespace odeon
