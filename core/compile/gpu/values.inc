// One thread's numbers, and dense layers on them. Expects abi.h and the generated sizes.

#define ODEON_INLINE __device__ __forceinline__
#define ODEON_PREFETCH(value)
#define ODEON_NAN __longlong_as_double(0x7ff8000000000000)
#define ODEON_INFINITY __longlong_as_double(0x7ff0000000000000)

using Vector = Real;
using Doubles = double;

constexpr int kWidth = ODEON_VECTOR_BYTES / sizeof(Real);
__device__ constexpr int padded(int count) { return (count + kWidth - 1) / kWidth * kWidth; }

template <class V>
ODEON_INLINE V splat(double value) {
  return static_cast<V>(value);
}

ODEON_INLINE Real truth(bool test) { return test ? 1 : 0; }

#define ODEON_MATH(name)                                 \
  template <class... Rest>                               \
  ODEON_INLINE float v_##name(float x, Rest... rest) {   \
    return name##f(x, rest...);                          \
  }                                                      \
  template <class... Rest>                               \
  ODEON_INLINE double v_##name(double x, Rest... rest) { \
    return name(x, rest...);                             \
  }

ODEON_MATH(sin)
ODEON_MATH(cos)
ODEON_MATH(tan)
ODEON_MATH(asin)
ODEON_MATH(acos)
ODEON_MATH(atan)
ODEON_MATH(atan2)
ODEON_MATH(sinh)
ODEON_MATH(cosh)
ODEON_MATH(tanh)
ODEON_MATH(exp)
ODEON_MATH(expm1)
ODEON_MATH(log)
ODEON_MATH(log1p)
ODEON_MATH(pow)
ODEON_MATH(sqrt)
ODEON_MATH(floor)
ODEON_MATH(erf)

template <int N>
struct Block {
  static constexpr int kVectors = N;
  Real v[N];
};

using Column = Block<1>;

struct RawColumn {
  static constexpr int kVectors = 1;
  double v[1];
};

/// What one instruction loads.
struct alignas(ODEON_VECTOR_BYTES) Packet {
  Real v[kWidth];
};

ODEON_INLINE void store(Column& column, int, double value) {
  column.v[0] = static_cast<Real>(value);
}

ODEON_INLINE Column constant_column(double value) { return {{static_cast<Real>(value)}}; }

template <int N>
ODEON_INLINE void pack(Block<N>& block, int unit, const Column& column) {
  block.v[unit] = column.v[0];
}

template <int N>
ODEON_INLINE Column pick(const Block<N>& block, int unit) {
  return {{block.v[unit]}};
}

/// Layers are cut into parts of this many units, which fit in registers.
constexpr int kPart = 16;

/// A small network stays in registers, with its layers written out. The values of a larger one go
/// to the thread's memory by design, which is orderly where spills are not.
#if ODEON_LAYER_BYTES <= (ODEON_VARIANT == ODEON_GRADIENT ? 640 : 1920) && ODEON_WIDEST <= 16 && \
    ODEON_VARIANT != ODEON_JACOBIAN
#define ODEON_LAYER ODEON_INLINE
#define ODEON_LOOP _Pragma("unroll")
constexpr int kUnrolled = kPart;
#else
#define ODEON_LAYER __device__ __noinline__
#define ODEON_LOOP _Pragma("unroll 4")
constexpr int kUnrolled = 4;
#endif

/// Units `first` to `first + Count` of y. All threads read the same weight at the same time.
template <int Count, int Out, int In>
ODEON_INLINE void linear_part(Block<Out>& y, int first, const Real* by_input, const Real* bias,
                              const Block<In>& x) {
  Packet sum[padded(Count) / kWidth];
#pragma unroll
  for (int j = 0; j < padded(Count) / kWidth; ++j)
    sum[j] = reinterpret_cast<const Packet*>(bias + first)[j];
#pragma unroll kUnrolled
  for (int k = 0; k < In; ++k) {
    const Real input = x.v[k];
#pragma unroll
    for (int j = 0; j < padded(Count) / kWidth; ++j) {
      const Packet weights = reinterpret_cast<const Packet*>(by_input + k * padded(Out) + first)[j];
#pragma unroll
      for (int i = 0; i < kWidth; ++i) sum[j].v[i] += weights.v[i] * input;
    }
  }
#pragma unroll
  for (int j = 0; j < Count; ++j) y.v[first + j] = sum[j / kWidth].v[j % kWidth];
}

