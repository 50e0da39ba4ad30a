/* Walking a model's modules as Torch would in evaluation mode, adding nodes for what they do. */
#include <string.h>

#include "base/text.h"
#include "import/outline.h"
#include "import/torch/torch.h"

/* Modules can be shared, so a small file could otherwise stand for an endless network. */
enum { MAX_DEPTH = 64, MAX_MODULES = 1 << 16, MAX_OUTPUTS = 1 << 12 };

static const char *without_package(const char *class_name)
{
    const char *dot = strrchr(class_name, '.');
    return dot ? dot + 1 : class_name;
}

static const dnn_torch_class *const LISTS[] = {dnn_torch_containers, dnn_torch_layers,
                                               dnn_torch_pointwise, dnn_torch_shapes};

static void list_kinds(dnn_kind_list *list)
{
    for (int i = 0; i < DNN_COUNT(LISTS); i++) {
        for (const dnn_torch_class *row = LISTS[i]; row->names; row++)
            dnn_list_kinds(list, row->names);
    }
}

const dnn_torch_class *dnn_torch_class_of(const dnn_lua_table *module)
{
    const char *name = module ? module->class_name : NULL;
    if (!name || (strncmp(name, "nn.", 3) != 0 && strncmp(name, "cudnn.", 6) != 0))
        return NULL;
    for (int i = 0; i < DNN_COUNT(LISTS); i++) {
        for (const dnn_torch_class *row = LISTS[i]; row->names; row++) {
            if (dnn_text_lists(row->names, without_package(name)))
                return row;
        }
    }
    return NULL;
}

dnn_torch_flow dnn_torch_new_table(dnn_torch *net, int64_t count)
{
    dnn_builder *builder = net->builder;
    if (count < 0 || count > MAX_OUTPUTS)
        dnn_build_fail_as(builder, DNN_ERROR_OPEN_SHAPE,
                          "needs a table of known length, at most %d", MAX_OUTPUTS);
    dnn_torch_flow table = {0};
    if (!builder->failed)
        table.items =
            dnn_heap_alloc(&net->import->work, (size_t)count, sizeof table, builder->error);
    table.count = dnn_build_check(builder, table.items != NULL) ? (int)count : 0;
    return table;
}

bool dnn_torch_is_unknown(dnn_torch_flow flow)
{
    for (int i = 0; i < flow.count; i++) {
        if (dnn_value_is_unknown(flow.items[i].tensor))
            return true;
    }
    return dnn_value_is_unknown(flow.tensor);
}

dnn_torch_flow dnn_torch_stand_in(dnn_torch_module *module, const char *kind, dnn_torch_flow input)
{
    dnn_builder *builder = module->builder;
    dnn_node *node = dnn_build_stand_in(builder, kind, module->name);
    dnn_build_input(builder, node, input.tensor);
    for (int i = 0; i < input.count; i++)
        dnn_build_input(builder, node, input.items[i].tensor);
    return (dnn_torch_flow){.tensor = dnn_build_unknown(builder, node, module->name)};
}

void dnn_torch_check_intact(dnn_torch *net, const dnn_value *tensor)
{
    const char *writer = tensor ? dnn_map_get(&net->overwritten, tensor->name) : NULL;
    if (writer)
        dnn_build_fail(net->builder, "'%s' works in place on '%s', which is still needed", writer,
                       tensor->name);
}

/* A module that works in place destroys its first input, and whatever that is a view of. */
static void record_overwriting(dnn_torch_module *module, const dnn_value *result)
{
    dnn_lua_value in_place = dnn_lua_field(module->fields, "inplace");
    const dnn_value *tensor =
        module->flow.count ? module->flow.items[0].tensor : module->flow.tensor;
    if (in_place.kind != DNN_LUA_NUMBER || in_place.number == 0 || tensor == result)
        return;
    dnn_torch *net = module->net;
    dnn_builder *builder = module->builder;
    while (tensor && !builder->failed) {
        dnn_build_check(builder, dnn_map_put(&net->overwritten, &net->import->work, tensor->name,
                                             (void *)module->name, builder->error));
        const dnn_node *producer = tensor->producer;
        tensor = dnn_node_is(producer, "Reshape") ? producer->inputs[0] : NULL;
    }
}

static dnn_value *as_batch(dnn_torch_module *module)
{
    dnn_value *input = module->input;
    const dnn_node *producer = input->producer;
    if (dnn_node_is(producer, "Squeeze") && strstr(producer->name, "/sample"))
        return producer->inputs[0];
    return dnn_compose_along(module->builder, "Unsqueeze", dnn_torch_part(module, "batch"), input,
                             0);
}

static dnn_value *apply_to_tensor(dnn_torch_module *module, const dnn_torch_class *class)
{
    dnn_builder *builder = module->builder;
    if (!module->input) {
        dnn_build_fail(builder, "needs a tensor, but gets a table");
        return NULL;
    }
    dnn_torch_check_intact(module->net, module->input);
    int rank = module->input->shape.rank;
    if (class->batch_rank == 0 || rank == class->batch_rank)
        return class->on_tensor(module);
    if (rank != class->batch_rank - 1)
        dnn_build_fail(builder, "needs %d or %d dimensions, but gets %s", class->batch_rank - 1,
                       class->batch_rank, dnn_shape_format(&module->input->shape).text);
    module->input = as_batch(module);
    if (builder->failed)
        return NULL;
    dnn_value *batch = class->on_tensor(module);
    return dnn_compose_along(builder, "Squeeze", dnn_torch_part(module, "sample"), batch, 0);
}

