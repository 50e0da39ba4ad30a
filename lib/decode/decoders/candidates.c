#include "decode/decoders/candidates.h"

#include <math.h>

/* No grid has a smaller cell than 8 pixels, so a table in pixels has centres beyond this. */
static const float MOST_FRACTION = 4;

static bool is_table(const dnn_shape *shape)
{
    return shape->rank == 2 || (shape->rank == 3 && shape->dims[0] == 1);
}

bool dnn_find_candidates(const dnn_question *question, dnn_answer *answer, const char *needs,
                         dnn_candidates *table)
{
    *table = (dnn_candidates){.question = question, .answer = answer, .field_step = 1};
    int tables = 0;
    for (int i = 0; i < question->result_count; i++) {
        const dnn_result *result = &question->results[i];
        const dnn_shape *shape = &result->shape;
        if (shape->rank == 4 && question->result_count == 2 && dnn_shape_count(shape) > 0)
            table->prototypes = result;
        if (!is_table(shape))
            continue;
        tables++;
        table->values = result->values;
        table->rows = (int)shape->dims[shape->rank - 2];
        table->fields = (int)shape->dims[shape->rank - 1];
        table->row_step = (size_t)table->fields;
    }
    if (tables != 1)
        return dnn_refuse_results(question, needs);
    for (size_t i = 0; i < table->rows * table->row_step; i++) {
        if (isinf(table->values[i]))
            return dnn_fail(question->error, "the boxes hold an infinity");
    }
    return true;
}

void dnn_transpose_candidates(dnn_candidates *table)
{
    dnn_candidates old = *table;
    table->rows = old.fields;
    table->fields = old.rows;
    table->row_step = old.field_step;
    table->field_step = old.row_step;
}

static void count_key_points(const dnn_detector *detector, int spare_fields, dnn_answer *answer)
{
    answer->point_count = detector->key_points;
    answer->point_size = detector->point_size;
    if (detector->key_points > 0)
        return;
    answer->point_size = spare_fields % 3 == 0 ? 3 : 2;
    if (spare_fields > 0 && spare_fields % answer->point_size == 0)
        answer->point_count = spare_fields / answer->point_size;
}

bool dnn_count_extras(dnn_candidates *table, int least_fields, int likely_fields)
{
    const dnn_question *question = table->question;
    dnn_answer *answer = table->answer;
    int variant = question->decoder->variant;
    if (variant == DNN_WITH_KEY_POINTS) {
        count_key_points(&question->detector, table->fields - likely_fields, answer);
        table->extras = answer->point_count * answer->point_size;
    } else if (variant == DNN_WITH_ANGLE) {
        answer->is_oriented = true;
        table->extras = 1;
    } else if (table->prototypes) {
        answer->has_silhouettes = true;
        table->extras = (int)table->prototypes->shape.dims[1];
    }
    if (variant == DNN_WITH_KEY_POINTS && table->extras == 0)
        return dnn_refuse_results(question, "two or three numbers for each key point");
    return table->fields - table->extras >= least_fields ||
           dnn_refuse_results(question, "more numbers for each box");
}

/* Positions are `count` pairs of x and y in each row, `step` fields apart from `first` on. */
typedef struct positions {
    int first, count, step;
} positions;

static bool are_fractions(const dnn_candidates *table, positions part)
{
    bool has_any = false;
    for (int row = 0; row < table->rows; row++) {
        for (int i = 0; i < part.count; i++) {
            float x = fabsf(*dnn_entry(table, row, part.first + i * part.step));
            float y = fabsf(*dnn_entry(table, row, part.first + i * part.step + 1));
            if (x >= MOST_FRACTION || y >= MOST_FRACTION)
                return false;
            has_any = has_any || x > 0 || y > 0;
        }
    }
    return has_any;
}

static bool to_pixels(const dnn_candidates *table, positions part)
{
    const dnn_framing *framing = &table->question->framing;
    if (!are_fractions(table, part))
        return true;
    for (int row = 0; row < table->rows; row++) {
        for (int i = 0; i < part.count; i++) {
            *dnn_entry(table, row, part.first + i * part.step) *= (float)framing->input_width;
            *dnn_entry(table, row, part.first + i * part.step + 1) *= (float)framing->input_height;
        }
    }
    return dnn_need_input_size(table->question);
}

/* Exporters have differed in whether key points follow the boxes in this. */
bool dnn_candidates_to_pixels(dnn_candidates *table)
{
    const dnn_answer *answer = table->answer;
    positions points = {table->fields - table->extras, answer->point_count, answer->point_size};
    return to_pixels(table, (positions){0, 2, 2}) && to_pixels(table, points);
}

bool dnn_add_candidate(const dnn_candidates *table, int row, bool has_corners, int index,
                       float score)
{
    if (score <= 0 || score < table->question->threshold)
        return true;
    float place[DNN_BOX_FIELDS];
    for (int i = 0; i < DNN_BOX_FIELDS; i++)
        place[i] = *dnn_entry(table, row, i);
    dnn_finding box = {
        .index = index,
        .score = score,
        .left = has_corners ? place[0] : place[0] - place[2] / 2,
        .top = has_corners ? place[1] : place[1] - place[3] / 2,
        .right = has_corners ? place[2] : place[0] + place[2] / 2,
        .bottom = has_corners ? place[3] : place[1] + place[3] / 2,
        .angle = table->answer->is_oriented ? *dnn_entry(table, row, table->fields - 1) : 0,
        .row = row,
    };
    return dnn_findings_add(&table->answer->findings, box, table->question->error);
}

static bool copy_key_points(const dnn_candidates *table, dnn_finding *box)
{
    dnn_answer *answer = table->answer;
    box->points = dnn_heap_alloc(&answer->findings.heap, answer->point_count, sizeof *box->points,
                                 table->question->error);
    for (int i = 0; box->points && i < answer->point_count; i++) {
        int first = table->fields - table->extras + i * answer->point_size;
        box->points[i] = (dnn_point){
            .x = *dnn_entry(table, box->row, first),
            .y = *dnn_entry(table, box->row, first + 1),
            .score = answer->point_size == 3 ? *dnn_entry(table, box->row, first + 2) : 1,
        };
    }
    return box->points != NULL;
}

bool dnn_finish_candidates(const dnn_candidates *table)
{
    const dnn_question *question = table->question;
    dnn_answer *answer = table->answer;
    dnn_overlap_rule rule = {.iou = question->iou, .is_oriented = answer->is_oriented};
    dnn_suppress_overlaps(&answer->findings, &rule, question->most);
    for (size_t i = 0; i < answer->findings.count && answer->point_count > 0; i++) {
        if (!copy_key_points(table, &answer->findings.items[i]))
            return false;
    }
    dnn_boxes_to_photo(&question->framing, answer);
    return !answer->has_silhouettes || dnn_cut_silhouettes(table);
}
