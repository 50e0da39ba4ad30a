/* The operators that suppress boxes. Zeros fill the places of detections that were not made. */
#include "import/detection.h"

#include <math.h>

#include "import/tflite/flexbuffer.h"
#include "import/tflite/tflite.h"

enum { OFFSETS, SCORES, ANCHORS };
enum { FOUND_BOXES, FOUND_CLASSES, FOUND_SCORES, FOUND_COUNT, RESULTS };
enum { PICKED_CLASS = 1, PICKED_BOX };

typedef struct detector {
    dnn_builder *builder;
    const char *name;
    dnn_flat_vector options;
    int64_t classes, classes_per_box;
    dnn_suppression_rule rule;
    dnn_value *boxes, *scores; /* with a row per anchor */
    dnn_value *picks;
    dnn_value *found[RESULTS];
} detector;

static int64_t read_count(const detector *self, const char *key, double fallback)
{
    double count = dnn_flex_number(self->options, key, fallback);
    if (count >= 1 && count <= DNN_MAX_PICKS)
        return (int64_t)count;
    dnn_build_fail(self->builder, "%s must be from 1 to %d", key, DNN_MAX_PICKS);
    return 1;
}

static float read_real(const detector *self, const char *key, float fallback)
{
    return (float)fmax(fmin(dnn_flex_number(self->options, key, fallback), 0x1p127), -0x1p127);
}

static void read_options(detector *self)
{
    self->classes = read_count(self, "num_classes", 0);
    self->classes_per_box = read_count(self, "max_classes_per_detection", 0);
    self->rule.total = self->rule.per_class = read_count(self, "max_detections", 0);
    self->rule.overlap = read_real(self, "nms_iou_threshold", 0);
    /* TFLite keeps a score that equals the threshold. */
    self->rule.threshold = nextafterf(read_real(self, "nms_score_threshold", 0), -INFINITY);
    if (!(self->rule.overlap > 0 && self->rule.overlap <= 1))
        dnn_build_fail(self->builder, "nms_iou_threshold must be above 0, and 1 at most");
}

static void read_inputs(detector *self, const dnn_nhwc_layer *layer)
{
    dnn_builder *builder = self->builder;
    dnn_shape offsets = dnn_nhwc_shape(layer->inputs[OFFSETS]);
    dnn_shape scores = dnn_nhwc_shape(layer->inputs[SCORES]);
    dnn_shape anchors = dnn_nhwc_shape(layer->inputs[ANCHORS]);
    int64_t count = anchors.dims[0];
    int64_t backgrounds = scores.dims[2] - self->classes;
    if (anchors.rank != 2 || count < 1 || anchors.dims[1] != 4 || offsets.rank != 3 ||
        offsets.dims[0] != 1 || offsets.dims[1] != count || offsets.dims[2] < 4 ||
        scores.rank != 3 || scores.dims[0] != 1 || scores.dims[1] != count || backgrounds < 0 ||
        backgrounds > 1)
        dnn_build_fail(builder, "boxes of %s, scores of %s and anchors of %s do not fit together",
                       dnn_shape_format(&offsets).text, dnn_shape_format(&scores).text,
                       dnn_shape_format(&anchors).text);
    const float scales[] = {read_real(self, "y_scale", 0), read_real(self, "x_scale", 0),
                            read_real(self, "h_scale", 0), read_real(self, "w_scale", 0)};
    const char *part = dnn_nhwc_part(layer, "offsets");
    dnn_value *moves = dnn_build_slice(builder, part, layer->inputs[OFFSETS].value, 2, 0, 4, 1);
    moves = dnn_build_simple(builder, "Div", part, moves,
                             dnn_build_array(builder, dnn_nhwc_part(layer, "scales"), DNN_FLOAT32,
                                             (dnn_shape){1, {4}}, scales));
    part = dnn_nhwc_part(layer, "anchors");
    dnn_value *centres = dnn_build_slice(builder, part, layer->inputs[ANCHORS].value, 1, 0, 2, 1);
    dnn_value *sizes = dnn_build_slice(builder, part, layer->inputs[ANCHORS].value, 1, 2, 4, 1);
    self->boxes = dnn_decode_boxes(builder, self->name, moves, centres, sizes);
    self->scores = dnn_build_slice(builder, dnn_nhwc_part(layer, "scores"),
                                   layer->inputs[SCORES].value, 2, backgrounds, scores.dims[2], 1);
}

