#include "import/unsupported.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "graph/composite/composite.h"
#include "graph/control.h"
#include "graph/copy.h"
#include "graph/operator.h"
#include "graph/state.h"
#include "import/settle.h"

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

/* Trying cuts ends after this many nodes in all, so that a refusal stays quick. */
enum { TRIAL_NODES = 1 << 19 };

typedef struct standing {
    bool is_computed; /* as opposed to known on load */
    bool is_blocked;  /* comes after a layer that cannot run */
    bool is_covered;  /* something that a cut can end at follows from it */
} standing;

typedef struct culprit {
    const char *fault; /* its kind, and what of it is not supported */
    const char *layer, *kind;
} culprit;

typedef struct survey {
    const dnn_graph *graph;
    dnn_cut_trial trial;
    standing *standings; /* by value index */
    bool *is_at_fault;   /* by node index */
    culprit *culprits;   /* the first layer of each fault */
    int culprit_count;
    bool lacks_operator;
    dnn_value **ends; /* of the cut at hand */
    int end_count;
    int tried_nodes;
    dnn_map faults;
    dnn_heap heap;
} survey;

/* `cause` may be NULL. */
static bool blame(survey *self, const dnn_node *node, const char *cause, dnn_error *error)
{
    self->is_at_fault[node->index] = true;
    const char *fault =
        cause ? dnn_heap_printf(&self->heap, error, "%.100s [%.150s]", node->kind, cause)
              : dnn_heap_printf(&self->heap, error, "%.100s%s", node->kind,
                                node->op ? " on computed values" : "");
    if (!fault || dnn_map_get(&self->faults, fault))
        return fault != NULL;
    self->culprits[self->culprit_count++] =
        (culprit){.fault = fault, .layer = node->name, .kind = node->kind};
    return dnn_map_put(&self->faults, &self->heap, fault, self, error);
}

static standing standing_of_inputs(const survey *self, const dnn_node *node)
{
    standing all = {0};
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            all.is_computed |= self->standings[node->inputs[i]->index].is_computed;
            all.is_blocked |= self->standings[node->inputs[i]->index].is_blocked;
        }
    }
    return all;
}

static void pass_on(survey *self, const dnn_node *node)
{
    standing result = standing_of_inputs(self, node);
    result.is_blocked |= self->is_at_fault[node->index] || node->op == &dnn_step_operator;
    if (!node->op || node->op->reads_shape_only)
        result.is_computed = !node->op;
    for (int i = 0; i < node->output_count; i++)
        self->standings[node->outputs[i]->index] = result;
}

static bool visit(survey *self, const dnn_node *node, dnn_error *error)
{
    standing given = standing_of_inputs(self, node);
    dnn_error cause = {0};
    bool ok = true;
    if (node->op ? node->op->needs_constants && given.is_computed
                 : !given.is_blocked || !dnn_node_is(node, UNREACHED)) {
        self->lacks_operator = true;
        ok = blame(self, node, NULL, error);
    } else if (node->op && !dnn_node_is_control(node) && !dnn_node_check_signature(node, &cause)) {
        ok = blame(self, node, cause.message, error);
    }
    pass_on(self, node);
    return ok;
}

static bool can_end_at(const survey *self, const dnn_value *value)
{
    standing own = self->standings[value->index];
    return own.is_computed && !own.is_blocked && value->index < self->trial.named_values &&
           !value->is_state;
}

/* A cut keeps the state that it reads, so that is blocked if its next value is. */
static void spread_faults(survey *self)
{
    const dnn_graph *graph = self->graph;
    for (bool has_spread = true; has_spread;) {
        for (int i = 0; i < graph->node_count; i++)
            pass_on(self, graph->nodes[i]);
        has_spread = false;
        for (int i = 0; i < graph->state_count; i++) {
            standing *before = &self->standings[graph->inputs[dnn_given_count(graph) + i]->index];
            standing after = self->standings[graph->outputs[dnn_result_count(graph) + i]->index];
            has_spread |= after.is_blocked && !before->is_blocked;
            before->is_blocked |= after.is_blocked;
        }
    }
}

