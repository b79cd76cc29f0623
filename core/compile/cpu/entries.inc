// The time loops. Expects the generated functions and sizes.

namespace {

StepData step_data(const OdeonTile* tile, long step) {
  return {static_cast<const Real*>(tile->weights), static_cast<const Column*>(tile->fixed),
          static_cast<const Column*>(tile->table) + step * kTableColumns,
          static_cast<const Column*>(tile->fitted),
          static_cast<const Column*>(tile->states) + step * kStateColumns};
}

Column* state_after(void* states, long step) {
  return static_cast<Column*>(states) + (step + 1) * kStateColumns;
}

/// Room for one step's tape: on the stack, unless it is large.
template <bool IsLarge = (sizeof(Tape) > kMostStackBytes)>
struct TapeRoom {
  Tape tape;
};

template <>
struct TapeRoom<true> {
  static inline thread_local Tape tape;
};

/// A program's tables and logs.
struct Machine {
  ODEON_INLINE static bool any(Vector running) {
    bool found = false;
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) found |= running[row] != 0;
    return found;
  }

  template <int N>
  __attribute__((noinline)) void look_up(int table, Vector running, Vector index,
                                         Vector (&entry)[N]) const {
    for (int row = 0; row < kRows; ++row) {
      if (running[row] == 0) continue;
      const double* values = call.tables[table] + static_cast<long>(index[row]) * N;
      for (int i = 0; i < N; ++i) entry[i][row] = values[i];
    }
  }

  template <int N>
  __attribute__((noinline)) void append(int log, Vector running, const Vector (&entry)[N]) const {
    for (int row = 0; row < kRows; ++row) {
      if (running[row] == 0) continue;
      double values[N];
      for (int i = 0; i < N; ++i) values[i] = entry[i][row];
      call.append(call.logs, log, row, values, N);
    }
  }

  const OdeonProgram& call;
};

}  // namespace

extern "C" {

extern const long odeon_tape_bytes = sizeof(Tape);

void odeon_prepare_fixed(const OdeonTile* tile) {
  prepare_fixed(reinterpret_cast<const RawColumn*>(tile->raw_fixed),
                static_cast<Column*>(tile->fixed));
}

__attribute__((noinline)) void odeon_prepare_steps(const OdeonTile* tile) {
  for (long step = 0; step < tile->steps; ++step) {
    prepare_step(reinterpret_cast<const RawColumn*>(tile->raw_fixed),
                 reinterpret_cast<const RawColumn*>(tile->raw_signals) + step * kSignalColumns,
                 static_cast<Column*>(tile->table) + step * kTableColumns);
  }
}

/// For rows that are alike: each lane has the signals of one step, whose values all lanes get.
void odeon_prepare_alike(const OdeonTile* tile) {
  Column by_step[kTableColumns + 1];
  OdeonTile across = *tile;
  across.steps = 1;
  across.table = by_step;
  odeon_prepare_steps(&across);
  auto* out = static_cast<Vector*>(tile->table);
  for (long step = 0; step < tile->steps; ++step) {
    for (int i = 0; i < kTableColumns * Column::kVectors; ++i)
      *out++ = by_step[i / Column::kVectors].data()[step] - Vector{};
  }
}

#if ODEON_VARIANT == ODEON_PROGRAM
void odeon_program(const OdeonProgram* call) {
  Vector running{};
  for (int row = 0; row < call->rows; ++row) running[row] = 1;
  Machine machine{*call};
  run_program(step_data(call->tile, 0), machine, running);
}
#elif ODEON_VARIANT != ODEON_JACOBIAN
void odeon_forward(const OdeonTile* tile) {
  TapeRoom<> discarded;
  for (long step = 0; step < tile->steps; ++step) {
    forward_step(step_data(tile, step), state_after(tile->states, step),
                 tile->tape ? static_cast<Tape*>(tile->tape)[step] : discarded.tape);
  }
}
#endif

#if ODEON_VARIANT == ODEON_GRADIENT
void odeon_reverse(const OdeonTile* tile) {
  for (long step = tile->steps - 1; step >= 0; --step) {
    reverse_step(
        step_data(tile, step), static_cast<const Tape*>(tile->tape)[step],
        state_after(tile->state_gradients, step), state_after(tile->state_gradients, step - 1),
        static_cast<Column*>(tile->fitted_gradient), static_cast<Real*>(tile->weight_gradient));
  }
}
#endif

#if ODEON_VARIANT == ODEON_JACOBIAN
/// One step, and with it S' = A S + B: a reverse pass per output gives a row of A, along the
/// carry, and of B, along weights and fitted columns.
void odeon_forward(const OdeonTile* tile) {
  const auto* before = static_cast<const Vector*>(tile->sensitivities);
  auto* after = static_cast<Vector*>(tile->next_sensitivities);
  constexpr long kCount = kSensitivityColumns / kWidth;
  __builtin_memset(after, 0, sizeof(Real) * kRows * kRowGradients);
  TapeRoom<> room;
  Tape& tape = room.tape;
  forward_step(step_data(tile, 0), state_after(tile->states, 0), tape);
#pragma GCC unroll 1
  for (int output = 0; output < kOutputs; ++output) {
    Column seeds[kOutputs] = {};
    Column along[kCarryColumns + kFittedColumns + 1] = {};
    seeds[output] = constant_column(1);
    reverse_step(step_data(tile, 0), tape, seeds, along, along + kCarryColumns,
                 reinterpret_cast<Real*>(after + output * kCount));
    for (int row = 0; row < kRows; ++row) {
      Vector* sum = after + (row * kStateColumns + output) * kCount;
      for (int i = 0; i < kFittedColumns; ++i) {
        reinterpret_cast<Real*>(sum)[kWeightGradients + i] = along[kCarryColumns + i].data()[row];
      }
      for (int carry = 0; carry < kCarryColumns; ++carry) {
        const Real slope = along[carry].data()[row];
        if (slope == 0) continue;
        const Vector* term = before + (row * kStateColumns + carry) * kCount;
        for (long i = 0; i < kCount; ++i) sum[i] += slope * term[i];
      }
    }
  }
}
#endif
}
