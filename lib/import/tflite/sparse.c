/* Sparse constants. Their axes, and then those of their blocks, are walked in a stored order; at
 * each level the positions are either all there, or listed in compressed rows. */
#include <string.h>

#include "import/tflite/tflite.h"

enum { TRAVERSAL_ORDER, BLOCK_MAP, LEVELS };
enum { IS_COMPRESSED, DENSE_SIZE, SEGMENTS, INDICES = 4 };
enum { MAX_DENSE_ELEMENTS = 1 << 26 };

typedef struct level {
    bool is_compressed;
    int64_t size, stride; /* the stride is in the dense array */
    dnn_flat_vector segments, indices;
} level;

typedef struct expander {
    dnn_builder *builder;
    level levels[2 * DNN_MAX_RANK];
    int level_count;
    const dnn_data *stored;
    const char *elements;
    char *dense;
} expander;

/* A union of vectors of three types. */
static dnn_flat_vector read_positions(dnn_flat_table table, int field)
{
    int64_t kind = dnn_flat_integer(table, field, DNN_UINT8, 0);
    dnn_type narrow = kind == 2 ? DNN_UINT16 : DNN_UINT8;
    return dnn_flat_numbers(dnn_flat_child(table, field + 1), 0, kind == 1 ? DNN_INT32 : narrow);
}

/* The layout whose axes are the shape's, counted in blocks, and then the blocks' own. */
static bool read_levels(expander *self, dnn_flat_table sparsity, const dnn_shape *shape)
{
    dnn_flat_vector order = dnn_flat_numbers(sparsity, TRAVERSAL_ORDER, DNN_INT32);
    dnn_flat_vector blocked = dnn_flat_numbers(sparsity, BLOCK_MAP, DNN_INT32);
    dnn_flat_vector tables = dnn_flat_tables(sparsity, LEVELS);
    if (blocked.count > shape->rank || order.count != shape->rank + blocked.count)
        return false;
    dnn_layout outer = dnn_layout_plain(shape);
    unsigned seen = 0;
    self->level_count = order.count;
    for (int i = order.count - 1; i >= 0; i--) {
        dnn_flat_table table = dnn_flat_table_at(tables, i);
        int64_t axis = dnn_flat_integer_at(order, i);
        bool is_block = i >= shape->rank;
        if (axis < 0 || axis >= order.count || is_block != (axis >= shape->rank) ||
            seen >> axis & 1)
            return false;
        seen |= 1U << axis;
        if (is_block)
            axis = dnn_flat_integer_at(blocked, axis - shape->rank);
        if (axis < 0 || axis >= shape->rank)
            return false;
        int64_t size =
            is_block ? dnn_flat_integer(table, DENSE_SIZE, DNN_INT32, 0) : outer.shape.dims[axis];
        if (size < 1 || outer.shape.dims[axis] % size != 0)
            return false;
        self->levels[i] = (level){dnn_flat_integer(table, IS_COMPRESSED, DNN_INT8, 0) != 0, size,
                                  outer.strides[axis], read_positions(table, SEGMENTS),
                                  read_positions(table, INDICES)};
        outer.shape.dims[axis] /= size;
        outer.strides[axis] *= size;
    }
    return true;
}

/* `entry` counts what the level above holds; `element` is where that starts in the dense array. */
static bool expand(const expander *self, int depth, int64_t entry, int64_t element)
{
    if (depth == self->level_count) {
        int64_t size = (int64_t)dnn_type_size(self->stored->type);
        if (entry >= (int64_t)self->stored->count)
            return false;
        memcpy(self->dense + element * size, self->elements + entry * size, (size_t)size);
        return true;
    }
    const level *at = &self->levels[depth];
    int64_t first = at->is_compressed ? dnn_flat_integer_at(at->segments, entry) : entry * at->size;
    int64_t end =
        at->is_compressed ? dnn_flat_integer_at(at->segments, entry + 1) : first + at->size;
    if (first < 0 || end - first > at->size)
        return false;
    for (int64_t i = first; i < end; i++) {
        int64_t position = at->is_compressed ? dnn_flat_integer_at(at->indices, i) : i - first;
        if (position < 0 || position >= at->size ||
            !expand(self, depth + 1, i, element + position * at->stride))
            return false;
    }
    return !self->builder->failed;
}

const dnn_data *dnn_tflite_densify(dnn_flat_table sparsity, const dnn_shape *shape,
                                   const dnn_data *stored)
{
    dnn_builder *builder = sparsity.file->builder;
    size_t count = (size_t)dnn_shape_count(shape);
    expander self = {builder, .stored = stored};
    if (count > MAX_DENSE_ELEMENTS)
        dnn_build_fail(builder, "a sparse constant of %zu elements is not supported", count);
    self.dense = dnn_build_alloc(builder, count, dnn_type_size(stored->type));
    dnn_heap work = {0};
    self.elements = self.dense ? dnn_data_load(stored, stored->type, &work, builder->error) : NULL;
    if (dnn_build_check(builder, self.elements != NULL) && self.elements &&
        !(read_levels(&self, sparsity, shape) && expand(&self, 0, 0, 0)))
        dnn_build_fail(builder, "damaged: a sparse constant does not fit its shape");
    dnn_heap_release(&work);
    if (builder->failed)
        return NULL;
    return dnn_data_in_memory(&builder->graph->heap, stored->type, count, self.dense,
                              builder->error);
}
