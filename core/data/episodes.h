#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace odeon {

/// Measurements of one quantity, in order of time, with the missing ones left out. An input that
/// has several at one time jumps there, from the first to the last.
struct Series {
  std::vector<double> times;
  std::vector<double> values;
  /// For each sample, whether a later row at its time left the cell empty. It may end early.
  std::vector<bool> precedes_blank;
  std::vector<double> blank_times;  ///< Of the rows that have no value in this column.
  std::vector<double> slopes;       ///< Of its spline at each sample, if it is a cubic input.

  /// The median time between samples; 0 if there are fewer than two.
  double usual_spacing() const;

  /// The last sample at or before `time`, or the first if there is none.
  /// It is found at once if it is `guess` or the one after.
  size_t sample_before(double time, size_t guess = 0) const;
  /// Linear between samples, and constant beyond the ends.
  double interpolate(double time) const;
  /// The first sample after `sample` that has a later time, or the number of samples.
  size_t next_time(size_t sample) const;
  bool is_before_blank(size_t sample) const {
    return sample < precedes_blank.size() && precedes_blank[sample];
  }
};

/// What owns parameters: a home, a machine set, a scenario.
struct Node {
  std::string name;
  std::map<std::string, Series> columns;
};

/// One trajectory of a node, with an initial state of its own.
struct Episode {
  int64_t node = 0;
  int64_t number = 0;  ///< Among the node's episodes.
  int64_t id = 0;      ///< Among all episodes; it stays when some are selected.
  double start = 0;
  double end = 0;
  /// The states as observed at the start: NaN where they are not, or empty if none is.
  std::vector<double> observed_state;
  bool restarts = false;  ///< Begins at `observed_state`, whatever the initial states are bound to.
};

/// Episodes, each with the times at which something is wanted of it.
struct Timeline {
  std::shared_ptr<const std::vector<Node>> nodes;
  std::vector<Episode> episodes;
  std::vector<int64_t> first_sample{0};  ///< Episode n has the times from entry n to entry n + 1.
  std::vector<double> times;             ///< Ascending within an episode; they may repeat.

  /// One episode for each of `nodes` unnamed nodes, from `start`, all with the same times.
  static Timeline uniform(int64_t nodes, double start, std::span<const double> times);

  void add(const Episode& episode, std::span<const double> its_times);
  int64_t size() const { return std::ssize(episodes); }
  std::span<const double> times_of(int64_t episode) const;
  /// For each time, the position of its episode.
  std::vector<int64_t> episode_of_samples() const;
  /// What an episode is known by in a saved model: its node's name and its start.
  std::string key(int64_t episode) const;
  /// Such as "node 3" or "node garage, episode 12".
  std::string describe(int64_t episode) const;
};

/// `count` nodes, named from 0.
std::vector<Node> numbered_nodes(int64_t count);

}  // namespace odeon
