#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "odeon/core/compile/arrays/array_writer.h"
#include "odeon/core/compile/cpu/abi.h"
#include "odeon/core/compile/layout.h"
#include "odeon/core/compile/recording.h"
#include "odeon/core/compile/schedule.h"
#include "odeon/core/compile/sparse_lu.h"

namespace odeon::compile {

/// A compiled and loaded kernel.
struct Kernel {
  /// `recording` is that of a program, or null for a step.
  Kernel(const Trace& trace, const StepColumns& columns, const KernelShape& shape,
         const Recording* recording = nullptr);

  int64_t real_bytes() const { return layout.shape.single_precision ? 4 : 8; }
  int64_t column_bytes() const { return layout.lanes * real_bytes(); }
  int64_t state_bytes() const { return layout.state_columns * column_bytes(); }
  int64_t table_bytes() const { return plan.table_columns() * column_bytes(); }

  /// All that a tile holds for one step.
  int64_t step_bytes() const {
    return tape_bytes + state_bytes() + table_bytes() + 8 * plan.columns.signals * layout.lanes;
  }

  using Entry = void (*)(const OdeonTile*);
  KernelPlan plan;
  KernelLayout layout;
  ArrayData arrays;
  std::shared_ptr<void> library;
  Entry prepare_fixed;
  Entry prepare_steps;
  Entry prepare_alike;
  Entry forward;
  Entry reverse;
  Entry tangent;
  void (*run_program)(const OdeonProgram*);
  int64_t tape_bytes;
};

/// A kernel of arrays reads whole vectors, and so up to this far past the end of what it is given.
constexpr int64_t kOverreadBytes = 64;

/// Memory aligned for any vector. Copies share it.
class Memory {
 public:
  Memory() = default;
  explicit Memory(int64_t bytes, bool zeroed = true);
  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  bool is_shared() const { return data_.use_count() > 1; }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t size_ = 0;
};

/// An array in a kernel's precision.
class Reals {
 public:
  Reals(const Kernel& kernel, void* data)
      : data_(data), single_(kernel.layout.shape.single_precision) {}
  double operator[](int64_t i) const {
    return single_ ? static_cast<float*>(data_)[i] : static_cast<double*>(data_)[i];
  }
  void set(int64_t i, double value) const {
    if (single_) {
      static_cast<float*>(data_)[i] = static_cast<float>(value);
    } else {
      static_cast<double*>(data_)[i] = value;
    }
  }

 private:
  void* data_;
  bool single_;
};

/// The inputs of one call, which all its tiles share.
struct Batch {
  Batch(std::shared_ptr<const Kernel> loaded, const Step& step, const Tensor& fitted_rows,
        const Tensor& fixed_rows);

  int64_t tiles() const {
    return (fixed.size(0) + kernel->layout.shape.rows - 1) / kernel->layout.shape.rows;
  }
  /// The most steps that any row of a tile takes.
  int64_t steps(const Schedule& schedule, int64_t tile) const;
  /// How many runs of tiles `in_parallel` makes. It depends only on sizes and the thread count.
  int64_t chunks() const;
  void in_parallel(
      const std::function<void(int64_t chunk, int64_t first_tile, int64_t end_tile)>& work) const;

  std::shared_ptr<const Kernel> kernel;
  Tensor fitted;
  Tensor fixed;
  int64_t weight_count;
  std::vector<double> shared;  ///< Weights, then buffers.
  Memory weights;
};

/// One thread's scratch memory, holding one tile at a time for up to `capacity` steps.
/// A last tile that is not full repeats its last trajectory.
class Tile {
 public:
  Tile(const Batch& batch, int64_t capacity);

  void select(int64_t number);
  int64_t first_trajectory() const { return first_; }
  /// The rows that hold a trajectory of their own.
  int64_t rows() const { return rows_; }

  /// Fills the first row of `abi.states` from `[trajectories, carry columns]`.
  void load_carry(const Tensor& initial) const;
  /// Whether the table of the selected tile is that of the tile for which this was last asked.
  bool repeats_table(const Schedule& schedule);
  /// Fills `abi.table` for `abi.steps` steps from `first` on.
  void tabulate(const Schedule& schedule, int64_t first);
  void set_signals(int64_t lane, const double* signals, int64_t steps) const;

  /// Calls `visit(row, result, step)` for the results that follow steps `from` to `to`, inclusive.
  template <class Visit>
  void for_results(const Schedule& schedule, int64_t from, int64_t to, Visit visit) const {
    for (int64_t row = 0; row < rows_; ++row) {
      const auto steps = schedule.results_of(first_ + row);
      for (auto at = std::ranges::lower_bound(steps, from); at != steps.end() && *at <= to; ++at) {
        visit(row, schedule.first_result[first_ + row] + (at - steps.begin()), int64_t{*at});
      }
    }
  }

  /// The position of a value in an array like `abi.states`.
  int64_t at(int64_t step, int64_t column, int64_t row) const {
    return (step * kernel_.layout.state_columns + column) * kernel_.layout.lanes + row;
  }

  OdeonTile abi{};

 private:
  int64_t trajectory(int64_t lane) const { return first_ + std::min(lane, rows_ - 1); }

  /// For rows with one and the same table: the lanes compute different steps of it, from
  /// `signals_`.
  void tabulate_once();

  const Batch& batch_;
  const Kernel& kernel_;
  int64_t first_ = 0;
  int64_t rows_ = 0;
  bool is_alike_ = false;  ///< All rows have the same fixed values, as far as the table goes.
  std::vector<double> signals_;
  std::vector<double> table_key_;
  Memory raw_fixed_, raw_signals_, fixed_, table_, fitted_, states_;
  std::deque<SparseLu> solvers_;
};

}  // namespace odeon::compile
