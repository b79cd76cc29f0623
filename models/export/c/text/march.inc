/* The march keeps its variables in the member, and goes on from them in the next call. */

static void append(Call* call, int log, const double* entry) {
  if (log == RESULT_LOG) {
    EACH(MODEL(STATES)) call->member->columns[i] = entry[RESULT_STATE + i];
  } else if (log == OUTCOME_LOG) {
    call->outcome = (int)entry[OUTCOME];
    call->member->time = entry[OUTCOME_TIME];
    call->model->last_step = entry[OUTCOME_STEP];
    call->model->culprit = culprits[(int)entry[OUTCOME_TRIGGER] + 1];
  }
}

static int advance(Call* call) {
  static const int outcomes[] = OUTCOME_OF_STATUS;
  Member* const member = call->member;
  int status = 0;
  /* Until time has passed it starts afresh, since only a step tells how the inputs go on. */
  ARGUMENTS_OF(call)[MARCH_IS_FIRST] = call->from == call->model->start;
  do {
    prepare_march(call, call->model->start);
    if (member->is_stiff) {
      RUN_PROGRAM(STIFF_MARCH, call, FIXED_OF(call));
    } else {
      RUN_PROGRAM(march, call, FIXED_OF(call));
    }
    ARGUMENTS_OF(call)[MARCH_IS_FIRST] = 0;
    if (call->outcome == PROVED_STIFF) member->is_stiff = 1;
  } while (call->outcome == PROVED_STIFF);
  while (status + 1 < MODEL(STATUSES) && outcomes[status] != call->outcome) ++status;
  return status;
}
