/* Pictures of what was found. */
#ifndef DNN_DECODE_DRAW_H
#define DNN_DECODE_DRAW_H

#include "decode/findings.h"

typedef struct dnn_scene {
    const dnn_image *photo; /* NULL for a mask alone, whose pixels are then its class numbers */
    const dnn_findings *findings;
    bool has_boxes;       /* otherwise the findings are listed in a corner */
    const dnn_mask *mask; /* optional; of the photo's size */
    char *const *labels;  /* optional; one per class */
} dnn_scene;

/* Writes a PNG. */
bool dnn_draw_scene(const dnn_scene *scene, const char *path, dnn_error *error);

enum { DNN_GLYPH_WIDTH = 5, DNN_GLYPH_HEIGHT = 7 };

/* Whether a character has ink at that place. Letters are capitals; what the font lacks is "?". */
bool dnn_glyph_has_ink(char character, int x, int y);

#endif
