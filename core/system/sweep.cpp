#include "odeon/core/system/sweep.h"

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
    auto& bindings = axis->name.starts_with("initial:") ? options.states : options.parameters;
    const auto found =
        std::ranges::find(bindings, axis->plain_name(), &Bindings::value_type::first);
    axis->binding.place.require(found != bindings.end(),
                                "only a parameter or an initial state can be a range");
    found->second = {std::move(swept), axis->binding.place};
  }
  return std::make_shared<const System>(std::move(options));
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
