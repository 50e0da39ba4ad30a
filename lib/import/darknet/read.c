#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "graph/metadata.h"
#include "import/darknet/darknet.h"
#include "import/outline.h"

/* The first line that is no comment opens a [net] section. */
static bool probe(const dnn_import *import)
{
    const char *at = import->text;
    if (!at)
        return false;
    for (at += strspn(at, " \t\n"); *at == '#' || *at == ';'; at += strspn(at, " \t\n"))
        at += strcspn(at, "\n");
    return strncmp(at, "[net]", 5) == 0 || strncmp(at, "[network]", 9) == 0;
}

static const dnn_darknet_layer *const LISTS[] = {dnn_darknet_window_layers,
                                                 dnn_darknet_plain_layers, dnn_darknet_head_layers};

static void list_kinds(dnn_kind_list *list)
{
    for (int i = 0; i < DNN_COUNT(LISTS); i++) {
        for (const dnn_darknet_layer *row = LISTS[i]; row->kinds; row++)
            dnn_list_kinds(list, row->kinds);
    }
}

static const dnn_darknet_layer *layer_named(const char *kind)
{
    for (int i = 0; i < DNN_COUNT(LISTS); i++) {
        for (const dnn_darknet_layer *row = LISTS[i]; row->kinds; row++) {
            if (dnn_text_lists(row->kinds, kind))
                return row;
        }
    }
    return NULL;
}

/* `measured` has read the whole cfg without weights. The file's size tells who wrote it. */
static bool read_header(dnn_darknet *net, const dnn_darknet *measured)
{
    enum { SHORT_HEADER = 16, LONG_HEADER = 20 };
    int32_t words[LONG_HEADER / sizeof(int32_t)] = {0};
    uint64_t size = net->weights->size;
    dnn_error *error = net->builder->error;
    if (!dnn_source_read(net->weights, 0, size < LONG_HEADER ? SHORT_HEADER : LONG_HEADER, words,
                         error))
        return dnn_fail_at(error, "%s", net->weights->name);
    /* The count of images seen follows the version, and grew to 8 bytes in 0.2. */
    int64_t major = words[0];
    int64_t minor = words[1];
    bool has_long_count = major * 10 + minor >= 2 && major < 1000 && minor < 1000;
    net->offset = has_long_count ? LONG_HEADER : SHORT_HEADER;
    net->has_transposed_dense = major > 1000 || minor > 1000;
    if (dnn_value_is_unknown(measured->input))
        return true;
    uint64_t biases = measured->lone_norm_channels * sizeof(float);
    net->has_lone_norm_biases = biases > 0 && size == net->offset + measured->offset + biases;
    uint64_t payload = measured->offset + (net->has_lone_norm_biases ? biases : 0);
    /* A 32-bit build keeps the short count. Its fifth word is a weight, too large for a count. */
    if (size == SHORT_HEADER + payload && (uint32_t)words[4] > UINT16_MAX)
        net->offset = SHORT_HEADER;
    net->needed = net->offset + payload;
    return true;
}

static void refuse_size(dnn_darknet *net)
{
    dnn_build_fail(net->builder,
                   "%s does not fit this cfg: it has %" PRIu64 " bytes, and %s%" PRIu64
                   " are needed",
                   net->weights->name, net->weights->size, net->needed ? "" : "at least ",
                   net->needed ? net->needed : net->offset);
}

dnn_value *dnn_darknet_weights(dnn_darknet *net, const char *part, dnn_shape shape,
                               dnn_weight_use use)
{
    dnn_builder *builder = net->builder;
    const char *name = dnn_darknet_part(net, part);
    if (builder->failed || !dnn_build_check(builder, dnn_shape_check(&shape, builder->error)))
        return NULL;
    size_t count = (size_t)dnn_shape_count(&shape);
    uint64_t start = net->offset;
    net->offset += count * sizeof(float);
    if (!net->weights)
        return dnn_build_constant(builder, name, shape,
                                  dnn_import_random(net->import, name, &shape, use));
    if (net->offset > net->weights->size) {
        refuse_size(net);
        return NULL;
    }
    return dnn_build_constant(builder, name, shape,
                              dnn_data_in_file(&builder->graph->heap, net->weights, start,
                                               DNN_FLOAT32, count, builder->error));
}

static dnn_value *read_input(dnn_import *import, dnn_cfg_section *section)
{
    dnn_shape shape = {4, {1}};
    const char *const keys[] = {"channels", "height", "width"};
    /* Networks that take no image give the length of their input instead. */
    bool is_flat =
        !dnn_cfg_string(section, "width", NULL) && dnn_cfg_string(section, "inputs", NULL);
    for (int i = 0; i < DNN_COUNT(keys); i++)
        shape.dims[1 + i] = is_flat ? 1 : dnn_cfg_int(section, keys[i], 0, 1);
    if (is_flat)
        shape.dims[1] = dnn_cfg_int(section, "inputs", 0, 1);
    dnn_value *input = dnn_import_input(import, "input", shape);
    if (input && (input->shape.rank != 4 || dnn_shape_count(&input->shape) <= 0))
        dnn_build_fail(&import->builder, "the input must have the shape N x C x H x W");
    if (import->builder.failed)
        dnn_error_locate(import->builder.error, "line %d: [%s]", section->line, section->kind);
    return import->builder.failed ? NULL : input;
}

