#include "fold/fold.h"

#include <string.h>

#include "graph/operator.h"

/* A Concat as the model wrote it. */
typedef struct join {
    dnn_value *const *parts;
    int count, axis;
    dnn_value *result;
} join;

typedef struct folder {
    dnn_builder builder;
    bool explain;
    bool has_roundings;
    dnn_value **stand_ins; /* by value index: what readers should read instead */
    join *last_joins;      /* likewise: the last Concat that started with the value */
    int value_count;
} folder;

typedef void fold_rule(folder *self, dnn_node *node);

static void report(const folder *self, const dnn_node *node, const char *what)
{
    if (self->explain)
        dnn_note(self->builder.error, "%s (%s): %s", node->name, node->kind, what);
}

void dnn_fold_into_producer(dnn_node *node, dnn_value *value)
{
    dnn_node *producer = value->producer;
    for (int i = 0; i < producer->output_count; i++) {
        if (producer->outputs[i] == value)
            producer->outputs[i] = node->outputs[0];
    }
    node->outputs[0]->producer = producer;
    value->producer = NULL;
}

/* Quantized weights stay integers: DequantizeLinear, and what follows from it, is kept. */
static void fold_constant(folder *self, dnn_node *node)
{
    if (!node->outputs[0]->constant || dnn_has_role(node, DNN_ROLE_DEQUANTIZE))
        return;
    for (int i = 0; i < node->input_count && !node->op->reads_shape_only; i++) {
        if (node->inputs[i] && node->inputs[i]->producer)
            return;
    }
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i]->producer = NULL;
        node->outputs[i]->depends_on_shape = false;
    }
    report(self, node, "became a constant");
}

/* Softmax before opset 13 was read as Flatten, Softmax and Reshape. */
static void fold_flattened_softmax(folder *self, dnn_node *node)
{
    dnn_node *softmax = dnn_has_role(node, DNN_ROLE_RESHAPE) ? node->inputs[0]->producer : NULL;
    if (!dnn_has_role(softmax, DNN_ROLE_SOFTMAX) ||
        dnn_value_sole_reader(node->inputs[0]) != node || dnn_node_axis(softmax, -1) != 1)
        return;
    const dnn_node *flatten = softmax->inputs[0]->producer;
    const dnn_node *measure = node->inputs[1]->producer;
    if (!dnn_has_role(flatten, DNN_ROLE_FLATTEN) || !dnn_has_role(measure, DNN_ROLE_SHAPE) ||
        measure->attribute_count > 0 || measure->inputs[0] != flatten->inputs[0])
        return;
    const dnn_shape *shape = &flatten->inputs[0]->shape;
    int axis = dnn_node_axis(flatten, 1);
    if (axis == shape->rank || dnn_shape_product(shape, axis + 1, shape->rank) != 1)
        return;
    softmax->inputs[0] = flatten->inputs[0];
    dnn_build_int(&self->builder, softmax, "axis", axis);
    dnn_fold_into_producer(node, node->inputs[0]);
}

static void fold_identity(folder *self, dnn_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        if (input && input->index < self->value_count && self->stand_ins[input->index])
            node->inputs[i] = self->stand_ins[input->index];
    }
    dnn_value *input = node->inputs[0];
    dnn_value *output = node->outputs[0];
    bool may_be_identity = node->op->only_reshapes || dnn_has_role(node, DNN_ROLE_CAST);
    bool is_identity = may_be_identity && input && input->type == output->type &&
                       !dnn_shape_is_open(&input->shape) &&
                       dnn_shape_equal(&input->shape, &output->shape);
    if ((is_identity || dnn_has_role(node, DNN_ROLE_IDENTITY)) && !output->is_output) {
        self->stand_ins[output->index] = input;
        report(self, node, "removed, since it changes nothing");
    }
}

