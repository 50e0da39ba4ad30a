/* A class's candidates wait in a binary heap, so only those that are looked at get sorted. */
#include "ops/suppress.h"

enum { IMAGE, CLASS, BOX, PICK_FIELDS };

typedef struct queue {
    const float *scores;
    int32_t *boxes;
    int count;
} queue;

static bool comes_before(const queue *self, int32_t a, int32_t b)
{
    return self->scores[a] > self->scores[b] || (self->scores[a] == self->scores[b] && a < b);
}

/* Puts `box` at `place` or below it. */
static void sift_down(const queue *self, int place, int32_t box)
{
    int32_t *heap = self->boxes;
    while (place < self->count / 2) {
        int child = 2 * place + 1;
        if (child + 1 < self->count && comes_before(self, heap[child + 1], heap[child]))
            child++;
        if (!comes_before(self, heap[child], box))
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = box;
}

static int32_t take_best(queue *self)
{
    int32_t best = self->boxes[0];
    self->count--;
    sift_down(self, 0, self->boxes[self->count]);
    return best;
}

/* NULL if it is absent. */
static const void *setting(const dnn_op *op, const dnn_call *call, int input)
{
    return op->inputs[input] ? (const void *)dnn_pixel(&call->inputs[input], 0, 0) : NULL;
}

static queue queue_candidates(const dnn_op *op, const dnn_call *call, int score_pixel)
{
    const float *threshold = (const float *)setting(op, call, DNN_SUPPRESS_THRESHOLD);
    queue result = {
        .scores = dnn_pixel(&call->inputs[DNN_SUPPRESS_SCORES], 0, score_pixel),
        .boxes = dnn_pixel(&call->outputs[DNN_SUPPRESS_QUEUE], 0, 0),
    };
    for (int box = 0; box < op->inputs[DNN_SUPPRESS_SCORES]->channels; box++) {
        if (!threshold || result.scores[box] > *threshold)
            result.boxes[result.count++] = box;
    }
    for (int place = result.count / 2 - 1; place >= 0; place--)
        sift_down(&result, place, result.boxes[place]);
    return result;
}

typedef struct rectangle {
    float low[2], high[2];
    float area;
} rectangle;

static rectangle rectangle_at(const dnn_op *op, const dnn_call *call, int pixel)
{
    const float *box = dnn_pixel(&call->inputs[DNN_SUPPRESS_BOXES], 0, pixel);
    rectangle result;
    for (int axis = 0; axis < 2; axis++) {
        float first = box[axis];
        float second = box[2 + axis];
        if (dnn_suppression_of(op)->has_centres) {
            result.low[axis] = first - second / 2;
            result.high[axis] = first + second / 2;
        } else {
            result.low[axis] = first < second ? first : second;
            result.high[axis] = first < second ? second : first;
        }
    }
    result.area = (result.high[0] - result.low[0]) * (result.high[1] - result.low[1]);
    return result;
}

/* Whether their intersection is more than that share of their union. */
static bool overlap(const rectangle *a, const rectangle *b, float share)
{
    float shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        float low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        float high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
        if (high <= low)
            return false;
        shared *= high - low;
    }
    return shared / (a->area + b->area - shared) > share;
}

static int64_t *pick_at(const dnn_call *call, int index)
{
    return dnn_pixel(&call->outputs[DNN_SUPPRESS_PICKS], 0, index);
}

/* Appends the picks of one class in one image to the `first` so far, and returns the new count. */
static int pick_class(const dnn_op *op, const dnn_call *call, int score_pixel, int first)
{
    const dnn_tensor *scores = op->inputs[DNN_SUPPRESS_SCORES];
    int classes = scores->width / (op->inputs[DNN_SUPPRESS_BOXES]->width / scores->channels);
    int first_box = score_pixel / classes * scores->channels;
    const int64_t *limit = (const int64_t *)setting(op, call, DNN_SUPPRESS_LIMIT);
    const float *share = (const float *)setting(op, call, DNN_SUPPRESS_OVERLAP);
    queue candidates = queue_candidates(op, call, score_pixel);
    int count = first;
    while (candidates.count > 0 && limit && count - first < *limit) {
        int32_t box = take_best(&candidates);
        rectangle candidate = rectangle_at(op, call, first_box + box);
        bool is_suppressed = false;
        for (int i = first; i < count && !is_suppressed; i++) {
            rectangle kept = rectangle_at(op, call, first_box + (int)pick_at(call, i)[BOX]);
            is_suppressed = overlap(&candidate, &kept, share ? *share : 0);
        }
        if (is_suppressed)
            continue;
        int64_t *pick = pick_at(call, count++);
        pick[IMAGE] = score_pixel / classes;
        pick[CLASS] = score_pixel % classes;
        pick[BOX] = box;
    }
    return count;
}

static void run(const dnn_op *op, const dnn_call *call)
{
    int count = 0;
    for (int pixel = 0; pixel < op->inputs[DNN_SUPPRESS_SCORES]->width; pixel++)
        count = pick_class(op, call, pixel, count);
    for (int i = count; i < op->outputs[DNN_SUPPRESS_PICKS]->width; i++) {
        for (int field = 0; field < PICK_FIELDS; field++)
            pick_at(call, i)[field] = -1;
    }
    *(int64_t *)dnn_pixel(&call->outputs[DNN_SUPPRESS_COUNT], 0, 0) = count;
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_suppress_family = {
    .name = "suppress",
    .input_count = DNN_SUPPRESS_INPUTS,
    .output_count = DNN_SUPPRESS_OUTPUTS,
    .parameter_bytes = sizeof(dnn_suppression),
    .reference = &reference,
};
