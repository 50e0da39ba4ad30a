/* Running a model from files and pipes to a stream of npy arrays. */
#ifndef DNN_RUN_STREAM_H
#define DNN_RUN_STREAM_H

#include "run/feed.h"
#include "run/state.h"

/* As dnn_runner_run_inputs. Replaces `largest` if it decodes a larger one. */
bool dnn_run_stream(dnn_engine *engine, dnn_state *state, dnn_inputs *inputs,
                    const dnn_run_options *options, dnn_output *output, dnn_whole_photo *largest,
                    dnn_error *error);

#endif
