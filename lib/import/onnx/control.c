#include "import/onnx/control.h"

#include "graph/control.h"
#include "import/onnx/rewrite.h"

static void add_inputs(dnn_builder *builder, dnn_node *node, dnn_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        if (!values[i])
            dnn_build_fail(builder, "an input is missing");
        dnn_build_input(builder, node, values[i]);
    }
}

static bool expect_fit(dnn_builder *builder, bool fits)
{
    if (!fits)
        dnn_build_fail(builder, "its inputs and outputs do not match those of its subgraph");
    return !builder->failed;
}

void dnn_onnx_wire_if(dnn_builder *builder, dnn_node *node, dnn_onnx_body if_true,
                      dnn_onnx_body if_false)
{
    int count = node->output_count;
    if (!expect_fit(builder, node->input_count == 1 && node->inputs[0] &&
                                 if_true.input_count == 0 && if_false.input_count == 0 &&
                                 if_true.output_count == count && if_false.output_count == count))
        return;
    add_inputs(builder, node, if_true.outputs, count);
    add_inputs(builder, node, if_false.outputs, count);
    node->attribute_count = 0;
    node->op = &dnn_branch_operator;
}

static dnn_node *start_step(dnn_builder *builder, const dnn_node *loop)
{
    dnn_node *step =
        dnn_build_node(builder, loop->kind, dnn_build_name(builder, loop->name, "step"), NULL);
    if (step)
        step->op = &dnn_step_operator;
    return step;
}

/* `control` has the inputs before DNN_LOOP_CARRIED. The attributes go. */
static void make_loop(dnn_builder *builder, dnn_node *node, dnn_value *const *control,
                      dnn_value *const *first_values, int carried, dnn_value *const *results)
{
    node->inputs = NULL;
    node->input_count = node->attribute_count = 0;
    for (int i = 0; i < DNN_LOOP_CARRIED; i++)
        dnn_build_input(builder, node, control[i]);
    add_inputs(builder, node, first_values, carried);
    add_inputs(builder, node, results, node->output_count);
    node->op = &dnn_loop_operator;
}

void dnn_onnx_wire_loop(dnn_builder *builder, dnn_node *node, dnn_onnx_body body)
{
    if (node->input_count < DNN_STEP_CARRIED)
        dnn_onnx_set_input(builder, node, DNN_STEP_CARRIED - 1, NULL);
    int carried = node->input_count - DNN_STEP_CARRIED;
    if (!expect_fit(builder, body.input_count == node->input_count &&
                                 body.output_count == 1 + node->output_count &&
                                 carried <= node->output_count))
        return;
    dnn_node *step = start_step(builder, node);
    for (int i = 0; i < body.input_count; i++)
        dnn_build_output(builder, step, body.inputs[i]);
    dnn_value *control[] = {
        [DNN_LOOP_LIMIT] = node->inputs[0],
        [DNN_LOOP_STARTS] = node->inputs[1],
        [DNN_LOOP_STEP] = body.inputs[0],
        [DNN_LOOP_GOES_ON] = body.outputs[0],
    };
    make_loop(builder, node, control, node->inputs + DNN_STEP_CARRIED, carried, body.outputs + 1);
}

/* An attribute with a number for each of `count` tensors; zeros if it is absent. */
static const int64_t *list_of(dnn_builder *builder, const dnn_node *node, const char *name,
                              int count)
{
    const dnn_attribute *list = dnn_node_attribute(node, name);
    if (!list)
        return dnn_build_alloc(builder, count, sizeof(int64_t));
    if (list->kind != DNN_ATTRIBUTE_INTS || list->count != (size_t)count)
        dnn_build_fail(builder, "%s needs %d integers", name, count);
    return list->ints;
}

static dnn_value *integer(dnn_builder *builder, const dnn_node *owner, int64_t number)
{
    return dnn_build_array(builder, dnn_build_name(builder, owner->name, "number"), DNN_INT64,
                           (dnn_shape){0}, &number);
}

static void pick_item(dnn_builder *builder, const dnn_node *scan, dnn_value *sequence, int64_t axis,
                      dnn_value *position, dnn_value *item)
{
    dnn_node *pick =
        dnn_build_node(builder, "Gather", dnn_build_name(builder, scan->name, "item"), NULL);
    add_inputs(builder, pick, (dnn_value *[]){sequence, position}, 2);
    dnn_build_int(builder, pick, "axis", axis);
    dnn_build_output(builder, pick, item);
}

/* A loop whose body starts by picking an item of each sequence. */
void dnn_onnx_wire_scan(dnn_builder *builder, dnn_node *node, dnn_onnx_body body)
{
    int64_t sequences = dnn_node_int(node, "num_scan_inputs", 0);
    if (!expect_fit(builder, sequences >= 1 && sequences <= node->input_count &&
                                 body.input_count == node->input_count &&
                                 body.output_count == node->output_count &&
                                 node->input_count - sequences <= node->output_count))
        return;
    int carried = node->input_count - (int)sequences;
    int stacks = node->output_count - carried;
    const int64_t *axes = list_of(builder, node, "scan_input_axes", (int)sequences);
    const int64_t *backwards = list_of(builder, node, "scan_input_directions", (int)sequences);
    const int64_t *stack_axes = list_of(builder, node, "scan_output_axes", stacks);
    const int64_t *reversed = list_of(builder, node, "scan_output_directions", stacks);
    dnn_node *step = start_step(builder, node);
    for (int i = 0; i < DNN_STEP_CARRIED && step; i++)
        dnn_build_output(builder, step, dnn_build_value(builder, step->name));
    for (int i = 0; i < carried; i++)
        dnn_build_output(builder, step, body.inputs[i]);
    if (builder->failed || !step)
        return;
    dnn_value *number = step->outputs[DNN_STEP_NUMBER];
    dnn_value *from_end = dnn_onnx_step(builder, node, "Sub", integer(builder, node, -1), number);
    for (int i = 0; i < sequences; i++)
        pick_item(builder, node, node->inputs[carried + i], axes[i],
                  backwards[i] ? from_end : number, body.inputs[carried + i]);
    dnn_value *sizes = dnn_onnx_step(builder, node, "Shape", node->inputs[carried], NULL);
    dnn_value *control[DNN_LOOP_CARRIED] = {
        [DNN_LOOP_LIMIT] =
            dnn_onnx_step(builder, node, "Gather", sizes, integer(builder, node, axes[0])),
        [DNN_LOOP_STEP] = number,
    };
    make_loop(builder, node, control, node->inputs, carried, body.outputs);
    dnn_build_ints(builder, node, "axes", stack_axes, stacks);
    dnn_build_ints(builder, node, "reversed", reversed, stacks);
}
