/* layer_config.h, and notes on the settings that it asks for. */
#include <ctype.h>

#include "export/pipecnn/pipecnn.h"

/* A macro of the design that must be large enough. */
typedef struct limit {
    const char *macro;
    size_t need, shipped;
    const char *unit;
    bool is_in_host; /* defined after the header is included, which so cannot check it */
} limit;

typedef struct limit_list {
    limit items[8];
} limit_list;

static limit_list limits_of(const dnn_pipecnn_network *network, const dnn_pipecnn_needs *needs)
{
    const dnn_pipecnn_shipped *shipped = &network->variant->shipped;
    return (limit_list){{
        {"WEIGHT_BUF_SIZE", needs->filter_bytes, shipped->local_bytes, "/VEC_SIZE", false},
        {"WIN_BUF_SIZE", needs->window_bytes, shipped->local_bytes, "/VEC_SIZE", false},
        {"VEC_SIZE", needs->vec_size, shipped->vec_size, "", false},
        {"LANE_NUM", needs->lanes, shipped->vec_size, "", false},
        {"MAX_LAYER_NUM", (size_t)network->layer_count, shipped->layers, "", true},
        {"IN_BUF_SIZE", needs->data_bytes, shipped->map_bytes, "", true},
        {"OUT_BUF_SIZE", needs->output_bytes, shipped->map_bytes, "", true},
        {"POOL_BUF_SIZE", needs->pool_bytes, shipped->map_bytes, "", true},
    }};
}

static void write_demands(FILE *out, const dnn_pipecnn_network *network,
                          const dnn_pipecnn_needs *needs)
{
    limit_list limits = limits_of(network, needs);
    fprintf(out, "/* For PipeCNN %s, from dnn-emit; see dnn-pipecnn(7).\n", network->variant->name);
    fprintf(out, " * VEC_SIZE and LANE_NUM must divide %d.\n", network->multiple);
    fprintf(out, " * CONV_GP_SIZE_X must be %d", needs->run_width);
    for (int width = needs->run_width - 1; width > 0; width--) {
        if (!dnn_pipecnn_misread(network, width))
            fprintf(out, " or %d", width);
    }
    fputs(".\n", out);
    for (const limit *item = limits.items; item < limits.items + DNN_COUNT(limits.items); item++) {
        if (item->need <= 1)
            continue;
        fprintf(out, " * %s must be at least %zu%s", item->macro, item->need, item->unit);
        if (item->need > item->shipped)
            fprintf(out, ": raise it from %zu%s", item->shipped, item->unit);
        fputs(".\n", out);
    }
    fputs(" */\n\n", out);
}

/* The host includes hw_param.cl first, so wrong settings there stop its build. */
static void write_checks(FILE *out, const dnn_pipecnn_network *network,
                         const dnn_pipecnn_needs *needs)
{
    limit_list limits = limits_of(network, needs);
    fputs("#ifdef RESNET\n#error \"build without RESNET\"\n#endif\n#ifdef CONV_GP_SIZE_X\n", out);
    fprintf(out, "#if CONV_GP_SIZE_X != %d", needs->run_width);
    for (int width = needs->run_width - 1; width > 0; width--) {
        if (!dnn_pipecnn_misread(network, width))
            fprintf(out, " && CONV_GP_SIZE_X != %d", width);
    }
    fprintf(out, "\n#error \"set CONV_GP_SIZE_X to %d\"\n#endif\n", needs->run_width);
    fprintf(out, "#if %d %% VEC_SIZE != 0 || %d %% LANE_NUM != 0\n", network->multiple,
            network->multiple);
    fprintf(out, "#error \"VEC_SIZE and LANE_NUM must divide %d\"\n#endif\n", network->multiple);
    for (const limit *item = limits.items; item < limits.items + DNN_COUNT(limits.items); item++) {
        if (item->need <= 1 || item->is_in_host)
            continue;
        fprintf(out, "#if %s < %zu%s\n", item->macro, item->need, item->unit);
        fprintf(out, "#error \"raise %s to %zu%s\"\n#endif\n", item->macro, item->need, item->unit);
    }
    fputs("#endif\n\n", out);
}

static void write_row(FILE *out, const int *numbers, int count, const dnn_pipecnn_layer *layer)
{
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%d", i ? ", " : "    {", numbers[i]);
    fputs("}, /* ", out);
    for (const char *at = layer->name; *at; at++)
        fputc(isalnum((unsigned char)*at) || *at == '.' || *at == '/' ? *at : '_', out);
    fprintf(out, ": frac_w %d, frac_din %d, frac_dout %d */\n", layer->frac_w, layer->frac_din,
            layer->frac_dout);
}

static void write_layer_row(FILE *out, const dnn_pipecnn_layer *layer)
{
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
        layer->source,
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
        layer->target,
    };
    write_row(out, row, DNN_COUNT(row), layer);
}

static void write_sizes(FILE *out, const dnn_pipecnn_network *network,
                        const dnn_pipecnn_needs *needs)
{
    int convolutions = network->layer_count;
    while (convolutions > 0 && network->layers[convolutions - 1].is_dense)
        convolutions--;
    fprintf(out, "#define NUM_CONFIG_ITEM 25\n#define LAYER_NUM %d\n#define CONV_NUM %d\n",
            network->layer_count, convolutions);
    fprintf(out, "#define IMAGE_FILE_SIZE %zu\n#define WEIGHTS_FILE_SIZE %zu\n\n",
            dnn_pipecnn_size(network->layers[0].input), needs->weights_file_bytes);
}

void dnn_pipecnn_write_config(FILE *out, const dnn_pipecnn_network *network,
                              const dnn_pipecnn_needs *needs)
{
    const dnn_pipecnn_map *input = &network->layers[0].input;
    const dnn_pipecnn_map *output = &network->layers[network->layer_count - 1].output;
    write_demands(out, network, needs);
    write_checks(out, network, needs);
    write_sizes(out, network, needs);
    fputs("unsigned layer_config[][NUM_CONFIG_ITEM] = {\n", out);
    for (int i = 0; i < network->layer_count; i++)
        write_layer_row(out, &network->layers[i]);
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

void dnn_pipecnn_note_settings(const dnn_pipecnn_network *network, const dnn_pipecnn_needs *needs,
                               const dnn_error *error)
{
    const dnn_pipecnn_layer *misread = dnn_pipecnn_misread(network, DNN_PIPECNN_RUN_WIDTH);
    if (misread)
        dnn_note(error,
                 "set CONV_GP_SIZE_X to %d in hw_param.cl: at %d, the reader of %s mishandles "
                 "layer '%s', which is %d wide",
                 needs->run_width, DNN_PIPECNN_RUN_WIDTH, network->variant->name, misread->name,
                 misread->convolved.width);
    if (network->multiple % network->variant->shipped.vec_size != 0)
        dnn_note(error, "VEC_SIZE and LANE_NUM in hw_param.cl must divide %d", network->multiple);
    limit_list limits = limits_of(network, needs);
    for (const limit *item = limits.items; item < limits.items + DNN_COUNT(limits.items); item++) {
        if (item->need > item->shipped)
            dnn_note(error, "raise %s to %zu%s in %s", item->macro, item->need, item->unit,
                     item->is_in_host ? "main.cpp" : "hw_param.cl");
    }
}
