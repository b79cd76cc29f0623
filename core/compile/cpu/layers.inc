// Values of a tile, and dense layers on them. Expects vectors.inc, kNarrowest and kRowGradients.

/// N values for each of the tile's rows. A few, as in physics, are vectorised across rows;
/// a hidden layer is vectorised across its units, which fills the vectors even with one row.
template <int N>
struct Block {
  static constexpr bool kWide = N >= kNarrowest;
  static constexpr int kRowStride = kWide ? padded(N) : 1;
  static constexpr int kUnitStride = kWide ? 1 : kLanes;
  static constexpr int kVectors = (kWide ? kRows * padded(N) : N * kLanes) / kWidth;

  Vector v[kVectors];

  ODEON_INLINE Real* data() { return reinterpret_cast<Real*>(v); }
  ODEON_INLINE const Real* data() const { return reinterpret_cast<const Real*>(v); }
};

using Column = Block<1>;
using WeightGradient = Real*;

/// A column in float64, whatever the kernel's precision.
struct RawColumn {
  static constexpr int kVectors = kLanes / kLength<Doubles>;
  Doubles v[kVectors];
};

ODEON_INLINE void store(Column& column, int i, Doubles value) {
  typedef Real Rounded __attribute__((vector_size(kLength<Doubles> * sizeof(Real)), may_alias));
  reinterpret_cast<Rounded*>(column.v)[i] = __builtin_convertvector(value, Rounded);
}

ODEON_INLINE Column constant_column(double value) {
  Column column;
  for (Vector& vector : column.v) vector = splat<Vector>(value);
  return column;
}

/// Copies one value of each row. For a long vector, calls compile much faster than the loops would.
ODEON_INLINE void copy_rows(Real* to, int to_stride, const Real* from, int from_stride) {
  for (int row = 0; row < kRows; ++row) to[row * to_stride] = from[row * from_stride];
}

template <int ToStride, int FromStride>
__attribute__((noinline)) void call_copy_rows(Real* to, const Real* from) {
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row) to[row * ToStride] = from[row * FromStride];
}

template <int N>
ODEON_INLINE void pack(Block<N>& block, int unit, const Column& column) {
  if constexpr (N > 32) {
    call_copy_rows<padded(N), 1>(block.data() + unit, column.data());
  } else if constexpr (Block<N>::kWide) {
    copy_rows(block.data() + unit, padded(N), column.data(), 1);
  } else {
    for (int i = 0; i < Column::kVectors; ++i) block.v[unit * Column::kVectors + i] = column.v[i];
  }
}

template <int N>
ODEON_INLINE Column pick(const Block<N>& block, int unit) {
  Column column{};
  if constexpr (N > 32) {
    call_copy_rows<1, padded(N)>(column.data(), block.data() + unit);
  } else if constexpr (Block<N>::kWide) {
    copy_rows(column.data(), 1, block.data() + unit, padded(N));
  } else {
    for (int i = 0; i < Column::kVectors; ++i) column.v[i] = block.v[unit * Column::kVectors + i];
  }
  return column;
}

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

/// The dot product of `weights` with each row of `x`.
template <int In>
ODEON_INLINE void dot_rows(Vector* y, Real bias, const Real* weights, const Block<In>& x) {
  constexpr int kCount = padded(In) / kWidth;
  Vector lane;
  for (int i = 0; i < kWidth; ++i) lane[i] = Real(i);
  Vector sums[kRows] = {};
#pragma GCC unroll 4
  for (int j = 0; j < kCount; ++j) {
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      Vector units = x.v[row * kCount + j];
      if (In % kWidth != 0 && j == kCount - 1) units = lane < Real(In % kWidth) ? units : Vector{};
      const Vector term = units * reinterpret_cast<const Vector*>(weights)[j];
      sums[row] = j == 0 ? term : sums[row] + term;
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < Column::kVectors; ++i) {
    y[i] = bias + row_sums<(kRows < kWidth ? kRows : kWidth)>(sums + i * kWidth);
  }
}

template <int Out, int In>
ODEON_INLINE void apply_layer(Block<Out>& __restrict y, const Real* by_input, const Real* by_output,
                              const Real* bias, const Block<In>& x) {
  if constexpr (Block<Out>::kWide) {
    constexpr Strides kStrides{Block<In>::kRowStride, Block<In>::kUnitStride, padded(Out), 0};
    multiply<kRows, padded(Out) / kWidth, In, kStrides>(y.data(), bias, x.data(), by_input);
  } else if constexpr (Block<In>::kWide) {
#pragma GCC unroll 2
    for (int unit = 0; unit < Out; ++unit) {
      dot_rows(y.v + unit * Column::kVectors, bias[unit], by_output + unit * padded(In), x);
    }
  } else {
    for (int i = 0; i < Block<Out>::kVectors; ++i) {
      const int unit = i / Column::kVectors;
      y.v[i] = bias[unit] - Vector{};
      for (int k = 0; k < In; ++k) {
        y.v[i] +=
            by_output[unit * padded(In) + k] * x.v[k * Column::kVectors + i % Column::kVectors];
      }
    }
  }
}

template <int Out, int In>
__attribute__((noinline)) void call_layer(Block<Out>& __restrict y, const Real* by_input,
                                          const Real* by_output, const Real* bias,
                                          const Block<In>& x) {
  apply_layer(y, by_input, by_output, bias, x);
}

/// y = M x + bias, with M stored both as [In][padded Out] and as [Out][padded In]. A thin layer is
/// inlined, so that outputs which nothing reads, such as a gradient along time, are not computed.
template <int Out, int In>
ODEON_INLINE void linear(Block<Out>& __restrict y, const Real* by_input, const Real* by_output,
                         const Real* bias, const Block<In>& x) {
  if constexpr (Out <= 2 && In <= 2 * kWidth) {
    apply_layer(y, by_input, by_output, bias, x);
  } else {
    call_layer(y, by_input, by_output, bias, x);
  }
}

/// sum[M][padded N] += a^T b over the tile's rows. With kRowGradients each row has a sum of its
/// own.
template <int M, int N>
__attribute__((noinline)) void add_outer(Real* __restrict sum, const Block<M>& a,
                                         const Block<N>& b) {
  using A = Block<M>;
  constexpr Strides kStrides{A::kUnitStride, A::kRowStride, padded(N), padded(N)};
  if constexpr (!Block<N>::kWide && kRowGradients == 0 && kRows == kLanes && N <= kWidth) {
    for (int i = 0; i < M; ++i) {
      Vector products[N] = {};
#pragma GCC unroll 16
      for (int k = 0; k < N * Column::kVectors; ++k)
        products[k / Column::kVectors] += a.v[i * Column::kVectors + k % Column::kVectors] * b.v[k];
      reinterpret_cast<Vector*>(sum)[i] += row_sums<N>(products);
    }
  } else if constexpr (!Block<N>::kWide) {
    for (int row = 0; row < kRows; ++row) {
      for (int i = 0; i < M * N; ++i) {
        sum[row * kRowGradients + i / N * padded(N) + i % N] +=
            a.data()[i / N * kLanes + row] * b.data()[i % N * kLanes + row];
      }
    }
  } else if constexpr (kRowGradients == 0) {
    multiply<M, padded(N) / kWidth, kRows, kStrides>(sum, sum, a.data(), b.data());
  } else {
#pragma GCC unroll 1
    for (int row = 0; row < kRows; ++row, sum += kRowGradients) {
      multiply<M, padded(N) / kWidth, 1, kStrides>(sum, sum, a.data() + row * A::kRowStride,
                                                   b.data() + row * padded(N));
    }
  }
}
