/* The calls that model.h describes. */

#define COLUMNS (MODEL(STATES) + MODEL(OUTPUTS))
#define EACH_MEMBER for (int number = 0; number < MODEL(MEMBERS); ++number)
#define NO_NODE (-1)

static int are_usable(const double* inputs) {
  EACH_FEED {
    if (!inputs || isinf(inputs[feed->input])) return 0;
    if (isnan(inputs[feed->input]) && !IS_OF_EVENTS(feed)) return 0;
    if (feed->use == CUBIC && !isfinite(inputs[feed->input + 1])) return 0;
  }
  return 1;
}

static Call call_for(Model* model, int number, double until, const double* inputs,
                     const double* inputs_at_end) {
  const Call call = {.model = model,
                     .member = &model->members[number],
                     .number = number,
                     .from = model->t,
                     .to = until,
                     .inputs = inputs,
                     .inputs_at_end = inputs_at_end};
  return call;
}

/* Lists that are full and used up make the next step search again. */
static void forget_breaks(Model* model) {
  EACH_MEMBER {
    Member* const member = &model->members[number];
    member->last_break = member->time;
    EACH(MODEL(BREAK_LISTS)) member->breaks[i].count = member->breaks[i].next = MODEL(BREAKS_AHEAD);
  }
}

static double mean_column(const Model* model, int column) {
  double sum = 0;
  EACH_MEMBER sum += model->members[number].columns[column];
  return model->status > MODEL(STOPPED) ? NAN : sum / MODEL(MEMBERS);
}

/* An ensemble has stopped once all its members have, and fails with the first that does. */
static int advance_all(Model* model, double until, const double* inputs,
                       const double* inputs_at_end) {
  double reached = until;
  model->status = MODEL(STOPPED);
  EACH_MEMBER {
    Call call = call_for(model, number, until, inputs, inputs_at_end);
    double knot[KNOT_SIZE], states[MODEL(STATES)];
    const int status = advance(&call);
    if (status != MODEL(STOPPED)) model->status = status;
    if (status > MODEL(STOPPED)) {
      reached = call.member->time;
      break;
    }
    last_knot(&call, knot);
    EACH(MODEL(STATES)) states[i] = call.member->columns[i];
    RUN_STEP(readout, &call, states, knot, call.member->columns);
  }
  model->t = reached;
  EACH(MODEL(STATES)) model->states[i] = mean_column(model, i);
  EACH(MODEL(OUTPUTS)) model->outputs[i] = mean_column(model, MODEL(STATES) + i);
  return model->status;
}

static void start_member(Call* call, const double* given) {
  Member* const member = call->member;
  double knot[KNOT_SIZE], states[MODEL(STATES)];
  last_knot(call, knot);
  if (given) {
    EACH(MODEL(STATES)) {
      states[i] = given[i];
      if (start_places[i] >= 0) member->constants[start_places[i]] = given[i];
    }
  } else {
    RUN_STEP(initial, call, 0, knot, states);
  }
  RUN_STEP(confined, call, states, knot, member->columns);
  EACH(MODEL(STATES)) ARGUMENTS_OF(call)[MARCH_INITIAL + i] = member->columns[i];
  member->time = call->to;
  member->break_row = 0;
  member->is_stiff = 0;
}

int MODEL(start)(Model* model, double t, const double* states, const double* inputs) {
  if (model->node == NO_NODE || !isfinite(t) || !are_usable(inputs)) return MODEL(BAD_ARGUMENT);
  const double* const trained = node_times[model->node];
  if (IS_PINN && (states || t != trained[0])) return MODEL(OUT_OF_RANGE);
  double given[MODEL(STATES)]; /* A copy, since they may be the model's own. */
  EACH(MODEL(STATES)) {
    given[i] = states ? states[i] : 0;
    if (!isfinite(given[i])) return MODEL(BAD_ARGUMENT);
  }
  model->t = model->start = t;
  model->end = t == trained[0] ? trained[1] : t + (trained[1] - trained[0]);
  model->last_step = 0;
  model->culprit = "";
  EACH_FEED model->latest_events[feed->signal] = feed->use == EVENT_TIMES ? NEVER : 0;
  EACH_MEMBER {
    Call call = call_for(model, number, t, inputs, inputs);
    start_member(&call, states ? given : 0);
  }
  forget_breaks(model);
  return advance_all(model, t, inputs, inputs);
}

int MODEL(init)(Model* model, int node, const double* inputs) {
  model->status = MODEL(BAD_ARGUMENT);
  model->node = node >= 0 && node < MODEL(NODES) ? node : NO_NODE;
  if (model->node == NO_NODE) return model->status;
  EACH_MEMBER {
    Member* const member = &model->members[number];
    member->time = node_times[node][0];
    EACH(MODEL(CONSTANTS_SIZE)) member->constants[i] = 0;
    EACH(FITTED + FIXED) member->constants[i] = node_constants[number * MODEL(NODES) + node][i];
    EACH(MODEL(MEMORY_SIZE)) member->memory[i] = 0;
  }
  return MODEL(start)(model, node_times[node][0], 0, inputs);
}

int MODEL(step)(Model* model, double until, const double* inputs, const double* inputs_at_end) {
  if (model->status > MODEL(STOPPED)) return model->status;
  const int has_usable_inputs = are_usable(inputs) && (!inputs_at_end || are_usable(inputs_at_end));
  if (!isfinite(until) || until < model->t || !has_usable_inputs) return MODEL(BAD_ARGUMENT);
  if (until > model->end) {
    if (IS_PINN) return MODEL(OUT_OF_RANGE);
    /* The solver takes its scales of time from the length of the whole solve, which now doubles. */
    model->end = until + (until - model->start);
    forget_breaks(model);
  }
  note_events(inputs, model->t, model->latest_events);
  return advance_all(model, until, inputs, inputs_at_end);
}

static int has_parameter(const Model* model, int parameter) {
  return model->node != NO_NODE && parameter >= 0 && parameter < MODEL(PARAMETERS);
}

int MODEL(set)(Model* model, int parameter, double value) {
  if (!has_parameter(model, parameter) || isnan(value)) return MODEL(BAD_ARGUMENT);
  if (IS_PINN) return MODEL(OUT_OF_RANGE);
  EACH_MEMBER model->members[number].constants[parameter_places[parameter]] = value;
  forget_breaks(model);
  return MODEL(OK);
}

double MODEL(get)(const Model* model, int parameter) {
  double sum = 0;
  if (!has_parameter(model, parameter)) return NAN;
  EACH_MEMBER sum += model->members[number].constants[parameter_places[parameter]];
  return sum / MODEL(MEMBERS);
}

const char* MODEL(message)(int status) {
  return status >= 0 && status < MODEL(STATUSES) ? messages[status] : "there is no such status";
}
