#include "decode/draw.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { PALETTE_SIZE = 256, MAX_CAPTION = 40 };

typedef struct colour {
    uint8_t rgb[3];
} colour;

/* Hues a golden angle apart, so that neighbours differ; all are light enough for black text. */
static colour colour_of(int index)
{
    double hue = fmod(index * 0.618034, 1) * 6;
    double depth = index % 3 == 2 ? 0.4 : 0.8;
    double brightness = index % 3 == 1 ? 185 : 255;
    colour result;
    for (int c = 0; c < 3; c++) {
        double turn = fmod(hue + 5 - 2 * c, 6);
        result.rgb[c] =
            (uint8_t)(brightness * (1 - depth * fmax(0, fmin(fmin(turn, 4 - turn), 1))));
    }
    return result;
}

static void fill(dnn_image *canvas, int left, int top, int right, int bottom, colour paint)
{
    for (int y = dnn_max(top, 0); y < dnn_min(bottom, canvas->height); y++) {
        for (int x = dnn_max(left, 0); x < dnn_min(right, canvas->width); x++)
            memcpy(canvas->pixels + 3 * ((size_t)y * canvas->width + x), paint.rgb, 3);
    }
}

/* The width of a line, and of a dot of the font. */
static int pen_width(const dnn_image *canvas)
{
    return dnn_max((canvas->width + canvas->height) / 640, 1);
}

static int caption_height(const dnn_image *canvas)
{
    return (DNN_GLYPH_HEIGHT + 3) * pen_width(canvas);
}

/* The label and the score on the class's colour, moved as needed to stay on the canvas. */
static void caption(dnn_image *canvas, const dnn_scene *scene, const dnn_finding *finding, int left,
                    int top)
{
    char text[MAX_CAPTION + 24];
    if (scene->labels)
        snprintf(text, sizeof text, "%.*s %.2f", MAX_CAPTION, scene->labels[finding->index],
                 finding->score);
    else
        snprintf(text, sizeof text, "%d %.2f", finding->index, finding->score);
    int length = 0;
    for (const char *at = text; *at; at++) {
        if ((*at & 0xc0) != 0x80) /* one glyph for a character of several bytes */
            text[length++] = *at;
    }
    int dot = pen_width(canvas);
    int advance = (DNN_GLYPH_WIDTH + 1) * dot;
    int width = length * advance + 3 * dot;
    left = dnn_max(dnn_min(left, canvas->width - width), 0);
    top = dnn_max(top, 0);
    fill(canvas, left, top, left + width, top + caption_height(canvas), colour_of(finding->index));
    for (int i = 0; i < length * DNN_GLYPH_WIDTH * DNN_GLYPH_HEIGHT; i++) {
        int letter = i / (DNN_GLYPH_WIDTH * DNN_GLYPH_HEIGHT);
        int column = i % DNN_GLYPH_WIDTH;
        int row = i / DNN_GLYPH_WIDTH % DNN_GLYPH_HEIGHT;
        int x = left + letter * advance + (2 + column) * dot;
        int y = top + (1 + row) * dot + dot / 2;
        if (dnn_glyph_has_ink(text[letter], column, row))
            fill(canvas, x, y, x + dot, y + dot, (colour){{0}});
    }
}

static void outline(dnn_image *canvas, const dnn_finding *box)
{
    colour paint = colour_of(box->index);
    int line = pen_width(canvas) + 1;
    int left = (int)box->left;
    int top = (int)box->top;
    int right = (int)box->right;
    int bottom = (int)box->bottom;
    fill(canvas, left, top, right, top + line, paint);
    fill(canvas, left, bottom - line, right, bottom, paint);
    fill(canvas, left, top, left + line, bottom, paint);
    fill(canvas, right - line, top, right, bottom, paint);
}

static void paint_photo(dnn_image *canvas, const dnn_scene *scene, const colour *palette)
{
    const dnn_image *photo = scene->photo;
    for (size_t i = 0; i < 3 * (size_t)photo->width * (size_t)photo->height; i++) {
        int value = photo->pixels[photo->channels == 3 ? i : i / 3];
        int index = scene->mask ? scene->mask->classes[i / 3] : -1;
        if (index >= 0)
            value += index < PALETTE_SIZE ? palette[index].rgb[i % 3] : colour_of(index).rgb[i % 3];
        canvas->pixels[i] = (uint8_t)(index >= 0 ? value / 2 : value);
    }
    /* The best come last, so that they lie on top; and no line crosses a caption. */
    const dnn_finding *items = scene->findings->items;
    int count = (int)dnn_min_size(scene->findings->count, INT32_MAX);
    int height = caption_height(canvas);
    for (int i = count - 1; i >= 0 && scene->has_boxes; i--)
        outline(canvas, &items[i]);
    for (int i = count - 1; i >= 0; i--) {
        if (scene->has_boxes)
            caption(canvas, scene, &items[i], (int)items[i].left, (int)items[i].top - height);
        else if (i < canvas->height / height)
            caption(canvas, scene, &items[i], 0, i * height);
    }
}

static bool paint(dnn_image *canvas, const dnn_scene *scene, const colour *palette,
                  dnn_error *error)
{
    if (scene->photo) {
        if (!dnn_image_allocate(canvas, scene->photo->width, scene->photo->height, 3, error))
            return false;
        paint_photo(canvas, scene, palette);
        return true;
    }
    const dnn_mask *mask = scene->mask;
    if (mask->class_count > PALETTE_SIZE)
        return dnn_fail(error, "a PNG holds %d class numbers at most: give `image`", PALETTE_SIZE);
    if (!dnn_image_allocate(canvas, mask->width, mask->height, 1, error))
        return false;
    for (size_t i = 0; i < dnn_mask_pixels(mask); i++)
        canvas->pixels[i] = (uint8_t)mask->classes[i];
    return true;
}

bool dnn_draw_scene(const dnn_scene *scene, const char *path, dnn_error *error)
{
    colour palette[PALETTE_SIZE];
    for (int i = 0; i < PALETTE_SIZE; i++)
        palette[i] = colour_of(i);
    dnn_image canvas;
    if (!paint(&canvas, scene, palette, error))
        return false;
    dnn_output *output = dnn_output_open(path, error);
    bool ok = output &&
              dnn_png_write(&canvas, scene->photo ? NULL : (const uint8_t *)palette, output, error);
    free(canvas.pixels);
    if (ok)
        return dnn_output_commit(output, error);
    dnn_output_abandon(output);
    return false;
}
