/* What the parts of the C emitter share. */
#ifndef DNN_C_WRITER_H
#define DNN_C_WRITER_H

#include "backends/c/assembly/choice.h"
#include "backends/c/cost/cost.h"
#include "backends/c/excerpt.h"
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
    const dnn_c_job *job;
    dnn_folder folder;
    FILE *source, *constants, *assembly; /* no assembly for the generic target */
    int place_bits; /* a place is an offset of this many bits, under the number of its memory */
    dnn_type offset_type; /* of the tables of rows */
    uint64_t constant_bytes;
    dnn_excerpt excerpt;         /* has no file unless a layer runs a reference kernel */
    bool *has_rows, *has_levels; /* by tensor: whether those arrays have been written */
    dnn_pad_row *paddings;       /* by layer */
    double byte_price;           /* the cycles that a byte of flash is worth */
    dnn_known_kernel *kernels;   /* that are in the assembly */
    int kernel_count;
    dnn_heap *heap;
    const struct dnn_known_array *known_arrays; /* those of strips */
    dnn_tiled_conv
        *packings;   /* by the operation of a first strip: how all the strips' weights lie */
    bool has_failed; /* where nothing could be returned */

    /* The operation being written. Its arrays are called layerN_SOMETHING. */
    const dnn_op *op;
    int layer;
    bool is_shared; /* later strips call its code, with rows of their own */
    dnn_layer_cost *cost;
    dnn_heap work; /* released after it */
    dnn_error *error;
} dnn_writer;

/* The arena is then a list of pointers to them. */
static inline bool dnn_has_memories(const dnn_writer *self)
{
    return self->plan->options.memory_count > 1;
}

static inline bool dnn_streams_rows(const dnn_writer *self)
{
    return self->plan->options.stream_rows;
}

/* Text, in text.c. */

/* A name from the model, cut down to what is harmless in any comment. */
typedef struct dnn_comment {
    char text[72];
} dnn_comment;

dnn_comment dnn_comment_on(const char *name);

/* The first line of every generated file. */
#define DNN_BANNER "/* Written by dnn-emit "
void dnn_write_banner(const dnn_writer *self, FILE *file);

/* Copies C in which "$" stands for the model's name, "@" for that in upper case, and "^" for the
 * type of the arena. */
void dnn_write_code(const dnn_writer *self, FILE *file, const char *format, ...) DNN_PRINTF(3);

/* A short piece of C, returned by value. */
typedef struct dnn_c_text {
    char text[448];
} dnn_c_text;

dnn_c_text dnn_c_printf(const char *format, ...) DNN_PRINTF(1);

/* With enough digits to give the same float. An infinity or a NaN needs <math.h>. */
dnn_c_text dnn_c_float(float value);

dnn_c_text dnn_c_element(dnn_type type, const void *elements, size_t index);

/* The first `length` bytes of `text` as a string literal. */
void dnn_write_string(FILE *file, const char *text, size_t length);

/* The type that holds an element, and its name among the library's enumerators. */
const char *dnn_c_type(dnn_type type);
const char *dnn_library_type(dnn_type type);

/* `PREFIX static const TYPE NAME[] = {...};` with `per_item` elements in each pair of inner braces,
 * or without such braces for 1. */
typedef struct dnn_array {
    const char *item_type; /* by default, the elements' */
    dnn_type type;
    const void *elements;
    size_t count, per_item;
} dnn_array;

void dnn_write_array(FILE *file, const char *prefix, const char *name, dnn_array array);

/* Fields of the layer's description, in fields.c. */

void dnn_field(dnn_writer *self, const char *field, const char *format, ...) DNN_PRINTF(3);

/* Writes an array among the constants, and counts it. */
void dnn_add_constant(dnn_writer *self, const char *name, dnn_array array);

/* The same, with a field that points at it. */
void dnn_array_field(dnn_writer *self, const char *field, dnn_array array);

/* These return the name of the layer's new array. The first gives "NULL" if there are no values.
 * After the second, the caller writes the items and the closing brace. */
dnn_c_text dnn_add_floats(dnn_writer *self, const char *part, const float *values, int count);
dnn_c_text dnn_begin_records(dnn_writer *self, const char *type, const char *part, size_t bytes);

/* Writes the table of a tensor's rows, and the levels of a constant root, on their first use. */
bool dnn_place_tensor(dnn_writer *self, const dnn_tensor *tensor);

/* Starts the description, an mcu_KIND, with its tensors. */
bool dnn_begin_layer(dnn_writer *self, const char *kind);

/* A further tensor; NULL is left out. */
bool dnn_tensor_field(dnn_writer *self, const char *field, const dnn_tensor *tensor,
                      int32_t zero_point);

/* Ends it, and writes the function that runs it. */
bool dnn_end_layer(dnn_writer *self, const char *kind);

void dnn_window_field(dnn_writer *self, const dnn_window *window);

/* The operation's requantization as an initializer. */
bool dnn_write_requant(dnn_writer *self);
bool dnn_requant_field(dnn_writer *self);

