#include "odeon/core/episodes/cutting.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "odeon/core/episodes/readout.h"

namespace odeon {
namespace {

constexpr double kSpacingsPerGap = 6;
constexpr double kMostEpisodes = 1e7;

struct Interval {
  double from;
  double to;
};

double slack_at(double time) { return 1e-12 * std::abs(time); }

double longest_gap(const Series& series, const EpisodeOptions& options) {
  return (options.max_gap ? *options.max_gap : kSpacingsPerGap * series.usual_spacing()) *
         (1 + 1e-9);
}

/// The parts of `intervals` in which `series` has no gap.
std::vector<Interval> covered_by(const Series& series, double gap,
                                 const std::vector<Interval>& intervals) {
  std::vector<Interval> parts;
  auto next = intervals.begin();
  for (size_t first = 0, last = 0; first < series.times.size(); first = ++last) {
    while (last + 1 < series.times.size() && series.times[last + 1] - series.times[last] <= gap)
      ++last;
    while (next != intervals.end() && next->to < series.times[first]) ++next;
    for (auto it = next; it != intervals.end() && it->from <= series.times[last]; ++it) {
      const Interval part{std::max(it->from, series.times[first]),
                          std::min(it->to, series.times[last])};
      if (part.from < part.to || it->from == it->to) parts.push_back(part);
    }
  }
  return parts;
}

class Cutter {
 public:
  Cutter(const Records& records, const System& system, const TimeOptions& time,
         const DataOptions& data)
      : records_(records),
        system_(system),
        time_(time),
        data_(data),
        observed_starts_(system.bound<FirstObserved>()) {
    for (const auto& instant : data.episodes.at) boundaries_.insert(records.time(instant));
    if (data.split && !data.split->file.empty()) split_ = read_split(*data.split, records);
    if (data.simulate) return;
    std::vector<std::string> names;
    std::ranges::transform(data.observe, std::back_inserter(names), &Observed::name);
    const ColumnSelection selection(system, names, data.place);
    for (const auto* next = selection.positions.const_data_ptr<int64_t>();
         const auto& observed : data.observe) {
      const auto position = *next++;
      if (position < system.states()) observed_states_.emplace_back(&observed, position);
    }
  }

  CutEpisodes cut() {
    for (int64_t node = 0; node < std::ssize(records_.nodes); ++node) cut_node(node);
    const auto note = [&](int64_t count, std::string_view what) {
      if (count > 0) result_.notes.push_back(fmt::format("{} {}", count, what));
    };
    note(gaps_,
         "gap(s) in the inputs cut the record; data.episodes.max_gap sets what counts as one");
    note(incomplete_, "episode(s) were left out for a gap, a missing end or an unobserved start");
    note(unlisted_, "episode(s) were left out because the split does not list them");
    if (result_.episodes.empty())
      data_.source().fail("gives no episode. {}", fmt::join(result_.notes, "; "));
    return std::move(result_);
  }

 private:
  /// What the configuration asks for, and otherwise what the node's data span.
  Interval span_of(const Node& node) const {
    Interval span{INFINITY, -INFINITY};
    for (const auto& [name, series] : node.columns) {
      if (!series.times.empty())
        span = {std::min(span.from, series.times.front()), std::max(span.to, series.times.back())};
    }
    if (data_.files.empty())
      span = {0, time_.output_times.empty() ? NAN : time_.output_times.back()};
    if (time_.start) span.from = records_.time(*time_.start);
    if (const auto& end = time_.forecast ? time_.forecast : time_.end)
      span.to = records_.time(*end);
    time_.place.require(!std::isnan(span.to), "'time.end' needs a value");
    time_.place.require(span.from <= span.to || (!data_.files.empty() && records_.nodes.size() > 1),
                        "time must run forwards, but it starts at {} and ends at {}",
                        records_.text(span.from), records_.text(span.to));
    return span;
  }

  void cut_node(int64_t number) {
    const auto& node = records_.nodes[number];
    const auto span = span_of(node);
    gap_of_.clear();
    for (const auto& [name, series] : node.columns)
      gap_of_[name] = longest_gap(series, data_.episodes);
    std::vector<Interval> runs;
    if (span.from <= span.to) runs = {span};
    for (const auto* input : system_.bound<Column>()) {
      const auto& name = input->binding.as<Column>()->name;
      input->binding.place.require(node.columns.contains(name),
                                   "the column '{}' needs a 'data.file' to come from", name);
      if (input->binding.as<Column>()->use == ColumnUse::Measured)
        runs = covered_by(node.columns.at(name), gap_of_.at(name), runs);
    }
    incomplete_ += runs.empty() ? 1 : 0;
    if (runs.empty()) return;
    gaps_ += std::ssize(runs) - 1;
    if (data_.episodes.length) {
      cut_evenly(number, runs, *data_.episodes.length);
    } else {
      cut_at_gaps(number, runs, span);
    }
  }

