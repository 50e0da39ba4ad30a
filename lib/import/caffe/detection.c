/* The layers with which the SSD fork ends a detector. */
#include "import/detection.h"

#include <float.h>
#include <math.h>

#include "base/text.h"
#include "import/caffe/layer.h"

enum { MAX_LISTED = 32, MAX_PRIORS = 1 << 22 };

typedef struct real_list {
    int count;
    float items[2 * MAX_LISTED + 1];
} real_list;

static real_list positive_reals(dnn_caffe *net, const char *name)
{
    real_list list = {0};
    for (const dnn_text_field *at = field(net, name); at; at = dnn_text_find_next(at)) {
        float number = dnn_caffe_real(net, at, 1);
        if (list.count == MAX_LISTED || !(number > 0 && number < 0x1p15F)) {
            dnn_build_fail(net->builder, "%s takes up to %d positive numbers below 32768", name,
                           MAX_LISTED);
            break;
        }
        list.items[list.count++] = number;
    }
    return list;
}

/* 1, and then each new one and perhaps its inverse. */
static real_list aspect_ratios(dnn_caffe *net)
{
    real_list given = positive_reals(net, "aspect_ratio");
    bool flips = flag(net, "flip", true);
    real_list ratios = {1, {1}};
    for (int i = 0; i < given.count; i++) {
        bool is_new = true;
        for (int j = 0; j < ratios.count; j++)
            is_new = is_new && fabsf(given.items[i] - ratios.items[j]) >= 1e-6F;
        if (is_new)
            ratios.items[ratios.count++] = given.items[i];
        if (is_new && flips)
            ratios.items[ratios.count++] = 1 / given.items[i];
    }
    return ratios;
}

/* The width and height of each prior of a cell. Caffe drops the fractions of the sizes. */
static float *prior_sizes(dnn_caffe *net, int *count)
{
    real_list least = positive_reals(net, "min_size");
    real_list most = positive_reals(net, "max_size");
    real_list ratios = aspect_ratios(net);
    if (least.count == 0 || (most.count > 0 && most.count != least.count))
        dnn_build_fail(net->builder, "needs a min_size, and a max_size for each or for none");
    *count = least.count * ratios.count + most.count;
    float *sizes = dnn_build_alloc(net->builder, 2 * (size_t)*count, sizeof *sizes);
    float *next = sizes;
    for (int i = 0; next && i < least.count; i++) {
        float side = truncf(least.items[i]);
        for (int r = 0; r < ratios.count; r++) {
            *next++ = side * sqrtf(ratios.items[r]);
            *next++ = side / sqrtf(ratios.items[r]);
            for (int axis = 0; axis < 2 && r == 0 && most.count > 0; axis++)
                *next++ = sqrtf(side * truncf(most.items[i]));
        }
    }
    return sizes;
}

/* Across, and then down. */
typedef struct grid_axis {
    int64_t cells;
    float image, step;
} grid_axis;

static grid_axis read_grid_axis(dnn_caffe *net, int axis, const char *size_name,
                                const char *step_name)
{
    grid_axis result = {.cells = net->bottoms[0]->shape.dims[axis]};
    int size = integer(net, size_name, integer(net, "img_size", 0));
    result.image = size > 0 ? (float)size : (float)net->bottoms[1]->shape.dims[axis];
    float step = real(net, step_name, real(net, "step", 0));
    result.step = step > 0 ? step : result.image / (float)result.cells;
    return result;
}

/* A constant: the corners of all priors as shares of the image, and then their variances. */
static void read_prior_box(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    if (net->bottom_count != 2)
        dnn_build_fail(builder, "needs two bottoms");
    if (!expect_images(net))
        return;
    const grid_axis grid[] = {read_grid_axis(net, 3, "img_w", "step_w"),
                              read_grid_axis(net, 2, "img_h", "step_h")};
    int per_cell;
    const float *sizes = prior_sizes(net, &per_cell);
    real_list variances =
        field(net, "variance") ? positive_reals(net, "variance") : (real_list){1, {0.1F}};
    float offset = real(net, "offset", 0.5F);
    bool clips = flag(net, "clip", false);
    int64_t priors = grid[0].cells * grid[1].cells * per_cell;
    if (variances.count != 1 && variances.count != 4)
        dnn_build_fail(builder, "needs one variance or four");
    if (priors > MAX_PRIORS)
        dnn_build_fail(builder, "more than %d priors are not supported", MAX_PRIORS);
    float *table = dnn_build_alloc(builder, 8 * (size_t)priors, sizeof *table);
    if (builder->failed || !sizes || !table)
        return;
    for (int64_t i = 0; i < 4 * priors; i++) {
        int axis = (int)(i % 2);
        int64_t cell = i / 4 / per_cell;
        int64_t position = axis == 0 ? cell % grid[0].cells : cell / grid[0].cells;
        double centre = ((float)position + offset) * grid[axis].step;
        double reach = sizes[i / 4 % per_cell * 2 + axis] / 2;
        double corner = (i % 4 < 2 ? centre - reach : centre + reach) / grid[axis].image;
        table[i] = (float)(clips ? fmin(fmax(corner, 0), 1) : corner);
        table[4 * priors + i] = variances.items[variances.count == 4 ? i % 4 : 0];
    }
    net->tops[0] =
        dnn_build_constant(builder, net->name, (dnn_shape){3, {1, 2, 4 * priors}},
                           dnn_data_in_memory(&builder->graph->heap, DNN_FLOAT32,
                                              8 * (size_t)priors, table, builder->error));
}

