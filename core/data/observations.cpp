#include "odeon/core/data/observations.h"

#include <algorithm>
#include <ranges>

namespace odeon {

std::vector<std::string> Observations::names() const {
  std::vector<std::string> all;
  std::ranges::transform(variables, std::back_inserter(all), &Observed::name);
  return all;
}

Observations Observations::gather(const std::vector<Piece>& pieces) const {
  auto gathered = std::make_shared<Timeline>(Timeline{.nodes = timeline->nodes});
  Observations result{.variables = variables, .timeline = gathered};
  std::vector<int64_t> all;
  for (const auto& [episode, samples] : pieces) {
    std::vector<double> times;
    for (const auto sample : samples) {
      all.push_back(sample);
      times.push_back(timeline->times[sample]);
      result.roles.push_back(roles[sample]);
    }
    if (!times.empty()) gathered->add(episode, times);
  }
  result.values = values.index_select(0, to_indices(all));
  return result;
}

Observations::Piece Observations::piece(int64_t episode) const {
  const auto samples =
      std::views::iota(timeline->first_sample[episode], timeline->first_sample[episode + 1]);
  return {timeline->episodes[episode], {samples.begin(), samples.end()}};
}

Observations Observations::select(const std::function<bool(int64_t, int64_t)>& keep) const {
  std::vector<Piece> pieces;
  bool whole = true;
  for (int64_t n = 0; n < timeline->size(); ++n) {
    auto& samples = pieces.emplace_back(piece(n)).samples;
    whole = std::erase_if(samples, [&](int64_t sample) { return !keep(n, sample); }) == 0 &&
            !samples.empty() && whole;
  }
  return whole ? *this : gather(pieces);
}

Observations Observations::with(Role role) const {
  return select([&](int64_t /*episode*/, int64_t sample) { return roles[sample] == role; });
}

std::vector<double> column_rms(const Tensor& errors) {
  return to_vector(errors.square().nanmean(0).sqrt());
}

}  // namespace odeon
