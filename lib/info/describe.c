/* Gathering what can be known of a model, as far as it can be read, settled and lowered. */
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "base/text.h"
#include "fold/fold.h"
#include "graph/metadata.h"
#include "graph/operator.h"
#include "graph/state.h"
#include "info/info.h"
#include "lower/lower.h"
#include "plan/lifetime.h"

/* The keys of the metadata that have fields of their own, or are too long to show. */
static const char SHOWN_ELSEWHERE[] =
    DNN_KEY_LABELS " " DNN_KEY_PLAN " " DNN_KEY_STATE " " DNN_KEY_VERSION " dnn.preprocess";

/* Whether the fault lies with the model, and not with the options, the file's bytes or the machine.
 */
static bool is_refusal(const dnn_outline *outline, const dnn_error *cause)
{
    switch (cause->code) {
    case DNN_ERROR_OPTIONS:
    case DNN_ERROR_UNNAMED_SHAPE:
    case DNN_ERROR_NOT_AN_INPUT:
    case DNN_ERROR_OUT_OF_MEMORY:
        return false;
    default:
        break;
    }
    if (outline->stage != DNN_STAGE_READING)
        return outline->stage == DNN_STAGE_SETTLING;
    return outline->tallies && !strstr(cause->message, "truncated") &&
           !strstr(cause->message, "damaged");
}

static int compare_tallies(const void *left, const void *right)
{
    const dnn_kind_tally *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : strcmp(a->name, b->name);
}

/* The commonest first. */
static json_t *count_operators(const dnn_outline *outline, dnn_error *error)
{
    dnn_kind_tally *sorted = dnn_alloc(outline->tallies_by_kind.count, sizeof *sorted, error);
    if (!sorted)
        return NULL;
    size_t count = 0;
    for (const dnn_kind_tally *tally = outline->tallies; tally; tally = tally->next)
        sorted[count++] = *tally;
    qsort(sorted, count, sizeof *sorted, compare_tallies);
    dnn_report_row counts = {.json = json_object()};
    for (size_t i = 0; i < count; i++)
        dnn_row_count(&counts, dnn_text_is_utf8(sorted[i].name) ? sorted[i].name : "?",
                      sorted[i].count);
    free(sorted);
    return dnn_row_finish(&counts);
}

/* The elements of the stored constants, but for shapes, indices, scales and zero points. */
static json_t *count_parameters(const dnn_graph *graph, dnn_error *error)
{
    bool *is_counted = dnn_alloc(graph->value_count, sizeof *is_counted, error);
    if (!is_counted)
        return NULL;
    json_int_t count = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        bool converts =
            dnn_has_role(node, DNN_ROLE_QUANTIZE) || dnn_has_role(node, DNN_ROLE_DEQUANTIZE);
        for (int j = 0; j < node->input_count && (j == 0 || !converts); j++) {
            const dnn_value *value = node->inputs[j];
            if (!value || !value->constant || value->producer || value->type == DNN_INT64 ||
                is_counted[value->index])
                continue;
            is_counted[value->index] = true;
            count += (json_int_t)value->constant->count;
        }
    }
    free(is_counted);
    return json_integer(count);
}

static json_t *list_unsupported(const dnn_faults *faults)
{
    json_t *list = json_array();
    for (int i = 0; i < faults->count; i++)
        list = dnn_json_append(list, dnn_json_text(faults->kinds[i]));
    return list;
}

static json_t *list_labels(const dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    const char *stored = dnn_graph_property(graph, DNN_KEY_LABELS);
    char *rest = dnn_heap_printf(heap, error, "%s", stored ? stored : "");
    json_t *list = rest ? json_array() : NULL;
    for (const char *label; list && stored && (label = dnn_text_next(&rest, '\n'));)
        list = dnn_json_append(list, dnn_json_text(label));
    return list;
}

/* Stores it first, as it may only follow from other metadata. */
static json_t *describe_preprocessing(dnn_graph *graph, dnn_error *error)
{
    dnn_preprocess preprocess;
    bool is_known;
    if (!dnn_metadata_preprocess(graph, &preprocess, &is_known, error) ||
        (is_known && !dnn_metadata_set_preprocess(graph, &preprocess, error)))
        return NULL;
    return is_known ? dnn_metadata_load(graph, "dnn.preprocess", error) : json_null();
}

