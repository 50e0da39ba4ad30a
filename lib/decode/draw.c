#include "decode/draw.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { PALETTE_SIZE = 256, MAX_LABEL = 40, MAX_TEXT = 256, COCO_KEY_POINTS = 17 };

static const float LEAST_VISIBLE = 0.5F;

/* COCO's key points are the nose, and then the left and the right eye, ear, shoulder, elbow, wrist,
 * hip, knee and ankle. */
static const int LIMBS[][2] = {
    {0, 1}, {0, 2},  {1, 3},  {2, 4},  {3, 5},   {4, 6},   {5, 6},   {5, 7},   {7, 9},
    {6, 8}, {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16},
};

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

/* Text on a colour, moved as needed to stay on the canvas. */
static void write_text(dnn_image *canvas, const char *words, colour paint, int left, int top)
{
    char text[MAX_TEXT];
    int length = 0;
    for (const char *at = words; *at && length < MAX_TEXT; at++) {
        if ((*at & 0xc0) != 0x80) /* one glyph for a character of several bytes */
            text[length++] = *at;
    }
    int dot = pen_width(canvas);
    int advance = (DNN_GLYPH_WIDTH + 1) * dot;
    int width = length * advance + 3 * dot;
    left = dnn_max(dnn_min(left, canvas->width - width), 0);
    top = dnn_max(top, 0);
    fill(canvas, left, top, left + width, top + caption_height(canvas), paint);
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

/* A position that is safe to draw at, however far off the canvas it is. */
static int near(float position)
{
    return (int)fminf(fmaxf(position, -INT16_MAX), INT32_MAX >> 12);
}

static void dab(dnn_image *canvas, int x, int y, int size, colour paint)
{
    fill(canvas, x - size / 2, y - size / 2, x - size / 2 + size, y - size / 2 + size, paint);
}

static void stroke(dnn_image *canvas, dnn_point from, dnn_point to, colour paint)
{
    int64_t across = near(to.x) - near(from.x);
    int64_t down = near(to.y) - near(from.y);
    int steps = dnn_max(dnn_max(abs((int)across), abs((int)down)), 1);
    for (int i = 0; i <= steps; i++)
        dab(canvas, near(from.x) + (int)(across * i / steps),
            near(from.y) + (int)(down * i / steps), pen_width(canvas) + 1, paint);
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

static void outline_oriented(dnn_image *canvas, const dnn_finding *box)
{
    dnn_point corners[4];
    dnn_box_corners(box, corners);
    for (int i = 0; i < 4; i++)
        stroke(canvas, corners[i], corners[(i + 1) % 4], colour_of(box->index));
}

static void mark_points(dnn_image *canvas, const dnn_point *points, int count)
{
    for (int i = 0; count == COCO_KEY_POINTS && i < DNN_COUNT(LIMBS); i++) {
        dnn_point from = points[LIMBS[i][0]];
        dnn_point to = points[LIMBS[i][1]];
        if (from.score >= LEAST_VISIBLE && to.score >= LEAST_VISIBLE)
            stroke(canvas, from, to, colour_of(LIMBS[i][1]));
    }
    for (int i = 0; i < count; i++) {
        if (points[i].score >= LEAST_VISIBLE)
            dab(canvas, near(points[i].x), near(points[i].y), 3 * pen_width(canvas) + 3,
                colour_of(i));
    }
}

static void tint(dnn_image *canvas, size_t pixel, colour paint)
{
    for (int c = 0; c < 3; c++)
        canvas->pixels[3 * pixel + c] =
            (uint8_t)((canvas->pixels[3 * pixel + c] + paint.rgb[c]) / 2);
}

static void tint_silhouette(dnn_image *canvas, const dnn_silhouette *silhouette, colour paint)
{
    for (int y = silhouette->top; y < silhouette->top + silhouette->height; y++) {
        for (int x = silhouette->left; x < silhouette->left + silhouette->width; x++) {
            if (dnn_silhouette_covers(silhouette, x, y))
                tint(canvas, (size_t)y * canvas->width + x, paint);
        }
    }
}

static void tint_mask(dnn_image *canvas, const dnn_mask *mask, const colour *palette)
{
    for (size_t i = 0; i < dnn_mask_pixels(mask); i++) {
        int index = mask->classes[i];
        if (index >= 0)
            tint(canvas, i, index < PALETTE_SIZE ? palette[index] : colour_of(index));
    }
}

static void caption(dnn_image *canvas, const dnn_answer *answer, const dnn_finding *finding,
                    int left, int top)
{
    dnn_label room;
    char text[MAX_TEXT];
    snprintf(text, sizeof text, "%.*s %.2f", MAX_LABEL,
             dnn_label_of(&answer->labels, finding->index, &room), finding->score);
    write_text(canvas, text, colour_of(finding->index), left, top);
}

static dnn_point highest_corner(const dnn_finding *box)
{
    dnn_point corners[4];
    dnn_box_corners(box, corners);
    dnn_point highest = corners[0];
    for (int i = 1; i < 4; i++)
        highest = corners[i].y < highest.y ? corners[i] : highest;
    return highest;
}

/* The best come last, so that they lie on top; and no line crosses a caption. */
static void paint_boxes(dnn_image *canvas, const dnn_answer *answer)
{
    const dnn_finding *boxes = answer->findings.items;
    int count = (int)dnn_min_size(answer->findings.count, INT32_MAX);
    for (int i = count - 1; i >= 0 && answer->has_silhouettes; i--)
        tint_silhouette(canvas, boxes[i].silhouette, colour_of(boxes[i].index));
    for (int i = count - 1; i >= 0; i--) {
        if (answer->is_oriented)
            outline_oriented(canvas, &boxes[i]);
        else
            outline(canvas, &boxes[i]);
        mark_points(canvas, boxes[i].points, answer->point_count);
    }
    for (int i = count - 1; i >= 0; i--) {
        dnn_point corner = highest_corner(&boxes[i]);
        caption(canvas, answer, &boxes[i], near(corner.x), near(corner.y) - caption_height(canvas));
    }
}

static void paint_legend(dnn_image *canvas, const dnn_answer *answer)
{
    int height = caption_height(canvas);
    size_t count = dnn_min_size(answer->findings.count, (size_t)(canvas->height / height));
    for (size_t i = 0; i < count; i++)
        caption(canvas, answer, &answer->findings.items[i], 0, (int)i * height);
}

static bool paint_photo(dnn_image *canvas, const dnn_answer *answer, const dnn_image *photo,
                        const colour *palette, dnn_error *error)
{
    if (!dnn_image_allocate(canvas, photo->width, photo->height, 3, error))
        return false;
    for (size_t i = 0; i < 3 * (size_t)photo->width * (size_t)photo->height; i++)
        canvas->pixels[i] = photo->pixels[photo->channels == 3 ? i : i / 3];
    if (answer->kind == DNN_ANSWER_MASK)
        tint_mask(canvas, &answer->mask, palette);
    if (answer->kind == DNN_ANSWER_BOXES)
        paint_boxes(canvas, answer);
    else if (answer->kind == DNN_ANSWER_TEXT)
        write_text(canvas, answer->text, colour_of(0), 0, 0);
    else
        paint_legend(canvas, answer);
    return true;
}

static bool paint_class_numbers(dnn_image *canvas, const dnn_mask *mask, dnn_error *error)
{
    for (size_t i = 0; i < dnn_mask_pixels(mask); i++) {
        if (mask->classes[i] >= PALETTE_SIZE)
            return dnn_fail(error, "a PNG holds %d class numbers at most: give `image`",
                            PALETTE_SIZE);
    }
    if (!dnn_image_allocate(canvas, mask->width, mask->height, 1, error))
        return false;
    for (size_t i = 0; i < dnn_mask_pixels(mask); i++)
        canvas->pixels[i] = (uint8_t)mask->classes[i];
    return true;
}

bool dnn_draw_answer(const dnn_answer *answer, const dnn_image *photo, dnn_output *output,
                     dnn_error *error)
{
    if (answer->kind == DNN_ANSWER_IMAGE)
        return dnn_png_write(&answer->image, NULL, output, error);
    colour palette[PALETTE_SIZE];
    for (int i = 0; i < PALETTE_SIZE; i++)
        palette[i] = colour_of(i);
    dnn_image canvas;
    if (!(photo ? paint_photo(&canvas, answer, photo, palette, error)
                : paint_class_numbers(&canvas, &answer->mask, error)))
        return false;
    bool ok = dnn_png_write(&canvas, photo ? NULL : (const uint8_t *)palette, output, error);
    free(canvas.pixels);
    return ok;
}
