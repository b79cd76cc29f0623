// Vector types and mathematics. Expects Real, kRows and ODEON_VECTOR_BYTES.
// No standard header is included: they would triple the time a kernel takes to compile.

#define ODEON_INLINE inline __attribute__((always_inline))
// Plain physics is one long chain of results. Four vectors of it, interleaved, keep a core busy.
#if ODEON_WIDEST == 0 && ODEON_ROW_VECTORS == 4
#pragma GCC optimize("schedule-insns", "sched-pressure")
#define ODEON_LOOP _Pragma("GCC unroll 4")
#else
#define ODEON_LOOP
#endif
#define ODEON_PREFETCH(value) __builtin_prefetch(&value, 0, 2)
#define ODEON_NAN __builtin_nan("")
#define ODEON_INFINITY __builtin_inf()

typedef float Floats __attribute__((vector_size(ODEON_VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(ODEON_VECTOR_BYTES)));
#ifdef ODEON_ARRAYS  // A slice starts at any element.
typedef Real Vector __attribute__((vector_size(ODEON_VECTOR_BYTES), aligned(sizeof(Real))));
#else
typedef Real Vector __attribute__((vector_size(ODEON_VECTOR_BYTES)));
#endif

template <class V>
constexpr int kLength = sizeof(V) / sizeof(V{}[0]);
constexpr int kWidth = kLength<Vector>;
constexpr int padded(int count) { return (count + kWidth - 1) / kWidth * kWidth; }
constexpr int kLanes = padded(kRows);

template <class V>
ODEON_INLINE V splat(double value) {
  return static_cast<decltype(+V{}[0])>(value) - V{};
}

ODEON_INLINE Floats truth(decltype(Floats{} < 0) test) { return test ? 1.0F - Floats{} : Floats{}; }
ODEON_INLINE Doubles truth(decltype(Doubles{} < 0) test) {
  return test ? 1.0 - Doubles{} : Doubles{};
}

#define ODEON_EACH_LANE(V, name, function)                                  \
  template <class... Rest>                                                  \
  inline V name(V x, Rest... rest) {                                        \
    for (int i = 0; i < kLength<V>; ++i) x[i] = function(x[i], rest[i]...); \
    return x;                                                               \
  }
#define ODEON_SCALAR_MATH(name)                          \
  ODEON_EACH_LANE(Floats, v_##name, __builtin_##name##f) \
  ODEON_EACH_LANE(Doubles, v_##name, __builtin_##name)

// glibc's vector mathematics, under the names of the x86-64 vector function ABI.
#if defined(__x86_64__) && defined(__linux__)
#if ODEON_VECTOR_BYTES == 64
#define ODEON_FLOATS "_ZGVeN16"
#define ODEON_DOUBLES "_ZGVeN8"
#elif ODEON_VECTOR_BYTES == 32
#define ODEON_FLOATS "_ZGVdN8"
#define ODEON_DOUBLES "_ZGVdN4"
#else
#define ODEON_FLOATS "_ZGVbN4"
#define ODEON_DOUBLES "_ZGVbN2"
#endif
#define ODEON_VECTOR_MATH(name)                                                    \
  __attribute__((const)) Floats v_##name(Floats) asm(ODEON_FLOATS "v_" #name "f"); \
  __attribute__((const)) Doubles v_##name(Doubles) asm(ODEON_DOUBLES "v_" #name);
__attribute__((const)) Floats v_pow(Floats, Floats) asm(ODEON_FLOATS "vv_powf");
__attribute__((const)) Doubles v_pow(Doubles, Doubles) asm(ODEON_DOUBLES "vv_pow");
#else
#define ODEON_VECTOR_MATH ODEON_SCALAR_MATH
ODEON_SCALAR_MATH(pow)
#endif

namespace library {
ODEON_VECTOR_MATH(sin)
ODEON_VECTOR_MATH(cos)
}  // namespace library
ODEON_VECTOR_MATH(exp)
ODEON_VECTOR_MATH(log)
ODEON_SCALAR_MATH(floor)
ODEON_SCALAR_MATH(sqrt)
ODEON_SCALAR_MATH(expm1)
ODEON_SCALAR_MATH(log1p)
ODEON_SCALAR_MATH(tan)
ODEON_SCALAR_MATH(asin)
ODEON_SCALAR_MATH(acos)
ODEON_SCALAR_MATH(atan)
ODEON_SCALAR_MATH(atan2)
ODEON_SCALAR_MATH(sinh)
ODEON_SCALAR_MATH(cosh)
ODEON_SCALAR_MATH(erf)

/// Written so that NaN passes through.
template <class V>
ODEON_INLINE V limited(V x, double bound) {
  x = splat<V>(bound) < x ? splat<V>(bound) : x;
  return splat<V>(-bound) > x ? splat<V>(-bound) : x;
}

// A call makes the kernel save all its registers, so float32 sines are inlined.

#ifdef __FMA__
/// sin(x - turns pi), negated for an odd whole number in the low bits of `rounded`. The reduction
/// holds up to 1e6, where float32 has few digits of phase left, and the polynomial is minimax to
/// 1e-8.
ODEON_INLINE Floats reduced_sine(Floats x, Floats turns, Floats rounded) {
  typedef unsigned Bits __attribute__((vector_size(ODEON_VECTOR_BYTES)));
  const Floats r = limited(x - turns * 0x1.921fb6p+1F + turns * 0x1.777a5cp-24F, 2);
  const Floats z = r * r;
  const Floats p = (2.604977710e-06F * z - 1.980925882e-04F) * (z * z) +
                   (8.333061843e-03F * z - 1.666665939e-01F);
  return (Floats)((Bits)(r + r * z * p) ^ ((Bits)rounded << 31));
}

ODEON_INLINE Floats v_sin(Floats x) {
  const Floats rounded = x * 0.318309886F + 0x1.8p23F;
  return reduced_sine(x, rounded - 0x1.8p23F, rounded);
}

ODEON_INLINE Floats v_cos(Floats x) {
  const Floats rounded = (x * 0.318309886F + 0.5F) + 0x1.8p23F;
  return reduced_sine(x, (rounded - 0x1.8p23F) - 0.5F, rounded);
}
#else
ODEON_INLINE Floats v_sin(Floats x) { return library::v_sin(x); }
ODEON_INLINE Floats v_cos(Floats x) { return library::v_cos(x); }
#endif
ODEON_INLINE Doubles v_sin(Doubles x) { return library::v_sin(x); }
ODEON_INLINE Doubles v_cos(Doubles x) { return library::v_cos(x); }

// tanh is most of a small network's cost, so it is inlined instead of called.

/// A minimax rational on [-8, 8], good to a few units in the last place.
ODEON_INLINE Floats v_tanh(Floats x) {
  x = limited(x, 8);
  const Floats z = x * x;
  const Floats p = (((z + 1434.64367F) * z + 233732.195F) * z + 8793165.23F) * z + 65392292.6F;
  const Floats q =
      (((55.8949839F * z + 22336.1104F) * z + 1711629.12F) * z + 30590593.8F) * z + 65392292.6F;
  return x * p / q;
}

/// With x = n log(2) / 2 + r, tanh(r) = p / q by Lambert's fraction, and tanh(x) follows from the
/// addition theorem with exp(2 (x - r)) = 2^n.
ODEON_INLINE Doubles v_tanh(Doubles x) {
  typedef unsigned long long Bits __attribute__((vector_size(ODEON_VECTOR_BYTES)));
  constexpr double kRounder = 0x1.8p52 + 1023;  // Leaves the exponent of 2^n in the low bits.
  x = limited(x, 20);
  const Doubles rounded = x * 2.8853900817779268 + kRounder;
  const Doubles power = (Doubles)((Bits)rounded << 52);
  const Doubles r = x - (rounded - kRounder) * 0.34657359027997264;
  const Doubles z = r * r;
  const Doubles p = r * ((21 * z + 1260) * z + 10395);
  const Doubles q = ((z + 210) * z + 4725) * z + 10395;
  return ((power - 1) * q + (power + 1) * p) / ((power + 1) * q + (power - 1) * p);
}
