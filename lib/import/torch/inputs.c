/* A Torch7 file records no inputs, and what a module does can depend on its input's rank. That
 * comes from the options, else from the first array given, else from the first modules. */
#include <stdio.h>
#include <string.h>

#include "import/torch/torch.h"
#include "io/inputs.h"

enum { MAX_VISITS = 256 };

static bool is_class(const dnn_lua_table *module, const char *name)
{
    return module && module->class_name && strcmp(module->class_name, name) == 0;
}

static int64_t number_or_open(const dnn_lua_table *module, const char *name)
{
    dnn_lua_value value = dnn_lua_field(module, name);
    bool is_size = value.kind == DNN_LUA_NUMBER && value.number >= 1 && value.number <= INT32_MAX;
    return is_size ? (int64_t)value.number : DNN_OPEN;
}

/* Looks for the first module that needs a certain rank, or that changes the shape. */
static bool find_need(const dnn_lua_table *module, dnn_shape *shape, int *visits)
{
    const dnn_torch_class *class = dnn_torch_class_of(module);
    if (!class || ++*visits > MAX_VISITS || is_class(module, "nn.Parallel"))
        return true;
    for (const dnn_torch_class *row = dnn_torch_shapes; row->names; row++) {
        if (row == class && class->batch_rank == 0)
            return true;
    }
    if (class->batch_rank == 2) {
        dnn_shape weights = dnn_torch_shape_of(module, "weight");
        *shape = (dnn_shape){2, {DNN_OPEN, weights.rank == 2 ? weights.dims[1] : DNN_OPEN}};
    } else if (class->batch_rank == 4) {
        shape->dims[1] = number_or_open(module, "nInputPlane");
    }
    bool is_found = class->batch_rank != 0;
    for (int i = 1; !is_found && dnn_torch_child(module, i); i++)
        is_found = find_need(dnn_torch_child(module, i), shape, visits);
    return is_found;
}

static dnn_shape shape_for(dnn_torch *net, const dnn_lua_table *module)
{
    dnn_shape shape = {4, {DNN_OPEN, DNN_OPEN, DNN_OPEN, DNN_OPEN}};
    int visits = 0;
    find_need(module, &shape, &visits);
    const dnn_model_options *options = net->import->options;
    dnn_builder *builder = net->builder;
    const dnn_item *item = NULL;
    if (options->inputs && options->from_count == 0 && options->shape_count == 0)
        dnn_build_check(builder, dnn_inputs_peek(options->inputs, builder->graph->input_count,
                                                 &item, builder->error));
    if (!item || item->shape.rank == 0)
        return shape;
    const int64_t *given = item->shape.dims;
    if (item->shape.rank == 4 && item->data->type == DNN_UINT8)
        dnn_inputs_lend_size(options->inputs, item->name, given[2], given[1]);
    bool is_interleaved = shape.rank == 4 && given[1] != shape.dims[1] && given[3] == shape.dims[1];
    if (item->shape.rank == 4 && (item->data->type == DNN_UINT8 || is_interleaved))
        return (dnn_shape){
            4,
            {DNN_OPEN, shape.dims[1] == DNN_OPEN ? given[3] : shape.dims[1], given[1], given[2]}};
    int64_t channels = shape.rank == item->shape.rank ? shape.dims[1] : DNN_OPEN;
    shape = item->shape;
    if (shape.rank % 2 == 0) /* a batch */
        shape.dims[0] = DNN_OPEN;
    if (channels != DNN_OPEN)
        shape.dims[1] = channels;
    return shape;
}

dnn_torch_flow dnn_torch_inputs(dnn_torch *net, const dnn_lua_table *model)
{
    const dnn_lua_table *first = model;
    for (int i = 0; i < MAX_VISITS && is_class(first, "nn.Sequential"); i++)
        first = dnn_torch_child(first, 1);
    int64_t count = is_class(first, "nn.gModule") ? number_or_open(first, "nInputs") : 1;
    bool is_parallel = is_class(first, "nn.ParallelTable");
    if (!is_parallel && count <= 1)
        return (dnn_torch_flow){.tensor =
                                    dnn_import_input(net->import, "input", shape_for(net, model))};
    dnn_torch_flow table =
        dnn_torch_new_table(net, is_parallel ? dnn_torch_child_count(first) : count);
    for (int i = 0; i < table.count; i++) {
        char name[24];
        snprintf(name, sizeof name, "input%d", i + 1);
        dnn_shape shape = shape_for(net, is_parallel ? dnn_torch_child(first, i + 1) : first);
        table.items[i].tensor = dnn_import_input(net->import, name, shape);
    }
    return table;
}
