#pragma once

#include <cstdint>
#include <memory>

namespace odeon {

enum class Backend : uint8_t {
  Auto,   ///< Compiled kernels, or eager with a warning where they cannot be had.
  Fused,  ///< Compiled kernels, or an error.
  Eager,
};

/// The arithmetic of kernels. Time, weights, results and eager execution are float64 always.
enum class Precision : uint8_t { Float64, Float32 };

/// What happened while running, shared by all copies of an Execution.
struct ExecutionRecord {
  double compile_seconds = 0;  ///< Tracing, compiling and checking kernels.
  bool fell_back = false;
};

struct Execution {
  Backend backend = Backend::Auto;
  Precision precision = Precision::Float64;
  std::shared_ptr<ExecutionRecord> record = std::make_shared<ExecutionRecord>();

  /// If set, small batches reuse the kernels for this many trajectories instead of compiling their
  /// own.
  int64_t usual_batch = 0;

  bool is_fused() const { return backend != Backend::Eager && !record->fell_back; }
  Execution in(Precision other) const { return {backend, other, record, usual_batch}; }
};

}  // namespace odeon
