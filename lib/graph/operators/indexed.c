/* Gathers and scatters, whose second input holds indices into their first. */
#include <string.h>

#include "graph/operator.h"

enum { DATA, INDICES, UPDATES };

static bool indexes_elements(const dnn_node *node)
{
    return dnn_node_is(node, "GatherElements") || dnn_node_is(node, "ScatterElements");
}

static int batch_axes(const dnn_node *node)
{
    return (int)dnn_node_int(node, "batch_dims", 0);
}

static void add_axis(dnn_indexing *self, int64_t size, int64_t data_stride, int64_t index_stride)
{
    int axis = self->data.shape.rank++;
    self->data.shape.dims[axis] = size;
    self->data.strides[axis] = data_stride;
    self->indices.strides[axis] = index_stride;
    self->indices.shape = self->data.shape;
}

dnn_indexing dnn_node_indexing(const dnn_node *node, const dnn_layout *data,
                               const dnn_layout *indices)
{
    dnn_indexing self = {
        .data.offset = data->offset, .indices.offset = indices->offset, .depth = 1};
    int first = dnn_node_axis(node, 0); /* of the indexed axes */
    int index_axes = indices->shape.rank;
    if (indexes_elements(node)) {
        for (int i = 0; i < index_axes; i++)
            add_axis(&self, indices->shape.dims[i], i == first ? 0 : data->strides[i],
                     indices->strides[i]);
    } else {
        int shared = batch_axes(node);
        if (!dnn_node_is(node, "Gather")) {
            first = shared;
            self.depth = (int)indices->shape.dims[--index_axes];
            self.index_stride = indices->strides[index_axes];
        }
        for (int i = 0; i < first; i++)
            add_axis(&self, data->shape.dims[i], data->strides[i],
                     i < shared ? indices->strides[i] : 0);
        for (int i = shared; i < index_axes; i++)
            add_axis(&self, indices->shape.dims[i], 0, indices->strides[i]);
        for (int i = first + self.depth; i < data->shape.rank; i++)
            add_axis(&self, data->shape.dims[i], data->strides[i], 0);
    }
    for (int i = 0; i < self.depth; i++) {
        self.sizes[i] = data->shape.dims[first + i];
        self.strides[i] = data->strides[first + i];
    }
    return self;
}

static bool refuse_indices(const dnn_node *node, dnn_error *error)
{
    return dnn_fail(error, "indices of shape %s do not fit data of %s",
                    dnn_shape_format(&node->inputs[INDICES]->shape).text,
                    dnn_shape_format(&node->inputs[DATA]->shape).text);
}

static bool shape_of_elements(const dnn_node *node, dnn_shape *shape, dnn_error *error)
{
    const dnn_shape *data = &node->inputs[DATA]->shape;
    *shape = node->inputs[INDICES]->shape;
    int axis;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", 0), data->rank, &axis, error))
        return false;
    bool fits = shape->rank == data->rank;
    for (int i = 0; fits && i < data->rank; i++)
        fits = i == axis || data->dims[i] == DNN_OPEN || shape->dims[i] <= data->dims[i];
    return fits || refuse_indices(node, error);
}

static bool shape_of_slices(const dnn_node *node, dnn_shape *shape, dnn_error *error)
{
    const dnn_shape *data = &node->inputs[DATA]->shape;
    const dnn_shape *indices = &node->inputs[INDICES]->shape;
    int64_t shared = dnn_node_int(node, "batch_dims", 0);
    if (shared < 0 || shared >= indices->rank)
        return refuse_indices(node, error);
    int64_t depth = indices->dims[indices->rank - 1];
    if (depth == DNN_OPEN && dnn_node_input(node, UPDATES))
        depth = indices->rank - 1 + data->rank - node->inputs[UPDATES]->shape.rank;
    else if (depth == DNN_OPEN)
        return dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE, "'%s' has the open shape %s",
                           node->inputs[INDICES]->name, dnn_shape_format(indices).text);
    bool fits = depth >= 1 && shared + depth <= data->rank;
    for (int i = 0; fits && i < shared; i++)
        fits = dnn_sizes_agree(data->dims[i], indices->dims[i]);
    if (!fits)
        return refuse_indices(node, error);
    int64_t dims[2 * DNN_MAX_RANK];
    size_t rank = 0;
    for (int i = 0; i < indices->rank - 1; i++)
        dims[rank++] = indices->dims[i];
    for (int64_t i = shared + depth; i < data->rank; i++)
        dims[rank++] = data->dims[i];
    return dnn_shape_from(shape, dims, rank, error);
}

static bool shape_along_axis(const dnn_node *node, dnn_shape *shape, dnn_error *error)
{
    const dnn_shape *data = &node->inputs[DATA]->shape;
    const dnn_shape *indices = &node->inputs[INDICES]->shape;
    int axis;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", 0), data->rank, &axis, error))
        return false;
    int64_t dims[2 * DNN_MAX_RANK];
    size_t rank = 0;
    for (int i = 0; i < data->rank; i++) {
        for (int j = 0; i == axis && j < indices->rank; j++)
            dims[rank++] = indices->dims[j];
        if (i != axis)
            dims[rank++] = data->dims[i];
    }
    return dnn_shape_from(shape, dims, rank, error);
}

