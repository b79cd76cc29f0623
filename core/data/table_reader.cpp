#include "odeon/core/data/table_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "odeon/core/data/column_groups.h"
#include "odeon/core/data/elapsed.h"
#include "odeon/core/data/samples.h"
#include "odeon/core/data/time_column.h"
#include "odeon/core/data/time_labels.h"

namespace odeon {
namespace {

/// A spreadsheet's number for a day in 1982.
constexpr double kEarliestSerialDate = 30'000;

std::string for_node(std::string column, const std::string& node) {
  const auto mark = column.find("{node}");
  return mark == std::string::npos ? column : column.replace(mark, 6, node);
}

/// In the order of their names, which must tell them apart.
std::vector<std::filesystem::path> files_of_nodes(const DataOptions& data) {
  std::map<std::string, std::filesystem::path> by_name;
  for (const auto& path : data.files) {
    const auto& [name, first] = *by_name.try_emplace(path.stem().string(), path).first;
    data.place.require(first.lexically_normal() == path.lexically_normal(),
                       "{} and {} would both be the node '{}'; rename one of them", first.string(),
                       path.string(), name);
  }
  return std::views::values(by_name) | std::ranges::to<std::vector>();
}

/// Until all files are read, dates are microseconds since the epoch, which float64 holds exactly.
class TableReader {
 public:
  TableReader(const DataOptions& data, const TimeOptions& time,
              const std::map<std::string, WantedColumn>& columns)
      : data_(data), time_(time), columns_(columns), zone_(time.zone) {
    for (const auto& name : data.nodes) node_called(name, data.place);
    if (data.nodes.empty() && data.node.empty()) node_called("0", data.place);
    for (const auto& [column, wanted] : columns) {
      data.place.require(
          !column.contains("{node}") || (data.node.empty() && !data.nodes.empty()),
          "the column '{}' needs data.nodes, the names that stand for {{node}}, and no data.node",
          column);
      if (!data.node.empty()) sources_[column].emplace_back(column, kOfTheRow);
      for (size_t node = 0; data.node.empty() && node < records_.nodes.size(); ++node)
        sources_[for_node(column, records_.nodes[node].name)].emplace_back(column, node);
    }
    for (const auto& [source, targets] : sources_)
      sources_of_sensor_[data.value.empty() ? "" : lower_case(source)].push_back(source);
  }

  Records read() {
    records_.encoding = data_.encoding;
    records_.unit = time_.counted();
    const bool per_file = data_.has_node_per_file();
    for (const auto& path : per_file ? files_of_nodes(data_) : data_.files) read_one(path);
    check_sources();
    for (size_t node = 0; node < rows_of_nodes_.size() && !data_.node.empty(); ++node) {
      const auto& name = records_.nodes[node].name;
      data_.source().require(rows_of_nodes_[node] > 0, "no {} the node '{}'",
                             per_file ? "file is named like" : "row has", name);
      // A misspelt name would otherwise pass for one more node.
      if (!per_file && rows_of_nodes_[node] == 1 && records_.rows >= 4 * rows_of_nodes_.size())
        warn(fmt::format("{}: the node '{}' has no other row; is its name misspelt?",
                         first_rows_[node].text, name));
    }
    start_clock();
    count_missing();
    for (const auto& [what, count] : dropped_) {
      if (count > 0) records_.notes.push_back(fmt::format("{} {}", count, what));
    }
    return std::move(records_);
  }

 private:
  static constexpr size_t kOfTheRow = -1;
  /// A node's cell, and a sensor's.
  using Groups =
      std::vector<std::pair<std::pair<std::string_view, std::string_view>, std::vector<size_t>>>;

  size_t node_called(const std::string& name, const Place& place) {
    const auto [known, added] = node_numbers_.try_emplace(lower_case(name), records_.nodes.size());
    if (added) {
      place.require(!name.empty(), "the node's name in the column '{}' is missing", data_.node);
      records_.nodes.push_back({name});
      rows_of_nodes_.push_back(0);
      first_rows_.push_back(place);
    }
    const auto& other = records_.nodes[known->second].name;
    place.require(other == name, "the nodes '{}' and '{}' differ only in letter case", other, name);
    return known->second;
  }

