#include "odeon/models/export/export_check.h"

#include <algorithm>
#include <ranges>

#include "odeon/core/episodes/cubic_input.h"

namespace odeon {

ExportCheck::ExportCheck(const Problem& problem, Execution execution)
    : problem_(problem),
      execution_(std::move(execution)),
      timeline_(std::make_shared<Timeline>(Timeline{.nodes = problem.outputs->nodes})) {
  constexpr size_t kCheckedTimes = 100;
  std::vector checked{problem.outputs->episodes[0].start};
  std::ranges::copy(problem.outputs->times_of(0) | std::views::take(kCheckedTimes),
                    std::back_inserter(checked));
  timeline_->add(problem.outputs->episodes[0], checked);
}

Tensor ExportCheck::initial_states(const Model& model) const {
  return EpisodeInputs(model.system(), timeline_).initial_states(model.fitted(*timeline_));
}

Series ExportCheck::samples_of(const Definition& input) const {
  const auto& column = *input.binding.as<Column>();
  const auto& series = timeline_->nodes->at(timeline_->episodes[0].node).columns.at(column.name);
  const auto reach = input.is_cubic_column() ? kSplineReach : 0;
  const auto first = series.sample_before(timeline_->times.front());
  const auto last = series.sample_before(timeline_->times.back());
  const double scale = column.use == ColumnUse::Measured ? column.scale : 1;
  Series samples;
  for (auto i = first - std::min(first, reach); i < std::min(last + 2 + reach, series.times.size());
       ++i) {
    samples.times.push_back(series.times[i]);
    samples.values.push_back(scale * series.values[i]);
  }
  return samples;
}

std::map<std::string, Tensor> ExportCheck::inputs(const Model& model) const {
  std::map<std::string, Series> columns;
  std::vector<double> knots;
  for (const auto* input : model.system()->bound<Column>()) {
    const auto& column = *input->binding.as<Column>();
    const auto& samples = columns[column.use == ColumnUse::Measured ? input->name : column.name] =
        samples_of(*input);
    std::vector<double> both;
    std::ranges::set_union(knots, samples.times, std::back_inserter(both));
    knots = std::move(both);
  }
  std::map<std::string, Tensor> all{{"t", to_tensor(knots, {std::ssize(knots)})}};
  for (const auto& [name, samples] : columns) {
    std::vector<double> row;
    for (size_t i = 0; const double time : knots)
      row.push_back(i < samples.times.size() && samples.times[i] == time ? samples.values[i++]
                                                                         : NAN);
    all[name] = to_tensor(row, {1, std::ssize(row)});
  }
  return all;
}

double ExportCheck::require_agreement(const Model& model, const Tensor& found) const {
  const auto solution = model.predict(timeline_, execution_);
  require_success(*timeline_, solution.failures);
  const auto expected =
      evaluate_columns(model, timeline_, solution.states, problem_.system->result_columns());
  const auto sizes = expected.abs().nan_to_num().amax(0);
  const auto errors = at::where(expected.isfinite(), (found - expected).abs(), 0) /
                      (sizes + 1e-9 * sizes.max() + 1e-300);
  const auto error = errors.max().item<double>();
  if (!(error <= std::max(1e-5, 1e3 * problem_.solver.rtol))) {
    throw NumericalError(fmt::format(
        "the exported model differs from the library by {:.2g} of its size, so it was not written",
        error));
  }
  return error;
}

}  // namespace odeon
