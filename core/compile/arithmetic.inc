// Operations that read the same for a vector and for one number.

template <class V>
ODEON_INLINE V scale(V seed, V slope) {
  return seed == 0 ? V{} : seed * slope;
}

// These test b for NaN, since a is the chain so far in a reduction, and GCC takes exponential time
// to compare a chain of choices with itself.

template <class V>
ODEON_INLINE V minimum(V a, V b) {
  return (b < a) | (b != b) ? b : a;
}

template <class V>
ODEON_INLINE V maximum(V a, V b) {
  return (b > a) | (b != b) ? b : a;
}

template <class V>
ODEON_INLINE V modulo(V a, V b) {
  const V rest = a - b * v_floor(a / b);
  return rest * b < 0 ? rest + b : rest;  // The quotient may have been rounded up.
}