/* The rows of a table that belong to the picked anchors. */
static dnn_value *picked_rows(const detector *self, dnn_value *table)
{
    dnn_builder *builder = self->builder;
    const char *part = dnn_build_name(builder, self->name, "found");
    dnn_value *anchors = dnn_pick_field(builder, self->name, self->picks, PICKED_BOX);
    return dnn_compose_gather(builder, part, dnn_append_filling(builder, part, table, 1, 0),
                              anchors, 1);
}

/* Each box competes with its best score, and is listed once for each of its best classes. */
static void suppress_across_classes(detector *self)
{
    dnn_builder *builder = self->builder;
    const char *part = dnn_build_name(builder, self->name, "classes");
    if (self->classes_per_box > self->classes)
        dnn_build_fail(builder, "max_classes_per_detection is more than num_classes");
    dnn_ranking best = dnn_compose_top(builder, part, self->scores, self->classes_per_box, true);
    dnn_value *keys = dnn_build_slice(builder, part, best.values, 2, 0, 1, 1);
    keys = dnn_build_reshape(builder, part, keys, (dnn_shape){3, {1, 1, -1}});
    self->picks = dnn_suppress(builder, self->name, self->boxes, keys, self->rule, true);
    self->found[FOUND_CLASSES] =
        picked_rows(self, dnn_compose_cast(builder, part, best.indices, DNN_FLOAT32));
    self->found[FOUND_SCORES] = picked_rows(self, best.values);
    self->found[FOUND_BOXES] = picked_rows(self, self->boxes);
    if (self->classes_per_box > 1)
        self->found[FOUND_BOXES] = dnn_build_simple(
            builder, "Tile", part, self->found[FOUND_BOXES],
            dnn_build_int64s(builder, part, (int64_t[]){1, 1, self->classes_per_box}, 3));
}

static void suppress_each_class(detector *self)
{
    enum { DEFAULT_PER_CLASS = 100 };
    dnn_builder *builder = self->builder;
    const char *part = dnn_build_name(builder, self->name, "classes");
    self->rule.per_class = read_count(self, "detections_per_class", DEFAULT_PER_CLASS);
    dnn_value *keys =
        dnn_compose_transpose(builder, part, self->scores, &(dnn_shape){3, {0, 2, 1}});
    self->picks = dnn_suppress(builder, self->name, self->boxes, keys, self->rule, true);
    dnn_value *classes = dnn_pick_field(builder, self->name, self->picks, PICKED_CLASS);
    classes = dnn_compose_cast(builder, part, classes, DNN_FLOAT32);
    self->found[FOUND_CLASSES] = dnn_build_simple(builder, "Relu", part, classes, NULL);
    self->found[FOUND_SCORES] = dnn_build_simple(
        builder, "GatherND", part, dnn_append_filling(builder, part, keys, 2, 0), self->picks);
    self->found[FOUND_BOXES] = picked_rows(self, self->boxes);
}

/* There is a place for each class of each detection, also where the suppression fills fewer. */
static dnn_value *shape_result(const detector *self, int result)
{
    dnn_builder *builder = self->builder;
    const char *part = dnn_build_name(builder, self->name, "result");
    dnn_shape shape = {result == FOUND_BOXES ? 3 : 2, {1, -1, 4}};
    dnn_value *list = dnn_build_reshape(builder, part, self->found[result], shape);
    if (!list)
        return NULL;
    dnn_margins margins = {.after[1] =
                               self->rule.total * self->classes_per_box - list->shape.dims[1]};
    return margins.after[1] > 0 ? dnn_compose_pad(builder, part, list, &margins) : list;
}

