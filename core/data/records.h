#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "odeon/core/data/data_options.h"
#include "odeon/core/data/episodes.h"

namespace odeon {

enum class Role : uint8_t { Train, Validation, Test };

inline const std::vector<std::string> kRoleNames{"train", "validation", "test"};
inline const std::string& name_of(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

/// What a data file holds, on the model's time axis.
struct Records {
  std::vector<Node> nodes;
  std::optional<Clock> clock;  ///< If the file has dates.
  size_t rows = 0;
  std::vector<std::string> notes;

  double time(const Instant& instant) const;
  /// A time for messages: a date if there are dates.
  std::string text(double time) const;
};

/// Sorts each node's rows by time and merges rows that repeat exactly. Different values at one time
/// are an error for inputs, and for all columns if the times are dates, as after a clock change.
Records read_records(const DataOptions& data, const TimeOptions& time,
                     const std::vector<std::string>& input_columns,
                     const std::vector<std::string>& observed_columns);

/// The roles in a split file, by the start of the episode.
std::map<double, Role> read_split(const SplitOptions& split, const Records& records);

}  // namespace odeon
