/* Detectors that choose their own boxes, each with a score and a class number: YOLOv10, YOLO26,
 * RT-DETR, and Ultralytics' exports that include suppression. */
#include "decode/decoders/candidates.h"

enum { SCORE = DNN_BOX_FIELDS, CLASS, FIELDS };

static bool decode(const dnn_question *question, dnn_answer *answer, bool has_corners)
{
    static const char needs[] = "one table of 1 x boxes x 6, with a box, a score and a class";
    dnn_candidates table;
    if (!dnn_find_candidates(question, answer, needs, &table) ||
        !dnn_count_extras(&table, FIELDS, FIELDS))
        return false;
    if (table.fields != FIELDS + table.extras)
        return dnn_refuse_results(question, needs);
    if (!dnn_candidates_to_pixels(&table))
        return false;
    for (int row = 0; row < table.rows; row++) {
        float score = *dnn_entry(&table, row, SCORE);
        int index = 0;
        if (score > 0 &&
            (!dnn_read_class(answer, *dnn_entry(&table, row, CLASS), &index, question->error) ||
             !dnn_add_candidate(&table, row, has_corners, index, score)))
            return false;
    }
    return dnn_finish_candidates(&table);
}

bool dnn_decode_end2end(const dnn_question *question, dnn_answer *answer)
{
    return decode(question, answer, question->decoder->variant != DNN_WITH_ANGLE);
}

bool dnn_decode_rtdetr(const dnn_question *question, dnn_answer *answer)
{
    return decode(question, answer, false);
}
