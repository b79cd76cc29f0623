#include "odeon/core/compile/sparse_lu.h"

#include <suitesparse/klu.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>

namespace odeon {
namespace {

/// A diagonal pivot may be this share of the largest in its column.
constexpr double kLeastPivot = 0.01;
/// Old pivots may let the factors grow by this more than they did when they were chosen.
constexpr double kMostExtraGrowth = 1e3;

}  // namespace

struct SparseLu::Library {
  // KLU's interface has no const.
  explicit Library(const SparsePattern& pattern)
      : starts(const_cast<int*>(pattern.column_starts().data())),
        rows(const_cast<int*>(pattern.rows().data())) {}

  int* starts;
  int* rows;
  klu_common common{};
  klu_symbolic* ordering = nullptr;
  klu_numeric* factors = nullptr;
};

SparseLu::SparseLu(std::shared_ptr<const SparsePattern> pattern)
    : pattern_(std::move(pattern)), klu_(std::make_unique<Library>(*pattern_)) {
  klu_defaults(&klu_->common);
  klu_->common.tol = kLeastPivot;
  klu_->ordering = klu_analyze(pattern_->size(), klu_->starts, klu_->rows, &klu_->common);
  if (klu_->ordering == nullptr) throw std::bad_alloc();
}

SparseLu::~SparseLu() {
  forget();
  klu_free_symbolic(&klu_->ordering, &klu_->common);
}

int SparseLu::structural_rank() const { return klu_->ordering->structural_rank; }

void SparseLu::forget() {
  entries_.clear();
  klu_free_numeric(&klu_->factors, &klu_->common);
}

void SparseLu::factor() {
  auto& [starts, rows, common, ordering, factors] = *klu_;
  const auto growth = [&] {
    klu_rgrowth(starts, rows, entries_.data(), ordering, factors, &common);
    return 1 / common.rgrowth;
  };
  if (factors != nullptr &&
      klu_refactor(starts, rows, entries_.data(), ordering, factors, &common) != 0 &&
      growth() <= kMostExtraGrowth * first_growth_)
    return;
  klu_free_numeric(&factors, &common);
  factors = klu_factor(starts, rows, entries_.data(), ordering, &common);
  if (factors != nullptr) first_growth_ = growth();
}

void SparseLu::solve(const double* entries, double* x, bool transposed) {
  const int size = pattern_->size();
  // A step that is not taken passes back no gradient, whatever its matrix.
  if (std::all_of(x, x + size, [](double value) { return value == 0; })) return;
  if (entries_.empty() ||
      std::memcmp(entries, entries_.data(), entries_.size() * sizeof(double)) != 0) {
    entries_.assign(entries, entries + pattern_->entries());
    factor();
  }
  if (klu_->factors == nullptr) {
    std::fill_n(x, size, NAN);
    return;
  }
  (transposed ? klu_tsolve : klu_solve)(klu_->ordering, klu_->factors, size, 1, x, &klu_->common);
}

}  // namespace odeon
