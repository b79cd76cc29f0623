
/* Fixed steps with nothing to locate follow from the times, and each is taken as it is logged. */

static void append(Call* call, int log, const double* entry) {
  Member* const member = call->member;
  double signals[RECORD_KNOT + KNOT_SIZE] = {0}, next[MODEL(STATES)];
  if (log != RECORD_LOG || entry[RECORD_TO] == entry[RECORD_FROM]) return;
  if (call->outcome != MODEL(OK)) return;
  EACH(RECORD_KNOT) signals[i] = entry[i];
#if SIGNALS > 0
  look_up_knot(call, entry[RECORD_KNOT], signals + RECORD_KNOT);
#endif
  RUN_STEP(replay, call, member->columns, signals, next);
  EACH(MODEL(STATES)) {
    member->columns[i] = next[i];
    if (!isfinite(next[i])) call->outcome = DIVERGED;
  }
  member->time = entry[RECORD_TO];
  call->model->last_step = entry[RECORD_TO] - entry[RECORD_FROM];
}

static int advance(Call* call) {
  if (call->to - call->from > MAX_STEPS * longest_step(call)) return MODEL(TOO_MANY_STEPS);
  call->outcome = MODEL(OK);
  prepare_march(call, call->from);
  ARGUMENTS_OF(call)[MARCH_MOST_ATTEMPTS] = INFINITY;
  time_march(call, 0, 0, ARGUMENTS_OF(call), 0, 0);
  return call->outcome;
}
