#pragma once

#include "odeon/core/files.h"
#include "odeon/physics/grid/dynamic_model.h"
#include "tests/support.h"

namespace odeon::test {

using grid::Complex;

inline std::string nine_bus(const std::string& extension) {
  return read_file(source_file("examples/grid_nine_bus." + extension));
}

inline std::string replaced(std::string text, const std::string& old, const std::string& by) {
  const auto position = text.find(old);
  if (position == std::string::npos) throw std::logic_error("the text has no '" + old + "'");
  return text.replace(position, old.size(), by);
}

inline grid::Case case_of(const std::string& text, const std::string& name = "case.raw") {
  return grid::read_case(Folder().write(name, text));
}

inline grid::DynamicModel model_of(const std::string& raw, const std::string& dyr,
                                   const grid::ModelOptions& options = {}) {
  const Folder folder;
  return {folder.write("case.raw", raw), folder.write("case.dyr", dyr), options};
}

/// Magnitudes, then angles in radians.
inline std::vector<double> voltages_of(const grid::Case& network) {
  auto flow = solve_power_flow(network);
  flow.magnitudes.insert(flow.magnitudes.end(), flow.angles.begin(), flow.angles.end());
  return flow.magnitudes;
}

/// Equal to within what the power flow's tolerance leaves open.
inline auto is_near(const std::vector<double>& expected) {
  return Pointwise(DoubleNear(1e-9), expected);
}

}  // namespace odeon::test
