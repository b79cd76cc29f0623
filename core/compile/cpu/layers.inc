// Values of a tile, and dense layers on them. Expects vectors.inc, products.inc, kNarrowest and
// kRowGradients.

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
