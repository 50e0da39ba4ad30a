/* YOLOv5, YOLOX, and YOLOv8 with its successors: a candidate for each cell of several grids, which
 * has a centre, a size and a score for each class. The first two have an objectness before those.
 */
#include <math.h>

#include "base/numbers.h"
#include "decode/decoders/candidates.h"

enum { FINEST_STRIDE = 8, OBJECTNESS = DNN_BOX_FIELDS, YOLOV5_ANCHORS = 3 };

/* A size that is larger is in pixels, and no logarithm. */
enum { MOST_LOGARITHM = 20 };

/* How far a quantized score may lie outside its range. */
static const float SLACK = 0.1F;

static int64_t cells_of(const dnn_framing *framing, int grids)
{
    int64_t cells = 0;
    for (int stride = FINEST_STRIDE; stride < FINEST_STRIDE << grids; stride *= 2)
        cells += dnn_divide_up(framing->input_width, stride) *
                 dnn_divide_up(framing->input_height, stride);
    return cells;
}

/* 3 or 4 if there are that many grids with `count` cells in all, and otherwise 0. */
static int grids_for(const dnn_framing *framing, int64_t count, int per_cell)
{
    for (int grids = 3; grids <= 4; grids++) {
        if (cells_of(framing, grids) * per_cell == count)
            return grids;
    }
    return 0;
}

const char *dnn_likely_yolo(const dnn_question *question)
{
    const dnn_framing *framing = &question->framing;
    const dnn_shape *shape = &question->results[0].shape;
    if (shape->rank != 3 || framing->input_width == 0)
        return NULL;
    if (grids_for(framing, shape->dims[2], 1))
        return "yolov8";
    if (grids_for(framing, shape->dims[1], YOLOV5_ANCHORS))
        return "yolov5";
    return grids_for(framing, shape->dims[1], 1) ? "yolox" : NULL;
}

/* Converters may swap the table's axes, which shows in the number of cells. */
static void orient(dnn_candidates *table, int per_cell)
{
    const dnn_framing *framing = &table->question->framing;
    if (!grids_for(framing, table->rows, per_cell) && grids_for(framing, table->fields, per_cell))
        dnn_transpose_candidates(table);
}

/* Drops an assumed size of the input if the number of cells belies it, as after a run on arrays. */
static bool check_assumed_size(dnn_question *question, dnn_candidates *table, int per_cell)
{
    dnn_framing *framing = &question->framing;
    if (!framing->is_assumed || grids_for(framing, table->rows, per_cell))
        return true;
    *framing = (dnn_framing){.has_photo = framing->has_photo};
    table->answer->width = table->answer->height = 0;
    return !framing->has_photo || dnn_need_input_size(question);
}

typedef struct range {
    float least, most;
} range;

static range range_of(const dnn_candidates *table, int first_field, int end_field)
{
    range found = {0, 0};
    for (int field = first_field; field < end_field; field++) {
        for (int row = 0; row < table->rows; row++) {
            float value = *dnn_entry(table, row, field);
            found.least = value < found.least ? value : found.least;
            found.most = value > found.most ? value : found.most;
        }
    }
    return found;
}

static bool check_scores(const dnn_candidates *table, range scores, float full)
{
    if (scores.least >= -SLACK * full && scores.most <= (1 + SLACK) * full)
        return true;
    return dnn_fail(table->question->error,
                    "read as `detector` %s, the model has scores from %g to %g, which are no "
                    "probabilities: it is of another kind",
                    table->question->decoder->name, scores.least, scores.most);
}

/* Read along the wrong axis, a table has a few boxes and a class for each cell. */
static bool check_axes(const dnn_candidates *table)
{
    const dnn_question *question = table->question;
    return table->rows >= table->fields || !grids_for(&question->framing, table->fields, 1) ||
           dnn_fail(question->error,
                    "read as `detector` %s, the model has %d boxes of %d numbers: it is of another "
                    "kind, such as yolov8",
                    question->decoder->name, table->rows, table->fields);
}

/* Each row stands for its best class. `full` is the score of certainty. */
static bool add_rows(const dnn_candidates *table, int first_class, float full)
{
    int classes = table->fields - table->extras - first_class;
    if (!check_axes(table) ||
        !check_scores(table, range_of(table, DNN_BOX_FIELDS, first_class + classes), full) ||
        !dnn_set_class_count(table->answer, classes, table->question->error))
        return false;
    for (int row = 0; row < table->rows; row++) {
        const float *scores = dnn_entry(table, row, first_class);
        int best = 0;
        for (int i = 1; i < classes; i++)
            best = scores[i * table->field_step] > scores[best * table->field_step] ? i : best;
        float score = scores[best * table->field_step] / full;
        if (first_class > OBJECTNESS)
            score *= *dnn_entry(table, row, OBJECTNESS) / full;
        if (!dnn_add_candidate(table, row, false, best, score))
            return false;
    }
    return dnn_finish_candidates(table);
}

/* Where a cell is empty, all of YOLOv8's scores are low. Behind an objectness, the classes' scores
 * are not trained to be. */
