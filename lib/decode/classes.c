/* The classes of a sample, or of each of its pixels. */
#include <math.h>

#include "decode/findings.h"

void dnn_apply_softmax(float *scores, int count, bool gives_logarithms)
{
    double largest = -INFINITY;
    double total = 0;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, scores[i]);
    for (int i = 0; i < count; i++)
        total += exp(scores[i] - largest);
    for (int i = 0; i < count; i++) {
        double logarithm = scores[i] - largest - log(total);
        scores[i] = (float)(gives_logarithms ? logarithm : exp(logarithm));
    }
}

void dnn_score_leaves(float *scores, const int *parents, int count)
{
    for (int i = 0; i < count; i++)
        scores[i] *= parents[i] >= 0 ? scores[parents[i]] : 1;
    for (int i = 0; i < count; i++) {
        if (parents[i] >= 0)
            scores[parents[i]] = 0;
    }
}

bool dnn_mask_of_scores(const float *scores, const dnn_shape *shape, double threshold,
                        dnn_mask *mask, dnn_heap *heap, dnn_error *error)
{
    int planes = (int)shape->dims[1];
    *mask = (dnn_mask){(int)shape->dims[3], (int)shape->dims[2], planes > 1 ? planes : 2, NULL};
    size_t pixels = dnn_mask_pixels(mask);
    mask->classes = dnn_heap_alloc(heap, pixels, sizeof *mask->classes, error);
    for (size_t i = 0; mask->classes && i < pixels; i++) {
        int best = 0;
        for (int plane = 1; plane < planes; plane++)
            best = scores[plane * pixels + i] > scores[best * pixels + i] ? plane : best;
        mask->classes[i] = planes > 1 ? best : scores[i] >= threshold;
    }
    return mask->classes != NULL;
}

bool dnn_mask_of_indices(const float *indices, int width, int height, dnn_mask *mask,
                         dnn_heap *heap, dnn_error *error)
{
    *mask = (dnn_mask){width, height, 1, NULL};
    mask->classes = dnn_heap_alloc(heap, dnn_mask_pixels(mask), sizeof *mask->classes, error);
    for (size_t i = 0; mask->classes && i < dnn_mask_pixels(mask); i++) {
        if (!(indices[i] >= 0 && indices[i] <= UINT16_MAX))
            return dnn_fail(error, "%g is no class number", indices[i]);
        mask->classes[i] = (int)indices[i];
        if (mask->classes[i] >= mask->class_count)
            mask->class_count = mask->classes[i] + 1;
    }
    return mask->classes != NULL;
}

/* The mask's pixel under the centre of a photo's; -1 where the photo was cropped away. */
static int64_t under(int position, int size, int start, int extent, int mask_size)
{
    int64_t place = start + (2 * (int64_t)position + 1) * extent / (2 * (int64_t)size);
    return place >= 0 && place < mask_size ? place : -1;
}

bool dnn_mask_to_photo(dnn_mask *mask, const dnn_preprocess *preprocess, int width, int height,
                       dnn_heap *heap, dnn_error *error)
{
    dnn_placement placement = dnn_place_image(preprocess, width, height, mask->width, mask->height);
    dnn_mask resized = {width, height, mask->class_count, NULL};
    resized.classes = dnn_heap_alloc(heap, dnn_mask_pixels(&resized), sizeof(int), error);
    for (int y = 0; resized.classes && y < height; y++) {
        int64_t row = under(y, height, placement.top, placement.height, mask->height);
        for (int x = 0; x < width; x++) {
            int64_t column = under(x, width, placement.left, placement.width, mask->width);
            resized.classes[(size_t)y * width + x] =
                row < 0 || column < 0 ? -1 : mask->classes[row * mask->width + column];
        }
    }
    *mask = resized;
    return resized.classes != NULL;
}

bool dnn_find_mask_classes(const dnn_mask *mask, double least_share, dnn_findings *findings,
                           dnn_error *error)
{
    size_t *counts = dnn_heap_alloc(&findings->heap, mask->class_count, sizeof *counts, error);
    if (!counts)
        return false;
    size_t pixels = dnn_mask_pixels(mask);
    for (size_t i = 0; i < pixels; i++) {
        if (mask->classes[i] >= 0)
            counts[mask->classes[i]]++;
    }
    for (int i = 0; i < mask->class_count; i++) {
        dnn_finding share = {i, .score = (float)((double)counts[i] / (double)pixels)};
        if (counts[i] > 0 && share.score >= least_share &&
            !dnn_findings_add(findings, share, error))
            return false;
    }
    return true;
}
