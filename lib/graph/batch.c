/* Deciding whether the samples along the leading axis can run one at a time. The graph is inferred
 * for a batch and for one sample. Every node must keep the samples apart, and do the same in both.
 */
#include <string.h>

#include "graph/builder.h"
#include "graph/copy.h"
#include "graph/operator.h"
#include "graph/samples.h"

/* Stands in for an open batch size, so that whatever mixes samples shows in the shapes. */
enum { TRIAL_BATCH = 7 };
enum { RESIZE_SIZES = 3 };

typedef struct trial {
    const dnn_graph *many; /* inferred for the batch */
    int64_t batch;
    dnn_sample_place *places; /* by the index of its values */
    dnn_error *obstacle;      /* what ended it; only a lack of memory is reported */
} trial;

static void set_batch(dnn_graph *graph, int64_t batch)
{
    for (int i = 0; i < graph->input_count; i++)
        graph->inputs[i]->shape.dims[0] = batch;
}

static bool has_samples(const trial *self, const dnn_value *value)
{
    return value && self->places[value->index].run > 0;
}

static bool follow_samples(const trial *self)
{
    const dnn_graph *graph = self->many;
    for (int i = 0; i < graph->input_count; i++)
        self->places[graph->inputs[i]->index] = (dnn_sample_place){.run = 1};
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        bool reads_samples = false;
        for (int j = 0; j < node->input_count; j++)
            reads_samples = reads_samples || has_samples(self, node->inputs[j]);
        if (reads_samples && !node->outputs[0]->constant &&
            !dnn_follow_samples(node, self->batch, self->places))
            return false;
    }
    for (int i = 0; i < graph->output_count; i++) {
        const dnn_value *output = graph->outputs[i];
        if (!has_samples(self, output) || self->places[output->index].axis != 0 ||
            output->shape.dims[0] != self->batch)
            return false;
    }
    return true;
}

static void replace_sizes(dnn_builder *builder, dnn_node *node, int input, const int64_t *sizes,
                          int count)
{
    dnn_value *list = dnn_build_int64s(builder, node->inputs[input]->name, sizes, count);
    if (list)
        node->inputs[input] = list;
}

/* The inputs that list sizes get those of one sample. */
static void loosen_sizes(const trial *self, dnn_builder *builder, dnn_node *node)
{
    dnn_sample_place place = self->places[node->outputs[0]->index];
    dnn_shape shape = node->outputs[0]->shape;
    const dnn_value *source = node->inputs[0];
    const dnn_value *resized = dnn_node_input(node, RESIZE_SIZES);
    if (!source || dnn_shape_is_open(&shape))
        return;
    if (dnn_has_role(node, DNN_ROLE_RESHAPE)) {
        bool is_copied = place.axis == 0 && shape.dims[0] == source->shape.dims[0];
        shape.dims[place.axis] = is_copied ? 0 : -1;
        replace_sizes(builder, node, 1, shape.dims, shape.rank);
        dnn_node_drop_attribute(node, "allowzero");
    } else if (dnn_has_role(node, DNN_ROLE_EXPAND)) {
        shape.dims[place.axis] = 1;
        replace_sizes(builder, node, 1, shape.dims, shape.rank);
    } else if (dnn_has_role(node, DNN_ROLE_RESIZE) && resized &&
               dnn_shape_count(&resized->shape) > 0) {
        shape.dims[place.axis] /= self->batch;
        replace_sizes(builder, node, RESIZE_SIZES, shape.dims, shape.rank);
        dnn_node_drop_attribute(node, "axes");
    }
}

/* Takes a declared batch size out of the constants of `graph`, which is `many` or a copy of it. */
static bool loosen(const trial *self, dnn_graph *graph, dnn_error *error)
{
    dnn_builder builder = {.graph = graph, .error = error};
    for (int i = 0, count = graph->node_count; i < count && !builder.failed; i++) {
        dnn_node *node = graph->nodes[i];
        if (!has_samples(self, node->outputs[0]))
            continue;
        for (int j = 0; j < node->input_count; j++) {
            dnn_value *input = node->inputs[j];
            int axis =
                input && input->constant ? dnn_axis_along_samples(node, j, self->places) : -1;
            if (axis < 0 || input->shape.dims[axis] != self->batch)
                continue;
            const char *name = dnn_build_name(&builder, input->name, "sample");
            dnn_value *first = dnn_build_slice(&builder, name, input, axis, 0, 1, 1);
            node->inputs[j] = first ? first : input;
        }
        loosen_sizes(self, &builder, node);
    }
    return !builder.failed && dnn_graph_tidy(graph, error);
}

/* Whether `many` is `one`, or a copy of it for each sample. */
static bool repeats(const trial *self, const dnn_value *many, const dnn_value *one)
{
    if (!one->constant || one->type != many->type || one->shape.rank != many->shape.rank)
        return false;
    int repeated_axes = 0;
    for (int axis = 0; axis < one->shape.rank; axis++) {
        if (one->shape.dims[axis] != many->shape.dims[axis] &&
            (one->shape.dims[axis] != 1 || many->shape.dims[axis] != self->batch ||
             repeated_axes++))
            return false;
    }
    dnn_heap work = {0};
    dnn_layout own = dnn_layout_plain(&one->shape);
    dnn_layout spread = dnn_layout_broadcast(&own, &many->shape);
    const void *expected = dnn_load_constant(one, &spread, one->type, &work, self->obstacle);
    const void *actual =
        expected ? dnn_data_load(many->constant, many->type, &work, self->obstacle) : NULL;
    bool is_same =
        actual && memcmp(expected, actual, many->constant->count * dnn_type_size(many->type)) == 0;
    dnn_heap_release(&work);
    return is_same;
}