/* The ends of all that the first `count` nodes can compute. */
static void find_ends(survey *self, int count)
{
    const dnn_graph *graph = self->graph;
    spread_faults(self);
    for (int i = count - 1; i >= 0; i--) {
        const dnn_node *node = graph->nodes[i];
        bool covers = false;
        for (int j = 0; j < node->output_count; j++) {
            standing own = self->standings[node->outputs[j]->index];
            covers |= can_end_at(self, node->outputs[j]) || (own.is_covered && own.is_computed);
        }
        for (int j = 0; covers && j < node->input_count; j++) {
            if (node->inputs[j])
                self->standings[node->inputs[j]->index].is_covered = true;
        }
    }
    self->end_count = 0;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < graph->nodes[i]->output_count; j++) {
            dnn_value *value = graph->nodes[i]->outputs[j];
            bool is_end = value->reader_count > 0 && !self->standings[value->index].is_covered;
            if (can_end_at(self, value) && (is_end || value->is_output))
                self->ends[self->end_count++] = value;
        }
    }
}

/* An open batch size becomes 1. Returns whether all shapes are fixed then. */
static bool fix_batch(const dnn_graph *graph)
{
    bool is_fixed = true;
    for (int i = 0; i < graph->input_count; i++) {
        dnn_shape *shape = &graph->inputs[i]->shape;
        if (shape->rank > 0 && shape->dims[0] == DNN_OPEN)
            shape->dims[0] = 1;
        is_fixed = is_fixed && !dnn_shape_is_open(shape);
    }
    return is_fixed;
}

/* Cuts a copy of the graph at the ends. With open shapes, only inference can be tried. */
static bool try_cut(survey *self, dnn_error *error)
{
    if (self->end_count == 0)
        return true;
    self->tried_nodes += self->graph->node_count;
    dnn_graph copy;
    bool ok = dnn_graph_copy(self->graph, &copy, error);
    dnn_value **ends =
        ok ? dnn_heap_alloc(&copy.heap, self->end_count, sizeof(dnn_value *), error) : NULL;
    for (int i = 0; ends && i < self->end_count; i++)
        ends[i] = dnn_map_get(&copy.values, self->ends[i]->name);
    int count = self->end_count;
    ok = ends && dnn_keep_state(&copy, NULL, 0, &ends, &count, error) &&
         dnn_graph_cut(&copy, NULL, 0, ends, count, error);
    for (int i = 0; ok && i < copy.input_count; i++) {
        if (copy.inputs[i]->shape.rank == DNN_UNKNOWN_RANK)
            ok = dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE, "an input has no shape");
    }
    bool is_fixed = ok && fix_batch(&copy);
    if (ok && !dnn_graph_infer(&copy, error)) {
        ok = false;
        error->code = is_fixed ? error->code : DNN_ERROR_OPEN_SHAPE;
    }
    ok = ok &&
         (!is_fixed || (dnn_expand_composites(&copy, error) && self->trial.can_run(&copy, error)));
    dnn_graph_release(&copy);
    return ok;
}

static const char *without_layer(const char *message, const dnn_node *node)
{
    dnn_error prefix = {0};
    dnn_node_failed(node, &prefix);
    size_t length = strlen(prefix.message);
    return strncmp(message, prefix.message, length) == 0 ? message + length : message;
}

/* Leaves the ends of a cut that works, or none. A layer that spoils a cut is found by bisection,
 * and is blamed too. */
