/* The whole export: each array's file, and its entry in the manifest. */
#include "base/json.h"
#include "export/export.h"
#include "export/rtl/rtl.h"
#include "graph/metadata.h"
#include "io/dump.h"
#include "io/folder.h"
#include "report/table.h"

enum { MANIFEST_VERSION = 1 };

static const char *const ROUNDINGS[] = {
    [DNN_ROUND_EVEN] = "even", [DNN_ROUND_UP] = "up",       [DNN_ROUND_FLOOR] = "floor",
    [DNN_ROUND_AWAY] = "away", [DNN_ROUND_TWICE] = "twice",
};

/* After a failure, `failed` is set and nothing more is written. A JSON value that is NULL without
 * that means that memory ran out. */
typedef struct exporter {
    const dnn_graph *graph;
    const dnn_rtl_options *options;
    dnn_rtl_network network;
    dnn_rounding rounding;
    dnn_folder folder;
    dnn_heap heap;
    dnn_heap scratch; /* for one layer */
    bool failed;
    dnn_error *error;
} exporter;

/* Integers in the order of their shape, and the type that they have in their file. */
typedef struct array {
    const char *role;
    dnn_shape shape;
    dnn_memory_data elements;
    dnn_type type;
} array;

static bool write_file(exporter *self, const char *name, const dnn_rtl_memory *memory)
{
    FILE *out =
        name && memory->elements ? dnn_folder_add(&self->folder, self->error, "%s", name) : NULL;
    return out && dnn_rtl_write_memory(out, memory, self->options->memory_format, self->error) &&
           dnn_folder_finish_file(&self->folder, self->error);
}

/* The file's name starts with that of `owner`, the tensor that its layer makes. */
static dnn_report_row write_array(exporter *self, const dnn_rtl_tensor *owner, const array *given)
{
    dnn_report_row row = {0};
    if (self->failed)
        return row;
    int rank = given->shape.rank;
    bool moves_channels = rank > 2 && self->options->layout != DNN_LAYOUT_NCHW;
    dnn_order order = moves_channels ? dnn_order_image(rank) : dnn_order_plain();
    dnn_layout layout = dnn_layout_plain(&given->shape);
    layout = dnn_layout_transposed(&layout, order);
    int bits = 8 * (int)dnn_type_size(given->type);
    dnn_rtl_memory memory = {
        .elements = dnn_data_strided(&self->scratch, &given->elements.data, &layout, self->error),
        .element_bits = bits,
        .word_bits = dnn_max(self->options->word_bits, bits),
    };
    const char *stem = dnn_numbered_name(&self->scratch, owner->number, self->network.count,
                                         owner->name, self->error);
    const char *name =
        stem ? dnn_heap_printf(&self->scratch, self->error, "%s.%s.%s", stem, given->role,
                               dnn_rtl_extension(self->options->memory_format))
             : NULL;
    self->failed = !write_file(self, name, &memory);
    if (self->failed)
        return row;
    json_t *axes = json_array();
    for (int i = 0; i < rank; i++)
        axes = dnn_json_append(axes, json_integer(order.axes[i]));
    dnn_row_text(&row, "file", name);
    dnn_row_put(&row, "shape", dnn_json_integers(given->shape.dims, rank));
    dnn_row_put(&row, "order", axes);
    dnn_row_text(&row, "type", dnn_type_name(given->type));
    dnn_row_count(&row, "word_bits", memory.word_bits);
    dnn_row_count(&row, "per_word", memory.word_bits / bits);
    dnn_row_count(&row, "words", (int64_t)dnn_rtl_word_count(&memory));
    return row;
}

static void put_format(dnn_report_row *row, dnn_quant_params format)
{
    dnn_row_number(row, "scale", format.scale);
    dnn_row_count(row, "zero_point", format.zero_point);
}

static json_t *write_tensor(exporter *self, const dnn_rtl_tensor *tensor)
{
    const dnn_shape *shape = &tensor->value->shape;
    array golden = {
        .role = "golden",
        .shape = *shape,
        .elements = dnn_data_borrow(DNN_INT32, (size_t)dnn_shape_count(shape), tensor->golden),
        .type = tensor->type,
    };
    dnn_report_row row = write_array(self, tensor, &golden);
    dnn_row_text(&row, "name", tensor->name);
    put_format(&row, tensor->format);
    return dnn_row_finish(&row);
}

