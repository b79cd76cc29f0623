// Operations on the arrays of one trajectory. Expects vectors.inc and products.inc.
// Loops run in whole vectors: every array may be read, and every result written, past its end.

#define ODEON_CALLED static __attribute__((noipa))
#define ODEON_ELEMENTS(count) _Pragma("GCC unroll 1") for (long i = 0; i < (count); i += kWidth)

struct StepData {
  const Real *weights, *constants, *fixed, *signals, *fitted, *carry;
  const int* runs;
  decltype(OdeonTile::solve) solve;
  void* solvers;
};

ODEON_INLINE Vector& at(Real* address) { return *reinterpret_cast<Vector*>(address); }
ODEON_INLINE Vector at(const Real* address) { return *reinterpret_cast<const Vector*>(address); }
ODEON_INLINE Vector broadcast(const Real* address) { return *address - Vector{}; }
ODEON_INLINE const Real* lanes_of(const Vector& value) {
  return reinterpret_cast<const Real*>(&value);
}

// These three write exactly `count` elements.

ODEON_CALLED void copy(Real* to, const Real* from, long count) {
  __builtin_memcpy(to, from, count * sizeof(Real));
}

ODEON_CALLED void clear(Real* to, long count) { __builtin_memset(to, 0, count * sizeof(Real)); }

ODEON_CALLED void add(Real* to, const Real* from, long count) {
  long i = 0;
  for (; i + kWidth <= count; i += kWidth) at(to + i) += at(from + i);
  for (; i < count; ++i) to[i] += from[i];
}

ODEON_CALLED Real total(const Real* x, long count) {
  Vector sums[2] = {};
  long i = 0;
  for (; i + 2 * kWidth <= count; i += 2 * kWidth) {
    sums[0] += at(x + i);
    sums[1] += at(x + i + kWidth);
  }
  sums[0] += sums[1];
  Real sum = row_sums<1>(sums)[0];
  for (; i < count; ++i) sum += x[i];
  return sum;
}

/// NaN if any element is.
ODEON_CALLED Real largest(const Real* x, long count) {
  Vector most[2] = {broadcast(x), broadcast(x)};
  long i = 0;
  for (; i + 2 * kWidth <= count; i += 2 * kWidth) {
    most[0] = maximum(most[0], at(x + i));
    most[1] = maximum(most[1], at(x + i + kWidth));
  }
  most[0] = maximum(most[0], most[1]);
  Real found = most[0][0];
  for (int lane = 1; lane < kWidth; ++lane) found = maximum<Real>(found, most[0][lane]);
  for (; i < count; ++i) found = maximum(found, x[i]);
  return found;
}

/// Each run is its start in `source` and in `target`, its length, and its stride in both.
template <bool Adds>
ODEON_CALLED void collect(Real* target, const Real* source, const int* runs, long count) {
  for (const int* run = runs; run < runs + 5 * count; run += 5) {
    const Real* from = source + run[0];
    Real* to = target + run[1];
    const long length = run[2], from_stride = run[3], to_stride = run[4];
    if (Adds && to_stride == 0 && from_stride == 1) {
      *to += total(from, length);
      continue;
    }
    long i = 0;
    if (to_stride == 1 && from_stride == 1) {
      for (; i + kWidth <= length; i += kWidth)
        at(to + i) = Adds ? at(to + i) + at(from + i) : at(from + i);
    } else if (to_stride == 1 && from_stride == 0) {
      for (const Vector value = broadcast(from); i + kWidth <= length; i += kWidth)
        at(to + i) = Adds ? at(to + i) + value : value;
    }
    for (; i < length; ++i)
      to[i * to_stride] = Adds ? to[i * to_stride] + from[i * from_stride] : from[i * from_stride];
  }
}

