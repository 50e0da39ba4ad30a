/* The indices of the best so far form a binary heap with the worst of them on top. It lies in the
 * output, so the kernel needs no scratch. */
#include "ops/top_k.h"

#include <string.h>

typedef struct ranking {
    dnn_type type;
    const void *values;
    bool takes_largest;
    int64_t *indices;
} ranking;

/* Negative, zero or positive, as element `a` is below, equal to or above element `b`. */
static int compare(const ranking *self, int64_t a, int64_t b)
{
    if (!dnn_type_is_float(self->type) && self->type != DNN_UINT64) {
        int64_t first = dnn_element_integer(self->type, self->values, (size_t)a);
        int64_t second = dnn_element_integer(self->type, self->values, (size_t)b);
        return (first > second) - (first < second);
    }
    double first = dnn_element_real(self->type, self->values, (size_t)a);
    double second = dnn_element_real(self->type, self->values, (size_t)b);
    if (isnan(first) || isnan(second))
        return !!isnan(first) - !!isnan(second);
    return (first > second) - (first < second);
}

static bool is_worse(const ranking *self, int64_t a, int64_t b)
{
    int order = compare(self, a, b);
    return order == 0 ? a > b : (order < 0) == self->takes_largest;
}

/* Puts `index` at `place` or below it, in a heap of `count`. */
static void sift_down(const ranking *self, int place, int count, int64_t index)
{
    int64_t *heap = self->indices;
    while (place < count / 2) {
        int child = 2 * place + 1;
        if (child + 1 < count && is_worse(self, heap[child + 1], heap[child]))
            child++;
        if (!is_worse(self, heap[child], index))
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = index;
}

static void rank(const ranking *self, int channels, int k)
{
    for (int place = k - 1; place >= 0; place--)
        sift_down(self, place, k, place);
    for (int c = k; c < channels; c++) {
        if (is_worse(self, self->indices[0], c))
            sift_down(self, 0, k, c);
    }
    for (int count = k - 1; count > 0; count--) {
        int64_t last = self->indices[count];
        self->indices[count] = self->indices[0];
        sift_down(self, 0, count, last);
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *input = op->inputs[0];
    size_t size = dnn_type_size(input->type);
    int k = op->outputs[DNN_TOP_K_VALUES]->channels;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < input->width; x++) {
            ranking pixel = {
                .type = input->type,
                .values = dnn_pixel(&call->inputs[0], y, x),
                .takes_largest = dnn_top_k_of(op)->takes_largest,
                .indices = dnn_pixel(&call->outputs[DNN_TOP_K_INDICES], y, x),
            };
            rank(&pixel, input->channels, k);
            char *values = dnn_pixel(&call->outputs[DNN_TOP_K_VALUES], y, x);
            for (int i = 0; i < k; i++)
                memcpy(values + i * size, (const char *)pixel.values + pixel.indices[i] * size,
                       size);
        }
    }
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_top_k_family = {
    .name = "top_k",
    .input_count = 1,
    .output_count = DNN_TOP_K_OUTPUTS,
    .parameter_bytes = sizeof(dnn_top_k),
    .reference = &reference,
    .rows_read = dnn_same_rows,
};