  /// Where files complete each other, any one may lack a column.
  bool may_lack(const WantedColumn& column) const {
    if (column.is_optional) return true;
    return data_.files.size() > 1 && !(data_.has_node_per_file() && column.is_input);
  }

  std::string node_column() const { return data_.has_node_per_file() ? "" : data_.node; }

  void read_one(const std::filesystem::path& path) {
    std::vector<std::string> required;
    std::vector<std::string> optional;
    for (const auto& [source, targets] : sources_) {
      if (!data_.value.empty()) break;
      (may_lack(columns_.at(targets[0].first)) ? optional : required).push_back(source);
    }
    for (const auto& name :
         {data_.time, data_.time_of_day, node_column(), data_.sensor, data_.value}) {
      if (!name.empty()) required.push_back(name);
    }
    const CsvFile file(path, required, optional, data_.encoding, !data_.spacing);
    records_.rows += file.rows();
    for (const auto& note : file.notes())
      records_.notes.push_back(fmt::format("{}: {}", path.filename().string(), note));
    auto groups = group_rows(file);
    const auto times =
        data_.spacing ? evenly_spaced(file, groups, *data_.spacing) : read_times(file, groups);
    for (auto& [key, rows] : groups) {
      const auto node = data_.has_node_per_file() ? path.stem().string() : csv_text(key.first);
      if (!data_.node.empty() && !data_.nodes.empty() &&
          !node_numbers_.contains(lower_case(node))) {
        dropped_["row(s) of other nodes were left out"] += rows.size();
        continue;
      }
      const auto number = data_.node.empty() ? 0 : node_called(node, file.place(rows[0]));
      rows_of_nodes_[number] += rows.size();
      const auto by_time = [&](size_t row) { return times[row]; };
      if (!std::ranges::is_sorted(rows, {}, by_time)) std::ranges::stable_sort(rows, {}, by_time);
      read_group(file, data_.sensor.empty() ? path.stem().string() : csv_text(key.second), number,
                 rows, times);
    }
    if (data_.value.empty()) note_columns(file, path);
  }

  void note_columns(const CsvFile& file, const std::filesystem::path& path) {
    offered_.insert(file.header().begin(), file.header().end());
    std::vector<std::string> present;
    for (const auto& [source, targets] : sources_) {
      if (file.has(source)) present.push_back(source);
    }
    if (data_.files.size() == 1 || present.size() == sources_.size()) return;
    records_.notes.push_back(fmt::format("{} has {} of the columns that are read: {}",
                                         path.filename().string(), present.size(),
                                         excerpt(fmt::to_string(fmt::join(present, ", ")))));
  }

  void read_group(const CsvFile& file, const std::string& sensor, size_t node,
                  const std::vector<size_t>& rows, const std::vector<double>& times) {
    const bool is_long = !data_.value.empty();
    bool used = false;
    for (const auto& source : sources_of_sensor_[is_long ? lower_case(sensor) : ""]) {
      if (!is_long && !file.has(source)) continue;
      used = true;
      found_.insert(source);
      for (const auto& [column, own_node] : sources_.at(source))
        append(file, source, column, records_.nodes[own_node == kOfTheRow ? node : own_node], rows,
               times);
    }
    if (!is_long) return;
    offered_.insert(sensor);
    if (!used)
      dropped_[fmt::format("row(s) of the sensor '{}' were left out", excerpt(sensor))] +=
          rows.size();
  }

