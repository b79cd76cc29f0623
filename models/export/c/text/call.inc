/* One call for one member: its span of time, and the inputs along it. */

typedef MODEL(t) Model;
typedef MODEL(member_t) Member;

typedef struct {
  Model* model;
  Member* member;
  int number; /* Of the member. */
  double from, to;
  const double *inputs, *inputs_at_end;
  int first_change, end_change; /* The rows of `changes` that lie strictly inside the span. */
  MODEL(breaks_t) * searched;   /* The list that a search for breaks is filling. */
  int outcome;
} Call;

/* A member's constants are its fitted values, its fixed ones, and the arguments of the march. */
#define FITTED_OF(call) ((call)->member->constants)
#define FIXED_OF(call) (FITTED_OF(call) + FITTED)
#define ARGUMENTS_OF(call) (FIXED_OF(call) + FIXED)

#define STEP(name)                                                               \
  static void name(const double* restrict weights, const double* restrict carry, \
                   const double* restrict fitted, const double* restrict fixed,  \
                   const double* restrict signals, double* restrict work, double* restrict result)
#define STEP_ARGUMENTS \
  (void)weights, (void)carry, (void)fitted, (void)fixed, (void)signals, (void)work
#define RUN_STEP(name, call, carry, signals, result)                                    \
  name(member_weights[(call)->number], carry, FITTED_OF(call), FIXED_OF(call), signals, \
       (call)->model->work, result)

#define PROGRAM(name)                                                                         \
  static void name(Call* call, const double* restrict weights, const double* restrict fitted, \
                   const double* restrict fixed, double* restrict memory, double* restrict work)
#define PROGRAM_ARGUMENTS (void)weights, (void)fitted, (void)fixed, (void)memory, (void)work
#define RUN_PROGRAM(name, call, fixed)                                                       \
  name(call, member_weights[(call)->number], FITTED_OF(call), fixed, (call)->member->memory, \
       (call)->model->work)

#if !IS_PINN
static void look_up(Call* call, int table, double row, double* entry);
static void append(Call* call, int log, const double* entry);
#endif
#ifdef BREAK_SEARCHES
static void append_break(Call* call, int log, const double* entry);
#endif

/* The row of `changes` that holds at a time. */
static int change_at(double time) {
  int low = 0, high = CHANGES;
  while (high - low > 1) {
    const int middle = low + (high - low) / 2;
    if (change_times[middle] <= time) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

/* Enters the events that these inputs have at a time. */
static void note_events(const double* inputs, double time, double* signals) {
  EACH_FEED {
    if (!IS_OF_EVENTS(feed) || isnan(inputs[feed->input])) continue;
    signals[feed->signal] = feed->use == EVENT_TIMES ? time : feed->factor * inputs[feed->input];
  }
}

#if HAS_CUBIC_INPUTS
/* What a cubic input adds to its chord, so that it has the given slopes at both ends of the call.
 */
static void bend_at(const Call* call, const Feed* feed, double time, double* knot) {
  double* const values = knot + KNOT_VALUES + feed->signal;
  double* const slopes = knot + KNOT_SLOPES + feed->signal;
  const double width = call->to - call->from;
  const double first = (call->inputs[feed->input + 1] - slopes[CUBIC_CHORD]) / width;
  const double last = (slopes[CUBIC_CHORD] - call->inputs_at_end[feed->input + 1]) / width;
  values[CUBIC_SINCE] = time - call->from;
  slopes[CUBIC_SINCE] = 1;
  values[CUBIC_UNTIL] = call->to - time;
  slopes[CUBIC_UNTIL] = -1;
  slopes[CUBIC_BEND] = (last - first) / width;
  values[CUBIC_BEND] = first + slopes[CUBIC_BEND] * (time - call->from);
}
#endif

/* The signals and their slopes from a time on, with that row of `changes`. */
static void knot_at(const Call* call, double time, int change, double* knot) {
  const int has_slopes = call->inputs_at_end && call->to > call->from;
  knot[KNOT_TIME] = time;
  EACH(SIGNALS) knot[KNOT_VALUES + i] = changes[change][i];
  EACH(SIGNALS) knot[KNOT_SLOPES + i] = 0;
  EACH_FEED {
    double value = call->inputs[feed->input];
    if (IS_OF_EVENTS(feed)) value = call->model->latest_events[feed->signal];
    if ((feed->use == LINEAR || feed->use == CUBIC) && has_slopes) {
      const double slope = (call->inputs_at_end[feed->input] - value) / (call->to - call->from);
      knot[KNOT_SLOPES + feed->signal] = slope;
      value += slope * (time - call->from);
#if HAS_CUBIC_INPUTS
      if (feed->use == CUBIC) bend_at(call, feed, time, knot);
#endif
    }
    knot[KNOT_VALUES + feed->signal] = value;
  }
}

/* Outputs read a signal that jumps at their very time, or within rounding after it. The knot starts
 * with the time and the signals, as `initial`, `confined` and `readout` take them. */
static void last_knot(const Call* call, double* knot) {
  knot_at(call, call->to, change_at(call->to + 1e-14 * fabs(call->to)), knot);
  if (!call->inputs_at_end) return;
  EACH_FEED {
    if (!IS_OF_EVENTS(feed)) knot[KNOT_VALUES + feed->signal] = call->inputs_at_end[feed->input];
  }
  note_events(call->inputs_at_end, call->to, knot + KNOT_VALUES);
}

/* The generated functions. */