static bool put_metadata(dnn_report_row *info, dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    json_t *preprocessing = describe_preprocessing(graph, error);
    if (!preprocessing)
        return dnn_graph_locate(graph, false, error);
    dnn_row_put(info, "preprocessing", preprocessing);
    dnn_row_put(info, "labels", list_labels(graph, heap, error));
    dnn_row_put(info, "has_plan", json_boolean(dnn_graph_property(graph, DNN_KEY_PLAN)));
    dnn_report_row rest = {.json = json_object()};
    for (int i = 0; i < graph->property_count; i++) {
        const dnn_property *property = &graph->properties[i];
        if (dnn_text_is_utf8(property->key) && !dnn_text_lists(SHOWN_ELSEWHERE, property->key))
            dnn_row_text(&rest, property->key, property->text);
    }
    dnn_row_put(info, "metadata", dnn_row_finish(&rest));
    return true;
}

/* Folds the graph, and so comes last. */
static void put_costs(dnn_report_row *info, dnn_graph *graph, dnn_error *refusal)
{
    dnn_program program = {0};
    bool runs = !*refusal->message &&
                dnn_graph_locate(graph,
                                 dnn_fold(graph, false, refusal) &&
                                     dnn_lower(graph, (dnn_lower_options){0}, &program, refusal),
                                 refusal);
    dnn_plan_figures figures = {0};
    if (runs)
        dnn_add_program_figures(&program, &figures);
    dnn_row_put(info, "weight_bytes",
                runs ? json_integer((json_int_t)figures.weight_bytes) : json_null());
    dnn_row_put(info, "macs", runs ? json_integer((json_int_t)figures.macs) : json_null());
    bool may_run = refusal->code == DNN_ERROR_OPEN_SHAPE;
    dnn_row_put(info, "runs", may_run ? json_null() : json_boolean(runs));
    dnn_program_release(&program);
}

static json_t *describe(dnn_graph *graph, dnn_outline *outline, dnn_error *refusal,
                        dnn_error *error)
{
    dnn_report_row info = {0};
    dnn_row_text(&info, "format", outline->format->name);
    dnn_row_put(&info, "opset", outline->opset ? json_integer(outline->opset) : json_null());
    dnn_row_text(&info, "producer", outline->producer);
    dnn_describe_ports(&info, graph, outline);
    dnn_row_put(&info, "operators", count_operators(outline, error));
    dnn_row_put(&info, "unsupported", list_unsupported(&outline->unsupported));
    if (!put_metadata(&info, graph, &outline->heap, error)) {
        json_decref(dnn_row_finish(&info));
        return NULL;
    }
    dnn_row_count(&info, "file_bytes", (int64_t)graph->sources[0]->size);
    dnn_row_put(&info, "parameters",
                outline->stage == DNN_STAGE_READING ? json_null() : count_parameters(graph, error));
    put_costs(&info, graph, refusal);
    info.failed |= refusal->code == DNN_ERROR_OUT_OF_MEMORY;
    json_t *json = dnn_row_finish(&info);
    if (!json)
        dnn_error_set_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    return json;
}

json_t *dnn_describe_model(const char *path, const dnn_model_options *options,
                           dnn_run_test *can_run, dnn_error *refusal, dnn_error *error)
{
    dnn_graph graph = {0};
    dnn_outline outline = {0};
    dnn_error cause = {.on_note = error->on_note, .context = error->context};
    bool ok = dnn_import_model(&graph, (dnn_model_origin){.path = path}, options, can_run, &outline,
                               &cause) ||
              is_refusal(&outline, &cause) || dnn_fail_like(error, &cause);
    json_t *json = ok ? describe(&graph, &outline, &cause, error) : NULL;
    dnn_error_set_as(refusal, cause.code, "%s", cause.message);
    dnn_heap_release(&outline.heap);
    dnn_graph_release(&graph);
    return json;
}
