// The time loops of a kernel of arrays. A column is one number, and a step's table is its signals.

namespace {

/// With room to move its start to a cache line, and to read past its end.
struct Tape {
  Real* values() {
    return reinterpret_cast<Real*>((reinterpret_cast<unsigned long>(room) + 63) / 64 * 64);
  }
  Real room[kTapeSize + 16];
};

alignas(64) thread_local Real workspace[kWorkSize + 1];
thread_local Tape own_tape;

Real* state_at(void* states, long step) {
  return static_cast<Real*>(states) + step * kStateColumns;
}

Real* tape_of(const OdeonTile* tile, long step) {
  return (tile->tape ? static_cast<Tape*>(tile->tape)[step] : own_tape).values();
}

StepData step_data(const OdeonTile* tile, long step) {
  return {static_cast<const Real*>(tile->weights),
          tile->constants,
          tile->raw_fixed,
          static_cast<const Real*>(tile->table) + step * kSignalColumns,
          static_cast<const Real*>(tile->fitted),
          state_at(tile->states, step),
          tile->runs,
          tile->solve,
          tile->solvers};
}

}  // namespace

extern "C" {

extern const long odeon_tape_bytes = kTapeSize > 0 ? sizeof(Tape) : 0;

void odeon_prepare_fixed(const OdeonTile*) {}

void odeon_prepare_steps(const OdeonTile* tile) {
  copy(static_cast<Real*>(tile->table), tile->raw_signals, tile->steps * kSignalColumns);
}

void odeon_prepare_alike(const OdeonTile* tile) { odeon_prepare_steps(tile); }

#if defined(ODEON_PROGRAM)
void odeon_program(const OdeonProgram* call) {
  run_program(step_data(call->tile, 0), *call, workspace);
}
#elif defined(ODEON_JACOBIAN)
/// One step, and with it S' = A S + B: a reverse pass per output gives a row of A and of B.
void odeon_forward(const OdeonTile* tile) {
  static thread_local Real seeds[kOutputs + kWidth], along_carry[kStateColumns];
  const auto* before = static_cast<const Real*>(tile->sensitivities);
  forward_step(step_data(tile, 0), state_at(tile->states, 1), tape_of(tile, 0), workspace);
  for (long output = 0; output < kOutputs; ++output) {
    Real* sum = static_cast<Real*>(tile->next_sensitivities) + output * kSensitivityColumns;
    clear(sum, kSensitivityColumns);
    clear(along_carry, kCarryColumns);
    seeds[output] = 1;
    derivative_step(step_data(tile, 0), tape_of(tile, 0), seeds, along_carry,
                    sum + kWeightGradients, sum, nullptr, workspace);
    seeds[output] = 0;
    for (long carry = 0; carry < kCarryColumns; ++carry) {
      const Real slope = along_carry[carry];
      if (slope == 0) continue;
      const Real* term = before + carry * kSensitivityColumns;
      ODEON_ELEMENTS(kSensitivityColumns) at(sum + i) += slope * at(term + i);
    }
  }
}
#else
void odeon_forward(const OdeonTile* tile) {
  for (long step = 0; step < tile->steps; ++step) {
    forward_step(step_data(tile, step), state_at(tile->states, step + 1), tape_of(tile, step),
                 workspace);
  }
}
#endif

#if defined(ODEON_GRADIENT)
void odeon_reverse(const OdeonTile* tile) {
  for (long step = tile->steps - 1; step >= 0; --step) {
    derivative_step(
        step_data(tile, step), tape_of(tile, step), state_at(tile->state_gradients, step + 1),
        state_at(tile->state_gradients, step), static_cast<Real*>(tile->fitted_gradient),
        static_cast<Real*>(tile->weight_gradient), nullptr, workspace);
  }
}
#elif defined(ODEON_TANGENT)
/// For the one step that was just taken.
void odeon_tangent(const OdeonTile* tile) {
  derivative_step(step_data(tile, 0), tape_of(tile, 0),
                  static_cast<const Real*>(tile->sensitivities),
                  static_cast<Real*>(tile->next_sensitivities), nullptr, nullptr,
                  static_cast<const Real*>(tile->weight_changes), workspace);
}
#endif
}