static bool shows_objectness(const dnn_candidates *table)
{
    static const float LOW = 0.01F, HIGH = 0.25F;
    int telling_rows = 0;
    for (int row = 0; row < table->rows; row++) {
        float classes = 0;
        for (int field = OBJECTNESS + 1; field < table->fields - table->extras; field++)
            classes += *dnn_entry(table, row, field);
        telling_rows += *dnn_entry(table, row, OBJECTNESS) < LOW && classes > HIGH;
    }
    return telling_rows > table->rows / 2;
}

/* YOLOX's table has the shape of a YOLOv8's whose axes are swapped, so only its values tell. */
static bool check_not_yolox(const dnn_candidates *table)
{
    const dnn_question *question = table->question;
    const dnn_shape *shape = &question->results[0].shape;
    if (shape->rank != 3 || !grids_for(&question->framing, shape->dims[1], 1))
        return true;
    range boxes = range_of(table, 0, DNN_BOX_FIELDS);
    /* Neither pixels nor fractions of the input. */
    if (boxes.most <= MOST_LOGARITHM && boxes.least < -0.5F)
        return dnn_fail(question->error,
                        "read as `detector` %s, the model has boxes far outside the image: it is "
                        "of another kind, such as yolox",
                        question->decoder->name);
    return !shows_objectness(table) ||
           dnn_fail(question->error,
                    "read as `detector` %s, the model has class scores in nearly every cell, and "
                    "what looks like an objectness before them: it is of another kind, such as %s",
                    question->decoder->name, boxes.most > MOST_LOGARITHM ? "yolov5" : "yolox");
}

bool dnn_decode_yolov8(const dnn_question *asked, dnn_answer *answer)
{
    dnn_question question = *asked;
    dnn_candidates table;
    if (!dnn_find_candidates(&question, answer, "one table of 1 x (4 + classes) x boxes", &table))
        return false;
    if (question.decoder->variant != DNN_BY_ROWS) {
        dnn_transpose_candidates(&table);
        orient(&table, 1);
        if (!check_assumed_size(&question, &table, 1))
            return false;
    }
    int likely_fields = DNN_BOX_FIELDS + dnn_max((int)answer->labels.count, 1);
    return dnn_count_extras(&table, DNN_BOX_FIELDS + 1, likely_fields) && check_not_yolox(&table) &&
           dnn_candidates_to_pixels(&table) && add_rows(&table, DNN_BOX_FIELDS, 1);
}

static bool find_with_objectness(const dnn_question *question, dnn_answer *answer, int per_cell,
                                 dnn_candidates *table)
{
    if (!dnn_find_candidates(question, answer, "one table of 1 x boxes x (5 + classes)", table))
        return false;
    orient(table, per_cell);
    return dnn_count_extras(table, OBJECTNESS + 2, 0);
}

/* Seeed's Swift-YOLO gives its scores in per cent. */
bool dnn_decode_yolov5(const dnn_question *asked, dnn_answer *answer)
{
    dnn_question question = *asked;
    dnn_candidates table;
    if (!find_with_objectness(&question, answer, YOLOV5_ANCHORS, &table) ||
        !check_assumed_size(&question, &table, YOLOV5_ANCHORS))
        return false;
    if (range_of(&table, 2, DNN_BOX_FIELDS).least < -SLACK)
        return dnn_fail(question.error, "read as `detector` yolov5, the model has boxes of "
                                        "negative size: it is of another kind, such as yolox");
    bool is_per_cent = range_of(&table, OBJECTNESS, table.fields - table.extras).most > 1 + SLACK;
    return dnn_candidates_to_pixels(&table) &&
           add_rows(&table, OBJECTNESS + 1, is_per_cent ? 100 : 1);
}

/* From an offset within the cell and the logarithm of a size, both in cells, to pixels. */
static void place_on_grids(const dnn_candidates *table, int grids)
{
    const dnn_framing *framing = &table->question->framing;
    int row = 0;
    for (int stride = FINEST_STRIDE; stride < FINEST_STRIDE << grids; stride *= 2) {
        int columns = (int)dnn_divide_up(framing->input_width, stride);
        int cells = columns * (int)dnn_divide_up(framing->input_height, stride);
        for (int i = 0; i < cells; i++, row++) {
            int cell[] = {i % columns, i / columns};
            for (int axis = 0; axis < 2; axis++) {
                float *centre = dnn_entry(table, row, axis);
                float *size = dnn_entry(table, row, 2 + axis);
                *centre = (*centre + (float)cell[axis]) * (float)stride;
                *size = expf(*size) * (float)stride;
            }
        }
    }
}

bool dnn_decode_yolox(const dnn_question *question, dnn_answer *answer)
{
    dnn_candidates table;
    if (!dnn_need_input_size(question) || !find_with_objectness(question, answer, 1, &table))
        return false;
    int grids = grids_for(&question->framing, table.rows, 1);
    if (!grids)
        return dnn_refuse_results(question, "a box for each cell of 8, 16 and 32 pixels");
    if (range_of(&table, 2, DNN_BOX_FIELDS).most > MOST_LOGARITHM)
        return dnn_fail(question->error,
                        "the model's boxes are in pixels already: give `detector` yolov5");
    place_on_grids(&table, grids);
    return add_rows(&table, OBJECTNESS + 1, 1);
}
