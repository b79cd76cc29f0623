#pragma once

#include <span>
#include <string>

#include "odeon/core/data/csv.h"
#include "odeon/core/data/episodes.h"

namespace odeon {

/// What one file holds of one node's column.
struct FileColumn {
  const CsvFile& file;
  std::string header;  ///< Of the cells.
  std::string name;    ///< For messages: the header, or in a long layout the sensor.
  DecimalMark mark;
  std::span<const size_t> rows;   ///< The node's, in order of time.
  std::span<const double> times;  ///< Of all the file's rows.
  bool is_dated;
  bool is_input;
  bool has_zone = false;  ///< Of the dates, so that no clock change can repeat one.
};

/// Merges them into the samples of earlier files, and gives the number of cells without a value.
/// Different values at one time are all kept, unless they come from several nodes or from a clock
/// change, which throws InputError. `blank_times` stay in the units of `column.times`.
size_t add_samples(const FileColumn& column, Series& series);

}  // namespace odeon