/* Whether two selections start at the same place, and take the same steps. */
static bool select_alike(const dnn_node *many, const dnn_node *one)
{
    int rank = one->inputs[0]->shape.rank;
    for (int i = 0; i < one->output_count * rank; i++) {
        dnn_layout a = {.shape = many->inputs[0]->shape};
        dnn_layout b = {.shape = one->inputs[0]->shape};
        a.strides[i % rank] = b.strides[i % rank] = 1;
        dnn_error ignored = {0};
        if (!many->op->select(many, i / rank, &a, &ignored) ||
            !one->op->select(one, i / rank, &b, &ignored) || a.offset != b.offset ||
            a.shape.rank != b.shape.rank)
            return false;
        for (int axis = 0; axis < b.shape.rank; axis++) {
            if (b.shape.dims[axis] > 1 && a.strides[axis] != b.strides[axis])
                return false;
        }
    }
    return true;
}

static bool read_alike(const trial *self, const dnn_node *many, const dnn_node *one, int input)
{
    const dnn_value *a = many->inputs[input];
    const dnn_value *b = one->inputs[input];
    if (!a || !b)
        return a == b;
    bool is_same_tensor = strcmp(a->name, b->name) == 0;
    if (!a->constant || (is_same_tensor && !a->depends_on_shape && !b->depends_on_shape))
        return is_same_tensor;
    if (!has_samples(self, many->outputs[0]))
        return dnn_shape_equal(&a->shape, &b->shape) && repeats(self, a, b);
    /* These inputs only decide shapes, which are compared. */
    if (many->op->only_reshapes || (dnn_has_role(many, DNN_ROLE_RESIZE) && input == RESIZE_SIZES))
        return true;
    return repeats(self, a, b) || (many->op->select && select_alike(many, one));
}

static bool work_alike(const trial *self, const dnn_node *many, const dnn_node *one)
{
    if (!one || one->op != many->op || one->input_count != many->input_count ||
        one->output_count != many->output_count)
        return false;
    for (int i = 0; i < many->output_count; i++) {
        dnn_shape shape = many->outputs[i]->shape;
        if (has_samples(self, many->outputs[i]))
            shape.dims[self->places[many->outputs[i]->index].axis] /= self->batch;
        if (!dnn_shape_equal(&shape, &one->outputs[i]->shape))
            return false;
    }
    for (int i = 0; i < many->input_count; i++) {
        if (!read_alike(self, many, one, i))
            return false;
    }
    return true;
}

static bool works_for_one(const trial *self, dnn_graph *one)
{
    set_batch(one, 1);
    self->obstacle->on_note = NULL;
    if (!dnn_graph_infer(one, self->obstacle))
        return false;
    for (int i = 0; i < self->many->node_count; i++) {
        const dnn_node *node = self->many->nodes[i];
        const dnn_value *twin = dnn_map_get(&one->values, node->outputs[0]->name);
        if (!node->outputs[0]->constant && !work_alike(self, node, twin ? twin->producer : NULL))
            return false;
    }
    return true;
}

static bool had_memory(const dnn_error *obstacle, dnn_error *error)
{
    return obstacle->code != DNN_ERROR_OUT_OF_MEMORY || dnn_fail_like(error, obstacle);
}

/* `many` is the graph itself if its batch size is declared, and otherwise a copy. */
static bool try_one_sample(dnn_graph *graph, dnn_graph *many, dnn_error *error)
{
    dnn_error quiet = {.on_note = many == graph ? error->on_note : NULL, .context = error->context};
    if (!dnn_graph_infer(many, &quiet))
        return had_memory(&quiet, error);
    dnn_heap work = {0};
    dnn_graph one = {0};
    trial self = {
        .many = many,
        .batch = many->inputs[0]->shape.dims[0],
        .places = dnn_heap_alloc(&work, many->value_count, sizeof(dnn_sample_place), error),
        .obstacle = &quiet,
    };
    bool ok = self.places != NULL;
    bool is_apart = ok && follow_samples(&self);
    if (is_apart)
        ok = dnn_graph_copy(graph, &one, error) && (many != graph || loosen(&self, &one, error));
    is_apart = is_apart && ok && works_for_one(&self, &one);
    dnn_graph_release(&one);
    if (is_apart) {
        ok = many != graph || loosen(&self, graph, error);
        set_batch(graph, 1);
    }
    dnn_heap_release(&work);
    return ok && had_memory(&quiet, error);
}

bool dnn_graph_single_sample(dnn_graph *graph, dnn_error *error)
{
    int64_t declared = graph->input_count > 0 ? graph->inputs[0]->shape.dims[0] : 1;
    for (int i = 0; i < graph->input_count; i++) {
        const dnn_shape *shape = &graph->inputs[i]->shape;
        if (shape->rank == 0 || shape->dims[0] != declared)
            return true;
    }
    if (declared != DNN_OPEN)
        return declared < 2 || try_one_sample(graph, graph, error);
    dnn_graph many;
    bool ok = dnn_graph_copy(graph, &many, error);
    if (ok)
        set_batch(&many, TRIAL_BATCH);
    ok = ok && try_one_sample(graph, &many, error);
    dnn_graph_release(&many);
    return ok;
}
