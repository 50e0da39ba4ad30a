/* Modules that hold modules, and modules that work on tables. */
#include <string.h>

#include "base/numbers.h"
#include "import/torch/torch.h"

typedef dnn_torch_flow flow;

static flow of_tensor(dnn_value *tensor)
{
    return (flow){.tensor = tensor};
}

static flow forward_child(dnn_torch_module *module, int index, flow input)
{
    return dnn_torch_forward(module->net, dnn_torch_child(module->fields, index + 1), input);
}

static flow pass_on(dnn_torch_module *module)
{
    return module->flow;
}

static flow read_sequential(dnn_torch_module *module)
{
    flow result = module->flow;
    for (int i = 0; dnn_torch_child(module->fields, i + 1) && !module->builder->failed; i++) {
        /* What follows a cut need not be supported. */
        if (module->net->depth == 1 && dnn_import_has_outputs(module->net->import))
            break;
        result = forward_child(module, i, result);
    }
    return result;
}

/* Wrappers, and copies of one network for several GPUs. */
static flow read_first_child(dnn_torch_module *module)
{
    return forward_child(module, 0, module->flow);
}

static flow read_concat_table(dnn_torch_module *module)
{
    flow table = dnn_torch_new_table(module->net, dnn_torch_child_count(module->fields));
    for (int i = 0; i < table.count; i++)
        table.items[i] = forward_child(module, i, module->flow);
    return table;
}

static flow input_item(dnn_torch_module *module, int index)
{
    if (dnn_value_is_unknown(module->input))
        return module->flow;
    if (index >= 0 && index < module->flow.count)
        return module->flow.items[index];
    dnn_build_fail(module->builder, "needs a table with an item %d", index + 1);
    return (flow){0};
}

static flow read_parallel_table(dnn_torch_module *module)
{
    flow table = dnn_torch_new_table(module->net, dnn_torch_child_count(module->fields));
    for (int i = 0; i < table.count; i++)
        table.items[i] = forward_child(module, i, input_item(module, i));
    return table;
}

static flow read_map_table(dnn_torch_module *module)
{
    if (module->flow.count == 0)
        return input_item(module, 0);
    flow table = dnn_torch_new_table(module->net, module->flow.count);
    for (int i = 0; i < table.count; i++)
        table.items[i] = forward_child(module, 0, input_item(module, i));
    return table;
}

static flow read_select_table(dnn_torch_module *module)
{
    int index = dnn_torch_int(module, "index", DNN_TORCH_REQUIRED);
    return input_item(module, index < 0 ? module->flow.count + index : index - 1);
}

static flow read_narrow_table(dnn_torch_module *module)
{
    int first = dnn_torch_int(module, "offset", DNN_TORCH_REQUIRED) - 1;
    flow table = dnn_torch_new_table(module->net, dnn_torch_int(module, "length", 1));
    for (int i = 0; i < table.count; i++)
        table.items[i] = input_item(module, first + i);
    return table;
}

/* Counts the tensors, and stores them if `into` has room. `budget` bounds the walk. */
static int flatten(flow nested, flow into, int count, int *budget)
{
    if (nested.tensor && into.items && count < into.count)
        into.items[count] = nested;
    count += nested.tensor != NULL;
    for (int i = 0; i < nested.count && --*budget > 0; i++)
        count = flatten(nested.items[i], into, count, budget);
    return count;
}

static flow read_flatten_table(dnn_torch_module *module)
{
    enum { BUDGET = 1 << 12 };
    int budget = BUDGET;
    int count = flatten(module->flow, (flow){0}, 0, &budget);
    flow table = dnn_torch_new_table(module->net, budget > 0 ? count : -1);
    budget = BUDGET;
    flatten(module->flow, table, 0, &budget);
    return table;
}

