#include "odeon/apps/stability/clearing_search.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <numbers>
#include <ranges>

#include "odeon/models/mlp.h"

namespace odeon {
namespace {

constexpr int kMostStepHalvings = 6;
constexpr double kMostDurations = 1e6;
/// Runs in a batch, for each thread. A larger batch goes further past the answer.
constexpr int64_t kRunsPerThread = 8;
/// Between two stable runs, the peak may rise by this many times its changes nearby,
constexpr double kPeakOvershoot = 2;
/// and by this share of the limit.
constexpr double kPeakMargin = 0.05;
/// A halved step starts again this many durations before the answer.
constexpr int64_t kRechecked = 3;

/// The runs of one fault at one step.
class DurationScan {
 public:
  DurationScan(const FaultTrials& trials, double step, const SearchOptions& options)
      : trials_(trials),
        step_(step),
        stride_(options.stride),
        count_(options.durations()),
        limit_(options.limit * std::numbers::pi / 180) {}

  /// Durations before `first` are taken as stable, and those up to `last` are all tried.
  FirstLoss first_loss(int64_t first, int64_t last) {
    std::vector<int64_t> wanted;
    for (auto i = first; i <= std::min(last, count_ - 1); ++i) wanted.push_back(i);
    if (wanted.size() == 1) add_strides(first, wanted);
    for (; !wanted.empty(); wanted = next_durations()) run(wanted);
    const auto loss = first_lost();
    return loss == runs_.end() ? FirstLoss{count_, Synchronism::Stable}
                               : FirstLoss{loss->first, loss->second.verdict};
  }

 private:
  struct Run {
    double peak;
    Synchronism verdict;
  };

  void run(const std::vector<int64_t>& durations) {
    const auto results = trials_(durations, step_);
    const auto peaks = to_vector(results.peaks);
    for (size_t i = 0; const auto verdict : results.verdicts(limit_)) {
      runs_[durations[i]] = {peaks[i], verdict};
      ++i;
    }
  }

  std::map<int64_t, Run>::const_iterator first_lost() const {
    return std::ranges::find_if(
        runs_, [](const auto& run) { return run.second.verdict != Synchronism::Stable; });
  }

  void add_strides(int64_t last, std::vector<int64_t>& wanted) const {
    while (last < count_ - 1 && std::ssize(wanted) < kRunsPerThread * at::get_num_threads())
      wanted.push_back(last = std::min(last + stride_, count_ - 1));
  }

  std::vector<int64_t> next_durations() const {
    std::vector<int64_t> wanted;
    const auto loss = first_lost();
    if (loss == runs_.end()) add_strides(runs_.rbegin()->first, wanted);
    if (!wanted.empty()) return wanted;
    const std::vector<std::pair<int64_t, Run>> known(runs_.begin(),
                                                     loss == runs_.end() ? loss : std::next(loss));
    // Beside a loss, the peak changes without bound.
    const auto change = [&](size_t i) {
      return known[i].second.verdict == Synchronism::Stable
                 ? std::abs(known[i].second.peak - known[i - 1].second.peak)
                 : INFINITY;
    };
    for (size_t i = 1; i < known.size(); ++i) {
      const auto& [from, to] = std::tie(known[i - 1], known[i]);
      const double nearby = std::max({change(std::max<size_t>(i - 1, 1)), change(i),
                                      change(std::min(i + 1, known.size() - 1))});
      const double highest = std::max(from.second.peak, to.second.peak) + kPeakOvershoot * nearby;
      if (to.first - from.first > 1 && !(highest < (1 - kPeakMargin) * limit_))
        wanted.push_back(std::midpoint(from.first, to.first));
    }
    return wanted;
  }

  const FaultTrials& trials_;
  double step_;
  int64_t stride_;
  int64_t count_;
  double limit_;
  std::map<int64_t, Run> runs_;
};

}  // namespace

void read_options(const Setting& block, SearchOptions& options) {
  options.place = block.place();
  block["limit"].read(options.limit);
  block["resolution"].read(options.resolution);
  block["longest"].read(options.longest);
  block["stride"].read(options.stride);
  block["step"].read(options.step);
}

void validate(const SearchOptions& options) {
  const auto& place = options.place;
  place.require(options.limit > 0 && options.resolution > 0 && options.step.value_or(1) > 0 &&
                    options.stride > 0 && options.stride <= kMostDurations,
                "limit, resolution, stride and step must be positive");
  place.require(options.resolution <= options.longest &&
                    options.longest / options.resolution <= kMostDurations,
                "longest must be from 1 to {:g} times the resolution, got {}", kMostDurations,
                options.longest);
}

Clearing find_clearing_time(const FaultTrials& trials, double step, const SearchOptions& options) {
  using Status = Clearing::Status;
  auto loss = DurationScan(trials, step, options).first_loss(0, 0);
  for (int halving = 0; halving < kMostStepHalvings; ++halving) {
    step /= 2;
    DurationScan scan(trials, step, options);
    const auto from = std::max<int64_t>(0, loss.position - kRechecked);
    auto finer = scan.first_loss(from, from + kRechecked);
    if (finer.position == from && from > 0) finer = scan.first_loss(0, 0);
    if (std::exchange(loss, finer).position != finer.position ||
        finer.verdict == Synchronism::Unknown)
      continue;
    if (loss.position == 0) return {Status::UnstableAtOnce};
    return {loss.position == options.durations() ? Status::StableThroughout : Status::Critical,
            static_cast<double>(loss.position - 1) * options.resolution};
  }
  return {Status::SolverFailure};
}

std::vector<double> fastest_rates(const std::function<Tensor(const Tensor&)>& rate,
                                  const Tensor& state, const Tensor& moving) {
  // Power iteration. The growth of a swing alternates, so an even number of them is averaged.
  constexpr int kSettling = 4;
  constexpr int kAveraged = 8;
  constexpr double kNudge = 1e-6;
  const auto at_rest = rate(state.expand_as(moving));
  auto direction = at::randn(moving.sizes(), make_generator(0, 0), at::kDouble) * moving;
  auto growth = at::zeros({moving.size(0), 1}, at::kDouble);
  for (int i = 0; i < kSettling + kAveraged; ++i) {
    direction = direction / direction.norm(2, 1, true).clamp_min(1e-300);
    direction = (rate(state + kNudge * direction) - at_rest) * moving / kNudge;
    if (i >= kSettling) growth += direction.norm(2, 1, true).log();
  }
  return to_vector((growth / kAveraged).exp());
}

}  // namespace odeon
