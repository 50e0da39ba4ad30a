#include "decode/interpret.h"

#include "base/numbers.h"

/* Average precision is an area under a curve, which a usual threshold would cut short. */
static const double THRESHOLD_FOR_PRECISION = 0.001;

static bool describe_results(dnn_interpreter *self, dnn_error *error)
{
    const dnn_graph *graph = self->graph;
    dnn_question *question = &self->question;
    question->result_count = dnn_result_count(graph);
    question->results =
        dnn_heap_alloc(&self->heap, question->result_count, sizeof(dnn_result), error);
    for (int i = 0; question->results && i < question->result_count; i++) {
        const dnn_value *value = graph->outputs[i];
        dnn_result *result = &question->results[i];
        result->name = value->name;
        if (!dnn_metadata_head(graph, value->name, &result->head, error))
            return false;
        if (result->head.output)
            self->decoder = &dnn_darknet_decoder;
        int64_t classes = result->head.output
                              ? result->head.classes
                              : dnn_shape_product(&value->shape, 1, value->shape.rank);
        if (!dnn_metadata_tree(graph, value->name, (int)classes, &self->heap, &result->parents,
                               error))
            return false;
    }
    return question->results != NULL;
}

bool dnn_interpreter_start(dnn_interpreter *self, const dnn_graph *graph,
                           const dnn_decode_options *options, dnn_error *error)
{
    *self = (dnn_interpreter){.graph = graph, .options = options, .question.error = error};
    dnn_question *question = &self->question;
    const char *labels = dnn_graph_property(graph, DNN_KEY_LABELS);
    bool is_stored;
    if (options->iou && !(*options->iou >= 0 && *options->iou <= 1))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`iou` must be from 0 to 1");
    if (labels && !dnn_split_lines(dnn_heap_printf(&self->heap, error, "%s", labels), true,
                                   &self->labels, &self->heap, error))
        return false;
    if (!dnn_metadata_preprocess(graph, &question->preprocess, &is_stored, error) ||
        !dnn_metadata_detector(graph, &question->detector, error) || !describe_results(self, error))
        return false;
    if (question->detector.kind[0])
        return (self->decoder = dnn_decoder_named(question->detector.kind, error)) != NULL;
    return self->decoder || question->result_count == 1 ||
           dnn_fail(error,
                    "the model has %d outputs and does not say what they are: give `detector`, use "
                    "`text`, or cut it to its scores with `to`",
                    question->result_count);
}

void dnn_interpreter_release(dnn_interpreter *self)
{
    dnn_heap_release(&self->answer.findings.heap);
    dnn_heap_release(&self->heap);
}

static const dnn_decoder *decoder_of(const dnn_interpreter *self)
{
    if (self->decoder)
        return self->decoder;
    const dnn_shape *shape = &self->question.results[0].shape;
    int64_t count = dnn_shape_count(shape);
    bool is_list = shape->rank == 0 || count == 0;
    for (int axis = 0; axis < shape->rank; axis++)
        is_list = is_list || shape->dims[axis] == count;
    return is_list ? &dnn_classes_decoder : &dnn_mask_decoder;
}

dnn_answer_kind dnn_expected_answer(const dnn_interpreter *self)
{
    return decoder_of(self)->kind;
}

/* As in a run, an open size becomes the one that the model names, or else the first photo's. */
static dnn_framing framing_of(const dnn_interpreter *self, int photo_width, int photo_height)
{
    const dnn_graph *graph = self->graph;
    dnn_framing framing = {
        .width = photo_width, .height = photo_height, .has_photo = photo_width > 0};
    dnn_image_shape input;
    if (dnn_given_count(graph) == 0 || !dnn_image_shape_of(&graph->inputs[0]->shape, &input))
        return framing;
    framing.is_assumed = input.width < 1 || input.height < 1;
    if (framing.is_assumed && !dnn_metadata_image_size(graph, &input.width, &input.height)) {
        input.width = input.width > 0 ? input.width : self->first_width;
        input.height = input.height > 0 ? input.height : self->first_height;
    }
    if (input.width < 1 || input.height < 1)
        return framing;
    framing.input_width = input.width;
    framing.input_height = input.height;
    if (!framing.has_photo) {
        framing.width = input.width;
        framing.height = input.height;
    }
    framing.placement = dnn_place_image(&self->question.preprocess, framing.width, framing.height,
                                        input.width, input.height);
    return framing;
}

static void set_limits(dnn_question *question, const dnn_decode_options *options)
{
    const dnn_decoder *decoder = question->decoder;
    question->has_threshold = options->threshold != NULL;
    question->has_iou = options->iou != NULL;
    question->threshold = options->threshold ? *options->threshold : decoder->threshold;
    if (!options->threshold && options->truth && decoder->kind == DNN_ANSWER_BOXES)
        question->threshold = THRESHOLD_FOR_PRECISION;
    question->iou = options->iou ? *options->iou : decoder->iou;
    question->most = decoder->most > 0 ? (size_t)decoder->most : SIZE_MAX;
    if (options->top > 0)
        question->most = (size_t)options->top;
}

bool dnn_interpret(dnn_interpreter *self, int photo_width, int photo_height)
{
    dnn_question *question = &self->question;
    dnn_answer *answer = &self->answer;
    if (self->first_width == 0) {
        self->first_width = photo_width;
        self->first_height = photo_height;
    }
    question->decoder = decoder_of(self);
    question->framing = framing_of(self, photo_width, photo_height);
    set_limits(question, self->options);
    dnn_heap_release(&answer->findings.heap);
    *answer = (dnn_answer){
        .kind = question->decoder->kind,
        .labels = self->labels,
        .class_count = (int)self->labels.count,
        .width = question->framing.width,
        .height = question->framing.height,
    };
    if (answer->kind == DNN_ANSWER_BOXES && question->framing.has_photo &&
        !dnn_need_input_size(question))
        return false;
    if (!question->decoder->decode(question, answer))
        return false;
    answer->findings.count = dnn_min_size(answer->findings.count, question->most);
    return true;
}
