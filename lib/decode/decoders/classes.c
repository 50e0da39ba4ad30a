/* One list of scores, for the classes of a whole sample. */
#include <math.h>

#include "decode/decoder.h"
#include "graph/operator.h"

void dnn_apply_softmax(float *scores, int count, size_t step, bool gives_logarithms)
{
    double largest = -INFINITY;
    double total = 0;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, scores[i * step]);
    for (int i = 0; i < count; i++)
        total += exp(scores[i * step] - largest);
    for (int i = 0; i < count; i++) {
        double logarithm = scores[i * step] - largest - log(total);
        scores[i * step] = (float)(gives_logarithms ? logarithm : exp(logarithm));
    }
}

bool dnn_are_probabilities(const dnn_result *result)
{
    int64_t count = dnn_shape_count(&result->shape);
    for (int64_t i = 0; i < count; i++) {
        if (result->values[i] < -0.01F || result->values[i] > 1.01F)
            return false;
    }
    return true;
}

/* From each class's probability given its parent to the leaves' own; the other classes get 0. */
static void score_leaves(float *scores, const int *parents, int count)
{
    for (int i = 0; i < count; i++)
        scores[i] *= parents[i] >= 0 ? scores[parents[i]] : 1;
    for (int i = 0; i < count; i++) {
        if (parents[i] >= 0)
            scores[parents[i]] = 0;
    }
}

bool dnn_decode_classes(const dnn_question *question, dnn_answer *answer)
{
    const dnn_result *result = &question->results[0];
    float *scores = result->values;
    int count = (int)dnn_shape_count(&result->shape);
    if (count == 0 || result->holds_indices)
        return dnn_fail(question->error,
                        "the output holds no class scores: use `text` to print its numbers");
    if (result->softmax)
        dnn_apply_softmax(scores, count, 1, dnn_has_trait(result->softmax, DNN_IS_LOGARITHMIC));
    if (result->parents)
        score_leaves(scores, result->parents, count);
    for (int i = 0; i < count; i++) {
        dnn_finding finding = {.index = i, .score = scores[i]};
        if (scores[i] >= question->threshold &&
            !dnn_findings_add(&answer->findings, finding, question->error))
            return false;
    }
    dnn_findings_sort(&answer->findings);
    return dnn_set_class_count(answer, count, question->error);
}