  /// In the order that they first appear.
  Groups group_rows(const CsvFile& file) const {
    const auto* nodes = node_column().empty() ? nullptr : &file.cells(data_.node);
    const auto* sensors = data_.sensor.empty() ? nullptr : &file.cells(data_.sensor);
    Groups groups;
    std::map<Groups::value_type::first_type, size_t> positions;
    for (size_t row = 0; row < file.rows(); ++row) {
      const Groups::value_type::first_type key(nodes == nullptr ? "" : (*nodes)[row],
                                               sensors == nullptr ? "" : (*sensors)[row]);
      const auto [position, added] = positions.try_emplace(key, groups.size());
      if (added) groups.push_back({key, {}});
      groups[position->second].second.push_back(row);
    }
    return groups;
  }

  static std::vector<double> evenly_spaced(const CsvFile& file, const Groups& groups,
                                           double spacing) {
    std::vector<double> times(file.rows());
    for (const auto& [key, rows] : groups) {
      for (size_t i = 0; i < rows.size(); ++i) times[rows[i]] = static_cast<double>(i) * spacing;
    }
    return times;
  }

  std::vector<double> read_times(const CsvFile& file, const Groups& groups) {
    constexpr std::array kKinds{"numbers", "h:mm:ss", "dates"};
    const TimeColumn column(file, data_.time, data_.time_format, data_.time_of_day);
    const auto kind = column.kind();
    file.place(0).require(
        kind_.value_or(kind) == kind, "has {} for times, but the files before it have {}",
        kKinds.at(std::to_underlying(kind)), kKinds.at(std::to_underlying(kind_.value_or(kind))));
    kind_ = kind;
    if (kind == TimeKind::Date) return read_dates(file, column.dates(), groups);
    if (kind == TimeKind::Elapsed) {
      auto times = column.elapsed(time_.counted());
      for (const auto& [key, rows] : groups)
        refuse_restart(column.cells(), times, rows, column.places());
      return times;
    }
    return read_numbers(file, column.numbers(data_.decimal));
  }

  std::vector<double> read_numbers(const CsvFile& file, std::vector<double> times) const {
    if (data_.seconds_in_number) {
      data_.place.require(time_.counted() != TimeUnit::Unset,
                          "data.time_unit needs time.unit, to which it converts the times");
      for (auto& time : times) time = time * *data_.seconds_in_number / seconds_in(time_.counted());
      return times;
    }
    file.place(0).require(
        time_.unit == TimeUnit::Unset || times[0] < kEarliestSerialDate,
        "the time {} is a number, which time.unit does not convert. For Unix times, set "
        "data.time_format: unix; save a spreadsheet's dates as dates; otherwise remove time.unit",
        times[0]);
    if (time_.module_unit == TimeUnit::Unset) return times;
    for (const auto& label : {data_.time, file.unit_of(data_.time)}) {
      const auto unit = unit_in_label(label);
      if (unit && unit->seconds != seconds_in(time_.module_unit))
        file.place().fail(
            "labels its times '{}', but the module counts t in {}; set data.time_unit: {}, or {} "
            "if the label is wrong",
            excerpt(label), name_of(time_.module_unit), unit->name, name_of(time_.module_unit));
    }
    return times;
  }

  std::vector<double> read_dates(const CsvFile& file, std::vector<Stamp> stamps,
                                 const Groups& groups) {
    const auto place = [&](size_t row) { return file.place(row); };
    file.place().require(
        time_.counted() != TimeUnit::Unset,
        "has dates, so time.unit must say what t counts: seconds, minutes, hours or days");
    if (!stamps[0].offset) {
      const auto& zone = data_.zone ? data_.zone : time_.zone;
      for (const auto& [key, rows] : groups)
        zone ? localise(stamps, rows, *zone, place) : refuse_clock_change(stamps, rows, place);
    }
    const auto first = std::ranges::min(stamps, {}, &Stamp::since_epoch);
    file.place(0).require(!first_ || first_->offset.has_value() == first.offset.has_value(),
                          "only some files name an offset from UTC; set time.zone for the others");
    if (!first_ || first.since_epoch() < first_->since_epoch()) first_ = first;
    std::vector<double> times;
    times.reserve(stamps.size());
    for (const auto& stamp : stamps)
      times.push_back(static_cast<double>(stamp.since_epoch().count()));
    return times;
  }

