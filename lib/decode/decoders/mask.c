/* One image of scores or of class numbers, for the class of each pixel. */
#include "base/numbers.h"
#include "decode/decoder.h"

static const double DEFAULT_PLANE_THRESHOLD = 0.5;

/* The best plane of each pixel. One plane gives class 1 from the threshold on, and else 0. */
static bool choose_planes(const dnn_question *question, dnn_answer *answer)
{
    const float *scores = question->results[0].values;
    int planes = (int)question->results[0].shape.dims[1];
    double threshold = question->has_threshold ? question->threshold : DEFAULT_PLANE_THRESHOLD;
    size_t pixels = dnn_mask_pixels(&answer->mask);
    for (size_t i = 0; i < pixels; i++) {
        int best = 0;
        for (int plane = 1; plane < planes; plane++)
            best = scores[plane * pixels + i] > scores[best * pixels + i] ? plane : best;
        answer->mask.classes[i] = planes > 1 ? best : scores[i] >= threshold;
    }
    return dnn_set_class_count(answer, dnn_max(planes, 2), question->error);
}

static bool copy_indices(const dnn_question *question, dnn_answer *answer)
{
    const float *indices = question->results[0].values;
    int count = (int)answer->labels.count;
    for (size_t i = 0; i < dnn_mask_pixels(&answer->mask); i++) {
        if (!(indices[i] >= 0 && indices[i] <= UINT16_MAX))
            return dnn_fail(question->error, "%g is no class number", indices[i]);
        answer->mask.classes[i] = (int)indices[i];
        count = dnn_max(count, (int)indices[i] + 1);
    }
    return answer->labels.count == 0 || dnn_set_class_count(answer, count, question->error);
}

/* The mask's pixel under the centre of a photo's; -1 where the photo was cropped away. */
static int64_t under(int position, int size, int start, int extent, int mask_size)
{
    int64_t place = start + (2 * (int64_t)position + 1) * extent / (2 * (int64_t)size);
    return place >= 0 && place < mask_size ? place : -1;
}

static bool move_to_photo(const dnn_question *question, dnn_answer *answer)
{
    dnn_mask mask = answer->mask;
    int width = question->framing.width;
    int height = question->framing.height;
    dnn_placement placement =
        dnn_place_image(&question->preprocess, width, height, mask.width, mask.height);
    int *classes = dnn_heap_alloc(&answer->findings.heap, (size_t)width * height, sizeof(int),
                                  question->error);
    for (int y = 0; classes && y < height; y++) {
        int64_t row = under(y, height, placement.top, placement.height, mask.height);
        for (int x = 0; x < width; x++) {
            int64_t column = under(x, width, placement.left, placement.width, mask.width);
            classes[(size_t)y * width + x] =
                row < 0 || column < 0 ? -1 : mask.classes[row * mask.width + column];
        }
    }
    answer->mask = (dnn_mask){width, height, classes};
    return classes != NULL;
}

/* Adds each class that occurs, with its share of the pixels as its score. */
static bool list_classes(dnn_answer *answer, double least_share, dnn_error *error)
{
    const int *classes = answer->mask.classes;
    size_t pixels = dnn_mask_pixels(&answer->mask);
    int count = 0;
    for (size_t i = 0; i < pixels; i++)
        count = dnn_max(count, classes[i] + 1);
    size_t *areas = dnn_heap_alloc(&answer->findings.heap, count, sizeof *areas, error);
    if (!areas)
        return false;
    for (size_t i = 0; i < pixels; i++) {
        if (classes[i] >= 0)
            areas[classes[i]]++;
    }
    for (int i = 0; i < count; i++) {
        dnn_finding share = {.index = i, .score = (float)((double)areas[i] / (double)pixels)};
        if (areas[i] > 0 && share.score >= least_share &&
            !dnn_findings_add(&answer->findings, share, error))
            return false;
    }
    dnn_findings_sort(&answer->findings);
    return true;
}

bool dnn_decode_mask(const dnn_question *question, dnn_answer *answer)
{
    const dnn_result *result = &question->results[0];
    const dnn_shape *shape = &result->shape;
    dnn_error *error = question->error;
    bool is_one_plane = shape->rank == 3 || (shape->rank == 4 && shape->dims[1] == 1);
    bool has_indices = result->holds_indices && is_one_plane;
    const char *likely = has_indices ? NULL : dnn_likely_yolo(question);
    if (likely)
        return dnn_fail(error,
                        "an output of %s holds no class scores: give `detector`, such as %s, which "
                        "has this shape",
                        dnn_shape_format(shape).text, likely);
    if (shape->rank != 4 && !has_indices)
        return dnn_fail(error,
                        "an output of %s holds no class scores: give `detector` if it holds boxes "
                        "or characters, or use `text`",
                        dnn_shape_format(shape).text);
    dnn_mask *mask = &answer->mask;
    *mask = (dnn_mask){(int)shape->dims[shape->rank - 1], (int)shape->dims[shape->rank - 2]};
    mask->classes =
        dnn_heap_alloc(&answer->findings.heap, dnn_mask_pixels(mask), sizeof(int), error);
    bool has_used_threshold = is_one_plane && !has_indices;
    return mask->classes &&
           (has_indices ? copy_indices(question, answer) : choose_planes(question, answer)) &&
           (!question->framing.has_photo || move_to_photo(question, answer)) &&
           list_classes(answer, has_used_threshold ? 0 : question->threshold, error);
}