  void cut_at_gaps(int64_t number, const std::vector<Interval>& runs, const Interval& span) {
    const auto& node = records_.nodes[number];
    const auto file = data_.source();
    file.require((!time_.start || runs.front().from <= span.from + slack_at(span.from)) &&
                     (!time_.end || runs.back().to >= span.to - slack_at(span.to)),
                 "the inputs of node {} run from {} to {}, but 'time' asks for {} to {}", node.name,
                 records_.text(runs.front().from), records_.text(runs.back().to),
                 records_.text(span.from), records_.text(span.to));
    if (runs.size() > 1 && !starts_from_data()) {
      file.fail(
          "the inputs of node {} have a gap from {} to {}. Raise data.episodes.max_gap to bridge "
          "it, or start each part "
          "from {{observed: first}}",
          node.name, records_.text(runs[0].to), records_.text(runs[1].from));
    }
    for (const auto& run : runs) {
      auto next = boundaries_.upper_bound(run.from);
      for (Interval part{run.from, run.from};; part.from = part.to) {
        part.to = next != boundaries_.end() && *next < run.to ? *next++ : run.to;
        add(number, {first_observed_start(node, part), part.to});
        if (part.to == run.to) break;
      }
    }
  }

  void cut_evenly(int64_t node, const std::vector<Interval>& runs, double length) {
    const double count = (runs.back().to - runs.front().from) / length;
    data_.place.require(count <= kMostEpisodes, "a length of {} gives more than {} episodes",
                        length, kMostEpisodes);
    const auto& clock = records_.clock;
    const auto boundary = [&](int64_t k) {
      const double time = static_cast<double>(k) * length + data_.episodes.offset;
      return clock && std::fmod(length, clock->units_per_day()) == 0 ? clock->after_wall_time(time)
                                                                     : time;
    };
    const double slack = 1e-9 * length;
    auto run = runs.begin();
    for (auto k =
             static_cast<int64_t>(std::floor((run->from - data_.episodes.offset) / length)) - 1;
         boundary(k) < runs.back().to - slack; ++k) {
      const Interval window{boundary(k), boundary(k + 1)};
      if (window.to <= runs.front().from + slack) continue;
      while (run->to <= window.from + slack) ++run;
      if (run->from <= window.from + slack && run->to >= window.to - slack) {
        add(node, window);
      } else {
        ++incomplete_;
      }
    }
  }

  std::optional<Role> role_from(double start) const {
    if (!data_.split) return Role::Train;
    const auto has_begun = [&](const std::optional<Instant>& from) {
      return from && start + slack_at(start) >= records_.time(*from);
    };
    if (data_.split->file.empty())
      return has_begun(data_.split->test)
                 ? Role::Test
                 : (has_begun(data_.split->validation) ? Role::Validation : Role::Train);
    const auto listed = split_.lower_bound(start - slack_at(start));
    if (listed == split_.end() || listed->first > start + slack_at(start)) return std::nullopt;
    return listed->second;
  }

  bool starts_from_data() const {
    return !observed_starts_.empty() ||
           system_.depends_on(system_.with_role_for_states(System::Role::Initial),
                              System::Home::Input) ||
           std::ranges::any_of(system_.bound<Fit>(), [](auto* fit) {
             return fit->binding.template as<Fit>()->per_episode;
           });
  }

  bool starts_observed(int64_t position) const {
    return std::ranges::any_of(observed_starts_, [&](const Definition* initial) {
      const auto& state = system_.definitions()[initial->subject];
      return position >= state.offset && position < state.offset + state.size;
    });
  }

  double observed_at(const Node& node, const Observed& observed, double time) const {
    const auto& series = node.columns.at(observed.column);
    if (series.times.empty()) return NAN;
    const auto i = series.sample_before(time + slack_at(time));
    const bool on_sample = std::abs(series.times[i] - time) <= slack_at(time);
    const bool between = series.times[i] < time && i + 1 < series.times.size() &&
                         series.times[i + 1] - series.times[i] <= gap_of_.at(observed.column);
    return on_sample || between ? observed.scale * series.interpolate(time) : NAN;
  }

  double first_observed_start(const Node& node, const Interval& run) const {
    double start = run.from;
    for (const auto& [observed, position] : observed_states_) {
      if (!starts_observed(position) || !std::isnan(observed_at(node, *observed, start))) continue;
      const auto& times = node.columns.at(observed->column).times;
      const auto first = std::ranges::lower_bound(times, start);
      if (first != times.end() && *first < run.to) start = *first;
    }
    return start;
  }

  void add(int64_t node, const Interval& span) {
    Episode episode{
        .node = node, .id = std::ssize(result_.episodes), .start = span.from, .end = span.to};
    if (!observed_states_.empty()) episode.observed_state.assign(system_.states(), NAN);
    for (const auto& [observed, position] : observed_states_) {
      episode.observed_state[position] = observed_at(records_.nodes[node], *observed, span.from);
      if (std::isnan(episode.observed_state[position]) && starts_observed(position)) {
        ++incomplete_;
        return;
      }
    }
    const auto role = role_from(span.from);
    if (!role) {
      ++unlisted_;
      return;
    }
    if (!result_.episodes.empty() && result_.episodes.back().node == node)
      episode.number = result_.episodes.back().number + 1;
    result_.episodes.push_back(std::move(episode));
    result_.roles.push_back(*role);
  }

  const Records& records_;
  const System& system_;
  const TimeOptions& time_;
  const DataOptions& data_;
  std::vector<const Definition*> observed_starts_;
  std::vector<std::pair<const Observed*, int64_t>> observed_states_;
  std::set<double> boundaries_;
  std::map<double, Role> split_;
  std::map<std::string, double> gap_of_;
  CutEpisodes result_;
  int64_t gaps_ = 0;
  int64_t incomplete_ = 0;
  int64_t unlisted_ = 0;
};

}  // namespace

CutEpisodes cut_episodes(const Records& records, const System& system, const TimeOptions& time,
                         const DataOptions& data) {
  return Cutter(records, system, time, data).cut();
}

}  // namespace odeon
