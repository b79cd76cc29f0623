/* The operations that generated code is written with. */

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "the solver needs infinities and NaN, so it cannot be compiled with -ffast-math"
#endif

#define EACH(count) for (int i = 0; i < (count); ++i)
#define truth(test) ((double)(test))
#define scale(seed, slope) ((seed) == 0 ? 0 : (seed) * (slope))
/* Both give NaN if either argument is. */
#define minimum(a, b) ((b) != (b) ? (b) : (b) < (a) ? (b) : (a))
#define maximum(a, b) ((b) != (b) ? (b) : (b) > (a) ? (b) : (a))

#ifdef USES_MODULO
static double modulo(double a, double b) {
  const double rest = a - b * floor(a / b);
  return rest * b < 0 ? rest + b : rest; /* The quotient may have been rounded up. */
}
#endif

#ifdef USES_LOOK_UP
#define locate(x, list) count_up_to(x, list, (int)(sizeof(list) / sizeof(double)))
#define entry_of(position, list) (list)[(int)(position)]
static double count_up_to(double x, const double* list, int size) {
  int first = 0;
  for (; size > 1; size -= size / 2) first += list[first + size / 2] <= x ? size / 2 : 0;
  return first + (list[first] <= x);
}
#endif

/* Written out, so that a compiler keeps all eight in vector registers. */
#define EIGHT(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)
#define ADD_PRODUCT(k) sums[k] += factor * vector[k];
#define STORE_SUM(k) y[k] = sums[k];

#ifdef USES_LINEAR
#define LOAD_BIASES(k) sums[k] = w[k], sums[8 + k] = w[block + k];
#define ADD_SECOND_PRODUCT(k) sums[8 + k] += factor * vector[block + k];
#define STORE_SECOND_SUM(k) y[8 + k] = sums[8 + k];

/* Each block of eight rows holds their biases, and then column after column. A row that is left
 * over is a block of its own. */
static void linear(double* restrict y, const double* restrict w, const double* restrict x, int rows,
                   int columns) {
  const int block = 8 * (columns + 1);
  /* Two blocks at once keep the processor busy while each sum waits for its last addition. */
  for (; rows >= 16; rows -= 16, y += 16, w += 2 * block) {
    double sums[16];
    EIGHT(LOAD_BIASES)
    for (int j = 0; j < columns; ++j) {
      const double factor = x[j], *vector = w + 8 * (j + 1);
      EIGHT(ADD_PRODUCT)
      EIGHT(ADD_SECOND_PRODUCT)
    }
    EIGHT(STORE_SUM)
    EIGHT(STORE_SECOND_SUM)
  }
  for (; rows >= 8; rows -= 8, y += 8, w += block) {
    double sums[8] = {w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]};
    for (int j = 0; j < columns; ++j) {
      const double factor = x[j], *vector = w + 8 * (j + 1);
      EIGHT(ADD_PRODUCT)
    }
    EIGHT(STORE_SUM)
  }
  for (; rows > 0; --rows, ++y, w += columns + 1) {
    double even = w[0], odd = 0;
    int j = 0;
    for (; j + 1 < columns; j += 2) {
      even += w[j + 1] * x[j];
      odd += w[j + 2] * x[j + 1];
    }
    *y = even + odd + (j < columns ? w[j + 1] * x[j] : 0);
  }
}
#endif

#ifdef USES_LINEAR_CELLS
/* Each row of `w` starts with its bias. `x` and `y` hold each unit's cells side by side, in
 * multiples of eight. */
static void linear_cells(double* restrict y, const double* restrict w, const double* restrict x,
                         int rows, int columns, int cells) {
  for (; rows > 0; --rows, w += columns + 1) {
    for (int cell = 0; cell < cells; cell += 8, y += 8) {
      double sums[8] = {*w, *w, *w, *w, *w, *w, *w, *w};
      for (int j = 0; j < columns; ++j) {
        const double factor = w[j + 1], *vector = x + j * cells + cell;
        EIGHT(ADD_PRODUCT)
      }
      EIGHT(STORE_SUM)
    }
  }
}
#endif

