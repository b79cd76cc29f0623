#pragma once

#include <string>

#include "odeon/core/compile/control.h"
#include "odeon/models/export/c/static_data.h"

namespace odeon::c_export {

/// Writes Steps and Programs as C functions for one trajectory. Both throw Unsupported for what
/// cannot be traced.
class FunctionWriter {
 public:
  /// `name(weights, carry, fitted, fixed, signals, work, result)`
  void write(std::string_view name, const Step& step);

  /// Where a program's variables are: on the stack, or in `memory`, which outlasts a run.
  enum class Variables : uint8_t { Local, Kept };
  /// `name(call, weights, fitted, fixed, memory, work)`. It reaches its tables through
  /// `look_up(call, table, row, entry)`, and its logs through `append(call, log, entry)`, where
  /// `append` is a function of this name.
  void write(std::string_view name, const Program& program, Variables variables,
             std::string_view append);

  const std::string& text() const { return text_; }
  const StaticData& data() const { return data_; }
  /// The most numbers that any function needs there.
  int64_t work_size() const { return work_size_; }
  int64_t memory_size() const { return memory_size_; }

 private:
  StaticData data_;
  std::string text_;
  int64_t work_size_ = 0;
  int64_t memory_size_ = 0;
};

}  // namespace odeon::c_export
