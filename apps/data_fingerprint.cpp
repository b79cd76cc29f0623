#include "odeon/apps/data_fingerprint.h"

#include <algorithm>
#include <bit>
#include <map>

namespace odeon {
namespace {

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014), applied after each number. Unlike
/// std::hash, it is the same on every machine.
class NumberHash {
 public:
  void add(double number) {
    state_ += std::bit_cast<uint64_t>(number + 0.0) + 0x9e3779b97f4a7c15;  // -0 + 0 is 0.
    state_ = (state_ ^ (state_ >> 30U)) * 0xbf58476d1ce4e5b9;
    state_ = (state_ ^ (state_ >> 27U)) * 0x94d049bb133111eb;
    state_ ^= state_ >> 31U;
  }
  /// As many bits as a float64 holds exactly.
  double value() const { return static_cast<double>(state_ >> 11U); }

 private:
  uint64_t state_ = 0;
};

double hash_of_samples(const Series& series, size_t count) {
  NumberHash hash;
  for (size_t i = 0; i < count; ++i) {
    hash.add(series.times[i]);
    hash.add(series.values[i]);
  }
  return hash.value();
}

/// A logger may have been in the middle of its last row, and a counter's last rate is provisional.
size_t settled_samples(size_t count) { return std::max<size_t>(count, 1) - 1; }

/// How the data are used: the calendar, the episodes, where each ends in each column, and
/// the roles of the observations.
double hash_of_episodes(const Problem& problem) {
  NumberHash hash;
  if (problem.clock) hash.add(static_cast<double>(problem.clock->origin.since_epoch().count()));
  for (const auto& episode : problem.outputs->episodes) {
    hash.add(static_cast<double>(episode.node));
    hash.add(episode.start);
    hash.add(episode.end);
    for (const auto& [name, series] : problem.outputs->nodes->at(episode.node).columns) {
      const auto reached = std::ranges::upper_bound(series.times, episode.end);
      hash.add(static_cast<double>(reached - series.times.begin()));
      hash.add(series.times.empty() ? 0 : series.interpolate(episode.end));
    }
  }
  for (const auto role : problem.observations.roles) hash.add(static_cast<double>(role));
  return hash.value();
}

}  // namespace

DataFingerprint::DataFingerprint(const Problem& problem) {
  const auto& nodes = *problem.outputs->nodes;
  auto& columns = archive_.texts["columns"];
  for (const auto& [name, series] : nodes[0].columns) columns.push_back(name);
  std::vector<double> rows;
  for (const auto& node : nodes) {
    archive_.texts["nodes"].push_back(node.name);
    for (const auto& column : columns) {
      const auto& series = node.columns.at(column);
      const auto count = series.times.size();
      rows.insert(rows.end(), {static_cast<double>(count), hash_of_samples(series, count),
                               hash_of_samples(series, settled_samples(count))});
    }
  }
  archive_.tensors["series"] = to_tensor(rows, {std::ssize(nodes), std::ssize(columns), 3});
  archive_.set("episodes", hash_of_episodes(problem));
}

std::optional<DataFingerprint> DataFingerprint::from_archive(const Archive& archive) {
  if (archive.tensors.empty()) return std::nullopt;
  return DataFingerprint(archive);
}

DataChange DataFingerprint::compare(const Problem& problem) const {
  std::map<std::string_view, const Node*> nodes;
  for (const auto& node : *problem.outputs->nodes) nodes[node.name] = &node;
  const auto& names = archive_.texts.at("nodes");
  bool has_grown = nodes.size() > names.size();
  bool keeps_order = nodes.size() >= names.size();
  const auto stored = archive_.at("series").accessor<double, 3>();
  for (int64_t n = 0; n < std::ssize(names); ++n) {
    if (!nodes.contains(names[n])) return DataChange::Altered;
    keeps_order = keeps_order && problem.outputs->nodes->at(n).name == names[n];
    const auto& columns = nodes.at(names[n])->columns;
    for (int64_t k = 0; const auto& column : archive_.texts.at("columns")) {
      const auto then = stored[n][k++];
      const auto count = static_cast<size_t>(then[0]);
      if (!columns.contains(column)) return DataChange::Altered;
      const auto& series = columns.at(column);
      if (series.times.size() < count) return DataChange::Altered;
      const bool is_longer = series.times.size() > count;
      const bool begins_alike = is_longer
                                    ? hash_of_samples(series, settled_samples(count)) == then[2]
                                    : hash_of_samples(series, count) == then[1];
      if (!begins_alike) return DataChange::Altered;
      has_grown = has_grown || is_longer;
    }
  }
  if (keeps_order && hash_of_episodes(problem) == archive_.number("episodes"))
    return DataChange::None;
  return has_grown ? DataChange::Grown : DataChange::Altered;
}

std::string describe_change(DataChange change, const DataOptions& data) {
  auto files = data.source().text;
  if (data.split && !data.split->file.empty()) files += ", with " + data.split->file.string();
  return fmt::format("{}: the data have {} since the run was trained", files,
                     change == DataChange::Grown ? "grown" : "changed");
}

}  // namespace odeon
