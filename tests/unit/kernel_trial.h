/* One random operation, run by any kernel on the same scattered rows. */
#ifndef DNN_TESTS_KERNEL_TRIAL_H
#define DNN_TESTS_KERNEL_TRIAL_H

#include "base/memory.h"
#include "program/kernel.h"
#include "unit.h"

typedef struct trial {
    uint64_t random_state;
    int seed;
    bool is_large;               /* sized for timing */
    int extra_rows, extra_width; /* of a window's input */
    bool is_one_window;
    float input_range; /* of inputs that are no levels, to either side of 0 */
    dnn_type type;
    dnn_op *op;
    dnn_heap heap;
    dnn_error error;
    dnn_view *inputs;
} trial;

/* Fills in the trial's operation. */
typedef struct kernel_case {
    const char *name;
    void (*build)(trial *self);
    bool is_float_only, is_integer_only;
} kernel_case;

/* The last of each has no name. */
extern const kernel_case kernel_cases[], integer_cases[];

/* A test per case, whose state is that case. Returns their number. */
enum { TRIAL_MOST_CASES = 64 };
size_t trial_list_tests(struct CMUnitTest tests[TRIAL_MOST_CASES], void (*check)(void **state));

/* The types that a case takes, and then DNN_NO_TYPE. */
const dnn_type *trial_types(const kernel_case *kind);

void trial_start(trial *self, const kernel_case *kind, dnn_type type, int seed, bool is_large);

/* Prints the first element that is further off than `tolerance`, or that share of a larger value.
 */
bool trial_agrees(const trial *self, const double *actual, const double *expected,
                  double tolerance);

int trial_between(trial *self, int low, int high);
/* At random, or `typical` in a trial that is timed. */
int trial_size(trial *self, int low, int high, int typical);
float trial_real(trial *self);
/* Extreme levels are as likely as all the others together. */
int32_t trial_level(trial *self, dnn_type type);
void *trial_alloc(trial *self, size_t count, size_t size);
dnn_tensor *trial_tensor(trial *self, int rows, int width, int channels);

/* Makes the trial's operation, which has no tensors yet. */
dnn_op *trial_op(trial *self, const dnn_family *family);

void trial_add_activation(trial *self);

/* Brings sums of about `typical` into the output's range; no sum has more than `sum_bits`. */
void trial_add_requant(trial *self, double typical, int sum_bits);

/* The cases of pixel_cases.c. */
void unary_case(trial *self), lrn_case(trial *self), softmax_case(trial *self),
    layer_norm_case(trial *self), running_total_case(trial *self), copy_case(trial *self),
    gather_case(trial *self), transpose_case(trial *self), shuffle_case(trial *self),
    interpolate_case(trial *self), unpool_case(trial *self), compare_case(trial *self),
    mask_case(trial *self), where_case(trial *self);

/* Those of recurrent_cases.c. */
void recurrent_case(trial *self), integer_lstm_case(trial *self), dynamic_product_case(trial *self);

/* Gives the operation's inputs their values. */
void trial_fill_inputs(trial *self);

/* Returns the output's elements, and the least time of the passes. With `in_pieces`, rows and
 * blocks are computed in random ranges. Fails the test if a byte outside the output changes. */
double *trial_run(trial *self, const dnn_kernel *kernel, bool in_pieces, double *seconds);

#endif
