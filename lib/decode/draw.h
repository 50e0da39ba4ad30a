/* Pictures of what was found. */
#ifndef DNN_DECODE_DRAW_H
#define DNN_DECODE_DRAW_H

#include "decode/answer.h"

/* Writes a PNG of the photo with the answer, which is in its pixels. An image needs no photo, nor
 * does a mask, whose pixels are then its class numbers. */
bool dnn_draw_answer(const dnn_answer *answer, const dnn_image *photo, dnn_output *output,
                     dnn_error *error);

enum { DNN_GLYPH_WIDTH = 5, DNN_GLYPH_HEIGHT = 7 };

/* Whether a character has ink at that place. Letters are capitals; what the font lacks is "?". */
bool dnn_glyph_has_ink(char character, int x, int y);

#endif
