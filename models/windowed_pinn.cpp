#include "odeon/models/windowed_pinn.h"

#include <algorithm>

namespace odeon {
namespace {

Tensor with_column(const Tensor& units, double value) {
  return at::constant_pad_nd(units, {0, 1}, value);
}

}  // namespace

WindowFeatures::WindowFeatures(int64_t units, int64_t seed) {
  const auto random = at::rand({2, units}, make_generator(seed, 3), at::kDouble);
  // Gentle units that reach a little past the window: steeper ones fit smooth curves less well.
  gains = 1.4 * (0.7 + 0.6 * random[0]);
  centres = -0.1 + 1.2 * (at::arange(units, at::kDouble) + random[1]) / units;
}

Tensor WindowFeatures::values(const Tensor& positions) const {
  const auto s = positions.unsqueeze(1);
  return s * with_column((gains * (s - centres)).tanh(), 1);
}

Tensor WindowFeatures::slopes(const Tensor& positions) const {
  const auto s = positions.unsqueeze(1);
  const auto units = (gains * (s - centres)).tanh();
  return with_column(units + s * gains * (1 - units.square()), 1);
}

std::pair<Tensor, Tensor> Windows::locate(std::span<const double> times) const {
  std::vector<int64_t> windows;
  std::vector<double> positions;
  for (const double time : times) {
    const auto i =
        std::upper_bound(bounds.begin() + 1, bounds.end() - 1, time) - bounds.begin() - 1;
    windows.push_back(i);
    positions.push_back(time == bounds[i] ? 0 : (time - bounds[i]) / (bounds[i + 1] - bounds[i]));
  }
  return {to_indices(windows), to_tensor(positions, {std::ssize(positions)})};
}

Tensor Windows::states(const WindowFeatures& features, std::span<const double> times) const {
  const auto [windows, positions] = locate(times);
  return initial.index_select(0, windows) +
         (features.values(positions).unsqueeze(2) * weights.index_select(0, windows)).sum(1);
}

const Windows& WindowedPinn::windows(const Timeline& timeline, int64_t episode,
                                     double until) const {
  const auto found = windows_.find(timeline.key(episode));
  require(found != windows_.end(), "the PINN was not trained on node {}; train it again for that",
          timeline.key(episode));
  const auto& bounds = found->second.bounds;
  require(until <= bounds.back(),
          "the PINN knows t = {} to {}, not t = {}; train it again for that", bounds.front(),
          bounds.back(), until);
  return found->second;
}

void WindowedPinn::set_windows(const Timeline& timeline, int64_t episode, Windows windows) {
  windows_[timeline.key(episode)] = std::move(windows);
}

Solution WindowedPinn::predict(const std::shared_ptr<const Timeline>& timeline,
                               const Execution& /*execution*/) const {
  Solution solution;
  std::vector<Tensor> states;
  for (int64_t n = 0; n < timeline->size(); ++n) {
    const auto times = timeline->times_of(n);
    const auto& own = windows(*timeline, n, times.empty() ? -INFINITY : times.back());
    states.push_back(own.states(features_, times));
    solution.steps = std::max(solution.steps, own.initial.size(0));
  }
  solution.states = at::cat(states).to(device());
  return solution;
}

Archive WindowedPinn::to_archive() const {
  auto archive = Model::to_archive();
  archive.tensors["features"] = at::stack({features_.gains, features_.centres});
  auto& keys = archive.texts["windows"];
  for (const auto& [key, own] : windows_) {
    const auto prefix = fmt::format("windows{}.", keys.size());
    archive.tensors[prefix + "bounds"] = to_tensor(own.bounds);
    archive.tensors[prefix + "initial"] = own.initial;
    archive.tensors[prefix + "weights"] = own.weights;
    keys.push_back(key);
  }
  return archive;
}

void WindowedPinn::restore(const Archive& archive, bool whole) {
  Model::restore(archive, whole);
  if (!whole) return;
  features_.gains = archive.at("features")[0];
  features_.centres = archive.at("features")[1];
  for (size_t i = 0; const auto& key : archive.texts.at("windows")) {
    const auto prefix = fmt::format("windows{}.", i++);
    windows_[key] = {to_vector(archive.at(prefix + "bounds")), archive.at(prefix + "initial"),
                     archive.at(prefix + "weights")};
  }
}

}  // namespace odeon