/* The slices of the input along an axis, as a table. */
static flow split(dnn_torch_module *module, const char *dimension, const char *sample_rank,
                  int64_t count)
{
    if (!module->input)
        dnn_build_fail(module->builder, "needs a tensor, but gets a table");
    if (!module->input || dnn_value_is_unknown(module->input))
        return module->flow;
    dnn_torch_check_intact(module->net, module->input);
    int axis = dnn_torch_axis(module, module->input, dimension, sample_rank);
    int64_t size = module->input->shape.dims[axis];
    flow table = dnn_torch_new_table(module->net, size == DNN_OPEN ? count : size);
    for (int i = 0; i < table.count; i++)
        table.items[i].tensor = dnn_torch_select(module, axis, i);
    return table;
}

static flow read_split_table(dnn_torch_module *module)
{
    return split(module, "dimension", "nInputDims", DNN_OPEN);
}

/* NULL unless the table holds tensors alone, all of one rank. */
static dnn_value **tensors_of(dnn_torch_module *module, flow table)
{
    dnn_builder *builder = module->builder;
    dnn_value **tensors = dnn_build_alloc(builder, (size_t)table.count, sizeof(dnn_value *));
    bool fits = table.count > 0;
    for (int i = 0; tensors && fits && i < table.count; i++) {
        tensors[i] = table.items[i].tensor;
        dnn_torch_check_intact(module->net, tensors[i]);
        fits = tensors[i] && tensors[i]->shape.rank == tensors[0]->shape.rank;
    }
    if (!fits)
        dnn_build_fail(builder, "needs a table of tensors of one rank");
    return builder->failed ? NULL : tensors;
}

/* DepthConcat puts smaller maps in the middle of zeros. */
static void centre(dnn_torch_module *module, dnn_value **parts, int count, int joined_axis)
{
    dnn_shape largest = parts[0]->shape;
    for (int i = 0; i < count; i++) {
        for (int axis = 1; axis < largest.rank; axis++) {
            int64_t size = parts[i]->shape.dims[axis];
            if (size == DNN_OPEN && axis != joined_axis)
                dnn_build_fail_as(module->builder, DNN_ERROR_OPEN_SHAPE, "needs the input's size");
            largest.dims[axis] = dnn_clamp(size, largest.dims[axis], INT64_MAX);
        }
    }
    for (int i = 0; i < count && !module->builder->failed; i++) {
        dnn_margins margins = {0};
        bool is_smaller = false;
        for (int axis = 1; axis < largest.rank; axis++) {
            int64_t gap = axis == joined_axis ? 0 : largest.dims[axis] - parts[i]->shape.dims[axis];
            margins.before[axis] = gap / 2;
            margins.after[axis] = gap - gap / 2;
            is_smaller = is_smaller || gap > 0;
        }
        if (is_smaller)
            parts[i] = dnn_compose_pad(module->builder, dnn_torch_part(module, "centred"), parts[i],
                                       &margins);
    }
}

static flow join(dnn_torch_module *module, flow table, const char *dimension)
{
    if (dnn_torch_is_unknown(table))
        return dnn_torch_stand_in(module, NULL, table);
    dnn_value **parts = tensors_of(module, table);
    if (!parts)
        return (flow){0};
    int axis = dnn_torch_axis(module, parts[0], dimension, "nInputDims");
    if (module->kind)
        centre(module, parts, table.count, axis);
    return of_tensor(dnn_compose_concat(module->builder, module->name, parts, table.count, axis));
}

static flow read_join_table(dnn_torch_module *module)
{
    return join(module, module->flow, "dimension");
}

static flow read_concat(dnn_torch_module *module)
{
    return join(module, read_concat_table(module), "dimension");
}

static flow read_parallel(dnn_torch_module *module)
{
    flow table = split(module, "inputDimension", NULL, dnn_torch_child_count(module->fields));
    for (int i = 0; i < table.count && !module->builder->failed; i++)
        table.items[i] = forward_child(module, i, table.items[i]);
    return join(module, table, "outputDimension");
}

static flow read_combination(dnn_torch_module *module)
{
    dnn_builder *builder = module->builder;
    if (dnn_torch_is_unknown(module->flow))
        return dnn_torch_stand_in(module, NULL, module->flow);
    dnn_value **terms = tensors_of(module, module->flow);
    if (!terms)
        return (flow){0};
    bool takes_two = strcmp(module->kind, "Sub") == 0 || strcmp(module->kind, "Div") == 0;
    int count = takes_two ? dnn_min(2, module->flow.count) : module->flow.count;
    dnn_value *result = terms[0];
    for (int i = 1; i < count; i++)
        result = dnn_build_simple(builder, module->kind, module->name, result, terms[i]);
    return of_tensor(result);
}

