/* Text by connectionist temporal classification: class scores for each step. The best class of each
 * step is taken, repeats are merged, and the blank class is dropped. */
#include <string.h>

#include "decode/decoder.h"

/* Labels may leave out the blank, and PaddleOCR's also the space that is its last class. */
static bool complete_labels(dnn_answer *answer, int classes, int blank, dnn_error *error)
{
    size_t given = answer->labels.count;
    if (given + 2 == (size_t)classes && !dnn_insert_label(answer, given, " ", error))
        return false;
    if (answer->labels.count + 1 == (size_t)classes &&
        !dnn_insert_label(answer, (size_t)blank, "blank", error))
        return false;
    return dnn_set_class_count(answer, classes, error);
}

/* Returns the length, and writes the text if there is a place. Numbers get spaces between them. */
static size_t spell(const dnn_answer *answer, char *text)
{
    size_t length = 0;
    for (size_t i = 0; i < answer->findings.count; i++) {
        dnn_label room;
        const char *label = dnn_label_of(&answer->labels, answer->findings.items[i].index, &room);
        const char *gap = !*label || (i > 0 && answer->labels.count == 0) ? " " : "";
        if (text)
            stpcpy(stpcpy(text + length, gap), label);
        length += strlen(gap) + strlen(label);
    }
    return length;
}

/* The steps may come before or after a batch of one. */
static bool is_one_sequence(const dnn_shape *shape)
{
    int long_axes = 0;
    for (int axis = 0; axis < shape->rank - 1; axis++)
        long_axes += shape->dims[axis] != 1;
    return shape->rank >= 2 && long_axes <= 1 && shape->dims[shape->rank - 1] >= 2;
}

bool dnn_decode_ctc(const dnn_question *question, dnn_answer *answer)
{
    const dnn_result *result = &question->results[0];
    const dnn_shape *shape = &result->shape;
    dnn_error *error = question->error;
    if (question->result_count != 1 || !is_one_sequence(shape) || result->holds_indices)
        return dnn_refuse_results(question, "one table of scores, with the classes last");
    int classes = (int)shape->dims[shape->rank - 1];
    int blank = question->decoder->variant == DNN_BLANK_LAST ? classes - 1 : 0;
    bool has_logits = !dnn_are_probabilities(result);
    int previous = blank;
    for (int64_t step = 0; step < dnn_shape_count(shape) / classes; step++) {
        float *scores = result->values + step * classes;
        int best = 0;
        for (int i = 1; i < classes; i++)
            best = scores[i] > scores[best] ? i : best;
        bool is_new = best != blank && best != previous;
        previous = best;
        if (is_new && has_logits)
            dnn_apply_softmax(scores, classes, 1, false);
        dnn_finding character = {.index = best, .score = scores[best]};
        if (is_new && character.score >= question->threshold &&
            answer->findings.count < question->most &&
            !dnn_findings_add(&answer->findings, character, error))
            return false;
    }
    if (!complete_labels(answer, classes, blank, error))
        return false;
    char *text = dnn_heap_alloc(&answer->findings.heap, spell(answer, NULL) + 1, 1, error);
    if (text)
        spell(answer, text);
    answer->text = text;
    return text != NULL;
}
