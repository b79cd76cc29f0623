#include "odeon/core/compile/sparse_lu.h"

#include <suitesparse/klu.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>
#include <ranges>

namespace odeon {
namespace {

/// A pivot that keeps the factors sparse may be this share of the largest in its column.
constexpr double kLeastPivot = 0.1;
/// Such pivots may let the factors grow by this, and old pivots by this more than they first did.
constexpr double kMostExtraGrowth = 1e3;
constexpr int kWidestTwistedBand = 8;
constexpr int kFewestDenseRows = 24;

/// How far from the diagonal the entries lie, in the order of elimination.
int bandwidth(const SparsePattern& pattern, const klu_symbolic& ordering) {
  std::vector<int> row_turns(pattern.size());
  std::vector<int> column_turns(pattern.size());
  for (int turn = 0; turn < pattern.size(); ++turn)
    row_turns[ordering.P[turn]] = column_turns[ordering.Q[turn]] = turn;
  int widest = 0;
  for (const auto [row, column] : std::views::zip(pattern.rows(), pattern.columns()))
    widest = std::max(widest, std::abs(row_turns[row] - column_turns[column]));
  return widest;
}

std::vector<int> from_both_ends(const int* order, int size) {
  std::vector<int> twisted(size);
  for (int i = 0; i < size; ++i) twisted[i] = order[i % 2 == 0 ? i / 2 : size - 1 - i / 2];
  return twisted;
}

}  // namespace

struct SparseLu::Library {
  explicit Library(const SparsePattern& pattern) : by_column(pattern.columns(), pattern.size()) {
    // KLU means to pivot on the first entry that it meets, and the diagonal is nearly always best.
    const auto is_diagonal = [&](int entry) {
      return pattern.rows()[entry] == pattern.columns()[entry];
    };
    for (const auto [first, end] : std::views::pairwise(by_column.starts))
      std::partition(by_column.items.begin() + first, by_column.items.begin() + end, is_diagonal);
    for (const int entry : by_column.items) rows.push_back(pattern.rows()[entry]);
    entries.resize(rows.size());
  }

  // The matrix as KLU takes it, column after column.
  Buckets by_column;
  std::vector<int> rows;
  std::vector<double> entries;

  klu_common common{};
  klu_symbolic* ordering = nullptr;
  klu_numeric* factors = nullptr;
  klu_symbolic estimates{};  ///< Its numbers, which an ordering that is given lacks.
};

SparseLu::SparseLu(std::shared_ptr<const SparsePattern> pattern)
    : pattern_(std::move(pattern)), klu_(std::make_unique<Library>(*pattern_)) {
  auto& [by_column, rows, entries, common, ordering, factors, estimates] = *klu_;
  const int size = pattern_->size();
  klu_defaults(&common);
  ordering = klu_analyze(size, by_column.starts.data(), rows.data(), &common);
  if (ordering == nullptr) throw std::bad_alloc();
  estimates = *ordering;

  // Along a narrow band, each unknown waits for the one before. From both ends at once, the factors
  // are no larger and the processor overlaps two chains, which makes solves 1.7 times as fast.
  const int band = bandwidth(*pattern_, *ordering);
  if (ordering->nblocks > 1 || band > kWidestTwistedBand || size < 8 * band) return;
  auto row_order = from_both_ends(ordering->P, size);
  auto column_order = from_both_ends(ordering->Q, size);
  klu_free_symbolic(&ordering, &common);
  common.btf = 0;
  ordering = klu_analyze_given(size, by_column.starts.data(), rows.data(), row_order.data(),
                               column_order.data(), &common);
  if (ordering == nullptr) throw std::bad_alloc();
}

SparseLu::~SparseLu() {
  forget();
  klu_free_symbolic(&klu_->ordering, &klu_->common);
}

int SparseLu::structural_rank() const { return klu_->estimates.structural_rank; }

double SparseLu::factor_entries() const {
  return klu_->estimates.lnz + klu_->estimates.unz + klu_->estimates.nzoff;
}

double SparseLu::factor_operations() const { return klu_->estimates.est_flops; }

void SparseLu::forget() {
  entries_.clear();
  klu_free_numeric(&klu_->factors, &klu_->common);
}

bool SparseLu::fills_up() const {
  const double size = pattern_->size();
  return size >= kFewestDenseRows && factor_operations() > size * size * size / 6;
}

void SparseLu::factor() {
  if (fills_up()) {
    dense_.emplace(*pattern_, entries_);
    return;
  }
  auto& [by_column, rows, entries, common, ordering, factors, estimates] = *klu_;
  for (size_t k = 0; k < entries.size(); ++k) entries[k] = entries_[by_column.items[k]];
  int* starts = by_column.starts.data();
  const auto growth = [&] {
    klu_rgrowth(starts, rows.data(), entries.data(), ordering, factors, &common);
    return 1 / common.rgrowth;
  };
  if (factors != nullptr &&
      klu_refactor(starts, rows.data(), entries.data(), ordering, factors, &common) != 0 &&
      growth() <= kMostExtraGrowth * first_growth_)
    return;
  for (const double least_pivot : {kLeastPivot, 1.0}) {
    common.tol = least_pivot;
    klu_free_numeric(&factors, &common);
    factors = klu_factor(starts, rows.data(), entries.data(), ordering, &common);
    first_growth_ = factors != nullptr ? growth() : INFINITY;
    if (first_growth_ <= kMostExtraGrowth) return;
  }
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
  if (dense_) {
    dense_->solve(x, transposed);
  } else if (klu_->factors == nullptr) {
    std::fill_n(x, size, NAN);
  } else {
    (transposed ? klu_tsolve : klu_solve)(klu_->ordering, klu_->factors, size, 1, x, &klu_->common);
  }
}

}  // namespace odeon