enum { OFFSETS, SCORES, PRIORS, DETECTOR_BOTTOMS };
enum { LABEL, SCORE, CORNERS, CANDIDATE_LENGTH = CORNERS + 4 };

/* A row of two corners for each prior. */
static dnn_value *decode(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    const dnn_shape rows = {2, {-1, 4}};
    const char *name = part(net, "priors");
    dnn_value *halves[2];
    for (int i = 0; i < 2; i++) {
        halves[i] = dnn_build_slice(builder, name, net->bottoms[PRIORS], 1, i, i + 1, 1);
        halves[i] = dnn_build_reshape(builder, name, halves[i], rows);
    }
    dnn_value *low = dnn_build_slice(builder, name, halves[0], 1, 0, 2, 1);
    dnn_value *high = dnn_build_slice(builder, name, halves[0], 1, 2, 4, 1);
    dnn_value *centres = dnn_build_simple(builder, "Add", name, low, high);
    centres = dnn_compose_number(builder, "Mul", name, centres, 0.5);
    dnn_value *sizes = dnn_build_simple(builder, "Sub", name, high, low);

    name = part(net, "offsets");
    dnn_value *offsets = dnn_build_reshape(builder, name, net->bottoms[OFFSETS], rows);
    if (!flag(net, "variance_encoded_in_target", false))
        offsets = dnn_build_simple(builder, "Mul", name, offsets, halves[1]);
    return dnn_decode_boxes(builder, net->name, offsets, centres, sizes);
}

/* The classes other than the background, as a list. */
static dnn_value *foreground(dnn_caffe *net, int classes)
{
    int background = integer(net, "background_label_id", 0);
    int64_t *labels = dnn_build_alloc(net->builder, (size_t)classes, sizeof *labels);
    int count = 0;
    for (int label = 0; labels && label < classes; label++) {
        if (label != background)
            labels[count++] = label;
    }
    if (count == 0)
        dnn_build_fail(net->builder, "it has no class but the background");
    return dnn_build_int64s(net->builder, part(net, "labels"), labels, count);
}

/* For each class and each of its best boxes: the class, the score and the corners. */
static dnn_value *candidates(dnn_caffe *net, int classes, int64_t count)
{
    dnn_builder *builder = net->builder;
    const char *name = part(net, "candidates");
    dnn_value *labels = foreground(net, classes);
    dnn_value *scores =
        dnn_build_reshape(builder, name, net->bottoms[SCORES], (dnn_shape){2, {-1, classes}});
    scores = dnn_compose_transpose(builder, name, scores, &(dnn_shape){2, {1, 0}});
    scores = dnn_compose_gather(builder, name, scores, labels, 0);
    dnn_ranking best = dnn_compose_top(builder, name, scores, count, true);

    labels = dnn_compose_cast(builder, name, labels, DNN_FLOAT32);
    labels = dnn_build_reshape(builder, name, labels, (dnn_shape){3, {-1, 1, 1}});
    labels = dnn_build_simple(builder, "Expand", name, labels,
                              dnn_build_int64s(builder, name, (int64_t[]){1, count, 1}, 3));
    dnn_value *columns[3];
    columns[LABEL] = labels;
    columns[SCORE] = dnn_compose_along(builder, "Unsqueeze", name, best.values, 2);
    columns[CORNERS] = dnn_compose_gather(builder, name, decode(net), best.indices, 0);
    return dnn_compose_concat(builder, name, columns, DNN_COUNT(columns), 2);
}

