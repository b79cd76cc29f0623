// Look-ups in a list of constants, for a vector and for one number. Only kernels with lists get
// them.

template <int N>
ODEON_INLINE int count_up_to(double x, const double (&list)[N]) {
  int first = 0;
  for (int size = N; size > 1; size -= size / 2)
    first += list[first + size / 2] <= x ? size / 2 : 0;
  return first + (list[first] <= x ? 1 : 0);
}

// An unused lane may hold anything.
template <int N>
ODEON_INLINE double entry_within(double position, const double (&list)[N]) {
  return list[position >= 0 && position < N ? static_cast<int>(position) : 0];
}

template <class V, int N>
ODEON_INLINE V locate(V x, const double (&list)[N]) {
  V count{};
  if constexpr (sizeof(V) <= sizeof(double)) {
    count = count_up_to(x, list);
  } else if constexpr (N <= 24) {  // Comparing whole vectors beats a search for each lane.
    for (int k = 0; k < N; ++k) count += truth(splat<V>(list[k]) <= x);
  } else {
    for (unsigned i = 0; i < sizeof(V) / sizeof(x[0]); ++i) count[i] = count_up_to(x[i], list);
  }
  return count;
}

template <class V, int N>
ODEON_INLINE V entry_of(V position, const double (&list)[N]) {
  V entry{};
  if constexpr (sizeof(V) <= sizeof(double)) {
    entry = entry_within(position, list);
  } else {
    for (unsigned i = 0; i < sizeof(V) / sizeof(entry[0]); ++i)
      entry[i] = entry_within(position[i], list);
  }
  return entry;
}
