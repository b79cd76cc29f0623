// Vector types and mathematics. Expects Real, kRows and ODEON_VECTOR_BYTES.
// No standard header is included: they would triple the time a kernel takes to compile.

#define ODEON_INLINE inline __attribute__((always_inline))
#define ODEON_LOOP
#define ODEON_NAN __builtin_nan("")
#define ODEON_INFINITY __builtin_inf()

typedef float Floats __attribute__((vector_size(ODEON_VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(ODEON_VECTOR_BYTES)));
typedef Real Vector __attribute__((vector_size(ODEON_VECTOR_BYTES)));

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

ODEON_VECTOR_MATH(sin)
ODEON_VECTOR_MATH(cos)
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

// tanh is most of a small network's cost, so it is inlined instead of called.

/// A minimax rational on [-8, 8], good to a few units in the last place.
ODEON_INLINE Floats v_tanh(Floats x) {
  x = limited(x, 8);
  const Floats z = x * x;
  const Floats zz = z * z;
  const Floats p =
      (1.529232207531095e-08F * zz + (2.193903310399037e-05F * z + 0.003574308007955551F)) * zz +
      (0.13446791470050812F * z + 1);
  const Floats q =
      (8.547640959477576e-07F * zz + (0.0003415709943510592F * z + 0.02617478370666504F)) * zz +
      (0.46780121326446533F * z + 1);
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
