#include "odeon/core/data/episodes.h"

#include <algorithm>
#include <cmath>

#include "odeon/core/error.h"

namespace odeon {

size_t Series::sample_before(double time, size_t guess) const {
  if (guess + 2 < times.size() && times[guess] <= time && time < times[guess + 2])
    return time < times[guess + 1] ? guess : guess + 1;
  return std::max<ptrdiff_t>(std::ranges::upper_bound(times, time) - times.begin() - 1, 0);
}

double Series::usual_spacing() const {
  if (times.size() < 2) return 0;
  std::vector<double> spacings;
  for (size_t i = 1; i < times.size(); ++i) spacings.push_back(times[i] - times[i - 1]);
  const auto middle = spacings.begin() + std::ssize(spacings) / 2;
  std::ranges::nth_element(spacings, middle);
  return *middle;
}

double Series::interpolate(double time) const {
  const auto i = sample_before(time);
  if (time <= times[i] || i + 1 == times.size()) return values[i];
  return std::lerp(values[i], values[i + 1], (time - times[i]) / (times[i + 1] - times[i]));
}

size_t Series::next_time(size_t sample) const {
  auto next = sample + 1;
  while (next < times.size() && times[next] == times[sample]) ++next;
  return next;
}

std::vector<Node> numbered_nodes(int64_t count) {
  std::vector<Node> nodes(count);
  for (int64_t n = 0; n < count; ++n) nodes[n].name = std::to_string(n);
  return nodes;
}

Timeline Timeline::uniform(int64_t nodes, double start, std::span<const double> times) {
  require(nodes > 0 && !times.empty(), "at least one node and one time are needed");
  Timeline timeline{.nodes = std::make_shared<const std::vector<Node>>(numbered_nodes(nodes))};
  for (int64_t n = 0; n < nodes; ++n)
    timeline.add({.node = n, .id = n, .start = start, .end = times.back()}, times);
  return timeline;
}

void Timeline::add(const Episode& episode, std::span<const double> its_times) {
  for (double last = episode.start; const double time : its_times) {
    require(time >= last && std::isfinite(time),
            "times must ascend from the start, but {} follows {}", time, last);
    last = time;
  }
  episodes.push_back(episode);
  times.insert(times.end(), its_times.begin(), its_times.end());
  first_sample.push_back(std::ssize(times));
}

std::span<const double> Timeline::times_of(int64_t episode) const {
  return std::span(times).subspan(first_sample[episode],
                                  first_sample[episode + 1] - first_sample[episode]);
}

std::vector<int64_t> Timeline::episode_of_samples() const {
  std::vector<int64_t> owners;
  owners.reserve(times.size());
  for (int64_t n = 0; n < size(); ++n) owners.resize(first_sample[n + 1], n);
  return owners;
}

std::string Timeline::key(int64_t episode) const {
  return fmt::format("{} from {}", nodes->at(episodes[episode].node).name, episodes[episode].start);
}

std::string Timeline::describe(int64_t episode) const {
  const auto& it = episodes[episode];
  const bool several =
      std::ranges::any_of(episodes, [](const auto& other) { return other.number > 0; });
  return "node " + nodes->at(it.node).name +
         (several ? fmt::format(", episode {}", it.number) : "");
}

}  // namespace odeon
