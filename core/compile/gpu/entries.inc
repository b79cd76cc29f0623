// The time loops, with a thread for each trajectory. Expects the generated functions and sizes.

// With `staged`, these stay within the 48 KB of shared memory that every GPU gives a block.
constexpr bool kSharesWeights = kWeights * sizeof(Real) <= 18 * 1024;
constexpr bool kSharesSums = kWeightGradients * sizeof(double) <= 12 * 1024;

__shared__ Packet block_weights[kSharesWeights ? kWeights / kWidth + 1 : 1];

/// What a thread knows of its trajectory. One past the last repeats the last, and writes nothing.
struct Trajectory {
  /// All threads of a block must make one.
  ODEON_INLINE explicit Trajectory(const OdeonLaunch& launch) : all(launch) {
    const long thread = static_cast<long>(blockIdx.x) * kOdeonBlock + threadIdx.x;
    is_own = thread < all.trajectories;
    n = is_own ? thread : all.trajectories - 1;
    table_is_filled = all.table_is_filled != nullptr && *all.table_is_filled;
    if constexpr (kSharesWeights) {
      for (int i = threadIdx.x; i < kWeights / kWidth; i += kOdeonBlock)
        block_weights[i] = static_cast<const Packet*>(all.weights)[i];
      __syncthreads();
    }
  }

  ODEON_INLINE void load_fixed(RawColumn* raw) const {
#pragma unroll
    for (int i = 0; i < kFixedColumns; ++i) {
      raw[i].v[0] = i < kOwnFixedColumns
                        ? all.fixed[n * kOwnFixedColumns + i]
                        : all.scalars[kFittedColumns - kOwnFittedColumns + i - kOwnFixedColumns];
    }
  }

  ODEON_INLINE void load_constants(Column* fixed, Column* fitted) const {
    RawColumn raw[kFixedColumns + 1];
    load_fixed(raw);
    prepare_fixed(raw, fixed);
#pragma unroll
    for (int i = 0; i < kFittedColumns; ++i)
      store(fitted[i], 0,
            i < kOwnFittedColumns ? all.fitted[n * kOwnFittedColumns + i]
                                  : all.scalars[i - kOwnFittedColumns]);
  }

  ODEON_INLINE void load_initial(Column* carry) const {
#pragma unroll
    for (int i = 0; i < kCarryColumns; ++i) store(carry[i], 0, all.initial[n * kCarryColumns + i]);
  }

  /// Copies between columns and an array of [steps][Count][N].
  template <int Count>
  ODEON_INLINE void read(const void* array, long step, Column* columns) const {
#pragma unroll
    for (int i = 0; i < Count; ++i)
      columns[i].v[0] = static_cast<const Real*>(array)[(step * Count + i) * all.trajectories + n];
  }

  template <int Count>
  ODEON_INLINE void write(void* array, long step, const Column* columns) const {
    if (array == nullptr) return;
#pragma unroll
    for (int i = 0; i < Count; ++i)
      static_cast<Real*>(array)[(step * Count + i) * all.trajectories + n] = columns[i].v[0];
  }

  ODEON_INLINE void load_table(long step, Column* table) const {
    if (table_is_filled) return read<kTableColumns>(all.table, step, table);
    RawColumn raw[kFixedColumns + 1];
    RawColumn signals[kSignalColumns + 1];
    load_fixed(raw);
#pragma unroll
    for (int i = 0; i < kSignalColumns; ++i)
      signals[i].v[0] =
          all.signals[(step * kSignalColumns + i) * all.signal_sets + all.signal_set[n]];
    prepare_step(raw, signals, table);
  }

  const OdeonLaunch& all;
  long n;
  bool is_own;
  bool table_is_filled;
};

/// The inputs of a step, as local variables: only those does the compiler keep in registers.
#define ODEON_STEP_DATA(own)                                                                       \
  Column fixed[kPreparedColumns + 1], fitted[kFittedColumns + 1], table[kTableColumns + 1];        \
  Column carry[kStateColumns] = {};                                                                \
  own.load_constants(fixed, fitted);                                                               \
  const StepData in {                                                                              \
    kSharesWeights ? block_weights[0].v : static_cast<const Real*>(own.all.weights), fixed, table, \
        fitted, carry                                                                              \
  }

#define ODEON_ENTRY extern "C" __global__ void __launch_bounds__(kOdeonBlock, 1)

#if ODEON_VARIANT == ODEON_PROGRAM
/// A program's tables and logs. A thread reaches a statement only if its row runs there.
struct Machine {
  ODEON_INLINE static bool any(Vector running) { return running != 0; }

  template <int N>
  ODEON_INLINE void look_up(int table, Vector, Vector index, Vector (&entry)[N]) const {
    const double* values = own.all.tables[table] + static_cast<long>(index) * N;
#pragma unroll
    for (int i = 0; i < N; ++i) entry[i] = values[i];
  }

  template <int N>
  ODEON_INLINE void append(int log, Vector, const Vector (&entry)[N]) const {
    const long position = own.all.log_positions[log * own.all.trajectories + own.n]++;
    if (own.all.logs[log] == nullptr) return;
#pragma unroll
    for (int i = 0; i < N; ++i) own.all.logs[log][position * N + i] = entry[i];
  }

  const Trajectory& own;
};

