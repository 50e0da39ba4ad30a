/* Running a model on samples to fill a profile, and the other runs that look closer at each. */
#ifndef DNN_PROFILE_STUDY_H
#define DNN_PROFILE_STUDY_H

#include "graph/gains.h"
#include "profile/replay.h"
#include "profile/stored.h"
#include "quant/profile.h"
#include "run/history.h"

/* A tensor that has an entry in the profile. */
typedef struct dnn_subject {
    dnn_sink sink; /* adds to the histogram, and keeps the sample */
    const dnn_value *value;
    const dnn_port *port;
    dnn_profile_entry *entry;
    float *kept;       /* this sample's real values, if another run needs them */
    float offset;      /* see dnn_stored_format */
    dnn_gains gains;   /* what equalisation has multiplied the channels by */
    float *comparable; /* the kept values with those two undone, if there are any */
} dnn_subject;

/* A zeroed study is empty. */
typedef struct dnn_study {
    dnn_heap heap;
    dnn_profile *profile;
    const dnn_graph *graph;
    dnn_run_options run;
    dnn_engine engine;
    dnn_stored_format *formats;
    dnn_subject *subjects;
    int subject_count;
    void **samples; /* the current one: an array for each input */

    dnn_replay unrounded;           /* see dnn_study_saturation */
    dnn_replay reference, isolated; /* see dnn_study_errors */
    void **reference_samples;
    int *sources;                   /* for each of those, this model's input */
    dnn_history *reference_history; /* the float model's own state, if it has any */
    dnn_memory_data *reference_data;
    dnn_input_binding *reference_bindings;
    dnn_engine timed; /* see dnn_study_costs */
} dnn_study;

/* Gives the profile its entries. Release the study also after a failure. */
bool dnn_study_start(dnn_study *study, dnn_profile *profile, const dnn_graph *graph,
                     const dnn_run_options *options, dnn_error *error);

void dnn_study_release(dnn_study *study);

/* Keeps a subject's values of each sample. */
const float *dnn_study_keep(dnn_study *study, dnn_subject *subject, dnn_error *error);

/* Each of these three adds to what dnn_study_inputs finds out. */

/* Recomputes what a quantized model rounds, from the very levels that its layers were given, to
 * count what is clamped and to find the largest sums. */
bool dnn_study_saturation(dnn_study *study, dnn_error *error);

/* Compares each tensor with its like in a float model: as that runs by itself, and as it runs on
 * this model's tensors, which leaves the error of one layer alone. */
bool dnn_study_errors(dnn_study *study, const dnn_graph *reference, dnn_error *error);

/* What each layer costs in the plan that a run would use, and its time on the first sample. */
bool dnn_study_costs(dnn_study *study, dnn_error *error);

bool dnn_study_inputs(dnn_study *study, dnn_inputs *inputs, dnn_error *error);

/* For dnn_study_inputs. */
bool dnn_compare_sample(dnn_study *study, bool starts_file, dnn_error *error);
bool dnn_time_sample(dnn_study *study, dnn_error *error);

/* The tensor whose row stands for `value`: the first from there on that the profile has. */
const dnn_value *dnn_visible_result(const dnn_profile *profile, const dnn_value *value);

/* The entry of that tensor, or else of the last one before it; NULL if there is none. */
dnn_profile_entry *dnn_entry_near(const dnn_profile *profile, const dnn_value *value);

#endif