/* An output keeps its name, so there the tensor before the Identity goes instead. */
static void fold_final_identity(folder *self, dnn_node *node)
{
    dnn_value *input = node->inputs[0];
    if (dnn_has_role(node, DNN_ROLE_IDENTITY) && input->producer &&
        dnn_value_sole_reader(input) == node) {
        dnn_fold_into_producer(node, input);
        report(self, node, "removed, since it changes nothing");
    }
}

/* Why the padding cannot become the reader's own; NULL if it can, with the new pads. */
static const char *padding_obstacle(const dnn_node *node, const dnn_padding *padding,
                                    int64_t pads[4])
{
    int count = node->inputs[0]->shape.rank - 2;
    const dnn_attribute *own = dnn_node_attribute(node, "pads");
    if (strcmp(padding->mode, "constant") != 0 || padding->fill != 0)
        return "not folded: it does not pad with zeros";
    if (dnn_has_role(node, DNN_ROLE_MAX_POOL))
        return "not folded: a max pool's own padding is not zeros";
    if (padding->before[0] || padding->after[0] || padding->before[1] || padding->after[1])
        return "not folded: it pads samples or channels";
    if (strncmp(dnn_node_string(node, "auto_pad", ""), "SAME", 4) == 0)
        return "not folded: the next layer's padding depends on its input's size";
    for (int i = 0; i < 2 * count; i++) {
        int64_t added = (i < count ? padding->before : padding->after)[2 + i % count];
        int64_t had = own ? own->ints[i] : 0;
        pads[i] = had + added;
        if (added < 0)
            return "not folded: it crops";
        if (dnn_has_role(node, DNN_ROLE_AVERAGE_POOL) &&
            (dnn_node_int(node, "ceil_mode", 0) ||
             (had && !dnn_node_int(node, "count_include_pad", 0)) ||
             pads[i] >= dnn_node_attribute(node, "kernel_shape")->ints[i % count]))
            return "not folded: the pool's windows or divisors would change";
    }
    return NULL;
}

static bool pads_its_input(const dnn_node *node)
{
    bool has_window = dnn_has_role(node, DNN_ROLE_CONVOLUTION) ||
                      dnn_has_role(node, DNN_ROLE_AVERAGE_POOL) ||
                      dnn_has_role(node, DNN_ROLE_MAX_POOL);
    return has_window && !dnn_has_trait(node, DNN_IS_TRANSPOSED | DNN_IS_GLOBAL);
}

static void fold_padding(folder *self, dnn_node *node)
{
    dnn_builder *builder = &self->builder;
    const dnn_node *pad = node->inputs[0]->producer;
    bool is_average = dnn_has_role(node, DNN_ROLE_AVERAGE_POOL);
    dnn_padding padding;
    if (!dnn_has_role(pad, DNN_ROLE_PAD) || !pad->inputs[1]->constant || !pads_its_input(node) ||
        !dnn_build_check(builder, dnn_node_padding(pad, &padding, builder->error)))
        return;
    int64_t pads[4];
    const char *obstacle = padding_obstacle(node, &padding, pads);
    report(self, pad, obstacle ? obstacle : "folded into the next layer's padding");
    if (obstacle)
        return;
    node->inputs[0] = pad->inputs[0];
    dnn_node_drop_attribute(node, "auto_pad");
    dnn_build_ints(builder, node, "pads", pads, 2 * (node->inputs[0]->shape.rank - 2));
    if (is_average)
        dnn_build_int(builder, node, "count_include_pad", 1);
}

/* Opset 21's shape rule keeps a ceil-mode window that starts in the end padding, which runtimes
 * drop. Such a pool gets the padding that its windows cover, so that every reader agrees. */
