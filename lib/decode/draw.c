/* Boxes on a photo. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "decode/findings.h"

static const uint8_t COLOURS[][3] = {
    {255, 56, 56},  {0, 200, 90},   {40, 120, 255}, {255, 190, 0},   {220, 60, 255},  {0, 215, 230},
    {255, 120, 20}, {170, 230, 30}, {255, 90, 170}, {130, 100, 255}, {255, 255, 255},
};

static void fill(dnn_image *canvas, int left, int top, int right, int bottom, const uint8_t *colour)
{
    for (int y = dnn_max(top, 0); y < dnn_min(bottom, canvas->height); y++) {
        for (int x = dnn_max(left, 0); x < dnn_min(right, canvas->width); x++)
            memcpy(canvas->pixels + 3 * ((size_t)y * canvas->width + x), colour, 3);
    }
}

static void outline(dnn_image *canvas, const dnn_finding *box)
{
    const uint8_t *colour = COLOURS[box->index % DNN_COUNT(COLOURS)];
    int line = dnn_max((canvas->width + canvas->height) / 400, 1);
    int left = (int)box->left;
    int top = (int)box->top;
    int right = (int)box->right;
    int bottom = (int)box->bottom;
    fill(canvas, left, top, right, top + line, colour);
    fill(canvas, left, bottom - line, right, bottom, colour);
    fill(canvas, left, top, left + line, bottom, colour);
    fill(canvas, right - line, top, right, bottom, colour);
}

bool dnn_draw_boxes(const dnn_image *photo, const dnn_findings *findings, const char *path,
                    dnn_error *error)
{
    dnn_image canvas;
    if (!dnn_image_allocate(&canvas, photo->width, photo->height, 3, error))
        return false;
    for (size_t i = 0; i < 3 * (size_t)photo->width * (size_t)photo->height; i++)
        canvas.pixels[i] = photo->pixels[photo->channels == 3 ? i : i / 3];
    for (size_t i = findings->count; i > 0; i--)
        outline(&canvas, &findings->items[i - 1]);
    dnn_output *output = dnn_output_open(path, error);
    bool ok = output && dnn_png_write(&canvas, output, error);
    free(canvas.pixels);
    if (ok)
        return dnn_output_commit(output, error);
    dnn_output_abandon(output);
    return false;
}
