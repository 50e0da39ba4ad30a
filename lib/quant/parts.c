#include "quant/parts.h"

#include "graph/operator.h"

/* A join of more tensors than this, all made alike, is a series of time steps or scales. */
enum { MOST_UNLIKE_PARTS = 4 };

enum { DEEPEST_JOIN = 8, BOX_FIELDS = 4 };

typedef struct finder {
    dnn_parts *parts;
    bool *is_seen; /* by value index */
    dnn_heap *heap;
    dnn_error *error;
} finder;

/* A model with float16 outputs computes them in float32. */
static const dnn_value *before_narrowing(const dnn_value *output)
{
    const dnn_value *value = output;
    while (value->type != DNN_FLOAT32 && dnn_type_is_float(value->type) && value->producer &&
           (value->producer->op->select || dnn_has_role(value->producer, DNN_ROLE_CAST)))
        value = value->producer->inputs[0];
    return value;
}

/* The node before those that only reshape, reorder or slice its result. NULL for an input. */
static const dnn_node *origin_of(const dnn_value *value)
{
    while (value->producer && value->producer->op->select)
        value = value->producer->inputs[0];
    return value->producer;
}

/* Such as TopK, and a gather by its indices. Rounding changes the order of what these pick, after
 * which the two models' elements no longer correspond. */
static bool picks_by_data(const dnn_node *node)
{
    if (!dnn_has_trait(node, DNN_MOVES_VALUES))
        return false;
    const dnn_value *indices = dnn_node_input(node, 1);
    return (indices && !indices->constant && !dnn_type_is_float(indices->type)) ||
           (node->output_count > 1 && !dnn_type_is_float(node->outputs[1]->type));
}

static const dnn_value *before_picking(const dnn_value *value)
{
    while (picks_by_data(origin_of(value)) && !origin_of(value)->inputs[0]->constant)
        value = origin_of(value)->inputs[0];
    return value;
}

static bool is_series(const dnn_node *join)
{
    const dnn_node *first = origin_of(join->inputs[0]);
    for (int i = 1; i < join->input_count; i++) {
        const dnn_node *other = origin_of(join->inputs[i]);
        if (!first || !other || other->op != first->op)
            return false;
    }
    return join->input_count > MOST_UNLIKE_PARTS;
}

/* Class numbers and inputs that are passed through say nothing about rounding. */
static bool is_passenger(const dnn_node *origin)
{
    return !origin ||
           (dnn_has_role(origin, DNN_ROLE_CAST) && !dnn_type_is_float(origin->inputs[0]->type));
}

static dnn_part *part_like(finder *self, dnn_part wanted)
{
    dnn_parts *parts = self->parts;
    for (dnn_part *part = parts->items; part && part < parts->items + parts->count; part++) {
        if (part->output == wanted.output && part->depth == wanted.depth &&
            part->place == wanted.place && part->places == wanted.places &&
            part->holds_scores == wanted.holds_scores)
            return part;
    }
    dnn_part *items =
        dnn_heap_extend(self->heap, parts->items, parts->count, sizeof wanted, self->error);
    if (!items)
        return NULL;
    parts->items = items;
    items[parts->count] = wanted;
    return &items[parts->count++];
}

static bool add_tensor(finder *self, const dnn_value *value, dnn_part wanted)
{
    const dnn_node *origin = origin_of(value);
    bool is_softmax = dnn_has_role(origin, DNN_ROLE_SOFTMAX);
    wanted.holds_scores = is_softmax || dnn_is_unary(origin, DNN_UNARY_SIGMOID);
    /* A softmax turns a small error in large logits into a large one, and hides all others. */
    value = is_softmax ? origin->inputs[0] : value;
    if (value->type != DNN_FLOAT32 || value->constant || self->is_seen[value->index] ||
        (wanted.depth > 0 && is_passenger(origin)))
        return true;
    self->is_seen[value->index] = true;
    dnn_part *part = part_like(self, wanted);
    const dnn_value **tensors =
        part ? dnn_heap_extend(self->heap, (void *)part->tensors, part->tensor_count,
                               sizeof(dnn_value *), self->error)
             : NULL;
    if (!tensors)
        return false;
    tensors[part->tensor_count++] = value;
    part->tensors = tensors;
    return true;
}

static bool take_apart(finder *self, const dnn_value *value, dnn_part wanted)
{
    value = before_picking(value);
    const dnn_node *join = origin_of(value);
    if (!dnn_has_role(join, DNN_ROLE_CONCAT) || is_series(join) || wanted.depth == DEEPEST_JOIN ||
        wanted.output->is_state)
        return add_tensor(self, value, wanted);
    if (self->is_seen[join->outputs[0]->index])
        return true;
    self->is_seen[join->outputs[0]->index] = true;
    wanted.depth++;
    wanted.places = join->input_count;
    for (wanted.place = 0; wanted.place < wanted.places; wanted.place++) {
        if (!take_apart(self, join->inputs[wanted.place], wanted))
            return false;
    }
    return true;
}

bool dnn_find_parts(const dnn_graph *graph, dnn_heap *heap, dnn_parts *parts, dnn_error *error)
{
    *parts = (dnn_parts){0};
    finder self = {parts, dnn_heap_alloc(heap, graph->value_count, sizeof(bool), error), heap,
                   error};
    bool ok = self.is_seen != NULL;
    for (int i = 0; ok && i < graph->output_count; i++)
        ok = take_apart(&self, before_narrowing(graph->outputs[i]),
                        (dnn_part){.output = graph->outputs[i]});
    return ok;
}

static bool has_box_fields(const dnn_part *part)
{
    const dnn_shape *shape = &part->tensors[0]->shape;
    return shape->rank > 2 &&
           (shape->dims[1] == BOX_FIELDS || shape->dims[shape->rank - 1] == BOX_FIELDS);
}

const char *dnn_part_label(const dnn_parts *parts, const dnn_part *part)
{
    if (part->holds_scores)
        return "scores";
    for (int i = 0; i < parts->count; i++) {
        const dnn_part *other = &parts->items[i];
        if (other->output == part->output && other->holds_scores && has_box_fields(part))
            return "boxes";
    }
    return part->tensors[0]->name;
}
