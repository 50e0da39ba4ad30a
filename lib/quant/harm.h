/* What each format does to the outputs, measured with all else in floats. */
#ifndef DNN_QUANT_HARM_H
#define DNN_QUANT_HARM_H

#include "quant/search.h"

/* The format of a group of tensors, or of a layer's weights. */
typedef struct dnn_suspect {
    const dnn_value *tensor; /* the group's first; NULL for weights */
    const dnn_node *layer;   /* NULL for tensors */
    dnn_pin *pin;            /* among the constraints */
    uint64_t macs;           /* the multiplications by weights that read it */
    uint64_t elements;
    double harm; /* in the validator's units of noise */
} dnn_suspect;

typedef struct dnn_suspects {
    dnn_suspect *items; /* in the graph's order; release with free() */
    int count;
} dnn_suspects;

uint64_t dnn_layer_macs(const dnn_node *layer);

/* Measures the formats of the best plan that are narrow, and that no pin holds. */
bool dnn_measure_harm(dnn_search *search, bool with_weights, dnn_suspects *suspects,
                      dnn_error *error);

/* As dnn_widen, among suspects that are measured already. Sorts them. */
bool dnn_widen_among(dnn_search *search, dnn_suspects *suspects, dnn_error *error);

#endif
