/* Ranges and fixed point. In every options struct, zero means the default. */
#ifndef DNN_QUANTIZE_H
#define DNN_QUANTIZE_H

#include "dnn/model.h"

/* A histogram of every tensor of a model, over some samples. */
typedef struct dnn_profile dnn_profile;

/* An empty profile. */
dnn_profile *dnn_profile_create(dnn_error *error);

/* Accepts NULL. */
void dnn_profile_destroy(dnn_profile *profile);

/* Adds a saved profile. The result does not depend on the order of adding. */
bool dnn_profile_add_file(dnn_profile *profile, const char *path, dnn_error *error);

bool dnn_profile_save(const dnn_profile *profile, dnn_output *output, dnn_error *error);

typedef enum dnn_scheme {
    DNN_SCHEME_SHIFT,   /* powers of two; per channel for weights; unsigned where possible */
    DNN_SCHEME_QFORMAT, /* signed, with one power of two per tensor */
    DNN_SCHEME_AFFINE,  /* any scale and a zero point; per channel and symmetric for weights */
    DNN_SCHEME_PIPECNN, /* qformat with that design's arithmetic, which sets the rounding */
} dnn_scheme;

typedef struct dnn_quantize_options {
    dnn_scheme scheme;
    int weight_bits, activation_bits; /* 4 to 16; 8 by default */
    dnn_rounding rounding;

    /* The rest is for dnn_model_quantize alone. */
    bool skips_tuning;
    double min_sqnr;     /* in dB: widen tensors until the outputs reach it. A miss is no error. */
    const char *formats; /* a file with a table of formats to keep */
    dnn_output *formats_table; /* gets the table of those chosen */
    int threads;               /* by default, the CPUs allowed; the result does not depend on it */
    /* Optional. `share` goes from 0 to 1 within each task. */
    void (*on_progress)(void *context, const char *task, double share);
    void *context;
    /* Keeps to `activation_bits` also where precision would call for 16 bits. */
    bool is_uniform;
    /* Rounds the last layers too, and fails if any layer would still compute in floats. */
    bool integer_only;
    /* Widens the most harmful tensors to 16 bits, so that at most `mixed_percent` of the
     * multiplications by weights have such an input. With `min_sqnr`, only as many as that takes.
     */
    bool is_mixed;
    double mixed_percent;
} dnn_quantize_options;

/* An output, or one of the unlike things that it joins. */
typedef struct dnn_part_sqnr {
    const char *output;
    const char *part; /* "boxes", "scores", or words that name a tensor; NULL for a whole output */
    double sqnr;      /* in dB; NaN if the float model gives only zeros */
} dnn_part_sqnr;

typedef enum dnn_agreement_kind {
    DNN_AGREEMENT_NONE,
    DNN_AGREEMENT_TOP_CLASS,
    DNN_AGREEMENT_BOXES,
} dnn_agreement_kind;

/* How many of the float model's answers the quantized one keeps, and how many boxes it adds. */
typedef struct dnn_agreement {
    dnn_agreement_kind kind;
    int answers, kept, added;
} dnn_agreement;

/* What it points to lasts until the model is closed. */
typedef struct dnn_quantize_summary {
    uint64_t float_bytes, bytes; /* of the weights and biases, before and after */
    /* In dB, of the worst of the `parts`; of the logits for a softmax. NaN without inputs. */
    double sqnr, untuned_sqnr;
    int held_out_samples; /* those that it is measured on; 0 if there was only one in all */
    int widened;          /* formats with more bits than the options give */
    bool is_tuned, is_equalised;
    const dnn_part_sqnr *parts;
    int part_count;
    dnn_agreement agreement;
    /* Sentences, or NULL: that the result is poor and where; and the options that did better. */
    const char *warning, *advice;
} dnn_quantize_summary;

/* Turns a folded float model into a QDQ model that still takes and gives floats. Ranges come from
 * the profile and the inputs, either of which may be NULL; tuning needs inputs. `options` and
 * `summary` may be NULL. */
bool dnn_model_quantize(dnn_model *model, const dnn_profile *profile, dnn_inputs *inputs,
                        const dnn_quantize_options *options, dnn_quantize_summary *summary,
                        dnn_error *error);

#endif
