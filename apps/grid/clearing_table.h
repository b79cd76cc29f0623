#pragma once

#include <filesystem>
#include <fstream>

#include "odeon/apps/grid/screen.h"

namespace odeon::grid {

std::string_view name_of(Clearing::Status status);

/// cct.csv. It grows by a row for each result, and is ranked in the end.
class ClearingTable {
 public:
  /// Keeps the whole rows of a file that is there. `screen` must outlive this.
  ClearingTable(const Screen& screen, std::filesystem::path file);

  bool has(size_t disturbance) const { return known_.contains(screen_.entries[disturbance].cells); }
  const Clearing& operator[](size_t disturbance) const {
    return known_.at(screen_.entries[disturbance].cells);
  }
  void add(size_t disturbance, const Clearing& clearing);
  /// Writes the ranking, and gives the disturbances in its order.
  std::vector<size_t> rank();

 private:
  std::string row(size_t disturbance) const;
  void write(const std::vector<size_t>& disturbances) const;

  const Screen& screen_;
  std::filesystem::path file_;
  std::map<std::string, Clearing> known_;
  std::ofstream appended_;
};

}  // namespace odeon::grid