static void put_array(exporter *self, dnn_report_row *row, const dnn_rtl_layer *layer, array given)
{
    dnn_report_row entry = write_array(self, layer->output, &given);
    dnn_row_put(row, given.role, dnn_row_finish(&entry));
}

static array list_of(const char *role, dnn_type type, dnn_type held, const void *items, int count)
{
    return (array){
        .role = role,
        .shape = {.rank = 1, .dims = {count}},
        .elements = dnn_data_borrow(held, (size_t)count, items),
        .type = type,
    };
}

static void put_factors(exporter *self, dnn_report_row *row, const dnn_rtl_layer *layer,
                        const dnn_rtl_filters *filters, bool for_negative)
{
    int count = filters->channels;
    int32_t *multipliers = dnn_heap_alloc(&self->scratch, count, 2 * sizeof(int32_t), self->error);
    if (!multipliers) {
        self->failed = true;
        return;
    }
    int32_t *shifts = multipliers + count;
    for (int c = 0; c < count; c++) {
        const dnn_scaler *scaler = &filters->requant.scalers[c];
        multipliers[c] = (for_negative ? scaler->negative : scaler->positive).multiplier;
        shifts[c] = (for_negative ? scaler->negative : scaler->positive).shift;
    }
    const char *role = for_negative ? "negative_multipliers" : "multipliers";
    put_array(self, row, layer, list_of(role, DNN_INT32, DNN_INT32, multipliers, count));
    role = for_negative ? "negative_shifts" : "shifts";
    put_array(self, row, layer, list_of(role, DNN_UINT8, DNN_INT32, shifts, count));
}

static void put_arrays(exporter *self, dnn_report_row *row, const dnn_rtl_layer *layer,
                       const dnn_rtl_filters *filters)
{
    int count = filters->channels;
    bool has_zero_points = false;
    bool has_wide_biases = false;
    bool leaks = false;
    for (int c = 0; c < count; c++) {
        const dnn_scaler *scaler = &filters->requant.scalers[c];
        has_zero_points |= filters->zero_points[c] != 0;
        has_wide_biases |= filters->biases[c] < INT32_MIN || filters->biases[c] > INT32_MAX;
        leaks |= scaler->negative.multiplier != scaler->positive.multiplier ||
                 scaler->negative.shift != scaler->positive.shift;
    }
    size_t weight_count = (size_t)dnn_shape_count(&filters->shape);
    put_array(self, row, layer,
              (array){
                  .role = "weights",
                  .shape = filters->shape,
                  .elements = dnn_data_borrow(DNN_INT32, weight_count, filters->weights),
                  .type = filters->type,
              });
    if (has_zero_points)
        put_array(
            self, row, layer,
            list_of("weight_zero_points", filters->type, DNN_INT32, filters->zero_points, count));
    dnn_type bias_type = has_wide_biases ? DNN_INT64 : DNN_INT32;
    put_array(self, row, layer, list_of("biases", bias_type, DNN_INT64, filters->biases, count));
    put_factors(self, row, layer, filters, false);
    if (leaks)
        put_factors(self, row, layer, filters, true);
}

static void put_window(dnn_report_row *row, const dnn_rtl_filters *filters)
{
    const dnn_window_axis *y = &filters->window.y;
    const dnn_window_axis *x = &filters->window.x;
    const int64_t pads[] = {y->pad_before, x->pad_before, y->pad_after, x->pad_after};
    dnn_row_count(row, "groups", filters->groups);
    dnn_row_put(row, "strides", dnn_json_integers((const int64_t[]){y->stride, x->stride}, 2));
    dnn_row_put(row, "dilations",
                dnn_json_integers((const int64_t[]){y->dilation, x->dilation}, 2));
    dnn_row_put(row, "pads", dnn_json_integers(pads, DNN_COUNT(pads)));
}

