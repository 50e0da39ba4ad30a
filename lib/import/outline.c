#include "import/outline.h"

#include <string.h>

const char *dnn_outline_keep(dnn_import *import, const char *text)
{
    dnn_builder *builder = &import->builder;
    if (!text || builder->failed)
        return NULL;
    const char *copy = dnn_heap_printf(&import->outline->heap, builder->error, "%s", text);
    dnn_build_check(builder, copy != NULL);
    return copy;
}

void dnn_outline_count(dnn_import *import, const char *kind)
{
    dnn_outline *outline = import->outline;
    dnn_builder *builder = &import->builder;
    if (!outline || builder->failed)
        return;
    dnn_kind_tally *tally = dnn_map_get(&outline->tallies_by_kind, kind);
    if (tally) {
        tally->count++;
        return;
    }
    kind = dnn_outline_keep(import, kind);
    tally = kind ? dnn_heap_alloc(&outline->heap, 1, sizeof *tally, builder->error) : NULL;
    if (!tally ||
        !dnn_map_put(&outline->tallies_by_kind, &outline->heap, kind, tally, builder->error)) {
        builder->failed = true;
        return;
    }
    *tally = (dnn_kind_tally){kind, 1, outline->tallies};
    outline->tallies = tally;
}

void dnn_outline_declare(dnn_import *import, dnn_declared_port port)
{
    dnn_outline *outline = import->outline;
    dnn_builder *builder = &import->builder;
    if (!outline)
        return;
    port.name = dnn_outline_keep(import, port.name);
    port.signature_name = dnn_outline_keep(import, port.signature_name);
    for (int axis = 0; axis < DNN_MAX_RANK; axis++)
        port.axis_names[axis] = dnn_outline_keep(import, port.axis_names[axis]);
    dnn_declared_port *ports =
        builder->failed ? NULL
                        : dnn_heap_extend(&outline->heap, outline->ports, outline->port_count,
                                          sizeof port, builder->error);
    if (!ports) {
        builder->failed = true;
        return;
    }
    outline->ports = ports;
    ports[outline->port_count++] = port;
}

dnn_declared_port *dnn_outline_port(const dnn_outline *outline, const char *name, bool is_output)
{
    for (int i = 0; i < outline->port_count; i++) {
        if (outline->ports[i].is_output == is_output && strcmp(outline->ports[i].name, name) == 0)
            return &outline->ports[i];
    }
    return NULL;
}
