#include "odeon/core/episodes/cutting.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "odeon/core/episodes/gaps.h"
#include "odeon/core/episodes/node_split.h"
#include "odeon/core/episodes/readout.h"

namespace odeon {
namespace {

constexpr double kMostEpisodes = 1e7;

struct Interval {
  double from;
  double to;
};

double slack_at(double time) { return 1e-12 * std::abs(time); }

/// The parts of `intervals` in which `series` has none of these gaps.
std::vector<Interval> covered_by(const Series& series, const std::vector<Hole>& gaps,
                                 const std::vector<Interval>& intervals) {
  std::vector<Interval> parts;
  auto next = intervals.begin();
  auto gap = gaps.begin();
  for (size_t first = 0, last = 0; first < series.times.size(); first = last + 1) {
    last = gap == gaps.end() ? series.times.size() - 1 : gap++->sample;
    while (next != intervals.end() && next->to < series.times[first]) ++next;
    for (auto it = next; it != intervals.end() && it->from <= series.times[last]; ++it) {
      const Interval part{std::max(it->from, series.times[first]),
                          std::min(it->to, series.times[last])};
      if (part.from < part.to || it->from == it->to) parts.push_back(part);
    }
  }
  return parts;
}

/// The states that would be the same at the start of every episode of a node.
std::vector<std::string> states_with_one_start(const System& system) {
  const auto& definitions = system.definitions();
  const auto differs_by_episode = [](const Definition& value) {
    const auto* fit = value.binding.as<Fit>();
    return value.home == System::Home::Input || value.binding.as<FirstObserved>() != nullptr ||
           (fit != nullptr && fit->per_episode);
  };
  std::vector<std::string> states;
  for (const auto& initial : system.with_role_for_states(System::Role::Initial)) {
    const auto& state = definitions[definitions[initial].subject];
    // The start of an algebraic variable is only a guess.
    bool follows = std::ranges::binary_search(system.algebraic(), state.offset);
    const auto needed = definitions.needed_by({initial});
    for (size_t i = 0; i < needed.size(); ++i)
      follows = follows || (needed[i] && differs_by_episode(definitions.all[i]));
    if (!follows) states.push_back(state.name);
  }
  return states;
}

/// How many rows of a node lie in none of its episodes, which are in order of time.
int64_t rows_outside(const Node& node, std::span<const Episode> episodes) {
  std::vector<double> rows;
  for (const auto& [name, series] : node.columns) {
    std::vector<double> own;
    auto episode = episodes.begin();
    for (const double time : series.times) {
      while (episode != episodes.end() && episode->end < time) ++episode;
      if (episode == episodes.end() || time < episode->start) own.push_back(time);
    }
    std::vector<double> both;
    std::ranges::set_union(rows, own, std::back_inserter(both));
    rows = std::move(both);
  }
  return std::ssize(rows);
}

class Cutter {
 public:
  Cutter(const Records& records, const System& system, const TimeOptions& time,
         const DataOptions& data, bool by_median_spacing)
      : records_(records),
        system_(system),
        time_(time),
        data_(data),
        observed_starts_(system.bound<FirstObserved>()),
        reset_states_(states_with_one_start(system)),
        rule_{data.episodes.max_gap, by_median_spacing, !reset_states_.empty()},
        node_roles_(roles_of_nodes(records.nodes, system, data)) {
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
    int64_t outside = 0;
    for (int64_t node = 0; node < std::ssize(records_.nodes); ++node) {
      const auto earlier = result_.episodes.size();
      cut_node(node);
      outside += rows_outside(records_.nodes[node], std::span(result_.episodes).subspan(earlier));
    }
    const auto note = [&](int64_t count, std::string_view what) {
      if (count > 0) result_.notes.push_back(fmt::format("{} {}", count, what));
    };
    note(gaps_,
         "gap(s) in the inputs cut the record; data.episodes.max_gap sets what counts as one");
    note(
        bridged_,
        fmt::format("long hole(s) in the inputs were bridged unchanged, the longest from {} to {}; "
                    "data.episodes.max_gap would make them gaps",
                    records_.text(longest_bridged_.from), records_.text(longest_bridged_.to)));
    note(incomplete_, "episode(s) were left out for a gap, a missing end or an unobserved start");
    note(unlisted_, "episode(s) were left out because the split does not list them");
    note(outside, "row(s) lie outside every episode, and are not used");
    const bool has_cuts =
        std::ranges::any_of(result_.episodes, [](const Episode& one) { return one.number > 0; });
    if (has_cuts && !reset_states_.empty())
      result_.notes.push_back(
          fmt::format("every episode starts again from the initial value of {}", reset_names()));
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
      if (!series.blank_times.empty()) span.to = std::max(span.to, series.blank_times.back());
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

  /// The parts of `span` that all inputs cover.
  std::vector<Interval> covered_runs(const Node& node, const Interval& span) {
    std::vector<const Column*> inputs;
    for (const auto* input : system_.bound<Column>()) {
      const auto* column = input->binding.as<Column>();
      input->binding.place.require(node.columns.contains(column->name),
                                   "the column '{}' needs a 'data.file' to come from",
                                   column->name);
      if (column->use == ColumnUse::Measured) inputs.push_back(column);
    }
    std::vector<Interval> runs;
    if (span.from <= span.to) runs = {span};
    std::set<double> bridged;
    for (const auto& [name, holes] : holes_of_inputs(node, inputs, rule_)) {
      runs = covered_by(node.columns.at(name), holes.gaps, runs);
      for (const auto& hole : holes.bridged) {
        bridged.insert(hole.from);
        if (hole.to - hole.from > longest_bridged_.to - longest_bridged_.from)
          longest_bridged_ = {hole.from, hole.to};
      }
    }
    bridged_ += std::ssize(bridged);
    return runs;
  }

  void cut_node(int64_t number) {
    const auto& node = records_.nodes[number];
    const auto span = span_of(node);
    holes_of_observed_.clear();
    for (const auto& [observed, position] : observed_states_)
      holes_of_observed_[observed->column] = long_holes(node.columns.at(observed->column), rule_);
    const auto runs = covered_runs(node, span);
    incomplete_ += runs.empty() ? 1 : 0;
    if (runs.empty()) return;
    gaps_ += std::ssize(runs) - 1;
    if (data_.episodes.length) {
      cut_evenly(number, runs, *data_.episodes.length);
    } else {
      cut_at_gaps(number, runs, span);
    }
  }

  std::string reset_names() const {
    constexpr size_t kListed = 8;
    const auto listed = std::span(reset_states_).first(std::min(reset_states_.size(), kListed));
    return fmt::format("'{}'{}", fmt::join(listed, "', '"),
                       listed.size() < reset_states_.size() ? " and more" : "");
  }

  /// No state may go back to its initial value at a gap, unless the user cuts the record there.
  void check_gap(const Node& node, const Interval& gap) const {
    const auto cut = boundaries_.lower_bound(gap.from - slack_at(gap.from));
    const bool is_asked_for = cut != boundaries_.end() && *cut <= gap.to + slack_at(gap.to);
    if (reset_states_.empty() || is_asked_for) return;
    const auto fault = fmt::format(
        "the inputs of node {} have a gap from {} to {}, after which {} would start again from the "
        "initial value",
        node.name, records_.text(gap.from), records_.text(gap.to), reset_names());
    // A run that was trained that way must still open.
    if (rule_.by_median_spacing) {
      warn(fmt::format("{}: {}; it was trained so", data_.source().text, fault));
      return;
    }
    data_.source().fail(
        "{}. To carry the state across, set data.episodes.max_gap to more than {:g}, and the "
        "inputs "
        "are interpolated there. Or give each part its own start: {{fit: GUESS, per_episode: "
        "true}}, "
        "or {{observed: first}} for a state that is measured",
        fault, gap.to - gap.from);
  }

  void cut_at_gaps(int64_t number, const std::vector<Interval>& runs, const Interval& span) {
    const auto& node = records_.nodes[number];
    const auto file = data_.source();
    file.require((!time_.start || runs.front().from <= span.from + slack_at(span.from)) &&
                     (!time_.end || runs.back().to >= span.to - slack_at(span.to)),
                 "the inputs of node {} run from {} to {}, but 'time' asks for {} to {}", node.name,
                 records_.text(runs.front().from), records_.text(runs.back().to),
                 records_.text(span.from), records_.text(span.to));
    for (size_t i = 1; i < runs.size(); ++i) check_gap(node, {runs[i - 1].to, runs[i].from});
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
    const bool between =
        series.times[i] < time && i + 1 < series.times.size() &&
        !std::ranges::binary_search(holes_of_observed_.at(observed.column), i, {}, &Hole::sample);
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
    result_.roles.push_back(std::max(*role, node_roles_[node]));
  }

  const Records& records_;
  const System& system_;
  const TimeOptions& time_;
  const DataOptions& data_;
  std::vector<const Definition*> observed_starts_;
  std::vector<std::string> reset_states_;
  GapRule rule_;
  std::vector<Role> node_roles_;
  std::vector<std::pair<const Observed*, int64_t>> observed_states_;
  std::set<double> boundaries_;
  std::map<double, Role> split_;
  std::map<std::string, std::vector<Hole>> holes_of_observed_;
  CutEpisodes result_;
  int64_t gaps_ = 0;
  int64_t bridged_ = 0;
  Interval longest_bridged_{};
  int64_t incomplete_ = 0;
  int64_t unlisted_ = 0;
};

}  // namespace

CutEpisodes cut_episodes(const Records& records, const System& system, const TimeOptions& time,
                         const DataOptions& data, bool by_median_spacing) {
  return Cutter(records, system, time, data, by_median_spacing).cut();
}

}  // namespace odeon
