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

/* Whether it only reshapes, reorders or slices its input, or makes it another float. */
static bool passes_on(const dnn_node *node)
{
    return node && (node->op->select || (dnn_has_role(node, DNN_ROLE_CAST) &&
                                         dnn_type_is_float(node->inputs[0]->type) &&
                                         dnn_type_is_float(node->outputs[0]->type)));
}

/* A model with float16 outputs computes them in float32. */
static const dnn_value *before_narrowing(const dnn_value *output)
{
    const dnn_value *value = output;
    while (value->type != DNN_FLOAT32 && dnn_type_is_float(value->type) &&
           passes_on(value->producer))
        value = value->producer->inputs[0];
    return value;
}

/* The node before those that only pass its result on. NULL for an input. */
static const dnn_node *origin_of(const dnn_value *value)
{
    while (passes_on(value->producer))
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

static bool is_in_output(const dnn_parts *parts, int index, const dnn_value *output)
{
    return index >= 0 && index < parts->count && parts->items[index].output == output;
}

static bool holds_boxes(const dnn_parts *parts, int index)
{
    const dnn_part *part = &parts->items[index];
    if (is_in_output(parts, index - 1, part->output) || !has_box_fields(part))
        return false;
    for (int i = index + 1; is_in_output(parts, i, part->output); i++) {
        if (parts->items[i].holds_scores)
            return true;
    }
    return false;
}

bool dnn_label_part(const dnn_parts *parts, int index, dnn_heap *heap, const char **label,
                    dnn_error *error)
{
    const dnn_part *part = &parts->items[index];
    int siblings = 0;
    int scored = 0;
    for (int i = 0; i < parts->count; i++) {
        siblings += i != index && is_in_output(parts, i, part->output);
        scored += is_in_output(parts, i, part->output) && parts->items[i].holds_scores &&
                  !holds_boxes(parts, i);
    }
    *label = NULL;
    if (siblings == 0)
        return true;
    if (holds_boxes(parts, index))
        *label = "boxes";
    else if (part->holds_scores && scored == 1)
        *label = "scores";
    else
        *label = dnn_heap_printf(heap, error, "%s '%s'", part->holds_scores ? "scores" : "part",
                                 part->tensors[0]->name);
    return *label != NULL;
}
