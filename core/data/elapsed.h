#pragma once

#include "odeon/core/data/stamps.h"

namespace odeon {

/// Whether a column holds times without a date. `format` says so if it is given, and else the
/// first cell.
bool is_elapsed(std::string_view first_cell, const std::string& format);

/// Reads times such as `36:00:00.5`, `1.12:00:00` or `1d 12:00:00`, in seconds. In a `format`, `%d`
/// counts days, and the first field may be of any size. `12:30` needs one, as it may be hours or
/// minutes.
std::vector<double> parse_elapsed(std::span<const std::string_view> cells,
                                  const std::string& format, const PlaceOfRow& place);

/// Throws where the `rows` of one series go back in time, unless they do so throughout. A clock
/// that passes midnight and a timer that restarts look like that, and sorting would mix their rows.
void refuse_restart(std::span<const std::string_view> cells, std::span<const double> times,
                    std::span<const size_t> rows, const PlaceOfRow& place);

}  // namespace odeon
