// Matrix products and sums across lanes, in registers. Expects vectors.inc.

/// How `multiply` walks its operands, in elements.
struct Strides {
  int a_row, a_inner;  ///< Of the left factor, whose elements are broadcast.
  int row;             ///< Of the right factor and the result.
  int start_row;       ///< Of what the product is added to.
};

/// c = start + a b, for a part of c that fits in registers.
template <int Rows, int Vectors, int Inner, Strides S>
ODEON_INLINE void multiply_part(Real* c, const Real* start, const Real* a, const Real* b) {
  constexpr int kSums = Rows * Vectors;
  // Few sums would each wait for their own last addition, so the terms are dealt among several.
  constexpr int kChains = Inner < 8 || kSums > 4 ? 1 : (kSums > 2 ? 2 : 4);
  Vector sum[kChains][kSums];
  const auto term = [&](int k, int i) __attribute__((always_inline)) {
    return a[i / Vectors * S.a_row + k * S.a_inner] *
           reinterpret_cast<const Vector*>(b + k * S.row)[i % Vectors];
  };
#pragma GCC unroll 64
  for (int j = 0; j < kChains * kSums; ++j) {
    const int i = j % kSums;
    sum[j / kSums][i] = term(j / kSums, i);
    if (j < kSums)
      sum[0][i] += reinterpret_cast<const Vector*>(start + i / Vectors * S.start_row)[i % Vectors];
  }
#pragma GCC unroll 3
  for (int k = kChains; k < Inner; k += kChains) {
#pragma GCC unroll 64
    for (int j = 0; j < kChains * kSums; ++j) {
      if (Inner % kChains == 0 || k + j / kSums < Inner)
        sum[j / kSums][j % kSums] += term(k + j / kSums, j % kSums);
    }
  }
#pragma GCC unroll 64
  for (int i = 0; i < kSums; ++i) {
    if constexpr (kChains == 4) sum[1][i] += sum[2][i] + sum[3][i];
    if constexpr (kChains > 1) sum[0][i] += sum[1][i];
    reinterpret_cast<Vector*>(c + i / Vectors * S.row)[i % Vectors] = sum[0][i];
  }
}

template <int Rows, int Vectors, int Inner, Strides S>
ODEON_INLINE void multiply(Real* c, const Real* start, const Real* a, const Real* b) {
  constexpr int kMostVectors = ODEON_VECTOR_BYTES == 64 || Rows < 3 ? 4 : (Vectors == 4 ? 2 : 3);
  constexpr int kPartVectors = Vectors < kMostVectors ? Vectors : kMostVectors;
  constexpr int kMostRows = kPartVectors > 1 ? 4 : (ODEON_VECTOR_BYTES == 64 ? 16 : 8);
  constexpr int kPartRows = Rows < kMostRows ? Rows : kMostRows;
  constexpr int kDone = Vectors / kPartVectors * kPartVectors * kWidth;
#pragma GCC unroll 1
  for (int j = 0; j < kDone; j += kPartVectors * kWidth) {
    int i = 0;
#pragma GCC unroll 1
    for (; i + kPartRows <= Rows; i += kPartRows) {
      multiply_part<kPartRows, kPartVectors, Inner, S>(
          c + i * S.row + j, start + i * S.start_row + j, a + i * S.a_row, b + j);
    }
    if constexpr (Rows % kPartRows != 0) {
      multiply_part<Rows % kPartRows, kPartVectors, Inner, S>(
          c + i * S.row + j, start + i * S.start_row + j, a + i * S.a_row, b + j);
    }
  }
  if constexpr (Vectors % kPartVectors != 0) {
    multiply<Rows, Vectors % kPartVectors, Inner, S>(c + kDone, start + kDone, a, b + kDone);
  }
}

template <int... I>
struct LaneList {};
template <int Count, int... I>
constexpr auto lane_list() {
  if constexpr (Count == 0) {
    return LaneList<I...>{};
  } else {
    return lane_list<Count - 1, Count - 1, I...>();
  }
}

/// Adds lanes that are `Gap` apart: those of `a` where that bit of the lane is clear, else of `b`.
template <int Gap, int... I>
ODEON_INLINE Vector add_pairs(Vector a, Vector b, LaneList<I...>) {
  const Vector kept = __builtin_shufflevector(a, b, ((I & Gap) ? I + kWidth : I)...);
  const Vector moved = __builtin_shufflevector(a, b, ((I & Gap) ? I : I + kWidth)...);
  return kept + __builtin_shufflevector(moved, moved, (I ^ Gap)...);
}

/// Lane i of the result is the sum of the lanes of `rows[i]`.
template <int Count, int Span = kWidth>
ODEON_INLINE Vector row_sums(const Vector* rows) {
  if constexpr (Span == 1) {
    return rows[0];
  } else if constexpr (Count <= Span / 2) {
    const Vector half = row_sums<Count, Span / 2>(rows);
    return add_pairs<Span / 2>(half, half, lane_list<kWidth>());
  } else {
    return add_pairs<Span / 2>(row_sums<Span / 2, Span / 2>(rows),
                               row_sums<Count - Span / 2, Span / 2>(rows + Span / 2),
                               lane_list<kWidth>());
  }
}
