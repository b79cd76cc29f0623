#pragma once

#include "odeon/physics/grid/record.h"

namespace odeon::grid {

/// Whether a field is written with a decimal point, as programs write no code or number of a zone.
inline bool is_decimal(const Record& record, size_t i) { return record.text(i).contains('.'); }

/// The version, 30 or 33, whose layout a bus record has. Files up to version 30 often name none,
/// and some name one that they do not follow. A record that is too short to tell gives `otherwise`.
///
///     30: I, NAME, BASKV, IDE, GL,   BL,   AREA,  ZONE, VM, VA, OWNER
///     33: I, NAME, BASKV, IDE, AREA, ZONE, OWNER, VM,   VA, and perhaps four limits
inline int64_t version_of_bus(const Record& bus, int64_t otherwise) {
  bus.place.require(parse_number(bus.text(2, "0")) && parse_number(bus.text(9, "0")),
                    "this is no bus record of RAW versions 30 to 36; the file may be older");
  if (is_decimal(bus, 7) || bus.fields.size() == 13) return 33;
  if (is_decimal(bus, 4) || is_decimal(bus, 5) || bus.fields.size() > 9) return 30;
  return bus.text(8) == "0" ? 33 : otherwise;
}

}  // namespace odeon::grid
