#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/darknet/darknet.h"
#include "graph/metadata.h"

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

static bool open_weights(dnn_darknet *net)
{
    if (net->import->options->random_weights)
        return true;
    net->weights = dnn_import_weights(net->import, ".weights");
    if (!net->weights)
        return false;
    int32_t version[3];
    if (!dnn_source_read(net->weights, 0, sizeof version, version, net->builder->error))
        return dnn_fail_at(net->builder->error, "%s", net->weights->name);
    /* The count of images seen follows the version, and grew to 8 bytes in 0.2. */
    int64_t major = version[0];
    int64_t minor = version[1];
    bool has_long_count = major * 10 + minor >= 2 && major < 1000 && minor < 1000;
    net->offset = sizeof version + (has_long_count ? 8 : 4);
    net->has_transposed_dense = major > 1000 || minor > 1000;
    return true;
}

dnn_value *dnn_darknet_weights(dnn_darknet *net, const char *part, dnn_shape shape,
                               dnn_weight_role role)
{
    dnn_builder *builder = net->builder;
    const char *name = dnn_build_name(builder, net->name, part);
    if (builder->failed || !dnn_build_check(builder, dnn_shape_check(&shape, builder->error)))
        return NULL;
    if (!net->weights)
        return dnn_build_constant(builder, name, shape,
                                  dnn_import_random(net->import, name, &shape, role));
    size_t count = (size_t)dnn_shape_count(&shape);
    const dnn_data *data = dnn_data_in_file(&builder->graph->pool, net->weights, net->offset,
                                            DNN_FLOAT32, count, builder->error);
    if (!data)
        dnn_error_locate(builder->error, "%s does not fit this cfg", net->weights->name);
    net->offset += count * sizeof(float);
    return dnn_build_constant(builder, name, shape, data);
}

static dnn_value *read_input(dnn_import *import, dnn_cfg_section *section)
{
    dnn_shape shape = {4, {1}};
    const char *const keys[] = {"channels", "height", "width"};
    for (int i = 0; i < DNN_COUNT(keys); i++)
        shape.dims[1 + i] = dnn_cfg_int(section, keys[i], 0, 1);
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

    const dnn_darknet_layer *layer = dnn_darknet_layer_named(section->kind);
    dnn_value *result = NULL;
    if (layer) {
        dnn_cfg_refuse(section, "dontload dontloadscales numload");
        result = layer->read(net);
        if (layer->ignored)
            dnn_cfg_refuse_unknown(section, layer->ignored);
    } else {
        dnn_build_fail(builder, "[%s] is not supported", section->kind);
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
    net.input = read_input(import, &sections[0]);
    net.results = dnn_pool_alloc(&import->work, count, sizeof(dnn_value *), builder->error);
    if (!net.input || !net.results || !open_weights(&net))
        return false;

    for (; net.index < count - 1; net.index++) {
        dnn_cfg_section *section = &sections[net.index + 1];
        if (dnn_import_has_outputs(import) && !dnn_darknet_layer_named(section->kind))
            break;
        if (!read_layer(&net, section))
            return false;
        net.input = net.results[net.index];
    }
    if (net.weights && net.index == count - 1 && net.offset != net.weights->size)
        return dnn_fail(builder->error,
                        "%s does not fit this cfg: it has %" PRIu64 " bytes, and %" PRIu64
                        " are needed",
                        net.weights->name, net.weights->size, net.offset);

    bool is_detector = builder->graph->output_count > 0;
    int last = net.index - 1;
    while (last > 0 && strcmp(sections[last + 1].kind, "cost") == 0)
        last--;
    if (!is_detector && last >= 0)
        dnn_build_mark_output(builder, net.results[last]);
    return set_preprocess(&net, &sections[0], is_detector);
}

const dnn_model_format dnn_darknet_format = {probe, read_model};
