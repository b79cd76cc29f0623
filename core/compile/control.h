#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "odeon/core/compile/step.h"

namespace odeon {

class Cell;

/// Branches and loops for tensor code in which each row goes its own way, as if it ran alone.
///
/// Code that is written against this either runs at once on LibTorch, or is recorded and becomes a
/// kernel or a script. Every tensor is `[batch, columns]`, and a condition is `[batch, 1]`. A
/// tensor that is made inside a branch or a loop can leave it only through a Cell.
class Control {
 public:
  using Body = std::function<void()>;
  using Condition = std::function<Tensor()>;

  Control() = default;
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  virtual ~Control() = default;

  Cell cell(const Tensor& initial);

  virtual void when(const Tensor& condition, const Body& body) = 0;
  /// A while-loop. `body` may use the tensors that `condition` made.
  virtual void repeat(const Condition& condition, const Body& body) = 0;

  /// A row of one of the program's tables.
  virtual Tensor look_up(size_t table, const Tensor& row) = 0;
  /// Adds a row to one of the program's logs.
  virtual void append(size_t log, const Tensor& values) = 0;

 protected:
  friend class Cell;
  virtual size_t declare(int64_t columns) = 0;
  virtual Tensor read(size_t cell) = 0;
  virtual void write(size_t cell, const Tensor& value) = 0;
};

/// A variable. It holds float64, with 0 and 1 for truth, and changes only in the rows that run.
class Cell {
 public:
  Cell(Control& control, size_t number) : control_(&control), number_(number) {}

  Tensor operator*() const { return control_->read(number_); }
  Tensor is_set() const { return **this != 0; }
  void set(const Tensor& value) const { control_->write(number_, value.to(at::kDouble)); }
  void set(double value) const { set(at::full_like(**this, value)); }
  void increment() const { set(**this + 1); }

 private:
  Control* control_;
  size_t number_;
};

inline Cell Control::cell(const Tensor& initial) {
  const Cell made(*this, declare(initial.size(1)));
  made.set(initial);
  return made;
}

/// Tensor code with control flow. It reads tables, writes logs, and has no gradients.
struct Program {
  /// The arguments have no carry and no signals.
  std::function<void(Control&, const StepInputs&)> function;
  StepColumns columns;
  std::vector<int64_t> table_columns;
  std::vector<int64_t> log_columns;
  std::vector<Tensor> weights;  ///< As for a Step.
  std::vector<Tensor> buffers;
  Form form = Form::Scalars;
  std::string obstacle;  ///< Why it must not be recorded, such as physics that mixes rows.

  /// A Step without a function, which has the same columns and shared tensors.
  Step signature() const { return {{}, columns, weights, buffers}; }
};

/// What all rows appended to one log, row after row.
struct Log {
  Tensor entries;  ///< Float64 `[entries, columns]`, contiguous.
  Tensor first;    ///< Row n has the entries from `first[n]` up to `first[n + 1]`.

  Log to(at::Device device) const { return {entries.to(device), first.to(device)}; }
  int64_t rows() const { return first.numel() - 1; }

  // For a log on the CPU:
  int64_t begin(int64_t row) const { return first.const_data_ptr<int64_t>()[row]; }
  int64_t count(int64_t row) const { return begin(row + 1) - begin(row); }
  const double* entry(int64_t row, int64_t number = 0) const {
    return entries.const_data_ptr<double>() + (begin(row) + number) * entries.size(1);
  }
};

/// What a program is run on. All are contiguous float64, on one device.
struct ProgramInputs {
  Tensor fitted;
  Tensor fixed;
  std::vector<Tensor> tables;

  ProgramInputs to(at::Device device) const {
    ProgramInputs moved{fitted.to(device), fixed.to(device)};
    for (const auto& table : tables) moved.tables.push_back(table.to(device));
    return moved;
  }
};

/// Whether any column of each row is true, `[batch, 1]`.
Tensor any_column(const Tensor& truths);

}  // namespace odeon
