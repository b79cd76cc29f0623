#include "odeon/core/episodes/sweep.h"

#include <algorithm>

namespace odeon {

std::shared_ptr<const System> sweep(const System& system,
                                    const std::vector<const Definition*>& axes,
                                    const Tensor& values) {
  auto options = system.options();
  const auto rows = values.contiguous();
  for (int64_t offset = 0; const auto* axis : axes) {
    PerNode swept;
    for (int64_t n = 0; n < rows.size(0); ++n) {
      const auto* first = rows.const_data_ptr<double>() + n * rows.size(1) + offset;
      swept.values.emplace_back(first, first + axis->size);
    }
    offset += axis->size;
    auto& bindings = axis->role == System::Role::Initial ? options.states : options.parameters;
    const auto found = std::ranges::find(bindings, axis->subject, &Bindings::value_type::first);
    axis->binding.place.require(found != bindings.end(),
                                "only a parameter or an initial state can be a range");
    found->second = {std::move(swept), axis->binding.place};
  }
  return std::make_shared<const System>(std::move(options));
}

SweptRuns sweep_runs(const std::shared_ptr<const System>& system,
                     const std::vector<const Definition*>& axes, const Tensor& values,
                     const Episode& episode) {
  const auto count = values.size(0);
  const EpisodeInputs one(system, std::make_shared<Timeline>(
                                      Timeline::uniform(1, episode.start, Numbers{episode.end})));
  const auto usual = one.points({0}, {episode.start});
  const auto fixed = usual.fixed.expand({count, -1}).clone(at::MemoryFormat::Contiguous);
  for (Ports columns; const auto* axis : axes)
    fixed.narrow(1, axis->offset, axis->size).copy_(columns.add(axis->size)(values));
  const Point start{usual.time.expand({count, 1}),
                    {},
                    values.narrow(1, 0, 0),
                    fixed,
                    usual.inputs.expand({count, -1})};
  return {{one.trajectories().courses, std::vector<int64_t>(count), fixed},
          system->values(system->with_role_for_states(System::Role::Initial), start, {})};
}

Tensor sobol_points(int64_t count, int64_t dimensions, int64_t skipped) {
  constexpr int64_t kBits = 30;
  auto directions = at::zeros({dimensions, kBits}, at::kLong);
  at::_sobol_engine_initialize_state_(directions, dimensions);
  const auto drawn = at::_sobol_engine_draw(at::zeros({dimensions}, at::kLong), count + skipped,
                                            directions, dimensions, 0, at::kDouble);
  return std::get<0>(drawn).slice(0, skipped);
}

}  // namespace odeon
