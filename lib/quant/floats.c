/* The layers of a quantized model that still compute in floats. Lowering has the last word. */
#include <stdio.h>
#include <string.h>

#include "lower/lower.h"
#include "ops/elementwise.h"
#include "quant/plan.h"

enum { MOST_NAMES = 12, NAME_BYTES = 64 };

typedef struct float_layers {
    int count;
    dnn_map seen;
    char names[MOST_NAMES * (NAME_BYTES + 8) + 32];
} float_layers;

static bool has_floats(dnn_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++) {
        if (tensors[i] && dnn_type_is_float(tensors[i]->type))
            return true;
    }
    return false;
}

/* Ports and conversions are only the edges of such layers. */
static bool computes_in_floats(const dnn_op *op)
{
    return !dnn_op_is_port(op) && op->family != &dnn_convert_family &&
           (has_floats(op->inputs, op->input_count) || has_floats(op->outputs, op->output_count));
}

static bool list_layers(dnn_program *program, float_layers *layers, dnn_error *error)
{
    char *end = layers->names;
    for (int i = 0; i < program->op_count; i++) {
        dnn_op *op = program->ops[i];
        if (!computes_in_floats(op) || dnn_map_get(&layers->seen, op->name))
            continue;
        if (!dnn_map_put(&layers->seen, &program->heap, op->name, op, error))
            return false;
        if (layers->count++ < MOST_NAMES)
            end += sprintf(end, "%s'%.*s'", layers->count > 1 ? ", " : "", NAME_BYTES, op->name);
    }
    if (layers->count > MOST_NAMES)
        sprintf(end, " and %d more", layers->count - MOST_NAMES);
    return true;
}

bool dnn_report_floats(const dnn_graph *graph, const dnn_quantize_options *options,
                       dnn_error *error)
{
    dnn_program program = {0};
    float_layers layers = {0};
    bool ok = dnn_lower(graph, (dnn_lower_options){0}, &program, error) &&
              list_layers(&program, &layers, error);
    dnn_program_release(&program);
    if (!ok || layers.count == 0)
        return ok;
    bool is_one = layers.count == 1;
    if (options->integer_only)
        return dnn_fail(error, "%s cannot run in integers: %s", is_one ? "a layer" : "some layers",
                        layers.names);
    dnn_note(error, "%d %s in floats: %s", layers.count, is_one ? "layer stays" : "layers stay",
             layers.names);
    return true;
}
