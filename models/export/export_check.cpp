#include "odeon/models/export/export_check.h"

#include <algorithm>
#include <ranges>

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

std::map<std::string, Tensor> ExportCheck::inputs(const Model& model) const {
  const EpisodeInputs episode_inputs(model.system(), timeline_);
  auto knots = episode_inputs.knots(0, timeline_->times.front(), timeline_->times.back());
  knots.insert(knots.end(), {timeline_->times.front(), timeline_->times.back()});
  knots = to_vector(std::get<0>(at::_unique(to_tensor(knots))));
  const auto values = episode_inputs.points(std::vector<int64_t>(knots.size()), knots).inputs;
  std::map<std::string, Tensor> all{{"t", to_tensor(knots)}};
  for (const auto* input : model.system()->bound<Column>()) {
    const auto& column = *input->binding.as<Column>();
    if (column.use == ColumnUse::Measured) {
      all.try_emplace(input->name, values.narrow(1, input->offset, 1).t());
      continue;
    }
    const auto& series = timeline_->nodes->at(timeline_->episodes[0].node).columns.at(column.name);
    std::vector<double> rows;
    for (const double time : knots)
      rows.push_back(std::ranges::binary_search(series.times, time) ? series.interpolate(time)
                                                                    : NAN);
    all[column.name] = to_tensor(rows, {1, -1});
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