static void fold_ceil_mode(folder *self, dnn_node *node)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    dnn_window window;
    if (!dnn_node_int(node, "ceil_mode", 0) || dnn_shape_is_open(input) ||
        !dnn_build_check(&self->builder, dnn_node_window(node, &window, self->builder.error)))
        return;
    int count = input->rank - 2;
    int64_t pads[4];
    bool drops_window = false;
    bool must_round_up = false;
    int64_t ends[2];
    for (int i = 0; i < count; i++) {
        const dnn_window_axis *axis = i == count - 1 ? &window.x : &window.y;
        int64_t end = (node->outputs[0]->shape.dims[2 + i] - 1) * axis->stride +
                      dnn_window_reach(axis) - axis->pad_before - input->dims[2 + i];
        drops_window = drops_window || end < axis->pad_after;
        /* More padding would change a divisor, or be wider than ONNX Runtime allows. */
        must_round_up =
            must_round_up || (end > axis->pad_after &&
                              (end >= axis->size || dnn_node_int(node, "count_include_pad", 0)));
        ends[i] = end > 0 ? end : 0;
        pads[i] = axis->pad_before;
        pads[count + i] = axis->pad_after;
    }
    if (!drops_window)
        return;
    for (int i = 0; i < count; i++) {
        if (!must_round_up || ends[i] < pads[count + i])
            pads[count + i] = ends[i];
    }
    dnn_node_drop_attribute(node, "auto_pad");
    if (!must_round_up)
        dnn_node_drop_attribute(node, "ceil_mode");
    dnn_build_ints(&self->builder, node, "pads", pads, 2 * count);
    report(self, node,
           must_round_up ? "lost the padding that no window covers"
                         : "its ceil mode became padding");
}

/* A dense block joins all its results again for each layer. A join that starts with the whole of
 * an earlier one reads that instead, and then no part has to be copied. Not in a quantized model,
 * where a second reader would keep the earlier join from running in integers. */
static void fold_repeated_join(folder *self, dnn_node *node)
{
    if (!dnn_has_role(node, DNN_ROLE_CONCAT) || self->has_roundings ||
        node->inputs[0]->index >= self->value_count)
        return;
    join *last = &self->last_joins[node->inputs[0]->index];
    const join earlier = *last;
    *last = (join){node->inputs, node->input_count, dnn_node_axis(node, 1), node->outputs[0]};
    if (earlier.count < 2 || earlier.count >= last->count || earlier.axis != last->axis ||
        memcmp(earlier.parts, last->parts, earlier.count * sizeof(dnn_value *)) != 0)
        return;
    node->inputs = NULL;
    node->input_count = 0;
    dnn_build_input(&self->builder, node, earlier.result);
    for (int i = earlier.count; i < last->count; i++)
        dnn_build_input(&self->builder, node, last->parts[i]);
    report(self, node, "extends an earlier concatenation");
}

static void fold_spelled_out(folder *self, dnn_node *node)
{
    if (dnn_fuse(&self->builder, node))
        report(self, node, "stands for the layers that spelled it out");
}

static void fold_scales(folder *self, dnn_node *node)
{
    dnn_fold_affine(&self->builder, node, self->explain);
}

bool dnn_fold(dnn_graph *graph, bool explain, dnn_error *error)
{
    static fold_rule *const rules[] = {
        fold_flattened_softmax, fold_constant,    fold_identity,
        fold_final_identity,    fold_padding,     fold_ceil_mode,
        fold_repeated_join,     fold_spelled_out, fold_scales,
    };
    folder self = {{graph, error, false}, explain, .value_count = graph->value_count};
    self.last_joins = dnn_build_alloc(&self.builder, graph->value_count, sizeof(join));
    self.stand_ins = dnn_build_alloc(&self.builder, graph->value_count, sizeof(dnn_value *));
    for (int i = 0; i < graph->node_count; i++)
        self.has_roundings = self.has_roundings || dnn_has_role(graph->nodes[i], DNN_ROLE_QUANTIZE);
    /* Each rule sees true reader counts. */
    for (int rule = 0; rule < DNN_COUNT(rules) && !self.builder.failed; rule++) {
        for (int i = 0; i < graph->node_count; i++) {
            rules[rule](&self, graph->nodes[i]);
            if (self.builder.failed)
                return dnn_node_failed(graph->nodes[i], error);
        }
        dnn_build_check(&self.builder, dnn_graph_tidy(graph, error));
    }
    return !self.builder.failed;
}
