
/* Steps the first node through `times`, and keeps each member's columns. Gives what went wrong, or
 * NULL. It is no part of the exported files. */

#include <stdint.h>
#include <stdlib.h>

const char* run_check(const double* times, const double* inputs, int64_t count, const double* start,
                      double* columns) {
  Model* const model = malloc(sizeof(Model));
  if (!model) return "there is not enough memory";
  int status = MODEL(init)(model, 0, inputs);
  if (start) status = MODEL(start)(model, times[0], start, inputs);
  for (int64_t k = 0; k < count && status <= MODEL(STOPPED); ++k) {
    const double* const at_end = inputs + k * MODEL(INPUTS);
    if (k > 0) status = MODEL(step)(model, times[k], at_end - MODEL(INPUTS), at_end);
    EACH_MEMBER EACH(COLUMNS) columns[(k * MODEL(MEMBERS) + number) * COLUMNS + i] =
        model->members[number].columns[i];
  }
  free(model);
  return status > MODEL(STOPPED) ? MODEL(message)(status) : 0;
}