/* A result that the module itself made bears its name. */
static void name_result(dnn_torch_module *module, dnn_value *result)
{
    dnn_builder *builder = module->builder;
    size_t length = strlen(module->name);
    if (builder->failed || !result || strncmp(result->name, module->name, length) != 0 ||
        (result->name[length] != '/' && result->name[length] != '_'))
        return;
    dnn_value *holder = dnn_map_get(&builder->graph->values, module->name);
    if (holder)
        dnn_build_rename(builder, holder, dnn_torch_part(module, "first"));
    dnn_build_rename(builder, result, module->name);
}

dnn_torch_flow dnn_torch_forward(dnn_torch *net, dnn_lua_table *fields, dnn_torch_flow input)
{
    dnn_builder *builder = net->builder;
    dnn_torch_flow result = {0};
    if (!fields || !fields->class_name || !dnn_text_is_utf8(fields->class_name))
        dnn_build_fail(builder, "a module is missing");
    if (net->depth == MAX_DEPTH)
        dnn_build_fail(builder, "modules contain themselves, or are nested more than %d deep",
                       MAX_DEPTH);
    if (net->module_count == MAX_MODULES)
        dnn_build_fail(builder, "there are more than %d modules", MAX_MODULES);
    if (builder->failed || !fields)
        return result;
    const dnn_torch_class *class = dnn_torch_class_of(fields);
    const char *name = dnn_heap_printf(&net->import->work, builder->error, "%.64s%d",
                                       without_package(fields->class_name), net->module_count++);
    if (!dnn_build_check(builder, name != NULL) || !name)
        return result;
    dnn_torch_module module = {net,   builder,     fields, name, class ? class->kind : NULL,
                               input, input.tensor};
    dnn_outline_count(net->import, fields->class_name);
    net->depth++;
    if (!class)
        result = dnn_torch_stand_in(&module, fields->class_name, input);
    else if (class->on_flow)
        result = class->on_flow(&module);
    else if (dnn_torch_is_unknown(input))
        result = dnn_torch_stand_in(&module, NULL, input);
    else
        result.tensor = apply_to_tensor(&module, class);
    net->depth--;
    name_result(&module, result.tensor);
    record_overwriting(&module, result.tensor);
    if (builder->failed && !net->is_located)
        dnn_error_locate(builder->error, "layer '%s' (%s)", name, fields->class_name);
    net->is_located = builder->failed;
    return builder->failed ? (dnn_torch_flow){0} : result;
}

/* `budget` bounds the walk, since tables can hold one table many times over. */
static void mark_outputs(dnn_torch *net, dnn_torch_flow flow, int *budget)
{
    dnn_builder *builder = net->builder;
    dnn_torch_check_intact(net, flow.tensor);
    if (--*budget < 0)
        dnn_build_fail(builder, "has more than %d outputs", MAX_OUTPUTS);
    dnn_value *output = flow.tensor;
    if (output && (output->is_input || output->is_output))
        output = dnn_build_simple(builder, "Identity", "output", output, NULL);
    if (output)
        dnn_build_mark_output(builder, output);
    for (int i = 0; i < flow.count && !builder->failed; i++)
        mark_outputs(net, flow.items[i], budget);
}

/* A checkpoint is a plain table that holds the network beside other things. */
static dnn_lua_table *find_model(dnn_lua_value root, dnn_error *error)
{
    dnn_lua_table *table = dnn_lua_as_table(root);
    if (table && table->class_name)
        return table;
    dnn_lua_table *found = dnn_lua_as_table(dnn_lua_field(table, "model"));
    if (found && found->class_name)
        return found;
    int count = 0;
    for (int i = 0; table && i < table->count; i++) {
        dnn_lua_table *candidate = dnn_lua_as_table(table->entries[i].value);
        if (dnn_torch_class_of(candidate)) {
            found = candidate;
            count++;
        }
    }
    if (count != 1)
        dnn_error_set(error, "is a Torch7 file, but holds %d networks and not one", count);
    return count == 1 ? found : NULL;
}

static bool read_model(dnn_import *import)
{
    dnn_builder *builder = &import->builder;
    dnn_lua_value root;
    if (!dnn_torch_parse(import->source, &import->work, &root, builder->error))
        return false;
    dnn_lua_table *model = find_model(root, builder->error);
    if (!model)
        return false;
    dnn_torch net = {.import = import, .builder = builder};
    dnn_torch_flow inputs = dnn_torch_inputs(&net, model);
    int budget = MAX_OUTPUTS;
    mark_outputs(&net, dnn_torch_forward(&net, model, inputs), &budget);
    return !builder->failed;
}

static bool probe(const dnn_import *import)
{
    return dnn_torch_probe(import->head, import->head_count);
}

const dnn_model_format dnn_torch_format = {probe, read_model, "torch", .list = list_kinds,
                                           .reads_own_text = true};
