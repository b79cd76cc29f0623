/* A model from `odeon export --format c`. It is C99, needs only libm, and allocates nothing.
 *
 * MODEL(step) stands for model_step. For another prefix, define MODEL_PREFIX when model.c is
 * compiled, and before this header is included. */

#ifndef MODEL_PREFIX
#define MODEL_PREFIX model
#endif
#define MODEL_PASTE(prefix, name) prefix##name
#define MODEL_JOIN(prefix, name) MODEL_PASTE(prefix, name)
#define MODEL(name) MODEL_JOIN(MODEL_PREFIX, _##name)

#ifdef __cplusplus
extern "C" {
#endif
