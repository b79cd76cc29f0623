#include "odeon/core/solve/plan.h"

#include <algorithm>
#include <numeric>

namespace odeon {
namespace {

/// Neighbours with the same records share the work on them. So they are brought together, where
/// that at least halves how often the records change.
void group_by_records(std::vector<Marched>& members, int64_t rows) {
  int64_t changes = 0;
  for (size_t i = 1; i < members.size(); ++i)
    changes += members[i].row != members[i - 1].row ? 1 : 0;
  if (changes < 2 * rows) return;
  std::vector<int64_t> next(rows + 1);
  for (const auto& member : members) ++next[member.row + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (const auto& member : std::vector(members)) members[next[member.row]++] = member;
}

}  // namespace

Tensor Plan::replay(const std::function<Tensor(const Leg&)>& run) const {
  if (!legs[0].rows.defined()) return run(legs[0]);
  std::vector<Tensor> parts;
  std::vector<Tensor> positions;
  for (const auto& leg : legs) {
    parts.push_back(run(leg));
    positions.push_back(leg.results);
  }
  const auto all = at::cat(parts);
  return at::empty_like(all).index_copy(0, at::cat(positions).to(all.device()), all);
}

Leg leg_for(const Trajectories& trajectories, const std::vector<Marched>& members) {
  if (std::ssize(members) == trajectories.size() &&
      std::ranges::is_sorted(members, {}, &Marched::trajectory))
    return {};
  std::vector<int64_t> first_result{0};
  for (int64_t n = 0; n < trajectories.size(); ++n)
    first_result.push_back(first_result.back() + trajectories.course(n).outputs);
  std::vector<int64_t> rows;
  std::vector<int64_t> results;
  for (const auto& [n, row] : members) {
    rows.push_back(n);
    for (auto result = first_result[n]; result < first_result[n + 1]; ++result)
      results.push_back(result);
  }
  return {.rows = to_indices(rows), .results = to_indices(results)};
}

Leg leg_on_gpu(const Replay& replay, const Trajectories& trajectories, const ProgramInputs& inputs,
               const std::vector<Log>& logs, const std::vector<Marched>& members) {
  auto leg = leg_for(trajectories, members);
  const auto& results = logs[kResultLog];
  const auto& records = logs[kRecordLog];
  const auto indices = records.first.options();
  // A march of some trajectories has only members, and one of all has a row for each.
  const Leg part = std::ssize(members) == records.rows() ? Leg{} : leg;

  const auto last = records.first.diff() - 1;
  const auto steps = part.own_rows(last);
  const auto taken = at::arange(steps.max().item<int64_t>(), indices).unsqueeze(1);
  const auto rows = records.first.slice(0, 0, -1) + at::minimum(taken, last);
  auto signals = records.entries.index_select(0, rows.flatten());
  if (const auto knot = replay.record().knot; knot.size > 0) {
    const auto knots = knot(signals).flatten().to(at::kLong);
    signals = at::cat(
        {signals.slice(1, 0, knot.offset), inputs.tables[kKnotTable].index_select(0, knots)}, 1);
  }
  const auto result_steps = ResultEntry(results.entries.size(1) - 1).records(results.entries);
  const ScheduleTensors tensors{
      .fixed = part.own_rows(inputs.fixed.slice(1, 0, trajectories.fixed.size(1))),
      .steps = steps,
      .signals = signals.unflatten(0, rows.sizes()).transpose(1, 2),
      .signal_set = part.own_rows(at::arange(records.rows(), indices)),
      .first_result = at::constant_pad_nd(part.own_rows(results.first.diff()).cumsum(0), {1, 0}),
      .result_steps = part.own_results(result_steps.flatten().to(at::kInt))};
  leg.schedule = schedule_of(tensors.to(steps.device()));
  return leg;
}

Leg leg_of(const Replay& replay, const Trajectories& trajectories, const std::vector<Log>& logs,
           std::vector<Marched> members) {
  const auto& results = logs[kResultLog];
  const auto& records = logs[kRecordLog];
  const auto rows = records.rows();
  group_by_records(members, rows);
  auto leg = leg_for(trajectories, members);

  const auto schedule = std::make_shared<Schedule>();
  schedule->fixed = leg.own_rows(trajectories.fixed);
  const auto* counts = results.entries.const_data_ptr<double>() +
                       ResultEntry(results.entries.size(1) - 1).records.offset;
  const auto stride = results.entries.size(1);
  std::vector<int64_t> row_of;
  std::vector<int64_t> first_member(rows, -1);
  for (const auto& [n, row] : members) {
    if (first_member[row] < 0) first_member[row] = std::ssize(row_of);
    if (std::ssize(members) > rows) schedule->signal_twins.push_back(first_member[row]);
    row_of.push_back(row);
    schedule->steps.push_back(records.count(row) - 1);
    for (auto i = results.begin(row), end = results.begin(row + 1); i < end; ++i)
      schedule->result_steps.push_back(static_cast<int32_t>(counts[i * stride]));
    schedule->first_result.push_back(std::ssize(schedule->result_steps));
  }
  const auto* entries = records.entries.const_data_ptr<double>();
  const auto* starts = records.first.const_data_ptr<int64_t>();
  // `records` keeps both alive.
  schedule->signals = [records, entries, starts, row_of = std::move(row_of),
                       courses = trajectories.courses, knot = replay.record().knot](
                          int64_t n, int64_t first, int64_t count, double* out) {
    const auto row = row_of[n];
    const auto* own = entries + starts[row] * knot.end();
    const auto last = starts[row + 1] - starts[row] - 1;
    for (auto step = first; step < first + count; ++step) {
      const auto* record = own + std::min(step, last) * knot.end();
      for (int64_t i = 0; i < knot.offset; ++i) *out++ = record[i];
      if (knot.size > 0)
        out = std::ranges::copy(courses->knot(static_cast<int64_t>(record[knot.offset])), out).out;
    }
  };
  leg.schedule = schedule;
  return leg;
}

}  // namespace odeon