/* Gives boxes, classes, scores and their number. */
dnn_nhwc dnn_tflite_detect(dnn_nhwc_layer *layer)
{
    enum { CUSTOM_OPTIONS = 5 };
    const dnn_tflite *reader = (const dnn_tflite *)layer;
    dnn_builder *builder = layer->builder;
    detector self = {
        .builder = builder,
        .name = layer->name,
        .options = dnn_flat_numbers(reader->table, CUSTOM_OPTIONS, DNN_UINT8),
    };
    if (layer->output_count != RESULTS)
        dnn_build_fail(builder, "%d outputs are not supported", layer->output_count);
    if (builder->failed)
        return (dnn_nhwc){0};
    reader->import->detector = (dnn_detector){.kind = "ssd"};
    read_options(&self);
    read_inputs(&self, layer);
    if (dnn_flex_number(self.options, "use_regular_nms", 0) != 0)
        suppress_each_class(&self);
    else
        suppress_across_classes(&self);
    for (int i = 0; i < FOUND_COUNT; i++)
        layer->outputs[i] = (dnn_nhwc){.value = shape_result(&self, i)};
    dnn_value *marks = dnn_mark_picks(builder, self.name, self.picks);
    layer->outputs[FOUND_COUNT] = (dnn_nhwc){
        .value = dnn_compose_along(builder, "ReduceSum", dnn_nhwc_part(layer, "count"), marks, 0)};
    return layer->outputs[0];
}

static float stored_number(const dnn_nhwc_layer *layer, int input)
{
    dnn_builder *builder = layer->builder;
    const dnn_value *value = layer->inputs[input].value;
    float number = 0;
    if (value && (!value->constant || value->constant->count != 1))
        dnn_build_fail(builder, "'%s' must be one constant number", value->name);
    if (value && !builder->failed)
        dnn_build_check(builder,
                        dnn_data_read(value->constant, 0, 1, DNN_FLOAT32, &number, builder->error));
    return number;
}

/* Gives the picked boxes' indices, in version 5 their scores, and their number. */
dnn_nhwc dnn_tflite_suppress(dnn_nhwc_layer *layer)
{
    enum { BOXES, BOX_SCORES, LIMIT, OVERLAP, THRESHOLD, SOFTNESS };
    dnn_builder *builder = layer->builder;
    bool gives_scores = layer->input_count > SOFTNESS;
    float limit = stored_number(layer, LIMIT);
    float overlap = stored_number(layer, OVERLAP);
    if (layer->output_count != (gives_scores ? 3 : 2))
        dnn_build_fail(builder, "%d outputs are not supported", layer->output_count);
    if (gives_scores && stored_number(layer, SOFTNESS) != 0)
        dnn_build_fail(builder, "soft suppression is not supported");
    if (!(limit >= 1 && limit <= DNN_MAX_PICKS && overlap > 0))
        dnn_build_fail(builder, "needs 1 to %d results, and an overlap above 0", DNN_MAX_PICKS);
    if (builder->failed)
        return (dnn_nhwc){0};
    dnn_suppression_rule rule = {
        .per_class = (int64_t)limit,
        .overlap = fminf(nextafterf(overlap, 0), 1), /* TFLite drops a box that just reaches it */
        .threshold = stored_number(layer, THRESHOLD),
        .total = (int64_t)limit,
    };
    const char *part = dnn_nhwc_part(layer, "lists");
    dnn_value *boxes = dnn_compose_along(builder, "Unsqueeze", part, layer->inputs[BOXES].value, 0);
    dnn_value *list = layer->inputs[BOX_SCORES].value;
    dnn_value *scores = dnn_build_reshape(builder, part, list, (dnn_shape){3, {1, 1, -1}});
    dnn_value *picks = dnn_suppress(builder, layer->name, boxes, scores, rule, true);

    dnn_value *indices = dnn_pick_field(builder, layer->name, picks, PICKED_BOX);
    if (gives_scores)
        layer->outputs[1].value = dnn_compose_gather(
            builder, part, dnn_append_filling(builder, part, list, 0, 0), indices, 0);
    part = dnn_nhwc_part(layer, "count");
    dnn_value *count =
        dnn_compose_along(builder, "ReduceSum", part, dnn_mark_picks(builder, part, picks), 0);
    count = dnn_compose_along(builder, "Squeeze", part, count, 0);
    layer->outputs[layer->output_count - 1].value =
        dnn_compose_cast(builder, part, count, DNN_INT32);

    const int32_t zero = 0;
    part = dnn_nhwc_part(layer, "indices");
    dnn_value *least = dnn_build_array(builder, part, DNN_INT32, (dnn_shape){0}, &zero);
    indices = dnn_compose_cast(builder, part, indices, DNN_INT32);
    return (dnn_nhwc){.value = dnn_build_simple(builder, "Max", layer->name, indices, least)};
}
