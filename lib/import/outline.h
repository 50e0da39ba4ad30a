/* What a file declares, in its format's own words. Readers fill it in before they build, so that it
 * is there for a model that is refused. */
#ifndef DNN_IMPORT_OUTLINE_H
#define DNN_IMPORT_OUTLINE_H

#include "import/import.h"

typedef struct dnn_declared_port {
    const char *name;
    bool is_output;
    dnn_type type;   /* DNN_NO_TYPE if it is none of ours */
    dnn_shape shape; /* of a negative rank if there is none */
    const char *axis_names[DNN_MAX_RANK];
    float scale; /* 0 unless it is quantized */
    int zero_point;
    const char *signature_name; /* TFLite's, with its place there from 0 */
    int signature_place;
} dnn_declared_port;

typedef struct dnn_kind_tally {
    const char *name;
    int count;
    struct dnn_kind_tally *next;
} dnn_kind_tally;

typedef enum dnn_import_stage {
    DNN_STAGE_READING,
    DNN_STAGE_CUTTING,
    DNN_STAGE_SETTLING, /* the graph has its inputs and outputs, but only the inputs are described
                         */
    DNN_STAGE_SETTLED,
} dnn_import_stage;

/* A zeroed one is empty. It keeps copies of all that it is given in its heap. */
struct dnn_outline {
    dnn_heap heap;
    const dnn_model_format *format;
    dnn_import_stage stage;
    int opset;            /* ONNX's; otherwise 0 */
    const char *producer; /* optional */
    dnn_declared_port *ports;
    int port_count;
    dnn_kind_tally *tallies;
    dnn_map tallies_by_kind;
    dnn_faults unsupported;
};

/* These do nothing for an import without an outline. A failure is left in the builder. */
void dnn_outline_count(dnn_import *import, const char *kind);
void dnn_outline_declare(dnn_import *import, dnn_declared_port port);

/* Copies text into the outline. NULL for NULL, and after a failure. */
const char *dnn_outline_keep(dnn_import *import, const char *text);

/* NULL if the file declares no such input or output. */
dnn_declared_port *dnn_outline_port(const dnn_outline *outline, const char *name, bool is_output);

#endif