/// y = M x + bias. For one cell, M is stored as [In][padded Out]. For more, it is stored as
/// [Out][padded In], and x and y hold each unit's cells side by side.
template <int Out, int In, int Cells>
ODEON_CALLED void linear(Real* y, const Real* matrix, const Real* bias, const Real* x) {
  if constexpr (Cells == 1) {
    multiply<1, padded(Out) / kWidth, In, Strides{0, 1, padded(Out), 0}>(y, bias, x, matrix);
  } else {
    constexpr int kVectors = ODEON_VECTOR_BYTES == 64 || Out < 3 ? 4 : 3;
    constexpr int kBlock = kVectors * kWidth;
    constexpr Strides kStrides{padded(In), 1, Cells, kBlock};
    static thread_local Real biases[Out * kBlock];
    Real* start = biases;
    for (int i = 0; i < Out * kVectors; ++i)
      at(start + i * kWidth) = broadcast(bias + i / kVectors);
    long cell = 0;
    for (; cell + kBlock <= Cells; cell += kBlock)
      multiply<Out, kVectors, In, kStrides>(y + cell, start, matrix, x + cell);
    if constexpr (Cells % kBlock != 0)
      multiply<Out, Cells % kBlock / kWidth, In, kStrides>(y + cell, start, matrix, x + cell);
  }
}

template <int Count>
ODEON_CALLED const Real* ones() {
  static thread_local Real values[Count];
  if (values[0] == 0) {
    for (Real& value : values) value = 1;
  }
  return values;
}

/// sum[M][Stride] += a b^T, each product summed over the cells, for a part that fits in registers.
template <int M, int N, int Cells, int Stride>
ODEON_INLINE void add_dots(Real* sum, const Real* a, const Real* b) {
  Vector dots[padded(M * N)] = {};
#pragma GCC unroll 1
  for (long cell = 0; cell < Cells; cell += kWidth) {
#pragma GCC unroll 16
    for (int k = 0; k < M * N; ++k)
      dots[k] += at(a + k / N * Cells + cell) * at(b + k % N * Cells + cell);
  }
#pragma GCC unroll 8
  for (int first = 0; first < M * N; first += kWidth) {
    const Vector totals = row_sums<kWidth>(dots + first);
#pragma GCC unroll 8
    for (int k = first; k < first + kWidth; ++k) {
      if (k < M * N) sum[k / N * Stride + k % N] += totals[k - first];
    }
  }
}

template <int M, int N, int Cells>
ODEON_INLINE void add_rows_of_dots(Real* sum, const Real* a, const Real* b) {
  constexpr int kPart = M == 1 ? 8 : 4;
  long j = 0;
#pragma GCC unroll 1
  for (; j + kPart <= N; j += kPart)
    add_dots<M, kPart, Cells, padded(N)>(sum + j, a, b + j * Cells);
  if constexpr (N % kPart != 0) add_dots<M, N % kPart, Cells, padded(N)>(sum + j, a, b + j * Cells);
}

/// sum[M][padded N] += a[k] b[k]^T for each k.
template <int M, int N, int Cells, int Count>
ODEON_CALLED void add_outer(Real* sum, const Real* const (&a)[Count],
                            const Real* const (&b)[Count]) {
  if constexpr (Cells == 1) {
    ODEON_ELEMENTS(N) {
      Vector right[Count];
#pragma GCC unroll 8
      for (int k = 0; k < Count; ++k) right[k] = at(b[k] + i);
      for (long row = 0; row < M; ++row) {
        Vector entries = at(sum + row * padded(N) + i);
#pragma GCC unroll 8
        for (int k = 0; k < Count; ++k) entries += a[k][row] * right[k];
        at(sum + row * padded(N) + i) = entries;
      }
    }
  } else {
    static_assert(Count == 1);
    constexpr int kPart = ODEON_VECTOR_BYTES == 64 ? 4 : 3;
    long row = 0;
#pragma GCC unroll 1
    for (; row + kPart <= M; row += kPart)
      add_rows_of_dots<kPart, N, Cells>(sum + row * padded(N), a[0] + row * Cells, b[0]);
    if constexpr (M % kPart != 0)
      add_rows_of_dots<M % kPart, N, Cells>(sum + row * padded(N), a[0] + row * Cells, b[0]);
  }
}
