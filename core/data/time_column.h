#pragma once

#include "odeon/core/data/clock.h"
#include "odeon/core/data/csv.h"

namespace odeon {

enum class TimeKind : uint8_t { Number, Elapsed, Date };

/// The times of a file's rows, from one column or from a date's and a time's. It must not outlive
/// the file.
class TimeColumn {
 public:
  TimeColumn(const CsvFile& file, std::string column, std::string format,
             const std::string& time_of_day = "");
  TimeColumn(const TimeColumn&) = delete;
  TimeColumn& operator=(const TimeColumn&) = delete;
  ~TimeColumn() = default;

  TimeKind kind() const;
  std::span<const std::string_view> cells() const;
  PlaceOfRow places() const;

  /// Each reads one kind.
  std::vector<double> numbers(DecimalMark mark) const;
  std::vector<double> elapsed(TimeUnit unit) const;
  std::vector<Stamp> dates() const;

 private:
  const CsvFile& file_;
  std::string column_;
  std::string format_;
  std::vector<std::string> joined_;
  std::vector<std::string_view> joined_cells_;
};

}  // namespace odeon
