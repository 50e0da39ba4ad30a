#include "import/unsupported.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "graph/operator.h"

/* The kind of a stand-in whose only fault is what it reads. */
static const char UNREACHED[] = "after an unsupported layer";

/* The shares of a message; the rest is left to the file's name. */
enum { KINDS_BYTES = 480, CUT_BYTES = 360 };

dnn_node *dnn_build_stand_in(dnn_builder *builder, const char *kind, const char *name)
{
    dnn_node *node = dnn_build_node(builder, kind ? kind : UNREACHED, name, NULL);
    if (node)
        node->op = NULL;
    return node;
}

dnn_value *dnn_build_unknown(dnn_builder *builder, dnn_node *stand_in, const char *name)
{
    dnn_value *value = dnn_build_value(builder, name);
    dnn_build_output(builder, stand_in, value);
    return value;
}

bool dnn_value_is_unknown(const dnn_value *value)
{
    return value && value->type == DNN_NO_TYPE;
}

/* In rising order: a result is as bad as the worst input of its layer. */
typedef enum standing { KNOWN_ON_LOAD, COMPUTED, BLOCKED } standing;

typedef struct survey {
    standing *standings;       /* by value index */
    bool *is_passed_on;        /* likewise: read by a layer that can be computed */
    const dnn_node **culprits; /* the first layer of each kind */
    int culprit_count;
    dnn_map kinds;
    dnn_heap heap;
} survey;

static bool blame(survey *self, const dnn_node *node, dnn_error *error)
{
    if (dnn_map_get(&self->kinds, node->kind))
        return true;
    self->culprits[self->culprit_count++] = node;
    return dnn_map_put(&self->kinds, &self->heap, node->kind, self, error);
}

static bool visit(survey *self, const dnn_node *node, dnn_error *error)
{
    standing result = KNOWN_ON_LOAD;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && self->standings[node->inputs[i]->index] > result)
            result = self->standings[node->inputs[i]->index];
    }
    bool is_at_fault = node->op ? node->op->needs_constants && result != KNOWN_ON_LOAD
                                : result != BLOCKED || !dnn_node_is(node, UNREACHED);
    if (is_at_fault)
        result = BLOCKED;
    else if (node->op && node->op->reads_shape_only && result == COMPUTED)
        result = KNOWN_ON_LOAD;
    for (int i = 0; i < node->input_count && result == COMPUTED; i++) {
        if (node->inputs[i])
            self->is_passed_on[node->inputs[i]->index] = true;
    }
    for (int i = 0; i < node->output_count; i++)
        self->standings[node->outputs[i]->index] = result;
    return !is_at_fault || blame(self, node, error);
}

/* Text that grows by whole entries, until one does not fit. */
typedef struct listing {
    char text[sizeof(((dnn_error *)0)->message)];
    size_t length, room;
    int left_out;
} listing;

static void list(listing *self, const char *entry)
{
    size_t length = strlen(entry);
    if (self->left_out > 0 || self->length + length > self->room) {
        self->left_out++;
        return;
    }
    memcpy(self->text + self->length, entry, length + 1);
    self->length += length;
}

static listing list_kinds(const survey *self, bool with_layers)
{
    listing kinds = {.room = KINDS_BYTES};
    for (int i = 0; i < self->culprit_count; i++) {
        const dnn_node *node = self->culprits[i];
        char entry[KINDS_BYTES];
        int length = snprintf(entry, sizeof entry, "%s%.100s%s", i ? ", " : "", node->kind,
                              node->op ? " on computed values" : "");
        if (with_layers)
            snprintf(entry + length, sizeof entry - length, " (layer '%.200s')", node->name);
        list(&kinds, entry);
    }
    return kinds;
}

/* As a shell would need it. */
static void list_option(listing *cut, const char *name)
{
    bool is_plain = *name != '\0';
    for (const char *at = name; *at; at++)
        is_plain = is_plain && (isalnum((unsigned char)*at) || strchr("_-./:", *at));
    list(cut, is_plain ? " `to` " : " `to` '");
    for (const char *at = name; *at; at++)
        list(cut, *at == '\'' ? "'\\''" : (char[]){*at, '\0'});
    list(cut, is_plain ? "" : "'");
}

/* The ends of all that can be computed; or, if they are too many to list, the last that fit. */
static listing list_cut(const survey *self, const dnn_graph *graph)
{
    for (int first = 0;; first += (graph->node_count - first + 1) / 2) {
        listing cut = {.room = CUT_BYTES};
        for (int i = first; i < graph->node_count; i++) {
            for (int j = 0; j < graph->nodes[i]->output_count; j++) {
                const dnn_value *value = graph->nodes[i]->outputs[j];
                bool is_end = value->reader_count > 0 && !self->is_passed_on[value->index];
                if (self->standings[value->index] == COMPUTED && (is_end || value->is_output))
                    list_option(&cut, value->name);
            }
        }
        if (cut.left_out == 0)
            return cut;
    }
}

static bool report(const survey *self, const dnn_graph *graph, dnn_error *error)
{
    listing kinds = list_kinds(self, true);
    if (kinds.left_out > 0)
        kinds = list_kinds(self, false);
    char rest[32] = "";
    if (kinds.left_out > 0)
        snprintf(rest, sizeof rest, " and %d more", kinds.left_out);
    listing cut = list_cut(self, graph);
    const char *advice =
        cut.length ? "the part before them works with" : "`from` can start the model after them";
    return dnn_fail_as(error, DNN_ERROR_UNSUPPORTED, "unsupported operators: %s%s; %s%s",
                       kinds.text, rest, advice, cut.text);
}

bool dnn_check_support(const dnn_graph *graph, dnn_error *error)
{
    survey self = {0};
    self.standings = dnn_heap_alloc(&self.heap, graph->value_count, sizeof(standing), error);
    self.is_passed_on = dnn_heap_alloc(&self.heap, graph->value_count, sizeof(bool), error);
    self.culprits = dnn_heap_alloc(&self.heap, graph->node_count, sizeof(dnn_node *), error);
    bool ok = self.standings && self.is_passed_on && self.culprits;
    for (int i = 0; ok && i < graph->input_count; i++)
        self.standings[graph->inputs[i]->index] = COMPUTED;
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = visit(&self, graph->nodes[i], error);
    ok = ok && (self.culprit_count == 0 || report(&self, graph, error));
    dnn_heap_release(&self.heap);
    return ok;
}