/* The layer's result bears its name, and so does its first node. */
static void name_result(dnn_darknet *net, dnn_value *result, int first_node)
{
    dnn_graph *graph = net->builder->graph;
    if (graph->node_count == first_node)
        result = dnn_build_simple(net->builder, "Identity", net->name, result, NULL);
    if (net->builder->failed)
        return;
    dnn_value *holder = dnn_map_get(&graph->values, net->name);
    if (holder && holder != result)
        dnn_build_rename(net->builder, holder, dnn_build_name(net->builder, net->name, "linear"));
    dnn_build_rename(net->builder, result, net->name);
    net->results[net->index] = result;
}

static bool read_layer(dnn_darknet *net, dnn_cfg_section *section)
{
    dnn_builder *builder = net->builder;
    char name[96];
    snprintf(name, sizeof name, "%.64s%d", section->kind, net->index);
    net->name = name;
    net->section = section;
    int first_node = builder->graph->node_count;

    section->builder = builder;
    const dnn_darknet_layer *layer = layer_named(section->kind);
    dnn_value *result = NULL;
    /* After an unknown layer, nothing says where the next weights start. */
    if (layer && !dnn_value_is_unknown(net->input)) {
        dnn_cfg_refuse(section, "dontload dontloadscales numload");
        dnn_cfg_ignore(section, "stopbackward onlyforward learning_rate dont_update burnin_update "
                                "train_only_bn smooth dontsave truth clip");
        result = layer->read(net);
        if (layer->ignored) {
            dnn_cfg_ignore(section, layer->ignored);
            dnn_cfg_refuse_unknown(section);
        }
    } else {
        dnn_node *node = dnn_build_stand_in(builder, layer ? NULL : section->kind, name);
        dnn_build_input(builder, node, net->input);
        result = dnn_build_unknown(builder, node, name);
    }
    name_result(net, result, first_node);
    net->name = NULL;
    return !builder->failed ||
           dnn_fail_at(builder->error, "line %d: layer '%s'", section->line, name);
}

static bool set_preprocess(dnn_darknet *net, dnn_cfg_section *section, bool is_detector)
{
    dnn_preprocess preprocess = {.std = {255, 255, 255}, .align_corners = true};
    preprocess.resize = is_detector ? DNN_RESIZE_STRETCH : DNN_RESIZE_CROP;
    if (dnn_cfg_int(section, "letter_box", 0, 0))
        preprocess.resize = DNN_RESIZE_LETTERBOX;
    return !net->builder->failed &&
           dnn_metadata_set_preprocess(net->builder->graph, &preprocess, net->builder->error);
}

/* A file of the first layers' weights, as made for pretraining, serves a cut within them. */
static bool ends_at_cut(const dnn_darknet *net)
{
    return net->offset < net->needed && net->offset == net->weights->size &&
           dnn_import_has_outputs(net->import);
}

static bool read_layers(dnn_darknet *net, dnn_cfg_section *sections, int count)
{
    dnn_builder *builder = net->builder;
    sections[0].builder = builder;
    net->input = read_input(net->import, &sections[0]);
    net->results = dnn_build_alloc(builder, count, sizeof(dnn_value *));
    for (; net->results && net->index < count - 1 && !ends_at_cut(net); net->index++) {
        if (!read_layer(net, &sections[net->index + 1]))
            return false;
        net->input = net->results[net->index];
    }
    return !builder->failed;
}

/* Reads the cfg once into a graph of its own, to learn how many weights it needs. */
static bool open_weights(dnn_darknet *net, dnn_cfg_section *sections, int count)
{
    dnn_graph graph = {0};
    dnn_import trial = {
        .builder = {&graph, net->builder->error},
        .options = net->import->options,
        .path = net->import->path,
    };
    dnn_darknet measured = {.import = &trial, .builder = &trial.builder};
    bool ok = read_layers(&measured, sections, count) &&
              (net->weights = dnn_import_weights(net->import, ".weights")) &&
              read_header(net, &measured);
    dnn_heap_release(&trial.work);
    dnn_graph_release(&graph);
    return ok;
}

static bool read_model(dnn_import *import)
{
    dnn_builder *builder = &import->builder;
    dnn_darknet net = {.import = import, .builder = builder};
    int count;
    dnn_cfg_section *sections = dnn_cfg_parse(import->text, &count, &import->work, builder);
    if (!sections)
        return false;
    if (count < 2)
        return dnn_fail(builder->error, "has no layers");
    for (int i = 1; i < count; i++)
        dnn_outline_count(import, sections[i].kind);
    if ((!import->options->random_weights && !open_weights(&net, sections, count)) ||
        !read_layers(&net, sections, count))
        return false;
    if (net.needed && net.offset != net.weights->size)
        refuse_size(&net);

    bool is_detector = builder->graph->output_count > 0;
    int last = net.index - 1;
    while (last > 0 && strcmp(sections[last + 1].kind, "cost") == 0)
        last--;
    if (last >= 0 && (!is_detector || dnn_value_is_unknown(net.input)))
        dnn_build_mark_output(builder, net.results[last]);
    return set_preprocess(&net, &sections[0], is_detector);
}

const dnn_model_format dnn_darknet_format = {probe, read_model, "darknet", .list = list_kinds};