static void check_detector(dnn_caffe *net, int classes)
{
    const char *code = dnn_caffe_word(net, field(net, "code_type"), "CORNER");
    if (!dnn_text_lists("CENTER_SIZE 2", code))
        dnn_build_fail(net->builder, "code_type %s is not supported", code);
    if (!flag(net, "share_location", true))
        dnn_build_fail(net->builder, "a box for each class is not supported");
    if (net->bottom_count != DETECTOR_BOTTOMS) {
        dnn_build_fail(net->builder, "needs three bottoms");
        return;
    }
    const dnn_shape *priors = &net->bottoms[PRIORS]->shape;
    int64_t count = priors->rank == 3 && priors->dims[1] == 2 ? priors->dims[2] / 4 : 0;
    if (classes < 1 || count < 1 || dnn_shape_count(priors) != 8 * count ||
        dnn_shape_count(&net->bottoms[OFFSETS]->shape) != 4 * count ||
        dnn_shape_count(&net->bottoms[SCORES]->shape) / count != classes)
        dnn_build_fail(net->builder, "its bottoms do not fit num_classes and a batch of one image");
}

/* Where nothing is found, Caffe gives one row: the image's number, and then -1. */
static void keep_found(dnn_caffe *net, dnn_value *table, dnn_value *picks)
{
    dnn_builder *builder = net->builder;
    const char *name = part(net, "rows");
    table = dnn_compose_along(builder, "Unsqueeze", name,
                              dnn_append_filling(builder, name, table, 1, -1), 1);
    dnn_value *rows = dnn_build_simple(builder, "GatherND", name, table, picks);
    rows = dnn_compose_pad(builder, name, rows, &(dnn_margins){.before[1] = 1});
    rows = dnn_build_reshape(builder, name, rows, (dnn_shape){4, {1, 1, -1, 1 + CANDIDATE_LENGTH}});

    name = part(net, "kept");
    dnn_value *marks = dnn_mark_picks(builder, net->name, picks);
    dnn_margins always_first = {.before[0] = 1, .fill = 1};
    if (marks && marks->shape.dims[0] > 1)
        marks = dnn_compose_pad(builder, name,
                                dnn_build_slice(builder, name, marks, 0, 1, INT32_MAX, 1),
                                &always_first);
    else
        marks = dnn_compose_filled(builder, name, (dnn_shape){1, {1}}, 1);
    dnn_node *node = dnn_build_node(builder, "Compress", net->name, rows);
    dnn_build_input(builder, node, dnn_compose_cast(builder, name, marks, DNN_BOOL));
    dnn_build_int(builder, node, "axis", 2);
    finish(net, node);
}

/* Each class has its own best boxes, so it is suppressed as an image of its own. */
static void read_detection_output(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    int classes = integer(net, "num_classes", 0);
    check_detector(net, classes);
    const dnn_text_field *settings = field(net, "nms_param");
    int top = dnn_caffe_int(net, dnn_text_find(settings, "top_k"), -1);
    int kept = integer(net, "keep_top_k", -1);
    dnn_suppression_rule rule = {
        .overlap = dnn_caffe_real(net, dnn_text_find(settings, "nms_threshold"), 0.3F),
        .threshold = real(net, "confidence_threshold", -FLT_MAX),
    };
    if (dnn_caffe_real(net, dnn_text_find(settings, "eta"), 1) != 1)
        dnn_build_fail(builder, "an eta other than 1 is not supported");
    if (top == 0 || kept == 0)
        dnn_build_fail(builder, "top_k and keep_top_k must not be 0");
    dnn_caffe_refuse_unknown(net, settings, "");
    field(net, "save_output_param"); /* files of results are left to the caller */
    if (builder->failed)
        return;
    net->import->detector = (dnn_detector){.kind = "ssd"};
    int64_t priors = net->bottoms[PRIORS]->shape.dims[2] / 4;
    rule.per_class = top > 0 && top < priors ? top : priors;
    dnn_value *table = candidates(net, classes, rule.per_class);
    if (!table)
        return;
    int64_t most = table->shape.dims[0] * rule.per_class;
    rule.total = kept > 0 && kept < most ? kept : most;
    const char *name = part(net, "columns");
    dnn_value *boxes = dnn_build_slice(builder, name, table, 2, CORNERS, CANDIDATE_LENGTH, 1);
    dnn_value *scores = dnn_build_reshape(
        builder, name, dnn_build_slice(builder, name, table, 2, SCORE, SCORE + 1, 1),
        (dnn_shape){3, {-1, 1, rule.per_class}});
    keep_found(net, table, dnn_suppress(builder, net->name, boxes, scores, rule, false));
}

const dnn_caffe_layer dnn_caffe_detection_layers[] = {
    {"DetectionOutput", "detection_output_param", DETECTOR_BOTTOMS, read_detection_output},
    {"PriorBox", "prior_box_param", 2, read_prior_box},
    {0},
};