ODEON_ENTRY odeon_program(const OdeonLaunch all) {
  const Trajectory own(all);
  if (!own.is_own) return;
  ODEON_STEP_DATA(own);
  Machine machine{own};
  run_program(in, machine, 1);
}
#elif ODEON_VARIANT != ODEON_JACOBIAN
ODEON_ENTRY odeon_forward(const OdeonLaunch all) {
  const Trajectory own(all);
  if (!own.is_own) return;
  ODEON_STEP_DATA(own);
  own.load_initial(carry);
  long result = all.first_result[own.n];
  const long end = all.first_result[own.n + 1];
  const long steps = all.steps[own.n];
#pragma unroll 1
  for (long step = 0;; ++step) {
    for (; result < end && all.result_steps[result] == step; ++result) {
#pragma unroll
      for (int i = 0; i < kOutputs; ++i) all.results[result * kOutputs + i] = carry[i].v[0];
    }
    if (step == steps) return;
    own.write<kCarryColumns>(all.states, step, carry);
    own.load_table(step, table);
    if (!own.table_is_filled) own.write<kTableColumns>(all.table, step, table);
    Column next[kOutputs];
    Tape discarded;
    forward_step(in, next, discarded);
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) carry[i] = next[i];
  }
}
#endif

#if ODEON_VARIANT == ODEON_GRADIENT
__shared__ double block_sums[kSharesSums ? kWeightGradients + 1 : 1];

ODEON_INLINE long most_steps_of_block(const OdeonLaunch& all) {
  const long first = static_cast<long>(blockIdx.x) * kOdeonBlock;
  long most = 0;
#pragma unroll 1
  for (long n = first; n < first + kOdeonBlock && n < all.trajectories; ++n)
    most = all.steps[n] > most ? all.steps[n] : most;
  return most;
}

/// Each step is computed again from its stored state, so no tape outlives it.
ODEON_ENTRY odeon_reverse(const OdeonLaunch all) {
  const Trajectory own(all);
  ODEON_STEP_DATA(own);
  double* const sums = all.weight_gradient + blockIdx.x * kWeightGradients;
  for (int i = threadIdx.x; kSharesSums && i < kWeightGradients; i += kOdeonBlock)
    block_sums[i] = 0;
  Column seeds[kStateColumns] = {};
  double fitted_sums[kFittedColumns + 1] = {};
  const long first = all.first_result[own.n];
  long end = all.first_result[own.n + 1];
  const long steps = all.steps[own.n];
#pragma unroll 1
  for (long step = most_steps_of_block(all);; --step) {
    for (; end > first && all.result_steps[end - 1] == step; --end) {
#pragma unroll
      for (int i = 0; i < kOutputs; ++i) seeds[i].v[0] += all.seeds[(end - 1) * kOutputs + i];
    }
    if (step == 0) break;
    const bool counts = own.is_own && step <= steps;
    own.read<kCarryColumns>(all.states, step - 1, carry);
    own.load_table(step - 1, table);
    Column next[kOutputs];
    Column along_carry[kStateColumns] = {};
    Column along_fitted[kFittedColumns + 1] = {};
    Tape tape;
    forward_step(in, next, tape);
    reverse_step(in, tape, seeds, along_carry, along_fitted,
                 {kSharesSums ? block_sums : sums, 1, counts});
    if (!counts) continue;
#pragma unroll
    for (int i = 0; i < kStateColumns; ++i) seeds[i] = along_carry[i];
#pragma unroll
    for (int i = 0; i < kFittedColumns; ++i) fitted_sums[i] += along_fitted[i].v[0];
  }
  __syncthreads();
  for (int i = threadIdx.x; kSharesSums && i < kWeightGradients; i += kOdeonBlock)
    sums[i] = block_sums[i];
  if (!own.is_own) return;
#pragma unroll
  for (int i = 0; i < kCarryColumns; ++i)
    all.initial_gradient[own.n * kCarryColumns + i] = seeds[i].v[0];
#pragma unroll
  for (int i = 0; i < kFittedColumns; ++i)
    all.fitted_gradient[own.n * kFittedColumns + i] = fitted_sums[i];
}
#endif

#if ODEON_VARIANT == ODEON_JACOBIAN
/// One step from `initial`, with its own Jacobian: a reverse pass for each output.
ODEON_ENTRY odeon_jacobian(const OdeonLaunch all) {
  const Trajectory own(all);
  if (!own.is_own) return;
  ODEON_STEP_DATA(own);
  own.load_initial(carry);
  own.load_table(all.step, table);
  Column next[kOutputs];
  Tape tape;
  forward_step(in, next, tape);
#pragma unroll
  for (int i = 0; i < kOutputs; ++i) all.results[own.n * kOutputs + i] = next[i].v[0];
#pragma unroll 1
  for (int output = 0; output < kOutputs; ++output) {
    Column seeds[kOutputs];
    Column along[kFittedColumns + kCarryColumns + 1] = {};
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) seeds[i].v[0] = truth(i == output);
    const WeightGradient row{all.jacobian + output * kSensitivityColumns * all.trajectories + own.n,
                             all.trajectories, true};
    reverse_step(in, tape, seeds, along + kFittedColumns, along, row);
#pragma unroll
    for (int i = 0; i < kFittedColumns + kCarryColumns; ++i)
      *(row + (kWeightGradients + i)).sum = along[i].v[0];
  }
}
#endif
