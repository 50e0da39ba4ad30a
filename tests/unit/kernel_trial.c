#include "kernel_trial.h"

#include <string.h>
#include <time.h>

#include "backends/cpu/kernels.h"
#include "backends/cpu/scratch.h"
#include "unit.h"

enum { GUARD = 0xff, TIMED_PASSES = 5 };

int trial_between(trial *self, int low, int high)
{
    self->random_state = self->random_state * 6364136223846793005U + 1442695040888963407U;
    return low + (int)((self->random_state >> 33) % (uint64_t)(high - low + 1));
}

int trial_size(trial *self, int low, int high, int typical)
{
    return self->is_large ? typical : trial_between(self, low, high);
}

float trial_real(trial *self)
{
    return (float)trial_between(self, -100000, 100000) / 100000;
}

int32_t trial_level(trial *self, dnn_type type)
{
    int low = (int)dnn_type_min(type);
    int high = (int)dnn_type_max(type);
    int choice = trial_between(self, 0, 3);
    return choice == 0 ? low : choice == 1 ? high : trial_between(self, low, high);
}

void *trial_alloc(trial *self, size_t count, size_t size)
{
    void *block = dnn_heap_alloc(&self->heap, count, size, &self->error);
    require(block, &self->error);
    return block;
}

dnn_op *trial_op(trial *self, const dnn_family *family)
{
    self->op = dnn_op_create(&self->heap, family, "trial", &self->error);
    require(self->op, &self->error);
    return self->op;
}

dnn_tensor *trial_tensor(trial *self, int rows, int width, int channels)
{
    dnn_tensor *tensor = trial_alloc(self, 1, sizeof *tensor);
    int gap = self->is_large || trial_between(self, 0, 2) ? 0 : trial_between(self, 1, 5);
    *tensor = (dnn_tensor){
        .name = "tensor", .type = self->type, .rows = rows, .width = width, .channels = channels};
    tensor->root = tensor;
    tensor->pixel_stride = channels + gap;
    return tensor;
}

/* In every third trial, rows lie end to end, as they mostly do in a plan by whole layers. Otherwise
 * they are in reverse order, with guard bytes between them. */
static bool has_rows_end_to_end(const trial *self)
{
    return self->seed % 3 == 0;
}

static size_t row_pitch(const trial *self, const dnn_tensor *tensor)
{
    size_t bytes = (size_t)tensor->width * tensor->pixel_stride * dnn_type_size(tensor->type);
    return has_rows_end_to_end(self) ? bytes : dnn_round_up(bytes + 1, DNN_CACHE_LINE);
}

static size_t guarded_bytes(const trial *self, const dnn_tensor *tensor)
{
    return tensor->rows * row_pitch(self, tensor) + DNN_CACHE_LINE;
}

static dnn_view make_view(trial *self, const dnn_tensor *tensor)
{
    size_t *offsets = trial_alloc(self, tensor->rows, sizeof *offsets);
    for (int row = 0; row < tensor->rows; row++)
        offsets[row] =
            (has_rows_end_to_end(self) ? row : tensor->rows - 1 - row) * row_pitch(self, tensor);
    uint8_t *base = trial_alloc(self, guarded_bytes(self, tensor), 1);
    memset(base, GUARD, guarded_bytes(self, tensor));
    return (dnn_view){base, offsets, tensor->pixel_stride * dnn_type_size(tensor->type)};
}

void trial_fill_inputs(trial *self)
{
    int reach = dnn_max((int)self->input_range, 1);
    self->inputs = trial_alloc(self, self->op->input_count, sizeof *self->inputs);
    for (int i = 0; i < self->op->input_count; i++) {
        const dnn_tensor *tensor = self->op->inputs[i];
        if (!tensor || dnn_op_packs(self->op, i))
            continue;
        self->inputs[i] = make_view(self, tensor);
        for (int at = 0; at < tensor->rows * tensor->width; at++) {
            void *pixel = dnn_pixel(&self->inputs[i], at / tensor->width, at % tensor->width);
            for (int c = 0; c < tensor->channels; c++) {
                if (tensor->type == DNN_FLOAT32)
                    ((float *)pixel)[c] = self->input_range * trial_real(self);
                else if (!dnn_type_is_quantized(tensor->type))
                    dnn_element_set_integer(tensor->type, pixel, c,
                                            trial_between(self, -reach, reach));
                else
                    dnn_level_set(tensor->type, pixel, c, trial_level(self, tensor->type));
            }
        }
    }
}

