#include "odeon/core/data/shared_stamps.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace odeon {
namespace {

constexpr double kMicrosecondsPerHour = 3.6e9;
/// Fewer rows than this may zigzag by chance.
constexpr size_t kFewestRowsToZigzag = 30;
/// Rows that differ by this share of the largest value are the same but for noise.
constexpr double kNoiseShare = 0.02;

/// The samples from `first` up to `end` have one time.
struct SharedStamp {
  size_t first;
  size_t end;
};

/// How a column's rows are grouped by their times.
struct StampPattern {
  explicit StampPattern(const Series& samples) {
    const auto& values = samples.values;
    for (size_t first = 0, end = 0; first < values.size(); first = end) {
      end = samples.next_time(first);
      ++stamps;
      most_rows = std::max(most_rows, end - first);
      shared += end - first > 1 ? 1 : 0;
      double change = 0;
      for (auto i = first + 1; i < end; ++i) change += std::abs(values[i] - values[i - 1]);
      if (change > 0) conflicts.push_back({first, end});
      step_within += change;
      if (first > 0) step_across += std::abs(values[first] - values[first - 1]);
    }
    step_within /= static_cast<double>(std::max<size_t>(values.size() - stamps, 1));
    step_across /= static_cast<double>(std::max<size_t>(stamps, 2) - 1);
  }

  size_t stamps = 0;
  size_t shared = 0;  ///< The stamps with more than one row.
  size_t most_rows = 0;
  std::vector<SharedStamp> conflicts;  ///< The stamps whose rows differ.
  double step_within = 0;              ///< The mean change between the rows of one stamp.
  double step_across = 0;              ///< The same from a stamp's last row to the next row.
};

/// The mean change over `lag` rows.
double mean_change(const std::vector<double>& values, size_t lag) {
  if (values.size() <= lag) return NAN;
  double sum = 0;
  for (auto i = lag; i < values.size(); ++i) sum += std::abs(values[i] - values[i - lag]);
  return sum / static_cast<double>(values.size() - lag);
}

/// Whether an hourly log has a row twice in the small hours of a Sunday in spring or autumn.
bool is_repeated_hour(const Series& samples, const SharedStamp& stamp) {
  namespace chrono = std::chrono;
  const auto& times = samples.times;
  const double time = times[stamp.first];
  const bool is_hourly =
      std::fmod(time, kMicrosecondsPerHour) == 0 &&
      (stamp.first == 0 || time - times[stamp.first - 1] >= kMicrosecondsPerHour) &&
      (stamp.end == times.size() || times[stamp.end] - time >= kMicrosecondsPerHour);
  const chrono::sys_time<chrono::hours> hour(
      chrono::hours(std::llround(time / kMicrosecondsPerHour)));
  const auto day = chrono::floor<chrono::days>(hour);
  const unsigned month{chrono::year_month_day(day).month()};
  return is_hourly && chrono::weekday(day) == chrono::Sunday && (hour - day).count() <= 3 &&
         (month == 3 || month == 4 || (month >= 9 && month <= 11));
}

/// The first of the stamps whose rows have rows of other times between them, or null.
const SharedStamp* first_scattered(const FileColumn& column, std::span<const size_t> rows,
                                   const std::vector<SharedStamp>& stamps) {
  std::vector<size_t> in_file(column.rows.begin(), column.rows.end());
  std::ranges::sort(in_file);
  for (const auto& stamp : stamps) {
    const auto [low, high] = std::minmax(rows[stamp.first], rows[stamp.end - 1]);
    const bool is_scattered =
        std::any_of(std::ranges::lower_bound(in_file, low), std::ranges::lower_bound(in_file, high),
                    [&](size_t row) { return column.times[row] != column.times[low]; });
    if (is_scattered) return &stamp;
  }
  return nullptr;
}

/// Whether the rows are only the corners of a profile, such as a staircase.
bool lists_corners(const Series& samples, const StampPattern& pattern) {
  // Nodes that take turns would share the first time too.
  const bool has_pairs_after_start =
      samples.next_time(0) == 1 && pattern.most_rows == 2 && pattern.shared + 2 >= pattern.stamps;
  return pattern.stamps == 1 || has_pairs_after_start ||
         pattern.step_across < 0.25 * pattern.step_within;
}

/// Rows of several nodes take turns, so each is closer to one further on than to the next.
bool zigzags(const Series& samples, const StampPattern& pattern) {
  const double to_next = mean_change(samples.values, 1);
  return mean_change(samples.values, 2) < 0.75 * to_next ||
         mean_change(samples.values, pattern.most_rows) < 0.75 * to_next;
}

/// Whether the values move within a stamp as they do between stamps, or hardly at all.
bool has_coarse_stamps(const Series& samples, const StampPattern& pattern) {
  const auto& values = samples.values;
  const auto [low, high] = std::ranges::minmax(values);
  const bool is_noise = pattern.step_within <= kNoiseShare * std::max(-low, high);
  const bool is_smooth = mean_change(values, pattern.most_rows) > 1.3 * mean_change(values, 1) &&
                         pattern.step_across < 2 * pattern.step_within;
  // Two rows at every time are far more often two nodes.
  const bool has_only_pairs = pattern.most_rows == 2 && pattern.shared == pattern.stamps;
  return !has_only_pairs && (is_noise || is_smooth);
}

}  // namespace

bool check_shared_stamps(const FileColumn& column, const Series& samples,
                         std::span<const size_t> rows) {
  const StampPattern pattern(samples);
  const auto& conflicts = pattern.conflicts;
  if (conflicts.empty()) return false;
  const auto* scattered = first_scattered(column, rows, conflicts);
  const auto& blamed = scattered != nullptr ? *scattered : conflicts.front();
  const auto refuse = [&](std::string_view cause) {
    column.file.place(rows[blamed.first + 1])
        .fail("'{}' has a second, different value at this time, {}", column.name, cause);
  };

  const double first_time = samples.times[conflicts.front().first];
  const bool repeats_one_hour =
      scattered != nullptr &&
      samples.times[conflicts.back().first] - first_time < kMicrosecondsPerHour &&
      samples.times.back() - samples.times.front() > kMicrosecondsPerHour &&
      2 * pattern.shared <= pattern.stamps;
  const auto is_hour = [&](const SharedStamp& stamp) { return is_repeated_hour(samples, stamp); };
  if (column.is_dated && !column.has_zone &&
      (repeats_one_hour || std::ranges::all_of(conflicts, is_hour)))
    refuse("as when a clock change repeats an hour; set time.zone to a zone such as Europe/Madrid");
  if (scattered != nullptr)
    refuse(
        "and rows of other times lie between the two. If the file holds several nodes, such as "
        "tests that each start their time anew, set data.node to the column that names them");

  if (lists_corners(samples, pattern)) return true;
  const bool most_are_shared = 2 * pattern.shared > pattern.stamps;
  if ((most_are_shared || rows.size() >= kFewestRowsToZigzag) && zigzags(samples, pattern))
    refuse(
        "and its rows take turns like those of several nodes; set data.node to the column that "
        "names them");
  if (most_are_shared && !has_coarse_stamps(samples, pattern))
    refuse(
        "and most times have several rows. If those belong to several nodes, set data.node to the "
        "column that names them; if they follow each other evenly, give data.spacing in place of "
        "data.time");
  return true;
}

}  // namespace odeon
