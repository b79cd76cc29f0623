#include "odeon/core/compile/eager/placement.h"
#include "odeon/core/compile/runner.h"

namespace odeon {

Tensor any_column(const Tensor& truths) {
  if (truths.size(1) == 0) return truths.new_zeros({truths.size(0), 1});
  return truths.size(1) == 1 ? truths : truths.to(at::kDouble).amax(1, true) != 0;
}

namespace compile {
namespace {

class EagerControl final : public Control {
 public:
  EagerControl(const Program& program, const ProgramInputs& inputs)
      : tables_(inputs.tables),
        doubles_(inputs.fixed.options()),
        all_rows_(at::arange(inputs.fixed.size(0), doubles_.dtype(at::kLong))),
        running_(at::ones({inputs.fixed.size(0), 1}, doubles_.dtype(at::kBool))) {
    for (const auto columns : program.log_columns)
      logs_.push_back({{at::empty({0, columns}, doubles_)}, {all_rows_.narrow(0, 0, 0)}});
  }

  void when(const Tensor& condition, const Body& body) override {
    const std::pair outer(running_, all_run_);
    const auto cells = cells_.size();
    if (narrow_to(condition)) body();
    cells_.resize(cells);
    std::tie(running_, all_run_) = outer;
  }

  void repeat(const Condition& condition, const Body& body) override {
    const std::pair outer(running_, all_run_);
    const auto cells = cells_.size();
    for (; narrow_to(condition()); cells_.resize(cells)) body();
    cells_.resize(cells);
    std::tie(running_, all_run_) = outer;
  }

  Tensor look_up(size_t table, const Tensor& row) override {
    const auto known = all_run_ ? row : at::where(running_, row, 0);
    return tables_[table].index_select(0, known.detach().to(at::kLong).flatten());
  }

  void append(size_t log, const Tensor& values) override {
    const auto rows = all_run_ ? all_rows_ : running_.flatten().nonzero().flatten();
    logs_[log].entries.push_back(values.detach().to(at::kDouble).index_select(0, rows));
    logs_[log].rows.push_back(rows);
  }

  std::vector<Log> logs() const {
    std::vector<Log> sorted;
    for (const auto& [entries, rows] : logs_) {
      const auto [owners, order] = at::cat(rows).sort(/*stable=*/true, 0, false);
      const auto bounds = at::arange(running_.size(0) + 1, owners.options());
      sorted.push_back({at::cat(entries).index_select(0, order), at::searchsorted(owners, bounds)});
    }
    return sorted;
  }

 protected:
  size_t declare(int64_t columns) override {
    cells_.push_back(at::zeros({running_.size(0), columns}, doubles_));
    return cells_.size() - 1;
  }

  Tensor read(size_t cell) override { return cells_[cell]; }

  void write(size_t cell, const Tensor& value) override {
    cells_[cell] = all_run_ ? value.detach().expand_as(cells_[cell])
                            : at::where(running_, value.detach(), cells_[cell]);
  }

 private:
  struct Appended {
    std::vector<Tensor> entries;
    std::vector<Tensor> rows;
  };

  /// Gives whether any row is left.
  bool narrow_to(const Tensor& condition) {
    running_ = all_run_ ? condition.to(doubles_.device()) : running_ & condition;
    const auto count = running_.count_nonzero().item<int64_t>();
    all_run_ = count == running_.numel();
    return count > 0;
  }

  const std::vector<Tensor>& tables_;
  at::TensorOptions doubles_;
  Tensor all_rows_;
  Tensor running_;
  bool all_run_ = true;
  std::vector<Tensor> cells_;
  std::vector<Appended> logs_;
};

}  // namespace

Runner eager_runner(const Program& program) {
  return [program](const ProgramInputs& inputs) {
    const at::NoGradGuard no_gradients;
    std::optional<Placement> placement;
    if (!inputs.fixed.is_cpu() || !program.signature().is_on_cpu())
      placement.emplace(inputs.fixed.device());
    EagerControl control(program, inputs);
    const auto none = inputs.fixed.narrow(1, 0, 0);
    program.function(control, {none, inputs.fitted, inputs.fixed, none});
    return control.logs();
  };
}

}  // namespace compile
}  // namespace odeon
