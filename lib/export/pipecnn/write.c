/* weights.dat, image.dat, golden.dat and layer_config.h. */
#include <ctype.h>
#include <math.h>

#include "export/export.h"
#include "export/pipecnn/pipecnn.h"
#include "io/folder.h"
#include "program/fixed.h"

enum { DATA_BUFFER = 0, OUTPUT_BUFFER = 1, POOL_BUFFER = 4 };

/* CONV_GP_SIZE_X: the design reads its input for so many outputs at a time. */
enum { GROUP_WIDTH = 7 };

static void write_remark(FILE *out, const dnn_pipecnn_layer *layer)
{
    fputs(" /* ", out);
    for (const char *at = layer->name; *at; at++)
        fputc(isalnum((unsigned char)*at) || *at == '.' || *at == '/' ? *at : '_', out);
    fprintf(out, ": frac_w %d, frac_din %d, frac_dout %d */\n", layer->frac_w, layer->frac_din,
            layer->frac_dout);
}

static void write_row(FILE *out, const int *numbers, int count, const dnn_pipecnn_layer *layer)
{
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%d", i ? ", " : "    {", numbers[i]);
    fputs("},", out);
    write_remark(out, layer);
}

static void write_layer_rows(FILE *out, const dnn_pipecnn_network *network)
{
    int source = DATA_BUFFER;
    for (int i = 0; i < network->layer_count; i++) {
        const dnn_pipecnn_layer *layer = &network->layers[i];
        int target = source == OUTPUT_BUFFER ? DATA_BUFFER : OUTPUT_BUFFER;
        bool pools = layer->pool_size != 0;
        const int row[] = {
            layer->is_dense,
            layer->input.width,
            layer->input.height,
            layer->input.channels,
            layer->kernel_width,
            layer->kernel_height,
            layer->input.channels / layer->groups,
            layer->convolved.channels,
            layer->convolved.channels,
            source,
            layer->convolved.width,
            layer->convolved.height,
            layer->convolved.channels,
            layer->stride,
            layer->padding,
            layer->groups == 2,
            layer->has_relu,
            pools,
            layer->output.width,
            layer->output.height,
            layer->output.channels,
            layer->pool_size,
            pools ? 2 : 0,
            0, /* no LRN */
            target,
        };
        write_row(out, row, DNN_COUNT(row), layer);
        source = pools ? POOL_BUFFER : target;
    }
}

static void write_sizes(FILE *out, const dnn_pipecnn_network *network, int multiple)
{
    size_t weight_bytes = 0;
    size_t deepest = 0;
    size_t widest = 0;
    int convolutions = 0;
    for (int i = 0; i < network->layer_count; i++) {
        const dnn_pipecnn_layer *layer = &network->layers[i];
        size_t inputs = dnn_round_up(layer->input.channels / layer->groups, multiple);
        int more_columns = layer->convolved.width > 1 ? (GROUP_WIDTH - 1) * layer->stride : 0;
        weight_bytes += layer->convolved.channels * (dnn_pipecnn_depth(layer) + 1);
        deepest = dnn_max_size(deepest, inputs * dnn_pipecnn_taps(layer));
        widest = dnn_max_size(widest,
                              inputs * layer->kernel_height * (layer->kernel_width + more_columns));
        convolutions = layer->is_dense ? convolutions : i + 1;
    }
    fprintf(out,
            "/* For PipeCNN, from dnn-emit; see dnn-pipecnn(7). VEC_SIZE and LANE_NUM must divide "
            "%d.\n * WEIGHT_BUF_SIZE must be at least %zu/VEC_SIZE, and WIN_BUF_SIZE %zu/VEC_SIZE. "
            "*/\n\n",
            multiple, deepest, widest);
    fprintf(out, "#define NUM_CONFIG_ITEM 25\n#define LAYER_NUM %d\n#define CONV_NUM %d\n",
            network->layer_count, convolutions);
    fprintf(out, "#define IMAGE_FILE_SIZE %zu\n#define WEIGHTS_FILE_SIZE %zu\n\n",
            dnn_pipecnn_size(network->layers[0].input), weight_bytes);
}

static void write_config(FILE *out, const dnn_pipecnn_network *network, int multiple)
{
    const dnn_pipecnn_map *input = &network->layers[0].input;
    const dnn_pipecnn_map *output = &network->layers[network->layer_count - 1].output;
    write_sizes(out, network, multiple);
    fputs("unsigned layer_config[][NUM_CONFIG_ITEM] = {\n", out);
    write_layer_rows(out, network);
    fputs(
        "};\n\n/* Only two shifts reach the datapath, so a row starts with its bias's format. */\n"
        "signed char precision_config[][3] = {\n",
        out);
    for (int i = 0; i < network->layer_count; i++) {
        const dnn_pipecnn_layer *layer = &network->layers[i];
        const int row[] = {layer->frac_bias, layer->frac_w + layer->frac_din - layer->frac_bias,
                           layer->frac_dout};
        write_row(out, row, DNN_COUNT(row), layer);
    }
    fprintf(out, "};\n\nunsigned input_config[4] = {%d, %d, %d, 1};\n", input->width, input->height,
            input->channels);
    fprintf(out, "unsigned output_config[3] = {%d, %d, %d};\n", output->width, output->height,
            output->channels);
}

static bool write_files(const dnn_pipecnn_network *network, int multiple, const int8_t *image,
                        const int8_t *golden, const char *path, dnn_error *error)
{
    dnn_folder folder = {path};
    FILE *weights = dnn_folder_add(&folder, error, "weights.dat");
    FILE *input = weights ? dnn_folder_add(&folder, error, "image.dat") : NULL;
    FILE *output = input ? dnn_folder_add(&folder, error, "golden.dat") : NULL;
    FILE *config = output ? dnn_folder_add(&folder, error, "layer_config.h") : NULL;
    if (config) {
        for (int i = 0; i < network->layer_count; i++) {
            const dnn_pipecnn_layer *layer = &network->layers[i];
            fwrite(layer->filters, dnn_pipecnn_depth(layer), layer->convolved.channels, weights);
            fwrite(layer->bias, 1, layer->convolved.channels, weights);
        }
        fwrite(image, 1, dnn_pipecnn_size(network->layers[0].input), input);
        fwrite(golden, 1, dnn_pipecnn_size(network->layers[network->layer_count - 1].output),
               output);
        write_config(config, network, multiple);
    }
    return dnn_folder_close(&folder, config != NULL, error);
}

static int8_t *make_image(const dnn_pipecnn_network *network, const float *sample, dnn_heap *heap,
                          dnn_error *error)
{
    const dnn_pipecnn_layer *first = &network->layers[0];
    dnn_quant_params format = {ldexpf(1, -first->frac_din), 0};
    size_t count = dnn_pipecnn_size(first->input);
    int8_t *image = dnn_heap_alloc(heap, count, 1, error);
    for (size_t i = 0; image && i < count; i++)
        image[i] = (int8_t)(sample ? dnn_quantize_value(sample[network->input_order[i]], format,
                                                        DNN_INT8, DNN_ROUND_UP)
                                   : (int32_t)(dnn_scramble(i) % 256) - 128);
    return image;
}

/* The design's reader since December 2020 sends too much for these. */
static void note_surplus_reads(const dnn_pipecnn_layer *layer, const dnn_error *error)
{
    int rest = layer->convolved.width % GROUP_WIDTH;
    bool is_affected =
        layer->kernel_width == 1 || (layer->kernel_width == 3 && layer->stride == 1 && rest <= 2);
    if (is_affected && rest != 0 && layer->convolved.width > 1)
        dnn_note(
            error,
            "layer '%s': PipeCNN's reader since December 2020 may mishandle a width of %d with "
            "this kernel; see dnn-pipecnn(7)",
            layer->name, layer->convolved.width);
}

static bool emit(dnn_pipecnn_network *network, const float *sample, int multiple,
                 const char *folder, dnn_heap *heap, dnn_error *error)
{
    int8_t *image = make_image(network, sample, heap, error);
    if (!image || !dnn_pipecnn_lay_out(network, multiple, &image, heap, error))
        return false;
    const int8_t *golden = image;
    for (int i = 0; golden && i < network->layer_count; i++)
        golden = dnn_pipecnn_run(&network->layers[i], golden, heap, error);
    if (!golden || !write_files(network, multiple, image, golden, folder, error))
        return false;
    for (int i = 0; i < network->layer_count; i++)
        note_surplus_reads(&network->layers[i], error);
    return true;
}

bool dnn_export_pipecnn(const dnn_graph *graph, const dnn_pipecnn_options *options,
                        const char *folder, dnn_error *error)
{
    dnn_heap heap = {0};
    dnn_pipecnn_network network;
    const float *sample = NULL;
    bool ok = dnn_pipecnn_check(graph, error) && dnn_pipecnn_read(graph, &heap, &network, error);
    if (dnn_export_locate(graph, ok, error) && options->inputs) {
        const dnn_data **samples = dnn_export_sample(graph, options->inputs, &heap, error);
        sample = samples ? dnn_data_load(samples[0], DNN_FLOAT32, &heap, error) : NULL;
        ok = sample != NULL;
    }
    int multiple = options->channel_multiple > 0 ? options->channel_multiple : 16;
    ok = ok && emit(&network, sample, multiple, folder, &heap, error);
    if (ok && !sample)
        dnn_note(error, "no input was given, so image.dat holds noise");
    dnn_heap_release(&heap);
    return ok;
}
