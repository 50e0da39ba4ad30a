/* A band of an NCHW image is scattered over its planes, and a strip over its rows, so a pipe
 * cannot give or take one. Such samples go through a temporary file. */
#ifndef DNN_RUN_RELAY_H
#define DNN_RUN_RELAY_H

#include "plan/backend.h"

/* One per input and per output of the model. */
typedef struct dnn_relay dnn_relay;

/* Allocates in the program's heap. */
dnn_relay *dnn_relays_create(dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* Accepts NULL. */
void dnn_relays_close(dnn_relay *relays, const dnn_program *program);

/* Before a pass: points the bindings that need it at the temporary files. */
bool dnn_relays_enter(dnn_relay *relays, const dnn_program *program, dnn_input_binding *inputs,
                      dnn_output_binding *outputs, dnn_error *error);

/* After it: hands the results on, if `ok`, and restores the outputs' bindings. */
bool dnn_relays_leave(dnn_relay *relays, const dnn_program *program, dnn_output_binding *outputs,
                      bool ok, dnn_error *error);

#endif