/* Of all that the indices choose. */
static bool chosen_shape(const dnn_node *node, dnn_shape *shape, dnn_error *error)
{
    const dnn_value *indices = node->inputs[INDICES];
    if (dnn_type_is_float(indices->type) && !indices->constant)
        return dnn_fail(error, "the indices '%s' are %s", indices->name,
                        dnn_type_name(indices->type));
    if (dnn_node_is(node, "Gather"))
        return shape_along_axis(node, shape, error);
    return indexes_elements(node) ? shape_of_elements(node, shape, error)
                                  : shape_of_slices(node, shape, error);
}

static bool infer_gather(const dnn_node *node, dnn_error *error)
{
    return chosen_shape(node, &node->outputs[0]->shape, error);
}

bool dnn_node_scatter_function(const dnn_node *node, dnn_binary *function, dnn_error *error)
{
    static const struct {
        const char *name;
        dnn_binary function;
    } reductions[] = {
        {"none", DNN_BINARY_NONE}, {"add", DNN_BINARY_ADD}, {"mul", DNN_BINARY_MUL},
        {"max", DNN_BINARY_MAX},   {"min", DNN_BINARY_MIN},
    };
    const char *name = dnn_node_string(node, "reduction", "none");
    for (int i = 0; i < DNN_COUNT(reductions); i++) {
        *function = reductions[i].function;
        if (strcmp(name, reductions[i].name) == 0)
            return true;
    }
    return dnn_fail(error, "the reduction '%s' is not supported", name);
}

static bool infer_scatter(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *updates = &node->inputs[UPDATES]->shape;
    dnn_binary function;
    dnn_shape chosen;
    if (!dnn_node_scatter_function(node, &function, error) ||
        !dnn_expect_same_type(node->inputs[DATA], node->inputs[UPDATES], error) ||
        !chosen_shape(node, &chosen, error))
        return false;
    bool fits = updates->rank == chosen.rank;
    for (int axis = 0; fits && axis < chosen.rank; axis++)
        fits = dnn_sizes_agree(updates->dims[axis], chosen.dims[axis]);
    return fits || dnn_fail(error, "indices of shape %s and updates of %s do not fit data of %s",
                            dnn_shape_format(&node->inputs[INDICES]->shape).text,
                            dnn_shape_format(updates).text,
                            dnn_shape_format(&node->inputs[DATA]->shape).text);
}

/* Constant indices, and what they choose in plain data. */
typedef struct choice {
    dnn_indexing indexing;
    const int64_t *indices;
    int64_t count;
} choice;

static bool read_choice(const dnn_node *node, dnn_heap *heap, choice *self, dnn_error *error)
{
    dnn_layout data = dnn_layout_plain(&node->inputs[DATA]->shape);
    dnn_layout indices = dnn_layout_plain(&node->inputs[INDICES]->shape);
    self->indexing = dnn_node_indexing(node, &data, &indices);
    self->count = dnn_shape_count(&self->indexing.data.shape);
    self->indices = dnn_load_constant(node->inputs[INDICES], &indices, DNN_INT64, heap, error);
    return self->indices != NULL;
}

/* The data's element for the chosen one of that number. */
static bool locate(const choice *self, int64_t number, int64_t *element, dnn_error *error)
{
    const dnn_indexing *indexing = &self->indexing;
    const int64_t *indices = self->indices + dnn_layout_seek(&indexing->indices, number).element;
    *element = dnn_layout_seek(&indexing->data, number).element;
    for (int axis = 0; axis < indexing->depth; axis++) {
        int64_t index = indices[axis];
        if (!dnn_resolve_index(&index, indexing->sizes[axis], error))
            return false;
        *element += index * indexing->strides[axis];
    }
    return true;
}

/* The length of the runs of chosen elements that are adjacent in the data. */
static int64_t run_length(const dnn_indexing *indexing)
{
    int64_t length = 1;
    for (int axis = indexing->data.shape.rank - 1; axis >= 0; axis--) {
        if (indexing->indices.strides[axis] != 0 || indexing->data.strides[axis] != length)
            break;
        length *= indexing->data.shape.dims[axis];
    }
    return length;
}

static const dnn_data *evaluate_gather(const dnn_node *node, int output, dnn_heap *heap,
                                       dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    size_t size = dnn_type_size(result->type);
    char *elements = dnn_alloc_constant(result, heap, error);
    dnn_heap work = {0};
    choice chosen = {0};
    bool ok = elements && read_choice(node, &work, &chosen, error);
    int64_t run = run_length(&chosen.indexing);
    for (int64_t i = 0, first; ok && i < chosen.count; i += run)
        ok = locate(&chosen, i, &first, error) &&
             dnn_data_read(node->inputs[DATA]->constant, (size_t)first, (size_t)run, result->type,
                           elements + i * size, error);
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, (size_t)chosen.count, elements, error)
              : NULL;
}