static bool find_cut(survey *self, dnn_error *error)
{
    int count = self->graph->node_count;
    int works = 0;
    while (self->tried_nodes < TRIAL_NODES) {
        dnn_error cause = {0};
        find_ends(self, count);
        if (try_cut(self, &cause))
            return true;
        int fails = count;
        while (fails - works > 1 && self->tried_nodes < TRIAL_NODES) {
            dnn_error other = {0};
            int middle = works + (fails - works) / 2;
            find_ends(self, middle);
            if (try_cut(self, &other)) {
                works = middle;
            } else {
                fails = middle;
                cause = other;
            }
        }
        if (cause.code == DNN_ERROR_OUT_OF_MEMORY)
            return dnn_fail_like(error, &cause);
        if (fails - works != 1 || cause.code == DNN_ERROR_OPEN_SHAPE)
            break;
        const dnn_node *node = self->graph->nodes[works];
        if (self->is_at_fault[works])
            break;
        if (!blame(self, node, without_layer(cause.message, node), error))
            return false;
    }
    find_ends(self, works);
    return true;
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

static listing list_faults(const survey *self, bool with_layers)
{
    listing faults = {.room = KINDS_BYTES};
    for (int i = 0; i < self->culprit_count; i++) {
        char entry[KINDS_BYTES];
        int length = snprintf(entry, sizeof entry, "%s%s", i ? ", " : "", self->culprits[i].fault);
        if (with_layers)
            snprintf(entry + length, sizeof entry - length, " (layer '%.200s')",
                     self->culprits[i].layer);
        list(&faults, entry);
    }
    return faults;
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

/* The ends; or, if they are too many to list, the last that fit. */
static listing list_cut(const survey *self)
{
    for (int first = 0;; first += (self->end_count - first + 1) / 2) {
        listing cut = {.room = CUT_BYTES};
        for (int i = first; i < self->end_count; i++)
            list_option(&cut, self->ends[i]->name);
        if (cut.left_out == 0)
            return cut;
    }
}

static bool report(survey *self, dnn_error *error)
{
    listing faults = list_faults(self, true);
    if (faults.left_out > 0)
        faults = list_faults(self, false);
    char rest[32] = "";
    if (faults.left_out > 0)
        snprintf(rest, sizeof rest, " and %d more", faults.left_out);
    listing cut = list_cut(self);
    const char *advice =
        cut.length ? "the part before them works with" : "`from` can start the model after them";
    return dnn_fail_as(error, DNN_ERROR_UNSUPPORTED, "unsupported operators: %s%s; %s%s",
                       faults.text, rest, advice, cut.text);
}

static bool hand_over_kinds(const survey *self, dnn_faults *faults, dnn_error *error)
{
    dnn_map listed = {0};
    faults->kinds = dnn_heap_alloc(faults->heap, self->culprit_count, sizeof(char *), error);
    for (int i = 0; faults->kinds && i < self->culprit_count; i++) {
        if (dnn_map_get(&listed, self->culprits[i].kind))
            continue;
        char *kind = dnn_heap_printf(faults->heap, error, "%s", self->culprits[i].kind);
        if (!kind || !dnn_map_put(&listed, faults->heap, kind, kind, error))
            return false;
        faults->kinds[faults->count++] = kind;
    }
    return faults->kinds != NULL;
}

bool dnn_check_support(const dnn_graph *graph, dnn_cut_trial trial, dnn_error *error)
{
    survey self = {.graph = graph, .trial = trial};
    self.standings = dnn_heap_alloc(&self.heap, graph->value_count, sizeof(standing), error);
    self.ends = dnn_heap_alloc(&self.heap, graph->value_count, sizeof(dnn_value *), error);
    self.is_at_fault = dnn_heap_alloc(&self.heap, graph->node_count, sizeof(bool), error);
    self.culprits = dnn_heap_alloc(&self.heap, graph->node_count, sizeof(culprit), error);
    bool ok = self.standings && self.ends && self.is_at_fault && self.culprits;
    for (int i = 0; ok && i < graph->input_count; i++)
        self.standings[graph->inputs[i]->index].is_computed = true;
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = visit(&self, graph->nodes[i], error);
    /* Inference has its own message for a lone attribute. */
    bool refuses = self.lacks_operator || self.culprit_count > 1;
    ok = ok && (!(refuses || trial.faults) || find_cut(&self, error)) &&
         (!trial.faults || hand_over_kinds(&self, trial.faults, error)) &&
         (!refuses || report(&self, error));
    dnn_heap_release(&self.heap);
    return ok;
}