static double *take_output(trial *self, const dnn_view *view)
{
    const dnn_tensor *tensor = self->op->outputs[0];
    size_t channels = tensor->channels;
    double *elements = trial_alloc(self, channels * tensor->rows * tensor->width, sizeof *elements);
    for (int at = 0; at < tensor->rows * tensor->width; at++) {
        void *pixel = dnn_pixel(view, at / tensor->width, at % tensor->width);
        dnn_convert(tensor->type, pixel, DNN_FLOAT64, elements + at * channels, channels);
        memset(pixel, GUARD, channels * dnn_type_size(tensor->type));
    }
    for (size_t i = 0; i < guarded_bytes(self, tensor); i++)
        assert_int_equal(view->base[i], GUARD);
    return elements;
}

static void *pack_blocks(trial *self, const dnn_kernel *kernel, const dnn_blocking *blocking)
{
    char *packed = dnn_alloc_aligned(blocking->count * blocking->bytes, &self->error);
    void *staging = dnn_alloc_aligned(blocking->staging_bytes, &self->error);
    require(packed && staging, &self->error);
    for (int block = 0; kernel->pack && block < blocking->count; block++)
        require(
            kernel->pack(self->op, block, packed + block * blocking->bytes, staging, &self->error),
            &self->error);
    free(staging);
    return packed;
}

static void run_in_pieces(trial *self, const dnn_kernel *kernel, const dnn_call *whole,
                          size_t block_bytes)
{
    dnn_call call = *whole;
    int multiple = dnn_cpu_band_multiple(self->op);
    for (int row = 0; row < whole->rows.end; row = call.rows.end) {
        size_t end = (size_t)trial_between(self, row + 1, whole->rows.end);
        call.rows = (dnn_rows){row, dnn_min((int)dnn_round_up(end, multiple), whole->rows.end)};
        for (int block = 0; block < whole->end_block; block = call.end_block) {
            call.first_block = block;
            call.end_block = trial_between(self, block + 1, whole->end_block);
            call.packed = (const char *)whole->packed + block * block_bytes;
            kernel->run(self->op, &call);
        }
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double *trial_run(trial *self, const dnn_kernel *kernel, bool in_pieces, double *seconds)
{
    const dnn_op *op = self->op;
    dnn_blocking blocking = kernel->blocking ? kernel->blocking(op) : (dnn_blocking){.count = 1};
    void *packed = pack_blocks(self, kernel, &blocking);
    dnn_view output = make_view(self, op->outputs[0]);
    dnn_call call = {
        .inputs = self->inputs,
        .outputs = &output,
        .rows = {0, dnn_op_rows(op)},
        .end_block = blocking.count,
        .packed = packed,
        .scratch = dnn_alloc_aligned(dnn_kernel_scratch_bytes(kernel, op), &self->error),
    };
    require(call.scratch, &self->error);
    *seconds = INFINITY;
    for (int pass = 0; pass < (self->is_large ? TIMED_PASSES : 1); pass++) {
        double start = now();
        if (in_pieces)
            run_in_pieces(self, kernel, &call, blocking.bytes);
        else
            kernel->run(op, &call);
        *seconds = fmin(*seconds, now() - start);
    }
    free(call.scratch);
    free(packed);
    return take_output(self, &output);
}

void trial_start(trial *self, const kernel_case *kind, dnn_type type, int seed, bool is_large)
{
    *self = (trial){.random_state = 1000U * seed + type,
                    .seed = seed,
                    .is_large = is_large,
                    .input_range = 1,
                    .type = type};
    kind->build(self);
    trial_fill_inputs(self);
}

bool trial_agrees(const trial *self, const double *actual, const double *expected, double tolerance)
{
    const dnn_tensor *output = self->op->outputs[0];
    for (int i = 0; i < output->rows * output->width * output->channels; i++) {
        if (!(fabs(actual[i] - expected[i]) <= tolerance * fmax(1, fabs(expected[i])))) {
            print_error("element %d is %.9g, not %.9g\n", i, actual[i], expected[i]);
            return false;
        }
    }
    return true;
}

const dnn_type *trial_types(const kernel_case *kind)
{
    static const dnn_type floats[] = {DNN_FLOAT32, DNN_NO_TYPE};
    static const dnn_type all[] = {DNN_FLOAT32, DNN_INT8,   DNN_UINT8,
                                   DNN_INT16,   DNN_UINT16, DNN_NO_TYPE};
    return kind->is_float_only ? floats : all + kind->is_integer_only;
}

size_t trial_list_tests(struct CMUnitTest tests[TRIAL_MOST_CASES], void (*check)(void **state))
{
    const kernel_case *const tables[] = {kernel_cases, integer_cases};
    size_t count = 0;
    for (int i = 0; i < DNN_COUNT(tables); i++) {
        for (const kernel_case *kind = tables[i]; kind->name; kind++)
            tests[count++] = (struct CMUnitTest){kind->name, check, .initial_state = (void *)kind};
    }
    return count;
}
