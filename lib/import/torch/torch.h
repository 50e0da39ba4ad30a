/* The state of a Torch7 import, shared by the reader and the modules. */
#ifndef DNN_IMPORT_TORCH_TORCH_H
#define DNN_IMPORT_TORCH_TORCH_H

#include "import/compose.h"
#include "import/import.h"
#include "import/torch/file.h"
#include "import/unsupported.h"

/* What passes between modules: a tensor, or else a table of such things. */
typedef struct dnn_torch_flow {
    dnn_value *tensor;
    struct dnn_torch_flow *items;
    int count;
} dnn_torch_flow;

typedef struct dnn_torch {
    dnn_import *import;
    dnn_builder *builder;
    int module_count; /* so far; it numbers them */
    int depth;
    dnn_map overwritten; /* by a tensor's name, that of the module that worked in place on it */
    bool is_located;     /* the failure names its module already */
} dnn_torch;

/* A module being read. */
typedef struct dnn_torch_module {
    dnn_torch *net;
    dnn_builder *builder;
    dnn_lua_table *fields;
    const char *name;
    const char *kind; /* from its class's row */
    dnn_torch_flow flow;
    dnn_value *input; /* the flow's tensor */
} dnn_torch_module;

/* Each has one of the two functions. */
typedef struct dnn_torch_class {
    const char *names; /* without "nn." or "cudnn." */
    dnn_value *(*on_tensor)(dnn_torch_module *module);
    const char *kind; /* tells apart classes that share a function */
    int batch_rank;   /* if set, the input has this rank; a lone sample is made a batch of one */
    dnn_torch_flow (*on_flow)(dnn_torch_module *module);
} dnn_torch_class;

/* One list per file; each ends with a row that has no names. */
extern const dnn_torch_class dnn_torch_containers[], dnn_torch_layers[], dnn_torch_pointwise[],
    dnn_torch_shapes[];

/* NULL if there is none. */
const dnn_torch_class *dnn_torch_class_of(const dnn_lua_table *module);

/* Adds what a module computes from `input`. */
dnn_torch_flow dnn_torch_forward(dnn_torch *net, dnn_lua_table *module, dnn_torch_flow input);

/* Refuses a tensor that a module has overwritten. It may be NULL. */
void dnn_torch_check_intact(dnn_torch *net, const dnn_value *tensor);

/* Whether this, or one of its items, comes from a module that is not supported. */
bool dnn_torch_is_unknown(dnn_torch_flow flow);

/* The unknown result of a module that cannot be built; `kind` is as for dnn_build_stand_in. */
dnn_torch_flow dnn_torch_stand_in(dnn_torch_module *module, const char *kind, dnn_torch_flow input);

/* A container's module number `index`, from 1; NULL after the last. */
dnn_lua_table *dnn_torch_child(const dnn_lua_table *container, int index);
int dnn_torch_child_count(const dnn_lua_table *container);

/* A table of `count` empty things; of none after a failure. */
dnn_torch_flow dnn_torch_new_table(dnn_torch *net, int64_t count);

/* Creates the inputs, whose shape a Torch7 file does not record. */
dnn_torch_flow dnn_torch_inputs(dnn_torch *net, const dnn_lua_table *model);

/* A module's fields. An absent one gives the fallback; DNN_TORCH_REQUIRED makes that a failure. */
enum { DNN_TORCH_REQUIRED = -(1 << 30) };
bool dnn_torch_has(const dnn_torch_module *module, const char *name);
double dnn_torch_real(dnn_torch_module *module, const char *name, double fallback);
int dnn_torch_int(dnn_torch_module *module, const char *name, int fallback);

/* A LongStorage of sizes. */
dnn_shape dnn_torch_sizes(dnn_torch_module *module, const char *name);

/* The shape of a tensor field; rank 0 if it is absent or empty. */
dnn_shape dnn_torch_shape_of(const dnn_lua_table *fields, const char *name);

/* A tensor field as a float constant of this shape, which must have as many elements. */
dnn_value *dnn_torch_weights(dnn_torch_module *module, const char *name, dnn_shape shape);

/* The axis of `tensor` that the field `name` means: from 1, or negative from the end. It moves on
 * by one where the field `sample_rank`, which may be NULL, shows that there is a batch. */
int dnn_torch_axis(dnn_torch_module *module, const dnn_value *tensor, const char *name,
                   const char *sample_rank);

/* "name/part", for what is inside a module. */
const char *dnn_torch_part(dnn_torch_module *module, const char *part);

/* Index `index` of an axis, without that axis. */
dnn_value *dnn_torch_select(dnn_torch_module *module, int axis, int64_t index);

#endif
