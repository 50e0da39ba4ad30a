/* From the pixels of a model's input to those of the photo that it was made from. */
#include <float.h>
#include <math.h>

#include "decode/decoder.h"

typedef struct axis {
    double start, scale, end;
} axis;

/* Without a known size, positions stay as they are. */
static axis axis_of(int start, int extent, int size)
{
    return size > 0 ? (axis){start, (double)size / extent, size} : (axis){0, 1, FLT_MAX};
}

static float moved(double position, axis along)
{
    return (float)fmax(0, fmin((position - along.start) * along.scale, along.end));
}

/* Stretching makes a parallelogram of it. Its centre and its first side are kept, and its area. */
static void move_oriented(dnn_finding *box, axis across, axis down)
{
    double x = (((double)box->left + box->right) / 2 - across.start) * across.scale;
    double y = (((double)box->top + box->bottom) / 2 - down.start) * down.scale;
    double cosine = cos((double)box->angle);
    double sine = sin((double)box->angle);
    double gain = hypot(cosine * across.scale, sine * down.scale);
    double half_width = ((double)box->right - box->left) / 2 * gain;
    double half_height = ((double)box->bottom - box->top) / 2 * across.scale * down.scale / gain;
    box->left = (float)(x - half_width);
    box->right = (float)(x + half_width);
    box->top = (float)(y - half_height);
    box->bottom = (float)(y + half_height);
    box->angle += (float)atan2(sine * cosine * (down.scale - across.scale),
                               cosine * cosine * across.scale + sine * sine * down.scale);
}

void dnn_boxes_to_photo(const dnn_framing *framing, dnn_answer *answer)
{
    axis across = axis_of(framing->placement.left, framing->placement.width, framing->width);
    axis down = axis_of(framing->placement.top, framing->placement.height, framing->height);
    for (size_t i = 0; i < answer->findings.count; i++) {
        dnn_finding *box = &answer->findings.items[i];
        if (answer->is_oriented) {
            move_oriented(box, across, down);
            continue;
        }
        box->left = moved(box->left, across);
        box->right = moved(box->right, across);
        box->top = moved(box->top, down);
        box->bottom = moved(box->bottom, down);
        for (int j = 0; j < answer->point_count; j++) {
            box->points[j].x = moved(box->points[j].x, across);
            box->points[j].y = moved(box->points[j].y, down);
        }
    }
}
