/* What the YOLO family shares: a table with a row for each candidate box. A row has the box in its
 * first four fields, then what gives its class and score, and last its extras, which are key
 * points, an angle, or the weights of a second output's prototype masks. */
#ifndef DNN_DECODE_CANDIDATES_H
#define DNN_DECODE_CANDIDATES_H

#include "decode/decoder.h"

enum { DNN_BOX_FIELDS = 4 };

typedef struct dnn_candidates {
    const dnn_question *question;
    dnn_answer *answer;
    float *values;
    int rows, fields;
    size_t row_step, field_step;
    int extras;                   /* how many fields they take */
    const dnn_result *prototypes; /* optional */
} dnn_candidates;

static inline float *dnn_entry(const dnn_candidates *table, int row, int field)
{
    return &table->values[row * table->row_step + field * table->field_step];
}

/* Finds the table among the outputs, as 1 x rows x fields, and any prototypes. If there is none,
 * the message says that the decoder `needs` it. */
bool dnn_find_candidates(const dnn_question *question, dnn_answer *answer, const char *needs,
                         dnn_candidates *table);

void dnn_transpose_candidates(dnn_candidates *table);

/* Settles how many fields are extras, and fails unless `least_fields` are left before them. Key
 * points of which the model does not give the number take all that follow `likely_fields`. */
bool dnn_count_extras(dnn_candidates *table, int least_fields, int likely_fields);

/* Gives positions in pixels, if they are fractions of the input's size. */
bool dnn_candidates_to_pixels(dnn_candidates *table);

/* Adds a row's box to the answer, if it scores enough. The box is two corners, or else a centre and
 * a size. */
bool dnn_add_candidate(const dnn_candidates *table, int row, bool has_corners, int index,
                       float score);

/* Suppresses the boxes, gives those that stay their extras, and moves all to the photo. */
bool dnn_finish_candidates(const dnn_candidates *table);

/* Gives each box, which is in the photo's pixels, its silhouette. Drops those that have no pixel.
 */
bool dnn_cut_silhouettes(const dnn_candidates *table);

#endif