  void append(const CsvFile& file, const std::string& source, const std::string& column, Node& node,
              const std::vector<size_t>& rows, const std::vector<double>& times) {
    if (const auto& earlier = node.columns[column].times;
        kind_ == TimeKind::Elapsed && !earlier.empty()) {
      file.place(rows[0]).require(
          times[rows.front()] >= earlier.back() || times[rows.back()] <= earlier.front(),
          "its times overlap those of another file. If each file is a test, set data.node: "
          "\"{{file}}\"; if each is a day, name the date's column too, as in data.time: [Date, "
          "Hour]");
    }
    const auto& header = data_.value.empty() ? source : data_.value;
    missing_[column] +=
        add_samples({file, header, source, file.decimal_mark(header, data_.decimal), rows, times,
                     first_.has_value(), columns_.at(column).is_input, time_.zone || data_.zone},
                    node.columns[column]);
  }

  void count_missing() {
    const auto keys = std::views::keys(missing_);
    const std::vector<std::string> columns(keys.begin(), keys.end());
    for (const auto& group : group_columns(columns)) {
      auto& count = dropped_[fmt::format("cell(s) of the {} '{}' hold no value",
                                         group.is_long() ? "vector" : "column", group.name)];
      for (const auto column : group.columns) count += missing_.at(columns[column]);
    }
  }

  void check_sources() {
    for (const auto& [source, targets] : sources_) {
      if (!found_.contains(source) && !columns_.at(targets[0].first).is_optional)
        data_.source().fail("no {} is called '{}'; {}", data_.value.empty() ? "column" : "sensor",
                            source, suggest(source, {offered_.begin(), offered_.end()}));
    }
    for (const auto& [column, wanted] : columns_) {
      size_t count = 0;
      for (auto& node : records_.nodes) count += node.columns[column].times.size();
      data_.source().require(count > 0 || wanted.is_optional, "the column '{}' has no numbers",
                             column);
    }
  }

  void start_clock() {
    if (!first_) return;
    const auto offset =
        time_.origin && time_.origin->offset ? time_.origin->offset : first_->offset;
    if (!zone_ && data_.zone) zone_ = data_.zone;
    if (!zone_ && offset && first_->offset) zone_.emplace(*offset);
    const auto shown = zone_ ? zone_->at(first_->since_epoch()) : *first_;
    const auto& clock = records_.clock.emplace(
        make_clock(time_.origin.value_or(Stamp{std::chrono::floor<std::chrono::days>(shown.local)}),
                   time_.counted(), zone_));
    for (auto& node : records_.nodes) {
      for (auto& [name, series] : node.columns) {
        for (auto& time : series.times)
          time = clock.time(std::chrono::microseconds(static_cast<int64_t>(time)));
      }
    }
  }

  const DataOptions& data_;
  const TimeOptions& time_;
  const std::map<std::string, WantedColumn>& columns_;
  /// For each header or sensor, the columns and nodes that it fills.
  std::map<std::string, std::vector<std::pair<std::string, size_t>>> sources_;
  /// By the sensor's name in lower case. In a wide layout, all are under the empty name.
  std::map<std::string, std::vector<std::string>> sources_of_sensor_;
  std::map<std::string, size_t> missing_;
  std::set<std::string> found_;
  std::set<std::string> offered_;
  std::map<std::string, size_t> node_numbers_;
  std::vector<size_t> rows_of_nodes_;
  std::vector<Place> first_rows_;
  std::map<std::string, size_t> dropped_;
  std::optional<TimeKind> kind_;
  std::optional<Stamp> first_;
  std::optional<Zone> zone_;
  Records records_;
};

}  // namespace

Records read_tables(const DataOptions& data, const TimeOptions& time,
                    const std::map<std::string, WantedColumn>& columns) {
  return TableReader(data, time, columns).read();
}

}  // namespace odeon