const char *dnn_kernel_type(dnn_type type);

/* Places in the arena, in memories.c. A memory has the scratch, the plan's rows and the state in
 * that order, as far as they are its own. With one memory, a place is an offset. */

int dnn_place_bits(const dnn_program *program, const dnn_plan *plan);
size_t dnn_highest_place(const dnn_writer *self);

/* For a constant, an offset into it. */
size_t dnn_row_place(const dnn_writer *self, const dnn_tensor *tensor, int row);

/* Where a state lies between runs. */
size_t dnn_state_home(const dnn_writer *self, int state);

/* What portable/tensor.h needs in order to find a place. */
void dnn_define_places(const dnn_writer *self, FILE *file);

/* The header's macros for the arena, and for a place: STEM_OFFSET, and perhaps STEM_MEMORY. */
void dnn_declare_arena(const dnn_writer *self, FILE *file);
void dnn_declare_place(const dnn_writer *self, FILE *file, const char *stem, size_t place);

/* The address that those macros give, as C for dnn_write_code. */
dnn_c_text dnn_declared_address(const dnn_writer *self, const char *side, int index);

/* Layers, in layers.c, conv.c and tiled.c. */

bool dnn_has_portable_kernel(const dnn_op *op);
bool dnn_write_layer(dnn_writer *self);
bool dnn_write_conv(dnn_writer *self);
bool dnn_write_matmul(dnn_writer *self);
dnn_kernel_terms dnn_kernel_terms_of(const dnn_writer *self);
bool dnn_write_tiled(dnn_writer *self, const dnn_tiled_conv *conv);

/* Writes and counts a kernel that runs `turns` times for each row, unless an earlier layer has the
 * same. Returns the layer after which it is named. */
int dnn_write_kernel(dnn_writer *self, const dnn_tiled_conv *conv, int turns);

/* For a kernel that has nothing else to choose. */
void dnn_choose_tile(const dnn_writer *self, dnn_tiled_conv *conv);

/* These write the layer if they have a kernel for it. */
bool dnn_try_max_pool(dnn_writer *self, bool *is_written);
bool dnn_try_pointwise(dnn_writer *self, bool *is_written);

/* Strips, in strips.c. */

/* The name of an array with these elements that a strip has written. If there is none, NULL, and a
 * strip's array is remembered under `name`. */
const char *dnn_find_same_array(dnn_writer *self, const char *name, dnn_array array);

/* These give an operation's index, or -1: the first other strip of `op`'s layer that can share its
 * code, and the strip with that number. */
int dnn_find_alike_strip(const dnn_program *program, const dnn_op *op);
int dnn_find_strip(const dnn_program *program, const dnn_op *op, int strip);

/* The first opens a function around the layer's description. The second writes a layer that calls
 * the function of `owner`. */
void dnn_begin_shared_layer(const dnn_writer *self);
bool dnn_call_shared_layer(dnn_writer *self, int owner);

/* Any other layer, in reference.c and parameters.c. */

typedef struct dnn_shared_kernel {
    const dnn_family *family;
    const char *path, *function;        /* in the library's source */
    const char *parameters;             /* their type, if there are any */
    void (*describe)(dnn_writer *self); /* their fields */
} dnn_shared_kernel;

/* NULL if emitted code cannot have the family's reference kernel. */
const dnn_shared_kernel *dnn_shared_kernel_of(const dnn_op *op);

bool dnn_write_reference(dnn_writer *self);

/* The rest, each in the file of its name. */

/* `layers` has the number of each operation that is no port. Streamed ports get the next ones. */
bool dnn_write_steps(dnn_writer *self, int *layers);

/* In stream.c: the firmware's callbacks, the outputs that they may collect, and the calls. */
bool dnn_has_varying_output(const dnn_program *program);
void dnn_declare_io(const dnn_writer *self, FILE *file);
void dnn_declare_outputs(const dnn_writer *self, FILE *file);
bool dnn_write_streamed_run(dnn_writer *self, int *layers);

bool dnn_write_interface(dnn_writer *self);
void dnn_write_ports(const dnn_writer *self, FILE *file);
bool dnn_write_self_test(dnn_writer *self);
bool dnn_write_trace(dnn_writer *self);
void dnn_declare_boxes(const dnn_writer *self, FILE *file);
bool dnn_write_boxes(dnn_writer *self);

/* In project.c. Between the first two, a file is compiled only for a core that can run it. */
void dnn_begin_core_check(const dnn_writer *self, FILE *file);
void dnn_end_core_check(const dnn_writer *self, FILE *file);
bool dnn_write_build_file(dnn_writer *self);

/* Whether the file exists and does not start with the banner. */
bool dnn_is_foreign_file(const char *folder, const char *name, const char *banner);

/* "INPUT0" or "input0", and so on. */
dnn_c_text dnn_port_label(const dnn_op *op, bool is_upper_case);

/* Copies the kernels that the target can use, and includes them in the source and the assembly. */
bool dnn_write_kernels(dnn_writer *self);

#endif
