/* The coming times at which steps must end for the sake of some formulas of time. */
typedef struct {
  double times[MODEL(BREAKS_AHEAD)];
  int count, next;
} MODEL(breaks_t);

/* One model of an ensemble, or the only one. */
typedef struct {
  double columns[(int)MODEL(STATES) + (int)MODEL(OUTPUTS)]; /* Its states, then its outputs. */

  /* The rest is the solver's. */
  double constants[MODEL(CONSTANTS_SIZE)];
  double memory[MODEL(MEMORY_SIZE)];
  double time;
  MODEL(breaks_t) breaks[MODEL(BREAK_LISTS)];
  double break_row, last_break, next_break;
  int is_stiff;
} MODEL(member_t);

/* All that a trajectory remembers. Read it, but leave writing to the calls below. A copy goes on by
 * itself, and different ones may be used by different threads. */
typedef struct {
  double t;
  double states[MODEL(STATES)];
  double outputs[MODEL(OUTPUTS) + 1]; /* The last is unused, since C has no empty arrays. */
  int status;                         /* After a failure, the states and outputs are NaN. */
  double last_step;                   /* The length of the last step that was tried. */
  const char* culprit;                /* The event, limit or threshold that acted last. */
  MODEL(member_t) members[MODEL(MEMBERS)];

  /* The rest is the solver's. */
  int node;
  double start, end;
  double latest_events[MODEL(SIGNALS_SIZE)];
  double work[MODEL(WORK_SIZE)];
} MODEL(t);

/* Takes a node's values, and starts where that node's first episode did. `inputs` are those at that
 * time. Wherever inputs are asked for, a model without any takes NULL. */
int MODEL(init)(MODEL(t) * model, int node, const double* inputs);

/* Starts again at the time `t`, from `states`, or for NULL from the initial states as they are
 * bound. Parameters stay as they were set. */
int MODEL(start)(MODEL(t) * model, double t, const double* states, const double* inputs);

/* Advances to the time `until`, in as many steps as that needs. `inputs` are those at the present
 * time, and are held if `inputs_at_end` is NULL. An input that triggers events does so now, unless
 * it is NaN. Events at the time `until` act in the next call. A cubic input has its slope as a
 * further input. */
int MODEL(step)(MODEL(t) * model, double until, const double* inputs, const double* inputs_at_end);

/* A parameter has its new value from the next step or start on. */
int MODEL(set)(MODEL(t) * model, int parameter, double value);
/* The mean over an ensemble's members, or NaN if there is no such parameter. */
double MODEL(get)(const MODEL(t) * model, int parameter);

/* What a status means. */
const char* MODEL(message)(int status);

/* The names as they were written, each list up to a NULL. */
extern const char* const MODEL(state_names)[];
extern const char* const MODEL(output_names)[];
extern const char* const MODEL(input_names)[];
extern const char* const MODEL(parameter_names)[];
extern const char* const MODEL(node_names)[];

#ifdef __cplusplus
}
#endif

#ifndef MODEL_SOURCE
#undef MODEL_PREFIX
#endif
