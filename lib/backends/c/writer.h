/* What the parts of the C emitter share. */
#ifndef DNN_C_WRITER_H
#define DNN_C_WRITER_H

#include "backends/c/assembly/choice.h"
#include "backends/c/job.h"
#include "io/folder.h"

/* A constant row that an assembly kernel reads in place of one outside its input. */
typedef struct dnn_pad_row {
    dnn_type type;
    int32_t level;
    size_t length;
} dnn_pad_row;

typedef struct dnn_writer {
    const dnn_program *program;
    const dnn_plan *plan;
    const char *name;
    dnn_folder folder;
    FILE *source, *constants, *assembly; /* no assembly for the generic target */
    size_t scratch_bytes;                /* at the start of the arena, before the plan's rows */
    uint64_t constant_bytes;
    bool *is_placed;           /* by tensor: whether its rows have been written */
    dnn_pad_row *paddings;     /* by layer */
    double byte_price;         /* the cycles that a byte of flash is worth */
    dnn_known_kernel *kernels; /* that are in the assembly */
    int kernel_count;

    /* The operation being written. Its arrays are called layerN_SOMETHING. */
    const dnn_op *op;
    int layer;
    dnn_heap work; /* released after it */
    dnn_error *error;
} dnn_writer;

/* Text, in text.c. */

/* A name from the model, cut down to what is harmless in any comment. */
typedef struct dnn_comment {
    char text[72];
} dnn_comment;

dnn_comment dnn_comment_on(const char *name);

/* The first line of every generated file. */
#define DNN_BANNER "/* Written by dnn-emit "
void dnn_write_banner(const dnn_writer *self, FILE *file);

/* As C spells an integer type. */
const char *dnn_c_type(dnn_type type);

/* `static const TYPE NAME[] = {...};` with `per_item` elements in each pair of inner braces, or
 * without such braces for 1. */
typedef struct dnn_array {
    const char *item_type; /* by default, the elements' */
    dnn_type type;
    const void *elements;
    size_t count, per_item;
} dnn_array;

void dnn_write_array(FILE *file, const char *name, dnn_array array);

/* Fields of the layer's description, in fields.c. */

void dnn_field(dnn_writer *self, const char *field, const char *format, ...) DNN_PRINTF(3);

/* Writes an array among the constants, and counts it. */
void dnn_add_constant(dnn_writer *self, const char *name, dnn_array array);

/* The same, with a field that points at it. */
void dnn_array_field(dnn_writer *self, const char *field, dnn_array array);

/* Starts the description, an mcu_KIND, with its tensors. */
bool dnn_begin_layer(dnn_writer *self, const char *kind);

/* A further tensor; NULL is left out. */
bool dnn_tensor_field(dnn_writer *self, const char *field, const dnn_tensor *tensor,
                      int32_t zero_point);

/* Ends it, and writes the function that runs it. */
void dnn_end_layer(dnn_writer *self, const char *kind);

void dnn_window_field(dnn_writer *self, const dnn_window *window);

/* The operation's requantization as an initializer. */
bool dnn_write_requant(dnn_writer *self);
bool dnn_requant_field(dnn_writer *self);

const char *dnn_kernel_type(dnn_type type);

/* Where a tensor's row starts in the arena. */
size_t dnn_row_place(const dnn_writer *self, const dnn_tensor *tensor, int row);

/* Layers, in layers.c, conv.c and tiled.c. */

bool dnn_can_write_layer(const dnn_op *op);
bool dnn_write_layer(dnn_writer *self);
bool dnn_write_conv(dnn_writer *self);
bool dnn_write_matmul(dnn_writer *self);
dnn_kernel_terms dnn_kernel_terms_of(const dnn_writer *self);
bool dnn_write_tiled(dnn_writer *self, const dnn_tiled_conv *conv);

/* The other files, in interface.c and kernels.c. */

bool dnn_write_header(dnn_writer *self, bool has_self_test);
bool dnn_write_self_test(dnn_writer *self, const dnn_trial *trial);

/* Copies the kernels that the target can use, and includes them in the source and the assembly. */
bool dnn_write_kernels(dnn_writer *self);

#endif
