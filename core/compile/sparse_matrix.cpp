#include "odeon/core/compile/sparse_matrix.h"

#include <torch/csrc/autograd/custom_function.h>

#include <deque>

#include "odeon/core/compile/sparse_lu.h"
#include "odeon/core/compile/tracer.h"

namespace odeon {

struct SparseMatrix::Factors {
  std::shared_ptr<const SparsePattern> pattern;
  std::deque<SparseLu> of_rows;
};

namespace {

struct SavedFactors : torch::CustomClassHolder {
  SavedFactors(std::shared_ptr<SparseMatrix::Factors> shared, bool is_transposed)
      : factors(std::move(shared)), transposed(is_transposed) {}
  std::shared_ptr<SparseMatrix::Factors> factors;
  bool transposed;
};

struct SparseSolve : torch::autograd::Function<SparseSolve> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& entries,
                        const Tensor& b, const c10::intrusive_ptr<SavedFactors>& saved) {
    auto& [pattern, of_rows] = *saved->factors;
    const auto matrices = to_vector(entries);
    auto solutions = to_vector(b);
    for (int64_t row = 0; row < b.size(0); ++row) {
      if (row == std::ssize(of_rows)) of_rows.emplace_back(pattern);
      of_rows[row].solve(&matrices[row * pattern->entries()], &solutions[row * pattern->size()],
                         saved->transposed);
    }
    auto x = to_tensor(solutions, b.sizes()).to(b.device(), at::kDouble, false, true);
    context->save_for_backward({entries, x});
    context->saved_data["factors"] = c10::IValue::make_capsule(saved);
    return x;
  }

  /// With w = A^-T seed, b gets w and A gets -w x'.
  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& seeds) {
    const auto saved = c10::static_intrusive_pointer_cast<SavedFactors>(
        context->saved_data["factors"].toCapsule());
    const auto inputs = context->get_saved_variables();
    const auto w = apply(inputs[0], seeds[0],
                         c10::make_intrusive<SavedFactors>(saved->factors, !saved->transposed));
    const auto& pattern = *saved->factors->pattern;
    auto equations = to_indices_of(pattern.rows()).to(w.device());
    auto unknowns = to_indices_of(pattern.columns()).to(w.device());
    if (saved->transposed) std::swap(equations, unknowns);
    return {-w.index_select(1, equations) * inputs[1].index_select(1, unknowns), w, Tensor()};
  }
};

}  // namespace

SparseMatrix::SparseMatrix(std::shared_ptr<const SparsePattern> pattern, Tensor entries)
    : factors_(std::make_shared<Factors>(std::move(pattern))), entries_(std::move(entries)) {}

Tensor SparseMatrix::solve(const Tensor& b) const {
  if (auto* tracer = compile::Tracer::active())
    return tracer->solve(factors_->pattern, entries_, b);
  return SparseSolve::apply(entries_, b, c10::make_intrusive<SavedFactors>(factors_, false));
}

}  // namespace odeon
