/* The whole export, and its files but for the header. */
#include <math.h>

#include "export/export.h"
#include "export/pipecnn/pipecnn.h"
#include "io/board.h"
#include "io/folder.h"
#include "program/fixed.h"

enum { DEFAULT_MULTIPLE = 16 };

typedef struct exporter {
    const dnn_graph *graph;
    dnn_pipecnn_network network;
    dnn_pipecnn_needs needs;
    int8_t *image;
    const int8_t *golden;
    dnn_heap heap;
    dnn_error *error;
} exporter;

static bool describe_result(exporter *self, const dnn_pipecnn_layer *layer, dnn_board_layer *result)
{
    const dnn_pipecnn_channels *channels = &layer->channels;
    int8_t *padding = dnn_heap_alloc(&self->heap, channels->size - channels->real, 1, self->error);
    for (int i = 0; padding && i < channels->constants; i++)
        padding[i] = (int8_t)dnn_pipecnn_constant(channels, i);
    *result = (dnn_board_layer){
        .name = layer->result && !layer->is_added ? layer->result : layer->name,
        .tensor = layer->result,
        .buffer = layer->result_buffer,
        .parts = channels->parts,
        .channels = channels->real,
        .height = layer->output.height,
        .width = layer->output.width,
        .padding = padding,
        .padding_count = channels->size - channels->real,
        .frac_bits = layer->frac_dout,
    };
    return padding != NULL;
}

static bool write_index(exporter *self, FILE *out)
{
    const dnn_pipecnn_network *network = &self->network;
    dnn_board_index index = {
        .layers =
            dnn_heap_alloc(&self->heap, network->layer_count, sizeof *index.layers, self->error),
        .count = network->layer_count,
        .output = self->graph->outputs[0]->name,
        .output_order = network->output_order,
    };
    bool ok = index.layers != NULL;
    for (int i = 0; ok && i < index.count; i++)
        ok = describe_result(self, &network->layers[i], &index.layers[i]);
    return ok && dnn_board_write_index(&index, out, self->error);
}

static bool write_files(exporter *self, const char *path)
{
    const dnn_pipecnn_network *network = &self->network;
    dnn_folder folder = {.path = path};
    FILE *weights = dnn_folder_add(&folder, self->error, "weights.dat");
    FILE *image = weights ? dnn_folder_add(&folder, self->error, "image.dat") : NULL;
    FILE *golden = image ? dnn_folder_add(&folder, self->error, "golden.dat") : NULL;
    FILE *config = golden ? dnn_folder_add(&folder, self->error, "layer_config.h") : NULL;
    FILE *index = config ? dnn_folder_add(&folder, self->error, DNN_BOARD_INDEX) : NULL;
    if (index) {
        for (int i = 0; i < network->layer_count; i++) {
            const dnn_pipecnn_layer *layer = &network->layers[i];
            fwrite(layer->filters, dnn_pipecnn_depth(layer), layer->convolved.channels, weights);
            fwrite(layer->bias, 1, layer->convolved.channels, weights);
        }
        const dnn_pipecnn_layer *last = &network->layers[network->layer_count - 1];
        fwrite(self->image, 1, dnn_pipecnn_size(network->layers[0].input), image);
        fwrite(self->golden, 1, dnn_pipecnn_size(last->output), golden);
        dnn_pipecnn_write_config(config, network, &self->needs);
    }
    return dnn_folder_close(&folder, index && write_index(self, index), self->error);
}

/* Without inputs, of noise. */
static bool make_image(exporter *self, dnn_inputs *inputs)
{
    const dnn_pipecnn_layer *first = &self->network.layers[0];
    const float *sample = NULL;
    if (inputs) {
        const dnn_data **data = dnn_export_sample(self->graph, inputs, &self->heap, self->error);
        sample = data ? dnn_data_load(data[0], DNN_FLOAT32, &self->heap, self->error) : NULL;
        if (!sample)
            return false;
    }
    dnn_quant_params format = {.scale = ldexpf(1, -first->frac_din)};
    size_t count = dnn_pipecnn_size(first->input);
    self->image = dnn_heap_alloc(&self->heap, count, 1, self->error);
    for (size_t i = 0; self->image && i < count; i++) {
        size_t place = (size_t)self->network.input_order[i];
        self->image[i] =
            (int8_t)(sample ? dnn_quantize_value(sample[place], format, DNN_INT8, DNN_ROUND_UP)
                            : (int32_t)(dnn_scramble(i) % 256) - 128);
    }
    return self->image != NULL;
}

static bool run_image(exporter *self)
{
    self->golden = self->image;
    for (int i = 0; self->golden && i < self->network.layer_count; i++)
        self->golden =
            dnn_pipecnn_run(&self->network.layers[i], self->golden, &self->heap, self->error);
    return self->golden != NULL;
}

static bool read_and_fit(const dnn_graph *graph, dnn_heap *heap, dnn_pipecnn_network *network,
                         dnn_error *error)
{
    return dnn_pipecnn_check(graph, network->variant, error) &&
           dnn_pipecnn_read(graph, heap, network, error) && dnn_pipecnn_fit(network, heap, error);
}

/* Adds to a refusal the name of another version that takes the graph, if there is one. */
static void suggest_design(const dnn_graph *graph, const dnn_pipecnn_variant *refusing,
                           dnn_error *error)
{
    for (int design = 0; dnn_pipecnn_variant_of((dnn_pipecnn_design)design); design++) {
        dnn_pipecnn_network network = {.variant =
                                           dnn_pipecnn_variant_of((dnn_pipecnn_design)design)};
        dnn_heap heap = {0};
        dnn_error ignored = {0};
        bool fits = network.variant != refusing && read_and_fit(graph, &heap, &network, &ignored);
        dnn_heap_release(&heap);
        if (fits) {
            dnn_error refusal = *error;
            dnn_error_set(error, "%s; `design` %s takes the model", refusal.message,
                          network.variant->name);
            return;
        }
    }
}

bool dnn_export_pipecnn(const dnn_graph *graph, const dnn_pipecnn_options *options,
                        const char *folder, dnn_error *error)
{
    exporter self = {.graph = graph, .error = error};
    dnn_pipecnn_network *network = &self.network;
    network->variant = dnn_pipecnn_variant_of(options->design);
    network->multiple =
        options->channel_multiple > 0 ? options->channel_multiple : DEFAULT_MULTIPLE;
    if (!network->variant)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "no such `design`");
    bool ok = read_and_fit(graph, &self.heap, network, error);
    if (!ok)
        suggest_design(graph, network->variant, error);
    ok = dnn_export_locate(graph, ok, error) && make_image(&self, options->inputs) &&
         dnn_pipecnn_lay_out(network, &self.image, &self.heap, error) &&
         dnn_export_locate(graph, dnn_pipecnn_measure(network, &self.needs, error), error) &&
         run_image(&self) && write_files(&self, folder);
    if (ok)
        dnn_pipecnn_note_settings(network, &self.needs, error);
    if (ok && !options->inputs)
        dnn_note(error, "no input was given, so image.dat holds noise");
    dnn_heap_release(&self.heap);
    return ok;
}
