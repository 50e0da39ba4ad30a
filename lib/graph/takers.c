#include "graph/takers.h"

#include <stdlib.h>

bool dnn_graph_expect_inputs(const dnn_graph *graph, dnn_inputs *inputs, dnn_error *error)
{
    if (!inputs)
        return true;
    int count = dnn_given_count(graph);
    dnn_item_taker *takers = dnn_alloc((size_t)count, sizeof *takers, error);
    for (int i = 0; takers && i < count; i++)
        takers[i] = (dnn_item_taker){.name = graph->inputs[i]->name, .raw_type = DNN_NO_TYPE};
    bool ok = takers && dnn_inputs_expect(inputs, takers, count, error);
    free(takers);
    return ok;
}
