#pragma once

#include "odeon/core/data/records.h"

namespace odeon {

/// A column of the files that something reads.
struct WantedColumn {
  bool is_input = false;  ///< It cannot have two values at one time.
  bool is_optional = false;
};

/// Joins the files, in any layout, into series by node and column, each in order of time. Rows that
/// repeat exactly are merged. Different values at one time are an error for inputs, and for all
/// columns if the times are dates.
Records read_tables(const DataOptions& data, const TimeOptions& time,
                    const std::map<std::string, WantedColumn>& columns);

}  // namespace odeon