/// y = M x + bias, with M stored as [In][padded Out].
template <int Out, int In>
ODEON_LAYER void linear(Block<Out>& y, const Real* by_input, const Real*, const Real* bias,
                        const Block<In>& x) {
  // Without a fence, the weights are loaded once for all stages, into registers that do not exist.
  __syncwarp(__activemask());
#pragma unroll 1
  for (int first = 0; first + kPart <= Out; first += kPart)
    linear_part<kPart>(y, first, by_input, bias, x);
  if constexpr (Out % kPart != 0) linear_part<Out % kPart>(y, Out - Out % kPart, by_input, bias, x);
}

/// Where `add_outer` adds: the block's sums, or for a Jacobian the thread's own.
struct WeightGradient {
  double* sum;
  long stride;
  bool counts;  ///< A thread without a step to take still helps with the block's sums.

  ODEON_INLINE WeightGradient operator+(long offset) const {
    return {sum + offset * stride, stride, counts};
  }
};

#if ODEON_VARIANT == ODEON_JACOBIAN
template <int M, int N>
ODEON_LAYER void add_outer(WeightGradient gradient, const Block<M>& a, const Block<N>& b) {
#pragma unroll 1
  for (int i = 0; i < M; ++i) {
#pragma unroll 4
    for (int j = 0; j < N; ++j)
      gradient.sum[(i * padded(N) + j) * gradient.stride] += a.v[i] * b.v[j];
  }
}
#else
/// A row for each unit of both factors. The padding puts neighbouring rows in different banks.
__shared__ Packet staged[2 * kPart][kOdeonBlock / kWidth + 1];

template <int N>
ODEON_INLINE void stage(int row, const Block<N>& block, int first, bool counts) {
#pragma unroll
  for (int i = 0; i < (N < kPart ? N : kPart); ++i) {
    if (first + i < N)
      staged[row + i][threadIdx.x / kWidth].v[threadIdx.x % kWidth] =
          counts ? block.v[first + i] : 0;
  }
}

/// Each element of the sum belongs to one thread, which adds up the block's products in order.
__device__ __noinline__ void add_staged(double* sum, int stride, int rows, int columns) {
  __syncthreads();
  for (int element = threadIdx.x; element < rows * columns; element += kOdeonBlock) {
    const int i = element / columns;
    const int j = element % columns;
    Packet partial{};
#pragma unroll 4
    for (int k = 0; k < kOdeonBlock / kWidth; ++k) {
      const Packet a = staged[i][k];
      const Packet b = staged[kPart + j][k];
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) partial.v[lane] += a.v[lane] * b.v[lane];
    }
#pragma unroll
    for (int lane = 1; lane < kWidth; ++lane) partial.v[0] += partial.v[lane];
    sum[i * stride + j] += partial.v[0];
  }
  __syncthreads();
}

/// sum[M][padded N] += a^T b over the block's threads, all of which must call this.
template <int M, int N>
ODEON_LAYER void add_outer(WeightGradient gradient, const Block<M>& a, const Block<N>& b) {
#pragma unroll 1
  for (int i = 0; i < M; i += kPart) {
    stage(0, a, i, gradient.counts);
#pragma unroll 1
    for (int j = 0; j < N; j += kPart) {
      stage(kPart, b, j, gradient.counts);
      add_staged(gradient.sum + i * padded(N) + j, padded(N), M - i < kPart ? M - i : kPart,
                 N - j < kPart ? N - j : kPart);
    }
  }
}
#endif
