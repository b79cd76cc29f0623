// Operations that read the same for a vector and for one number.

template <class V>
ODEON_INLINE V scale(V seed, V slope) {
  return seed == 0 ? V{} : seed * slope;
}

template <class V>
ODEON_INLINE V minimum(V a, V b) {
  return (a < b) | (a != a) ? a : b;
}

template <class V>
ODEON_INLINE V maximum(V a, V b) {
  return (a > b) | (a != a) ? a : b;
}

template <class V>
ODEON_INLINE V modulo(V a, V b) {
  const V rest = a - b * v_floor(a / b);
  return rest * b < 0 ? rest + b : rest;  // The quotient may have been rounded up.
}

/// Sets a program's variable in the rows that run.
ODEON_INLINE void assign(Column& variable, const Column& running, const Column& value) {
  for (int i = 0; i < Column::kVectors; ++i)
    variable.v[i] = running.v[i] != 0 ? value.v[i] : variable.v[i];
}

/// The rows that run and meet a condition.
ODEON_INLINE Column both(Column running, const Column& condition) {
  for (int i = 0; i < Column::kVectors; ++i)
    running.v[i] = condition.v[i] != 0 ? running.v[i] : Vector{};
  return running;
}
