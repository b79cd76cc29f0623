#pragma once

#include "odeon/physics/grid/case.h"
#include "odeon/physics/grid/record.h"

namespace odeon::grid {

/// The factor on a transformer's impedance, as a function of a winding's ratio or phase shift.
class CorrectionTable {
 public:
  /// From a table's number and points. A factor is complex from version 34, and real before.
  CorrectionTable(const Record& record, int64_t version);

  /// Linear between the points, and constant beyond. As in PSS/E, a table that reaches below 0.5
  /// or above 1.5 is one of degrees.
  Complex factor(double ratio, double degrees) const;

 private:
  std::vector<double> settings_;
  std::vector<Complex> factors_;
};

using CorrectionTables = std::map<int64_t, CorrectionTable>;

}  // namespace odeon::grid
