#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "odeon/core/data/data_options.h"
#include "odeon/core/data/episodes.h"

namespace odeon {

enum class Role : uint8_t { Train, Validation, Test };

inline const std::vector<std::string> kRoleNames{"train", "validation", "test"};
inline const std::string& name_of(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

/// What the data files hold, on the model's time axis.
struct Records {
  std::vector<Node> nodes;
  std::optional<Clock> clock;  ///< If the file has dates.
  std::set<std::string>
      held;  ///< Columns whose values hold until the next, whatever their binding says.
  size_t rows = 0;
  std::vector<std::string> notes;
  /// How the files were read, which holds for a split's file too.
  std::string encoding = "UTF-8";
  TimeUnit unit = TimeUnit::Unset;

  double time(const Instant& instant) const;
  /// A time for messages: a date if there are dates.
  std::string text(double time) const;
};

/// Reads these columns, or what `data.columns` makes them from. An observed column that the data
/// may lack, and do, is left out.
Records read_records(const DataOptions& data, const TimeOptions& time,
                     const std::vector<std::string>& input_columns,
                     const std::vector<std::string>& observed_columns);

/// The roles in a split file, by the start of the episode.
std::map<double, Role> read_split(const SplitOptions& split, const Records& records);

}  // namespace odeon
