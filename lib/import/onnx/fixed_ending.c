/* Ultralytics' exports with nms=True filter their boxes by score, suppress those that are left, and
 * pad the result with zeros. The lengths in between depend on the data. Here the suppression gets
 * all boxes and the threshold instead, and its picks are filled up at once: the same result, with
 * every shape fixed. */
#include "import/detection.h"
#include "import/onnx/rewrite.h"

enum { BOXES, SCORES, MOST_BOXES, THRESHOLD = 4 }; /* inputs of NonMaxSuppression */

typedef struct ending {
    dnn_node *comparison; /* of the scores with the threshold */
    dnn_node *suppression;
    dnn_node *table; /* joins the picked boxes with their scores, classes and extras */
    dnn_value *threshold;
    int64_t rows; /* of the result */
} ending;

static dnn_node *only_node(const dnn_graph *graph, const char *kind)
{
    dnn_node *found = NULL;
    for (int i = 0; i < graph->node_count; i++) {
        if (!dnn_node_is(graph->nodes[i], kind))
            continue;
        if (found)
            return NULL;
        found = graph->nodes[i];
    }
    return found && found->output_count == 1 ? found : NULL;
}

/* The producer of the node's input if it is of that kind, and otherwise NULL. Accepts NULL. */
static dnn_node *source(const dnn_node *node, int input, const char *kind)
{
    dnn_node *producer = node ? dnn_onnx_producer(dnn_node_input(node, input)) : NULL;
    return producer && dnn_node_is(producer, kind) && producer->output_count == 1 ? producer : NULL;
}

/* Exporters put Identity nodes after their constants. */
static dnn_value *constant_input(const dnn_node *node, int input)
{
    const dnn_node *copy = source(node, input, "Identity");
    dnn_value *value = copy ? dnn_node_input(copy, 0) : dnn_node_input(node, input);
    return value && value->constant && value->constant->count == 1 ? value : NULL;
}

/* If the node is the table, whose first part is the boxes at the first picks: how many of those. */
static int64_t rows_of_table(const dnn_node *node, const dnn_node *suppression)
{
    const dnn_node *boxes = dnn_node_is(node, "Concat") ? source(node, 0, "Gather") : NULL;
    const dnn_node *first = source(boxes, 1, "Slice");
    const dnn_node *column = source(source(first, 0, "Squeeze"), 0, "Gather");
    if (source(column, 0, "NonMaxSuppression") != suppression || node->output_count != 1)
        return 0;
    const dnn_value *end = constant_input(first, 2);
    dnn_error ignored = {0};
    int64_t rows = 0;
    return end && dnn_data_read(end->constant, 0, 1, DNN_INT64, &rows, &ignored) ? rows : 0;
}

/* The comparison whose true rows the node gathers; NULL if it is no such filter. */
static dnn_node *comparison_of(const dnn_node *node)
{
    const dnn_node *rows = dnn_node_is(node, "GatherND") ? source(node, 1, "Transpose") : NULL;
    return source(source(rows, 0, "NonZero"), 0, "Greater");
}

/* The node that gives the suppression that input, but for its shape and type. */
static dnn_node *origin_of(const dnn_node *suppression, int input)
{
    enum { MOST_STEPS = 8 };
    dnn_node *node = dnn_onnx_producer(dnn_node_input(suppression, input));
    for (int i = 0; i < MOST_STEPS; i++) {
        if (dnn_node_is(node, "Cast") || dnn_node_is(node, "Unsqueeze"))
            node = dnn_onnx_producer(dnn_node_input(node, 0));
    }
    return node;
}

static bool find_ending(const dnn_graph *graph, ending *self)
{
    self->suppression = only_node(graph, "NonMaxSuppression");
    if (!self->suppression || dnn_node_input(self->suppression, THRESHOLD))
        return false;
    const dnn_node *filter = origin_of(self->suppression, SCORES);
    self->comparison = comparison_of(filter);
    if (!self->comparison || dnn_node_input(self->comparison, 0) != dnn_node_input(filter, 0))
        return false;
    self->threshold = constant_input(self->comparison, 1);
    for (int i = 0; i < graph->node_count && self->rows == 0; i++) {
        self->table = graph->nodes[i];
        self->rows = rows_of_table(self->table, self->suppression);
    }
    return self->threshold && self->rows > 0 && self->rows <= DNN_MAX_PICKS;
}

static void bypass_filters(const dnn_graph *graph, const dnn_node *comparison)
{
    for (int i = 0; i < graph->node_count; i++) {
        dnn_node *node = graph->nodes[i];
        if (comparison_of(node) == comparison) {
            dnn_onnx_set_kind(node, "Identity");
            node->input_count = 1;
            node->attribute_count = 0;
        }
    }
}

/* An export that is not simplified joins its boxes with their columns after the fourth, of which
 * there are none. If there were any, the suppression would now refuse its boxes. */
static void drop_empty_columns(const dnn_node *suppression)
{
    dnn_node *join = origin_of(suppression, BOXES);
    if (dnn_node_is(join, "Concat") && join->input_count == 2 && source(join, 0, "Add") &&
        source(join, 1, "Slice") && dnn_node_int(join, "axis", 0) != 0)
        join->input_count = 1;
}

static dnn_value *number_for(dnn_builder *builder, const dnn_node *owner, int64_t number)
{
    return dnn_build_int64s(builder, dnn_build_name(builder, owner->name, "number"), &number, 1);
}

/* With rows of -1, in the one form that graph/varying.h allows. */
static void fill_picks(dnn_builder *builder, dnn_node *suppression, int64_t rows)
{
    dnn_node *join = dnn_onnx_follow(builder, suppression, 0, "Concat");
    dnn_build_input(builder, join, dnn_no_picks(builder, suppression->name, rows));
    dnn_build_int(builder, join, "axis", 0);
    dnn_node *cut = join ? dnn_onnx_follow(builder, join, 0, "Slice") : NULL;
    dnn_build_input(builder, cut, number_for(builder, suppression, 0));
    dnn_build_input(builder, cut, number_for(builder, suppression, rows));
    dnn_build_input(builder, cut, number_for(builder, suppression, 0));
}

/* A pick's first field is its image, which is 0; the filling's is -1, and has fetched the last box.
 */
static void clear_filling(dnn_builder *builder, dnn_node *table, dnn_value *picks)
{
    dnn_value *images =
        dnn_onnx_step(builder, table, "Gather", picks, number_for(builder, table, 0));
    dnn_build_int(builder, dnn_onnx_producer(images), "axis", 1);
    dnn_value *marks = dnn_onnx_step(builder, table, "Cast", images, NULL);
    dnn_build_int(builder, dnn_onnx_producer(marks), "to", DNN_FLOAT32);
    marks =
        dnn_onnx_step(builder, table, "Add", marks,
                      dnn_build_scalar(builder, dnn_build_name(builder, table->name, "one"), 1));
    dnn_build_input(builder, dnn_onnx_follow(builder, table, 0, "Mul"), marks);
}

void dnn_onnx_fix_ending(dnn_builder *builder)
{
    ending self = {0};
    if (builder->failed || !find_ending(builder->graph, &self))
        return;
    dnn_value *picks = self.suppression->outputs[0];
    bypass_filters(builder->graph, self.comparison);
    drop_empty_columns(self.suppression);
    dnn_onnx_set_input(builder, self.suppression, MOST_BOXES,
                       number_for(builder, self.suppression, self.rows));
    dnn_onnx_set_input(builder, self.suppression, THRESHOLD, self.threshold);
    fill_picks(builder, self.suppression, self.rows);
    clear_filling(builder, self.table, picks);
}