/* What enters a node of an nngraph: the results of those that its `mapindex` lists. */
static flow node_input(dnn_torch_module *module, const dnn_lua_table *node)
{
    const dnn_lua_table *parents = dnn_lua_as_table(dnn_lua_field(node, "mapindex"));
    int count = 0;
    while (dnn_lua_as_table(dnn_lua_item(parents, count + 1)))
        count++;
    if (count == 0)
        return module->flow;
    flow table = dnn_torch_new_table(module->net, count);
    for (int i = 0; i < table.count; i++) {
        const dnn_lua_table *parent = dnn_lua_item(parents, i + 1).table;
        if (parent->result && !parent->class_name)
            table.items[i] = *(const flow *)parent->result;
        else
            dnn_build_fail(module->builder, "its nodes are out of order");
    }
    return table.count == 1 ? table.items[0] : table;
}

static flow read_graph(dnn_torch_module *module)
{
    const dnn_lua_table *nodes = dnn_lua_as_table(dnn_lua_field(module->fields, "forwardnodes"));
    flow results = dnn_torch_new_table(module->net, nodes ? nodes->count : 0);
    for (int i = 0; i < results.count && !module->builder->failed; i++) {
        dnn_lua_table *node = dnn_lua_as_table(dnn_lua_item(nodes, i + 1));
        node = dnn_lua_as_table(dnn_lua_field(node, "data"));
        if (!node || node->class_name)
            break;
        dnn_torch_module step = *module;
        step.fields = node;
        step.flow = node_input(module, node);
        if (dnn_torch_has(&step, "selectindex"))
            step.flow = input_item(&step, dnn_torch_int(&step, "selectindex", 0) - 1);
        else if (dnn_torch_has(&step, "module"))
            step.flow = dnn_torch_forward(
                module->net, dnn_lua_as_table(dnn_lua_field(node, "module")), step.flow);
        results.items[i] = step.flow;
        node->result = &results.items[i];
    }
    const dnn_lua_table *last = dnn_lua_as_table(dnn_lua_field(module->fields, "outnode"));
    last = dnn_lua_as_table(dnn_lua_field(last, "data"));
    if (last && last->result && !last->class_name)
        return *(const flow *)last->result;
    dnn_build_fail(module->builder, "no node gives its output");
    return (flow){0};
}

const dnn_torch_class dnn_torch_containers[] = {
    {"CAddTable", .kind = "Add", .on_flow = read_combination},
    {"CDivTable", .kind = "Div", .on_flow = read_combination},
    {"CMaxTable", .kind = "Max", .on_flow = read_combination},
    {"CMinTable", .kind = "Min", .on_flow = read_combination},
    {"CMulTable", .kind = "Mul", .on_flow = read_combination},
    {"CSubTable", .kind = "Sub", .on_flow = read_combination},
    {"Concat", .on_flow = read_concat},
    {"ConcatTable", .on_flow = read_concat_table},
    {"DataParallelTable DontCast GPU", .on_flow = read_first_child},
    {"DepthConcat", .kind = "centred", .on_flow = read_concat},
    {"FlattenTable", .on_flow = read_flatten_table},
    {"Identity Contiguous Copy GradientReversal L1Penalty TotalVariation", .on_flow = pass_on},
    {"JoinTable", .on_flow = read_join_table},
    {"MapTable", .on_flow = read_map_table},
    {"NarrowTable", .on_flow = read_narrow_table},
    {"Parallel", .on_flow = read_parallel},
    {"ParallelTable", .on_flow = read_parallel_table},
    {"SelectTable", .on_flow = read_select_table},
    {"Sequential SpatialLPPooling", .on_flow = read_sequential},
    {"SplitTable", .on_flow = read_split_table},
    {"gModule", .on_flow = read_graph},
    {0},
};
