/* Pruning, ordering and reader counts. */
#include <stdlib.h>

#include "graph/node.h"

typedef enum mark { UNSEEN, NEEDED, VISITING, PLACED } mark;

typedef struct sorter {
    mark *marks; /* by node index */
    dnn_node **stack, **sorted;
    int *next_input; /* by node index */
    int sorted_count;
} sorter;

static dnn_node *producer_of(const dnn_node *node, int input)
{
    return node->inputs[input] ? node->inputs[input]->producer : NULL;
}

static void need(sorter *self, dnn_node *node, int *depth)
{
    if (node && self->marks[node->index] == UNSEEN) {
        self->marks[node->index] = NEEDED;
        self->stack[(*depth)++] = node;
    }
}

static void mark_needed(sorter *self, const dnn_graph *graph)
{
    int depth = 0;
    for (int i = 0; i < graph->output_count; i++)
        need(self, graph->outputs[i]->producer, &depth);
    while (depth > 0) {
        const dnn_node *node = self->stack[--depth];
        for (int i = 0; i < node->input_count; i++)
            need(self, producer_of(node, i), &depth);
    }
}

/* Places `root` after all that it depends on; without recursion, since graphs can be deep. */
static bool place(sorter *self, dnn_node *root, dnn_error *error)
{
    int depth = 0;
    self->stack[depth++] = root;
    while (depth > 0) {
        dnn_node *node = self->stack[depth - 1];
        self->marks[node->index] = VISITING;
        if (self->next_input[node->index] == node->input_count) {
            self->marks[node->index] = PLACED;
            self->sorted[self->sorted_count++] = node;
            depth--;
            continue;
        }
        dnn_node *producer = producer_of(node, self->next_input[node->index]++);
        if (producer && self->marks[producer->index] == VISITING) {
            dnn_error_set(error, "depends on its own result: the graph has a cycle");
            return dnn_node_failed(node, error);
        }
        if (producer && self->marks[producer->index] == NEEDED)
            self->stack[depth++] = producer;
    }
    return true;
}

static void forget_readers(dnn_value **values, int count)
{
    for (int i = 0; i < count; i++) {
        if (values[i]) {
            values[i]->reader_count = 0;
            values[i]->last_reader = NULL;
        }
    }
}

static void count_readers(dnn_graph *graph)
{
    forget_readers(graph->inputs, graph->input_count);
    for (int i = 0; i < graph->node_count; i++) {
        forget_readers(graph->nodes[i]->inputs, graph->nodes[i]->input_count);
        forget_readers(graph->nodes[i]->outputs, graph->nodes[i]->output_count);
    }
    for (int i = 0; i < graph->node_count; i++) {
        dnn_node *node = graph->nodes[i];
        node->index = i;
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j]) {
                node->inputs[j]->reader_count++;
                node->inputs[j]->last_reader = node;
            }
        }
    }
}

bool dnn_graph_tidy(dnn_graph *graph, dnn_error *error)
{
    int count = graph->node_count;
    dnn_heap work = {0};
    sorter self = {
        .marks = dnn_heap_alloc(&work, count, sizeof(mark), error),
        .stack = dnn_heap_alloc(&work, count, sizeof(dnn_node *), error),
        .sorted = dnn_heap_alloc(&work, count, sizeof(dnn_node *), error),
        .next_input = dnn_heap_alloc(&work, count, sizeof(int), error),
    };
    bool ok = self.marks && self.stack && self.sorted && self.next_input;
    for (int i = 0; i < count; i++)
        graph->nodes[i]->index = i;
    if (ok)
        mark_needed(&self, graph);
    for (int i = 0; ok && i < count; i++) {
        if (self.marks[i] == NEEDED)
            ok = place(&self, graph->nodes[i], error);
    }
    if (ok) {
        graph->node_count = self.sorted_count;
        for (int i = 0; i < graph->node_count; i++)
            graph->nodes[i] = self.sorted[i];
        count_readers(graph);
    }
    dnn_heap_release(&work);
    return ok;
}