static const dnn_data *evaluate_scatter(const dnn_node *node, int output, dnn_heap *heap,
                                        dnn_error *error)
{
    dnn_type type = node->outputs[output]->type;
    size_t size = dnn_type_size(type);
    dnn_layout data = dnn_layout_plain(&node->inputs[DATA]->shape);
    dnn_layout all_updates = dnn_layout_plain(&node->inputs[UPDATES]->shape);
    dnn_heap work = {0};
    char *elements = dnn_load_constant(node->inputs[DATA], &data, type, heap, error);
    const char *updates =
        elements ? dnn_load_constant(node->inputs[UPDATES], &all_updates, type, &work, error)
                 : NULL;
    dnn_function function = {0};
    choice chosen = {0};
    bool ok = updates && dnn_node_scatter_function(node, &function.binary, error) &&
              read_choice(node, &work, &chosen, error);
    for (int64_t i = 0, place; ok && i < chosen.count; i++) {
        ok = locate(&chosen, i, &place, error);
        dnn_elements update = {.type = type, .first = updates + i * size};
        if (ok && function.binary)
            dnn_apply_function(&function,
                               (dnn_elements){.type = type, .first = elements + place * size},
                               update, type, elements + place * size, 1);
        else if (ok)
            memcpy(elements + place * size, update.first, size);
    }
    dnn_heap_release(&work);
    size_t count = node->inputs[DATA]->constant->count;
    return ok ? dnn_data_in_memory(heap, type, count, elements, error) : NULL;
}

int *dnn_node_scatter_sources(const dnn_node *node, dnn_heap *heap, dnn_error *error)
{
    int64_t count = dnn_shape_count(&node->inputs[DATA]->shape);
    if (count + dnn_shape_count(&node->inputs[UPDATES]->shape) > INT32_MAX) {
        dnn_error_set(error, "only under 2^31 elements are supported");
        return NULL;
    }
    dnn_heap work = {0};
    choice chosen = {0};
    int *sources = dnn_heap_alloc(heap, count, sizeof *sources, error);
    bool ok = sources && read_choice(node, &work, &chosen, error);
    for (int i = 0; ok && i < count; i++)
        sources[i] = i;
    for (int64_t i = 0, place; ok && i < chosen.count; i++) {
        ok = locate(&chosen, i, &place, error);
        if (ok)
            sources[place] = (int)(count + i);
    }
    dnn_heap_release(&work);
    return ok ? sources : NULL;
}

/* Each sample may look up a constant table. Otherwise the leading axis must not be indexed, and
 * must be the same axis in all that is computed. */
static bool mixes_samples(const dnn_node *node)
{
    bool is_table = node->inputs[DATA]->constant != NULL;
    bool has_fixed_indices = node->inputs[INDICES]->constant != NULL;
    if (dnn_node_input(node, UPDATES))
        return !indexes_elements(node) || dnn_node_axis(node, 0) == 0 || is_table ||
               has_fixed_indices || node->inputs[UPDATES]->constant;
    bool indexes_leading_axis = dnn_node_axis(node, 0) == 0 && batch_axes(node) == 0;
    if (dnn_node_is(node, "GatherND") && node->inputs[INDICES]->shape.rank < 2)
        return true;
    if (is_table)
        return !indexes_leading_axis;
    return indexes_leading_axis || has_fixed_indices != dnn_node_is(node, "Gather");
}

static unsigned scatter_traits(const dnn_node *node)
{
    bool replaces = strcmp(dnn_node_string(node, "reduction", "none"), "none") == 0;
    return replaces ? DNN_MOVES_VALUES | DNN_KEEPS_SIGN : 0;
}

#define GATHER(name_, attributes_)                                                      \
    .name = (name_), .min_inputs = 2, .max_inputs = 2, .attributes = (attributes_),     \
    .infer = infer_gather, .evaluate = evaluate_gather, .mixes_samples = mixes_samples, \
    .traits = DNN_MOVES_VALUES | DNN_KEEPS_SIGN
#define SCATTER(name_, attributes_)                                                       \
    .name = (name_), .min_inputs = 3, .max_inputs = 3, .attributes = (attributes_),       \
    .infer = infer_scatter, .evaluate = evaluate_scatter, .mixes_samples = mixes_samples, \
    .more_traits = scatter_traits

static int follow_gather(const dnn_node *node, int input, int axis, int output)
{
    (void)output;
    int picked = dnn_node_axis(node, 0);
    if (input == 1)
        return picked + axis;
    if (axis == picked)
        return -1;
    return axis < picked ? axis : axis + node->inputs[1]->shape.rank - 1;
}

const dnn_operator dnn_indexed_operators[] = {
    {GATHER("Gather", "axis:i"), .follow_axis = follow_gather},
    {GATHER("GatherElements", "axis:i")},
    {GATHER("GatherND", "batch_dims:i")},
    {SCATTER("ScatterElements", "axis:i reduction:s")},
    {SCATTER("ScatterND", "reduction:s")},
    {0},
};
