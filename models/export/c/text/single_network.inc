/* One network gives the states from the time and the initial states. */

static int advance(Call* call) {
  RUN_STEP(network, call, ARGUMENTS_OF(call) + MARCH_INITIAL, &call->to, call->member->columns);
  return MODEL(OK);
}
