#include <math.h>

#include "import/torch/torch.h"

enum { MAX_NUMBER = 1 << 24 };

bool dnn_torch_has(const dnn_torch_module *module, const char *name)
{
    dnn_lua_value value = dnn_lua_field(module->fields, name);
    return value.kind == DNN_LUA_TENSOR ? value.tensor->storage != NULL : value.kind != DNN_LUA_NIL;
}

double dnn_torch_real(dnn_torch_module *module, const char *name, double fallback)
{
    dnn_lua_value value = dnn_lua_field(module->fields, name);
    if (value.kind == DNN_LUA_NUMBER && !isnan(value.number))
        return value.number;
    if (value.kind == DNN_LUA_NIL && fallback != DNN_TORCH_REQUIRED)
        return fallback;
    dnn_build_fail(module->builder, "its %s is missing, or is no number", name);
    return 1;
}

int dnn_torch_int(dnn_torch_module *module, const char *name, int fallback)
{
    double number = dnn_torch_real(module, name, fallback);
    if (fabs(number) <= MAX_NUMBER && number == floor(number))
        return (int)number;
    dnn_build_fail(module->builder, "its %s of %g is no whole number of a sensible size", name,
                   number);
    return 1;
}

dnn_shape dnn_torch_shape_of(const dnn_lua_table *fields, const char *name)
{
    dnn_lua_value value = dnn_lua_field(fields, name);
    return value.kind == DNN_LUA_TENSOR ? value.tensor->layout.shape : (dnn_shape){0};
}

static const dnn_data *elements_of(dnn_torch_module *module, const char *name)
{
    dnn_builder *builder = module->builder;
    if (dnn_torch_shape_of(module->fields, name).rank == 0)
        dnn_build_fail(builder, "its %s is missing, empty or larger than its storage", name);
    if (builder->failed)
        return NULL;
    const dnn_data *data = dnn_torch_elements(dnn_lua_field(module->fields, name).tensor,
                                              &builder->graph->heap, builder->error);
    return dnn_build_check(builder, data != NULL) ? data : NULL;
}

dnn_shape dnn_torch_sizes(dnn_torch_module *module, const char *name)
{
    dnn_builder *builder = module->builder;
    const dnn_data *data = elements_of(module, name);
    if (data && data->count >= DNN_MAX_RANK)
        dnn_build_fail(builder, "its %s has too many dimensions", name);
    if (!data || builder->failed)
        return (dnn_shape){0};
    dnn_shape sizes = {.rank = (int)data->count};
    bool ok = dnn_data_read(data, 0, data->count, DNN_INT64, sizes.dims, builder->error) &&
              dnn_shape_check(&sizes, builder->error);
    return dnn_build_check(builder, ok) ? sizes : (dnn_shape){0};
}

dnn_value *dnn_torch_weights(dnn_torch_module *module, const char *name, dnn_shape shape)
{
    dnn_builder *builder = module->builder;
    const dnn_data *data = elements_of(module, name);
    if (!data || !dnn_build_check(builder, dnn_shape_check(&shape, builder->error)))
        return NULL;
    if (dnn_shape_count(&shape) != (int64_t)data->count)
        dnn_build_fail(builder, "its %s has %zu elements where %s are needed", name, data->count,
                       dnn_shape_format(&shape).text);
    if (builder->failed)
        return NULL;
    data = dnn_data_converted(&builder->graph->heap, data, DNN_FLOAT32, builder->error);
    return dnn_build_constant(builder, dnn_torch_part(module, name), shape, data);
}

int dnn_torch_axis(dnn_torch_module *module, const dnn_value *tensor, const char *name,
                   const char *sample_rank)
{
    int dimension = dnn_torch_int(module, name, DNN_TORCH_REQUIRED);
    if (module->builder->failed)
        return 0;
    int rank = tensor->shape.rank;
    int axis = dimension < 0 ? rank + dimension : dimension - 1;
    if (dimension > 0 && sample_rank && dnn_torch_int(module, sample_rank, rank) == rank - 1)
        axis++;
    if (axis >= 0 && axis < rank)
        return axis;
    dnn_build_fail(module->builder, "an input of %s has no dimension %d",
                   dnn_shape_format(&tensor->shape).text, dimension);
    return 0;
}

const char *dnn_torch_part(dnn_torch_module *module, const char *part)
{
    return dnn_build_name(module->builder, module->name, part);
}

dnn_lua_table *dnn_torch_child(const dnn_lua_table *container, int index)
{
    const dnn_lua_table *modules = dnn_lua_as_table(dnn_lua_field(container, "modules"));
    return dnn_lua_as_table(dnn_lua_item(modules, index));
}

int dnn_torch_child_count(const dnn_lua_table *container)
{
    int count = 0;
    while (dnn_torch_child(container, count + 1))
        count++;
    return count;
}