static void put_filters(exporter *self, dnn_report_row *row, const dnn_rtl_layer *layer)
{
    dnn_rtl_filters filters;
    if (!dnn_rtl_read_filters(layer, self->rounding, &self->scratch, &filters, self->error) ||
        !dnn_rtl_check_filters(layer, &filters, &self->scratch, self->error)) {
        self->failed = true;
        dnn_export_locate(self->graph, dnn_node_failed(layer->weighted, self->error), self->error);
        return;
    }
    const char *kind = filters.is_transposed ? "transposed_convolution" : "convolution";
    dnn_row_text(row, "kind", filters.is_dense ? "dense" : kind);
    dnn_row_text(row, "rounding", ROUNDINGS[filters.requant.rounding]);
    dnn_row_count(row, "low", filters.requant.low);
    dnn_row_count(row, "high", filters.requant.high);
    if (!filters.is_dense)
        put_window(row, &filters);
    put_arrays(self, row, layer, &filters);
}

static json_t *write_layer(exporter *self, const dnn_rtl_layer *layer)
{
    json_t *inputs = json_array();
    for (int i = 0; i < layer->input_count; i++) {
        dnn_report_row input = {0};
        dnn_row_count(&input, "tensor", layer->inputs[i].tensor->number);
        put_format(&input, layer->inputs[i].format);
        inputs = dnn_json_append(inputs, dnn_row_finish(&input));
    }
    dnn_report_row row = {0};
    dnn_row_text(&row, "name", layer->node_count ? layer->nodes[0]->name : layer->output->name);
    dnn_row_put(&row, "inputs", inputs);
    dnn_row_count(&row, "output", layer->output->number);
    if (layer->weighted) {
        put_filters(self, &row, layer);
    } else {
        dnn_row_text(&row, "kind", "other");
        dnn_row_text(&row, "rounding", ROUNDINGS[self->rounding]);
        self->failed = !dnn_rtl_describe_nodes(layer, &row, self->error);
    }
    return dnn_row_finish(&row);
}

static json_t *write_arrays(exporter *self)
{
    json_t *tensors = json_array();
    json_t *layers = json_array();
    json_t *inputs = json_array();
    json_t *outputs = json_array();
    for (int i = 0; !self->failed && i < self->network.count; i++) {
        const dnn_rtl_tensor *tensor = self->network.tensors[i];
        if (tensor->maker)
            layers = dnn_json_append(layers, write_layer(self, tensor->maker));
        else
            inputs = dnn_json_append(inputs, json_integer(i));
        if (tensor->is_output)
            outputs = dnn_json_append(outputs, json_integer(i));
        tensors = dnn_json_append(tensors, write_tensor(self, tensor));
        dnn_heap_release(&self->scratch);
    }
    dnn_report_row manifest = {0};
    dnn_row_count(&manifest, "version", MANIFEST_VERSION);
    dnn_row_put(&manifest, "inputs", inputs);
    dnn_row_put(&manifest, "outputs", outputs);
    dnn_row_put(&manifest, "tensors", tensors);
    dnn_row_put(&manifest, "layers", layers);
    return dnn_row_finish(&manifest);
}

static bool write_folder(exporter *self)
{
    json_t *manifest = write_arrays(self);
    FILE *out = self->failed ? NULL : dnn_folder_add(&self->folder, self->error, "manifest.json");
    if (!out)
        json_decref(manifest);
    return out && dnn_json_store(manifest, out, self->error);
}

bool dnn_export_rtl(const dnn_graph *graph, const dnn_rtl_options *options, const char *folder,
                    dnn_error *error)
{
    if (options->word_bits < 0 || options->word_bits > DNN_MAX_WORD_BITS)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`word_bits` must be at most %d",
                           DNN_MAX_WORD_BITS);
    if (!dnn_rtl_extension(options->memory_format) || (unsigned)options->layout > DNN_LAYOUT_NHWC)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "no such `memory_format` or `layout`");
    exporter self = {
        .graph = graph, .options = options, .folder = {.path = folder}, .error = error};
    bool ok = dnn_metadata_rounding(graph, &self.rounding, error) &&
              dnn_rtl_read(graph, &self.heap, &self.network, error);
    ok = dnn_export_locate(graph, ok, error) &&
         dnn_rtl_run(graph, options->inputs, &self.heap, &self.network, error) &&
         write_folder(&self);
    ok = dnn_folder_close(&self.folder, ok, error);
    if (ok && !options->inputs)
        dnn_note(error, "no input was given, so the golden tensors are those of noise");
    dnn_heap_release(&self.heap);
    return ok;
}
