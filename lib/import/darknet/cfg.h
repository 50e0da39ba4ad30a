/* Darknet's cfg files: [sections] of key=value lines. Failures go to the builder. */
#ifndef DNN_IMPORT_DARKNET_CFG_H
#define DNN_IMPORT_DARKNET_CFG_H

#include "graph/builder.h"

typedef struct dnn_cfg_option {
    const char *key, *value;
    int line;
    bool is_used;
} dnn_cfg_option;

typedef struct dnn_cfg_section {
    const char *kind;
    int line;
    dnn_cfg_option *options;
    int option_count;
    dnn_builder *builder;
} dnn_cfg_section;

/* Cuts up `text`. */
dnn_cfg_section *dnn_cfg_parse(char *text, int *count, dnn_heap *heap, dnn_builder *builder);

/* As in Darknet, the first of two equal keys counts. */
const char *dnn_cfg_string(dnn_cfg_section *section, const char *key, const char *fallback);
double dnn_cfg_real(dnn_cfg_section *section, const char *key, double fallback);

/* Gives `least` after a failure, so that the result is always safe to compute with. */
int dnn_cfg_int(dnn_cfg_section *section, const char *key, int fallback, int least);

/* Returns how many comma-separated numbers there were. */
int dnn_cfg_list(dnn_cfg_section *section, const char *key, double *numbers, int most);

/* Refuses an option that changes the result in a way we lack, unless it is 0. */
void dnn_cfg_refuse(dnn_cfg_section *section, const char *keys);

/* Marks options that play no part in inference. */
void dnn_cfg_ignore(dnn_cfg_section *section, const char *keys);

/* Refuses each option that was neither asked for nor ignored. */
void dnn_cfg_refuse_unknown(const dnn_cfg_section *section);

#endif
