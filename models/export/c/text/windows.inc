/* Each window holds its two bounds, its initial states, and the weights of each feature. */

static int advance(Call* call) {
  const int* const first = first_windows + call->number * MODEL(NODES) + call->model->node;
  int low = first[0], high = first[1];
  while (high - low > 1) {
    const int middle = low + (high - low) / 2;
    if (windows[middle][0] <= call->to) {
      low = middle;
    } else {
      high = middle;
    }
  }
  const double *const window = windows[low], *const initial_states = window + 2;
  const double s = call->to == window[0] ? 0 : (call->to - window[0]) / (window[1] - window[0]);
  double* const states = call->member->columns;
  EACH(MODEL(STATES)) states[i] = initial_states[i];
  for (int unit = 0; unit <= UNITS; ++unit) {
    const double* const weights = initial_states + (unit + 1) * MODEL(STATES);
    double feature = s;
    if (unit < UNITS)
      feature *= tanh(gains[call->number][unit] * (s - centres[call->number][unit]));
    EACH(MODEL(STATES)) states[i] += feature * weights[i];
  }
  return MODEL(OK);
}
