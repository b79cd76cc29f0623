/* The tables of the march, whose rows are made as it asks for them. */

static double longest_step(const Call* call) {
  (void)call;
  return LONGEST_STEP(call->model->end - call->model->start);
}

#ifdef BREAK_SEARCHES
typedef void (*Search)(Call*, const double*, const double*, const double*, double*, double*);

/* The search gives up soon after the list is full, and what it logs then may have gaps. */
static void append_break(Call* call, int log, const double* entry) {
  MODEL(breaks_t)* const list = call->searched;
  (void)log;
  if (list->count < MODEL(BREAKS_AHEAD)) list->times[list->count++] = *entry;
}

static void search_breaks(Call* call, int group) {
  static const Search searches[] = BREAK_SEARCHES;
  double fixed[FIXED + SEARCH_ARGUMENTS];
  EACH(FIXED) fixed[i] = FIXED_OF(call)[i];
  fixed[FIXED + SEARCH_START] = call->member->last_break;
  fixed[FIXED + SEARCH_END] = call->model->end;
  fixed[FIXED + SEARCH_LONGEST_STEP] = longest_step(call);
  call->searched = &call->member->breaks[group];
  call->searched->count = call->searched->next = 0;
  searches[group](call, member_weights[call->number], FITTED_OF(call), fixed, 0, 0);
}

/* The first break of a group after the last that was passed. Only a full list can have a sequel. */
static double coming_break(Call* call, int group) {
  MODEL(breaks_t)* const list = &call->member->breaks[group];
  for (;; search_breaks(call, group)) {
    for (; list->next < list->count; ++list->next) {
      if (list->times[list->next] > call->member->last_break) return list->times[list->next];
    }
    if (list->count < MODEL(BREAKS_AHEAD)) return INFINITY;
  }
}
#endif

/* The rows go on from call to call, and the march asks for one only once it has passed the last. */
static double break_time(Call* call, double row) {
  Member* const member = call->member;
  if (row > member->break_row) member->last_break = member->next_break;
  member->break_row = row;
  member->next_break = INFINITY;
#ifdef BREAK_SEARCHES
  EACH(BREAK_GROUPS) {
    const double time = coming_break(call, i);
    if (time < member->next_break) member->next_break = time;
  }
#endif
  return member->next_break;
}

/* There is one at each end of the call, and one for each change between them. */
static void look_up_knot(const Call* call, double row, double* knot) {
  const int change = call->first_change - 1 + (int)row;
  if (row == 0) {
    knot_at(call, call->from, change, knot);
  } else if (change < call->end_change) {
    knot_at(call, change_times[change < CHANGES ? change : 0], change, knot);
  } else if (change == call->end_change) {
    last_knot(call, knot);
  } else {
    EACH(KNOT_SIZE) knot[i] = INFINITY;
  }
}

static void look_up(Call* call, int table, double row, double* entry) {
  if (table == OUTPUT_TABLE) {
    *entry = row == 0 ? call->to : INFINITY;
  } else if (table == KNOT_TABLE) {
    look_up_knot(call, row, entry);
  } else {
    *entry = break_time(call, row);
  }
}

/* The first rows of the outputs and of the knots stay 0. */
static void prepare_march(Call* call, double start) {
  double* const arguments = ARGUMENTS_OF(call);
  call->first_change = call->end_change = change_at(call->from) + 1;
  while (call->end_change < CHANGES && change_times[call->end_change] < call->to)
    ++call->end_change;
  arguments[MARCH_START] = start;
  arguments[MARCH_END] = call->model->end;
  arguments[MARCH_LONGEST_STEP] = longest_step(call);
  arguments[MARCH_FIRST_BREAK] = call->member->break_row;
  arguments[MARCH_MOST_ATTEMPTS] = MAX_STEPS;
}
