#include "odeon/core/solve/step_control.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "odeon/core/solve/stepper.h"
#include "odeon/core/solve/system_step.h"

namespace odeon {
namespace {

constexpr double kSafety = 0.9;
constexpr double kMostShrink = 0.2;
constexpr double kMostGrowth = 5;
/// Gradients need fewer digits than states.
constexpr double kProbeSlack = 30;
/// Accuracy alone keeps h times the largest eigenvalue well below this.
constexpr double kStiffProduct = 0.7;
constexpr int64_t kStiffSteps = 200;
constexpr double kAffordableSteps = 5000;

double shortest_step(double time, double longest) {
  return std::max(kShortestStep * std::abs(time), 1e-40 * longest);
}

}  // namespace

StepControl::StepControl(const Sampler& sampler,
                         const std::vector<std::shared_ptr<const Stops>>& stops,
                         const Tensor& initial, const SolverOptions& options, Task task)
    : sampler_(sampler),
      options_(options),
      task_(task),
      dense_(!task.for_gradients && has_dense_output(task.method, sampler.system())),
      count_(initial.size(1)),
      tracks_(stops.size()),
      states_(at::full({std::ssize(sampler.timeline().times), count_}, NAN, at::kDouble)),
      results_(states_.data_ptr<double>()) {
  const auto starts = to_vector(initial);
  for (int64_t n = 0; auto& track : tracks_) {
    const auto& times = stops[n]->times;
    track.grid = {.stops = stops[n], .times = {times.front()}};
    track.time = times.front();
    track.longest_step = options.max_step.value_or((times.back() - times.front()) / 100);
    track.h = track.longest_step / 100;
    track.carry.assign(starts.begin() + n * count_, starts.begin() + (n + 1) * count_);
    track.carry.resize(count_ * (task.for_gradients ? 2 : 1));
    std::ranges::transform(track.carry, std::back_inserter(track.peaks),
                           [](double y) { return std::abs(y); });
    arrive(n++);
  }
}

double StepControl::step_end(const Track& track) {
  const double stop = track.grid.stops->times[track.target];
  return track.time + 1.1 * track.h >= stop ? stop : track.time + track.h;
}

bool StepControl::propose(int64_t episode, double* carry, double* signals) const {
  const auto& track = tracks_[episode];
  if (track.stop + 1 == track.grid.stops->times.size() || !track.failure.empty() ||
      found_stiffness_)
    return false;
  std::ranges::copy(track.carry, carry);
  const double end = step_end(track);
  signals[0] = track.time;
  signals[1] = end - track.time;
  sampler_.inputs_over(episode, track.time, end, signals + 2);
  return true;
}

/// The worst error as a share of what is allowed; infinite if the step gave no numbers.
double StepControl::error_ratio(const Track& track, const double* outputs, double h) const {
  const double* errors = outputs + count_;
  const double* overshoots = errors + count_;
  const double* probe = overshoots + count_ + 2;
  double largest = 0;
  for (int64_t i = 0; i < count_; ++i) {
    if (!std::isfinite(outputs[i]) || !std::isfinite(errors[i])) return INFINITY;
    largest = std::max({largest, track.peaks[i], std::abs(outputs[i])});
  }
  // States that leave zero at a jump have no size to be relative to, however short the step.
  const bool shortest = h <= 2 * shortest_step(track.time, track.longest_step);
  const double floor = options_.atol * (shortest || largest == 0 ? 1 : std::min(largest, 1.0));
  // The probe may be singular where the states are not, as at sqrt(0).
  const bool heeds_probe = task_.for_gradients && h > 1e-6 * track.longest_step && !shortest;
  double worst = 0;
  for (int64_t i = 0; i < count_; ++i) {
    const double size = std::max(std::abs(track.carry[i]), std::abs(outputs[i]));
    const double peak = std::max(size, track.peaks[i]);
    // Time itself has no more digits, so a jump in the shortest step is judged by the whole range.
    worst =
        std::max(worst, std::abs(errors[i]) / (floor + options_.rtol * (shortest ? peak : size)));
    if (!shortest) worst = std::max(worst, overshoots[i] / (floor + options_.rtol * peak));
    const double probe_ratio =
        !heeds_probe
            ? 0
            : std::abs(probe[count_ + i]) / (kProbeSlack * options_.rtol *
                                             std::max(track.peaks[count_ + i], std::abs(probe[i])));
    if (std::isfinite(probe_ratio)) worst = std::max(worst, probe_ratio);
  }
  return worst;
}

void StepControl::receive(int64_t episode, const double* outputs) {
  auto& track = tracks_[episode];
  const double end = step_end(track);
  const double h = end - track.time;
  const double ratio = error_ratio(track, outputs, h);
  const double factor = kSafety * std::pow(ratio, -1.0 / task_.method.error_order());
  const double shortest = shortest_step(track.time, track.longest_step);
  if (ratio > 1) {
    if (track.h <= shortest) {
      track.failure =
          std::isfinite(ratio)
              ? fmt::format("the step shrank to {:.2g}, as it does where a solution blows up", h)
              : "the derivative is not a finite number";
    }
    track.h = std::max(shortest, h * std::max(factor, kMostShrink));
  } else {
    // A step that was cut short to land on a stop says little against a longer one.
    const double next =
        std::min(h * factor, std::max(h, track.h) * (track.was_rejected ? 1 : kMostGrowth));
    track.h = std::max(
        shortest, std::min(h < 0.5 * track.h ? std::max(next, track.h) : next, track.longest_step));
    if (dense_) interpolate(episode, outputs, end);
    track.time = end;
    ++track.accepted;
    std::copy_n(outputs, count_, track.carry.begin());
    if (task_.for_gradients) {
      std::copy_n(outputs + 3 * count_ + 2, count_, track.carry.begin() + count_);
      track.grid.times.push_back(end);
    }
    for (size_t i = 0; i < track.peaks.size(); ++i)
      track.peaks[i] = std::max(track.peaks[i], std::abs(track.carry[i]));
    note_stiffness(track, std::sqrt(outputs[3 * count_] / outputs[3 * count_ + 1]), h);
    if (end == track.grid.stops->times[track.target]) {
      track.stop = track.target;
      arrive(episode);
    }
  }
  track.was_rejected = ratio > 1;
  if (++track.attempts >= options_.max_steps && track.stop + 1 < track.grid.stops->times.size()) {
    track.failure =
        fmt::format("solver.max_steps = {} steps were not enough; the last was {:.2g} long",
                    options_.max_steps, h);
  }
}

void StepControl::note_stiffness(Track& track, double stiffness, double h) {
  track.stiff_steps = stiffness > kStiffProduct ? track.stiff_steps + 1
                                                : std::max<int64_t>(track.stiff_steps - 1, 0);
  if (task_.notices_stiffness && track.stiff_steps > kStiffSteps &&
      track.grid.stops->times.back() - track.time > kAffordableSteps * h &&
      track.grid.stops->times[track.target] - track.time > 20 * h) {
    found_stiffness_ = true;
  }
}

void StepControl::write_results(int64_t episode, const std::function<double(int64_t)>& value) {
  auto& track = tracks_[episode];
  const auto& wanted = track.grid.stops->of_results;
  for (; track.result < wanted.size() && std::cmp_equal(wanted[track.result], track.stop);
       ++track.result) {
    double* row = results_ + (sampler_.timeline().first_sample[episode] + track.result) * count_;
    for (int64_t i = 0; i < count_; ++i) row[i] = value(i);
  }
}

/// Passes the stops that lie inside an accepted step.
void StepControl::interpolate(int64_t episode, const double* outputs, double end) {
  auto& track = tracks_[episode];
  const auto& times = track.grid.stops->times;
  const double* dense = outputs + 3 * count_ + 2;
  while (track.stop + 1 < track.target && times[track.stop + 1] <= end) {
    const double s = (times[++track.stop] - track.time) / (end - track.time);
    write_results(episode, [&](int64_t i) {
      return HermiteCubic<double>{track.carry[i], outputs[i], dense[i], dense[count_ + i]}(s) +
             s * s * (1 - s) * (1 - s) * dense[2 * count_ + i];
    });
  }
}

void StepControl::arrive(int64_t episode) {
  auto& track = tracks_[episode];
  const auto& stops = *track.grid.stops;
  if (task_.for_gradients) track.grid.of_stops.push_back(static_cast<int32_t>(track.accepted));
  write_results(episode, [&](int64_t i) { return track.carry[i]; });
  track.target = track.stop + 1;
  while (dense_ && track.target + 1 < stops.times.size() && !stops.is_switch[track.target])
    ++track.target;
  // A switch can start a transient in any direction, so the probe starts again.
  const auto is_lost = [](double value) { return !(std::abs(value) < 1e100); };
  if (!task_.for_gradients ||
      !(stops.is_switch[track.stop] || std::ranges::any_of(track.carry, is_lost)))
    return;
  for (int64_t i = 0; i < count_; ++i) {
    track.carry[count_ + i] = track.peaks[count_ + i] =
        (track.peaks[i] > 0 ? track.peaks[i] : 1) / std::sqrt(i + 3.5);
  }
}

std::vector<Failure> StepControl::failures() const {
  std::vector<Failure> found;
  for (int64_t n = 0; n < std::ssize(tracks_); ++n) {
    if (!tracks_[n].failure.empty()) found.push_back({n, tracks_[n].time, tracks_[n].failure});
  }
  return found;
}

std::vector<std::shared_ptr<const Grid>> StepControl::take_grids() {
  std::vector<std::shared_ptr<const Grid>> grids;
  for (auto& track : tracks_) grids.push_back(std::make_shared<const Grid>(std::move(track.grid)));
  return grids;
}

int64_t StepControl::accepted_steps() const {
  return std::ranges::max(tracks_, {}, &Track::accepted).accepted;
}

}  // namespace odeon
