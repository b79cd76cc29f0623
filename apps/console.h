#pragma once

#include <optional>
#include <string>
#include <vector>

#include "odeon/apps/run_folder.h"
#include "odeon/core/stopwatch.h"
#include "odeon/core/warnings.h"

namespace odeon {

/// Draws progress on standard error: in place on a terminal, else a line now and then.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { end_line(); }

  void show(const std::string& stage, double share, std::optional<double> loss = {});
  void end_line();

 private:
  bool redraws_ = output().redraws_lines();
  Stopwatch clock_;
  double last_drawn_ = 0;
  std::string stage_;
  std::string line_;  ///< The latest state of the stage, until its line is ended.
};

/// A run's figures as rows of a label and a text, for the terminal and the report.
std::vector<std::pair<std::string, std::string>> summary_rows(const RunSummary& run);

void print_rows(const std::vector<std::pair<std::string, std::string>>& rows);

}  // namespace odeon