#ifdef USES_TANH_EACH
/* For |x| <= 20, to a few units in the last place: Lambert's fraction gives tanh(x / 4) = p / q,
 * and the addition theorem doubles the argument twice. Unlike libm's, it can be vectorised. */
static inline double rational_tanh(double x) {
  const double r = 0.25 * x, z = r * r;
  const double p = r * ((((55 * z + 25740) * z + 2837835) * z + 91891800) * z + 654729075);
  const double q = ((((z + 1485) * z + 315315) * z + 18918900) * z + 310134825) * z + 654729075;
  const double half_p = 2 * p * q, half_q = p * p + q * q;
  return 2 * half_p * half_q / (half_p * half_p + half_q * half_q);
}

static void tanh_each(double* restrict y, const double* restrict x, int count) {
  /* Compilers vectorise a loop at -O2 only if they know that nothing is left over. */
  const int whole = count & ~3;
  EACH(whole) y[i] = x[i] > 20 ? 20 : x[i];
  EACH(whole) y[i] = y[i] < -20 ? -20 : y[i];
  EACH(whole) y[i] = rational_tanh(y[i]);
  for (int i = whole; i < count; ++i) y[i] = tanh(x[i]);
}
#endif

#ifdef USES_COLLECT
/* Each run is its start in `source` and in `target`, its length, and its stride in both. */
static void collect(double* restrict target, const double* restrict source, const int* runs,
                    int size) {
  for (const int* run = runs; run < runs + size; run += 5)
    EACH(run[2]) target[run[1] + i * run[4]] += source[run[0] + i * run[3]];
}
#endif

#ifdef USES_BANDS
/* Row k holds the columns from k - reach to k + 2 reach, and the pivots' rows follow the last. */
#define BAND_ROW(k) (band + (k) * (3 * reach) + reach)
#define BAND_PIVOTS (band + size * (3 * reach + 1))
#define BAND_LAST(k, distance) ((k) + (distance) < size ? (k) + (distance) : size - 1)

/* Gaussian elimination with partial pivoting. The diagonal is left inverted. */
static void factor_band(double* band, int size, int reach) {
  for (int k = 0; k < size; ++k) {
    const int last_row = BAND_LAST(k, reach), last_column = BAND_LAST(k, 2 * reach);
    double* const top = BAND_ROW(k);
    int pivot = k;
    for (int i = k + 1; i <= last_row; ++i) {
      if (fabs(BAND_ROW(i)[k]) > fabs(BAND_ROW(pivot)[k])) pivot = i;
    }
    BAND_PIVOTS[k] = pivot;
    for (int j = k; pivot != k && j <= last_column; ++j) {
      const double upper = top[j];
      top[j] = BAND_ROW(pivot)[j];
      BAND_ROW(pivot)[j] = upper;
    }
    top[k] = 1 / top[k];
    for (int i = k + 1; i <= last_row; ++i) {
      double* const row = BAND_ROW(i);
      if (row[k] == 0) continue;
      const double multiplier = row[k] *= top[k];
      for (int j = k + 1; j <= last_column; ++j) row[j] -= multiplier * top[j];
    }
  }
}

/* Replaces the right side `x` by the solution. Row k of the band belongs to x[order[k]]. */
static void solve_band(double* restrict x, const double* restrict band, const int* order, int size,
                       int reach) {
  int zeros = 0;
  while (zeros < size && x[zeros] == 0) ++zeros;
  if (zeros == size) return; /* Equations that hold already may well be singular. */
  for (int k = 0; k < size; ++k) {
    const int pivot = order[(int)BAND_PIVOTS[k]];
    const double value = x[pivot];
    x[pivot] = x[order[k]];
    x[order[k]] = value;
    for (int i = BAND_LAST(k, reach); i > k; --i) x[order[i]] -= BAND_ROW(i)[k] * value;
  }
  for (int k = size - 1; k >= 0; --k) {
    double rest = x[order[k]];
    for (int j = BAND_LAST(k, 2 * reach); j > k; --j) rest -= BAND_ROW(k)[j] * x[order[j]];
    x[order[k]] = rest * BAND_ROW(k)[k];
  }
}
#endif
