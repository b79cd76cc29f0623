#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/data/clock.h"
#include "odeon/core/data/csv.h"
#include "odeon/core/system/system_options.h"

namespace odeon {

/// A time: a number, or a date where the data have dates.
struct Instant {
  Instant(double time = 0) : number(time) {}  // NOLINT(google-explicit-constructor)
  double number;
  std::optional<Stamp> stamp;
  Place place;
};

struct TimeOptions {
  std::optional<Instant> start;  ///< The start of the data, or 0.
  std::optional<Instant> end;    ///< Of training; the end of the data by default.
  std::optional<Instant>
      forecast;                  ///< Results go on to this time, and data after `end` are held out.
  std::optional<double> output;  ///< The spacing of results. By default, the times of the data.
  std::vector<double> output_times;
  TimeUnit unit = TimeUnit::Unset;
  std::optional<Zone> zone;  ///< Of the calendar and of days. By default, the first stamp's offset.
  std::optional<Stamp> origin;  ///< Midnight before the first stamp by default.
  Place place;
  TimeUnit module_unit =
      TimeUnit::Unset;  ///< A Problem sets it, if the module counts t in a unit of its own.

  TimeUnit counted() const { return unit == TimeUnit::Unset ? module_unit : unit; }
};

enum class Transform : uint8_t { None, Log };

/// How the size of a measurement's error depends on the value.
enum class Noise : uint8_t {
  Auto,  ///< Constant, unless the residuals clearly grow with the signal.
  Constant,
  Proportional,
};

/// A state or an output that was measured.
struct Observed {
  std::string name;
  std::string column;
  double scale = 1;
  std::optional<double>
      sigma;  ///< The size of its errors, after the transform. Its spread by default.
  Transform transform = Transform::None;
  Place place;
  bool pooled = false;  ///< One of a whole vector's elements, which share their default sigma.
  Noise noise = Noise::Auto;
};

/// Makes observations by solving the physics, with some bindings replaced.
struct SimulatedData {
  SystemOptions physics;
  std::optional<int64_t> samples;  ///< Evenly spaced. By default, the times of the results.
  double noise = 0;                ///< The standard deviation of what is added to training data.
  int64_t seed = 0;
  std::optional<double> step;  ///< Solve with rk4 at this step, instead of with the run's solver.
};

struct EpisodeOptions {
  std::optional<double>
      length;         ///< Cuts the record at multiples of this, on the local clock for whole days.
  double offset = 0;  ///< Added to those multiples.
  std::vector<Instant> at;        ///< Cuts it at these times.
  std::optional<double> max_gap;  ///< The longest hole in an input that is bridged.
};

/// Gives episodes their roles from a file that lists their starts, by date, or by their node.
struct SplitOptions {
  std::filesystem::path file;
  std::string time;
  std::string column;
  std::string time_format;
  std::optional<Instant> validation;  ///< From this time on.
  std::optional<Instant> test;
  std::vector<std::string> validation_nodes;  ///< Whole nodes, by name.
  std::vector<std::string> test_nodes;
  Place place;
};

/// A column that is made from those of the files, or from earlier ones of its kind.
struct DerivedColumn {
  std::string name;
  std::string column;  ///< Its source, unless it has a formula.
  std::optional<Formula> expr;
  double scale = 1;
  bool counter = false;  ///< The source counts up, and this is its rate.
  std::optional<double>
      repeat;        ///< Unchanged values were left out, and are put back at this spacing.
  double shift = 0;  ///< Added to its times.
  Place place;
};

struct DataOptions {
  std::vector<std::filesystem::path> files;  ///< Each has some of the times, nodes or columns.
  std::string time;                          ///< The column of times.
  std::optional<double> spacing;             ///< Of the rows, if there is no such column.
  std::string time_format;
  std::optional<Zone> zone;  ///< Of stamps without an offset, if not the model's own.
  DecimalMark decimal = DecimalMark::Auto;
  std::string node;  ///< The column that names each row's node, or `{file}`.
  std::vector<std::string>
      nodes;  ///< Those to read. Without `node`, each stands for `{node}` in column names.
  /// In a long layout, the column of values. Each belongs to the row's `sensor`, or else to its
  /// file's name.
  std::string value;
  std::string sensor;
  std::vector<DerivedColumn> columns;
  std::vector<Observed> observe;
  bool may_lack_observations = false;  ///< As the inputs of a forecast do.
  bool check = true;                   ///< Lets the physics refuse data that are implausible.
  EpisodeOptions episodes;
  std::optional<SplitOptions> split;
  std::optional<SimulatedData> simulate;
  Place place;

  /// The column of times of day, if `time` holds only the dates.
  std::string time_of_day;
  std::optional<double>
      seconds_in_number;           ///< The unit of times that are numbers, if not that of t.
  std::string encoding = "UTF-8";  ///< Of the files and of a split's, by a name that iconv knows.

  bool has_node_per_file() const { return node == "{file}"; }
  /// The files, for a message.
  Place source() const;
};

void read_options(const Setting& block, TimeOptions& options);
/// `physics` is what `simulate` starts from.
void read_options(const Setting& block, const SystemOptions& physics, DataOptions& options);
void validate(const TimeOptions& time, const DataOptions& data);

}  // namespace odeon
