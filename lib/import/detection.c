#include "import/detection.h"

dnn_value *dnn_compose_gather(dnn_builder *builder, const char *name, dnn_value *table,
                              dnn_value *indices, int axis)
{
    dnn_node *node = dnn_build_node(builder, "Gather", name, table);
    dnn_build_input(builder, node, indices);
    dnn_build_int(builder, node, "axis", axis);
    return dnn_build_finish(builder, node);
}

dnn_value *dnn_compose_cast(dnn_builder *builder, const char *name, dnn_value *input, dnn_type type)
{
    dnn_node *node = dnn_build_node(builder, "Cast", name, input);
    dnn_build_int(builder, node, "to", type);
    return dnn_build_finish(builder, node);
}

dnn_ranking dnn_compose_top(dnn_builder *builder, const char *name, dnn_value *input, int64_t count,
                            bool takes_largest)
{
    dnn_node *node = dnn_build_node(builder, "TopK", name, input);
    dnn_build_input(builder, node,
                    dnn_build_int64s(builder, dnn_build_name(builder, name, "count"), &count, 1));
    dnn_build_int(builder, node, "largest", takes_largest);
    dnn_build_output(builder, node, dnn_build_value(builder, name));
    dnn_value *indices = dnn_build_value(builder, dnn_build_name(builder, name, "indices"));
    dnn_build_output(builder, node, indices);
    dnn_value *values = dnn_build_finish(builder, node);
    return (dnn_ranking){.values = values, .indices = values ? indices : NULL};
}

dnn_value *dnn_decode_boxes(dnn_builder *builder, const char *name, dnn_value *offsets,
                            dnn_value *centres, dnn_value *sizes)
{
    const char *part = dnn_build_name(builder, name, "centres");
    dnn_value *middle = dnn_build_slice(builder, part, offsets, -1, 0, 2, 1);
    middle = dnn_build_simple(builder, "Mul", part, middle, sizes);
    middle = dnn_build_simple(builder, "Add", part, middle, centres);

    part = dnn_build_name(builder, name, "reach");
    dnn_value *reach = dnn_build_slice(builder, part, offsets, -1, 2, 4, 1);
    reach = dnn_build_simple(builder, "Exp", part, reach, NULL);
    reach = dnn_build_simple(builder, "Mul", part, reach,
                             dnn_compose_number(builder, "Mul", part, sizes, 0.5));

    part = dnn_build_name(builder, name, "corners");
    dnn_value *corners[2];
    for (int i = 0; i < 2; i++)
        corners[i] = dnn_build_simple(builder, i == 0 ? "Sub" : "Add", part, middle, reach);
    return dnn_compose_concat(builder, dnn_build_name(builder, name, "boxes"), corners, 2, -1);
}

dnn_value *dnn_append_filling(dnn_builder *builder, const char *name, dnn_value *table, int axis,
                              float filling)
{
    dnn_margins margins = {.fill = filling};
    margins.after[axis] = 1;
    return dnn_compose_pad(builder, dnn_build_name(builder, name, "filled"), table, &margins);
}

dnn_value *dnn_no_picks(dnn_builder *builder, const char *name, int64_t count)
{
    if (count > DNN_MAX_PICKS)
        dnn_build_fail(builder, "more than %d detections are not supported", DNN_MAX_PICKS);
    dnn_shape shape = {2, {count, 3}};
    int8_t *elements = dnn_build_alloc(builder, 3 * (size_t)count, sizeof *elements);
    if (builder->failed || !elements)
        return NULL;
    for (int64_t i = 0; i < 3 * count; i++)
        elements[i] = -1;
    dnn_heap *heap = &builder->graph->heap;
    const dnn_data *filling =
        dnn_data_in_memory(heap, DNN_INT8, 3 * (size_t)count, elements, builder->error);
    return dnn_build_constant(builder, dnn_build_name(builder, name, "filling"), shape,
                              dnn_data_converted(heap, filling, DNN_INT64, builder->error));
}

/* The first `count` picks, in the one form that graph/varying.h allows. */
static dnn_value *first_picks(dnn_builder *builder, const char *name, dnn_value *picks,
                              int64_t count)
{
    const char *part = dnn_build_name(builder, name, "padded");
    dnn_value *parts[] = {picks, dnn_no_picks(builder, name, count)};
    return dnn_build_slice(builder, part, dnn_compose_concat(builder, part, parts, 2, 0), 0, 0,
                           count, 1);
}

dnn_value *dnn_suppress(dnn_builder *builder, const char *name, dnn_value *boxes, dnn_value *scores,
                        dnn_suppression_rule rule, bool by_score)
{
    const char *part = dnn_build_name(builder, name, "picks");
    int64_t per_class = rule.per_class < rule.total ? rule.per_class : rule.total;
    dnn_node *node = dnn_build_node(builder, "NonMaxSuppression", part, boxes);
    dnn_build_input(builder, node, scores);
    dnn_build_input(
        builder, node,
        dnn_build_int64s(builder, dnn_build_name(builder, name, "per_class"), &per_class, 1));
    dnn_build_input(
        builder, node,
        dnn_build_scalar(builder, dnn_build_name(builder, name, "overlap"), rule.overlap));
    dnn_build_input(
        builder, node,
        dnn_build_scalar(builder, dnn_build_name(builder, name, "threshold"), rule.threshold));
    dnn_value *picks = dnn_build_finish(builder, node);
    if (!picks)
        return NULL;
    int64_t capacity = picks->shape.dims[0];
    bool has_one_class = dnn_shape_product(&scores->shape, 0, 2) == 1;
    picks = first_picks(builder, name, picks, capacity > rule.total ? capacity : rule.total);
    if (has_one_class || (!by_score && capacity <= rule.total))
        return picks;

    part = dnn_build_name(builder, name, "best");
    /* 0 for a pick, and minus infinity for the filling; a quantizer leaves a quotient in floats. */
    dnn_value *marks = dnn_mark_picks(builder, name, picks);
    dnn_value *penalties = dnn_compose_number(builder, "Add", part, marks, -1);
    penalties = dnn_build_simple(builder, "Div", part, penalties, marks);
    dnn_value *keys = dnn_build_simple(builder, "GatherND", part, scores, picks);
    keys = dnn_build_simple(builder, "Add", part, keys, penalties);
    dnn_value *places = dnn_compose_top(builder, part, keys, rule.total, true).indices;
    if (!by_score)
        places = dnn_compose_top(builder, part, places, rule.total, false).values;
    return dnn_compose_gather(builder, part, picks, places, 0);
}

dnn_value *dnn_pick_field(dnn_builder *builder, const char *name, dnn_value *picks, int field)
{
    const char *part = dnn_build_name(builder, name, "field");
    return dnn_build_reshape(builder, part,
                             dnn_build_slice(builder, part, picks, 1, field, field + 1, 1),
                             (dnn_shape){1, {-1}});
}

dnn_value *dnn_mark_picks(dnn_builder *builder, const char *name, dnn_value *picks)
{
    const char *part = dnn_build_name(builder, name, "marks");
    dnn_value *first =
        dnn_compose_cast(builder, part, dnn_pick_field(builder, name, picks, 0), DNN_FLOAT32);
    return dnn_compose_clip(builder, part, dnn_compose_number(builder, "Add", part, first, 1), 0,
                            1);
}
