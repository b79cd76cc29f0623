#pragma once

#include <memory>

#include "odeon/core/compile/gpu/gpu.h"
#include "odeon/core/compile/layout.h"
#include "odeon/core/compile/recording.h"

namespace odeon::compile {

/// One way of running a Program, for inputs on its own device. Those that build a kernel throw
/// Unsupported if they cannot.
using Runner = std::function<std::vector<Log>(const ProgramInputs&)>;

/// LibTorch, operation by operation: the reference.
Runner eager_runner(const Program& program);
/// Plain numbers, row after row: for a little work without layers, which would not repay compiling.
Runner interpreting_runner(const Program& program, std::shared_ptr<const Recording> recording);
Runner cpu_runner(const Program& program, const Recording& recording, const KernelShape& shape);
/// Empty if the program is too much for one thread.
Runner gpu_runner(const Program& program, const Recording& recording, const Gpu& gpu);

/// Collects a log from rows that finish in order.
class LogBuilder {
 public:
  explicit LogBuilder(int64_t columns) : columns_(columns) {}

  void append(std::span<const double> entries) {
    values_.insert(values_.end(), entries.begin(), entries.end());
  }
  void finish_row() { ends_.push_back(std::ssize(values_) / columns_); }
  /// The rows of all parts, in order.
  static Log join(std::vector<LogBuilder> parts);

 private:
  int64_t columns_;
  std::vector<double> values_;
  std::vector<int64_t> ends_;
};

}  // namespace odeon::compile
