/* The prototxt: inputs, the wiring of blobs, and outputs. */
#include <string.h>

#include "base/text.h"
#include "import/caffe/caffe.h"
#include "import/outline.h"
#include "import/unsupported.h"

/* The first word that is no comment is a field of NetParameter. */
static bool probe(const dnn_import *import)
{
    return import->text &&
           dnn_text_starts_with_field(
               import->text, "name input input_dim input_shape layer layers force_backward state");
}

static const dnn_caffe_layer *const LISTS[] = {dnn_caffe_window_layers, dnn_caffe_pointwise_layers,
                                               dnn_caffe_shape_layers, dnn_caffe_detection_layers};

static void list_kinds(dnn_kind_list *list)
{
    dnn_list_kinds(list, "Input");
    for (int i = 0; i < DNN_COUNT(LISTS); i++) {
        for (const dnn_caffe_layer *row = LISTS[i]; row->types; row++)
            dnn_list_kinds(list, row->types);
    }
}

static const dnn_caffe_layer *layer_named(const char *type)
{
    for (int i = 0; i < DNN_COUNT(LISTS); i++) {
        for (const dnn_caffe_layer *row = LISTS[i]; row->types; row++) {
            if (dnn_text_lists(row->types, type))
                return row;
        }
    }
    return NULL;
}

/* A blob, and whether anything has read its newest value. */
typedef struct blob {
    dnn_value *value;
    bool is_read;
    struct blob *next;
} blob;

typedef struct reader {
    dnn_caffe net;
    blob *first_blob, **blob_link; /* in order of first appearance */
} reader;

/* A top may overwrite a blob. The newest value gets the name, as in Caffe after a pass. */
static void write_blob(reader *self, const char *name, dnn_value *value)
{
    dnn_caffe *net = &self->net;
    dnn_builder *builder = net->builder;
    dnn_heap *work = &net->import->work;
    if (builder->failed)
        return;
    blob *entry = dnn_map_get(&net->blobs, name);
    if (!entry) {
        entry = dnn_heap_alloc(work, 1, sizeof *entry, builder->error);
        if (!entry || !dnn_map_put(&net->blobs, work, name, entry, builder->error)) {
            builder->failed = true;
            return;
        }
        *self->blob_link = entry;
        self->blob_link = &entry->next;
    }
    dnn_value *holder = dnn_map_get(&builder->graph->values, name);
    if (holder && holder != value && holder->is_input)
        name = dnn_build_name(builder, name, net->name);
    else if (holder && holder != value)
        dnn_build_rename(
            builder, holder,
            dnn_build_name(builder, name, holder->producer ? holder->producer->name : "stored"));
    dnn_build_rename(builder, value, name);
    entry->value = value;
    entry->is_read = false;
}

static void add_input(reader *self, const dnn_text_field *field, dnn_shape shape)
{
    dnn_caffe *net = &self->net;
    const char *name = dnn_caffe_word(net, field, "");
    dnn_value *input = dnn_import_input(net->import, name, shape);
    if (input && (input->shape.rank == 0 || dnn_shape_count(&input->shape) <= 0))
        dnn_build_fail_as(net->builder, DNN_ERROR_OPEN_SHAPE, "input '%s' has no shape", name);
    write_blob(self, name, input);
}

static void read_declared_inputs(reader *self, const dnn_text_field *root)
{
    dnn_caffe *net = &self->net;
    const dnn_text_field *declared = dnn_text_find(root, "input_shape");
    const dnn_text_field *dim = dnn_text_find(root, "input_dim");
    for (const dnn_text_field *input = dnn_text_find(root, "input"); input;
         input = dnn_text_find_next(input)) {
        dnn_shape shape = dnn_caffe_dims(net, dnn_text_find(declared, "dim"));
        for (; dim && shape.rank < 4; dim = dnn_text_find_next(dim))
            shape.dims[shape.rank++] = dnn_caffe_int(net, dim, 1);
        add_input(self, input, shape);
        declared = declared ? dnn_text_find_next(declared) : NULL;
    }
}

static void read_input_layer(reader *self, const dnn_text_field *layer)
{
    const dnn_text_field *declared = dnn_text_find(dnn_text_find(layer, "input_param"), "shape");
    for (const dnn_text_field *top = dnn_text_find(layer, "top"); top;
         top = dnn_text_find_next(top)) {
        add_input(self, top, dnn_caffe_dims(&self->net, dnn_text_find(declared, "dim")));
        if (declared && dnn_text_find_next(declared))
            declared = dnn_text_find_next(declared);
    }
}

/* A training file's source of samples. Its first top is an input; the labels are unknown. */
static void read_data_layer(reader *self, const dnn_text_field *layer, const char *type)
{
    dnn_caffe *net = &self->net;
    const dnn_text_field *memory = dnn_text_find(layer, "memory_data_param");
    dnn_shape shape = {.rank = memory ? 4 : 0, .dims = {1}};
    const char *const sizes[] = {"channels", "height", "width"};
    for (int i = 0; i < DNN_COUNT(sizes); i++)
        shape.dims[1 + i] = dnn_caffe_int(net, dnn_text_find(memory, sizes[i]), 0);
    const dnn_text_field *top = dnn_text_find(layer, "top");
    if (!top)
        return;
    add_input(self, top, shape);
    if (dnn_text_find(layer, "transform_param"))
        dnn_note(net->builder->error,
                 "layer '%s': its transform_param is not applied: give `mean` and `std`",
                 net->name);
    while ((top = dnn_text_find_next(top))) {
        const char *name = dnn_caffe_word(net, top, "");
        dnn_node *node = dnn_build_stand_in(net->builder, type, net->name);
        write_blob(self, name, dnn_build_unknown(net->builder, node, name));
        blob *labels = dnn_map_get(&net->blobs, name);
        if (labels)
            labels->is_read = true;
    }
}

/* Whether a message's phase, a word or its number, is the one for training. */
static bool names_training(dnn_caffe *net, const dnn_text_field *message)
{
    const char *phase = dnn_caffe_word(net, dnn_text_find(message, "phase"), "TEST");
    if (!dnn_text_lists("TRAIN TEST 0 1", phase))
        dnn_build_fail(net->builder, "the phase must be TRAIN or TEST, not '%s'", phase);
    return dnn_text_lists("TRAIN 0", phase);
}

static bool matches_test_phase(dnn_caffe *net, const dnn_text_field *rule)
{
    for (; rule; rule = dnn_text_find_next(rule)) {
        bool is_training = names_training(net, rule);
        dnn_caffe_refuse_unknown(net, rule, "");
        if (!is_training)
            return true;
    }
    return false;
}

static bool runs_at_test_time(dnn_caffe *net, const dnn_text_field *layer)
{
    const dnn_text_field *include = dnn_text_find(layer, "include");
    return include ? matches_test_phase(net, include)
                   : !matches_test_phase(net, dnn_text_find(layer, "exclude"));
}

static void connect(dnn_caffe *net, const dnn_text_field *layer, int max_bottoms)
{
    net->bottom_count = net->top_count = net->blobs_taken = 0;
    for (const dnn_text_field *bottom = dnn_text_find(layer, "bottom"); bottom;
         bottom = dnn_text_find_next(bottom)) {
        const char *name = dnn_caffe_word(net, bottom, "");
        blob *entry = dnn_map_get(&net->blobs, name);
        if (!entry) {
            dnn_build_fail(net->builder, "no earlier layer writes its bottom '%s'", name);
        } else if (net->bottom_count == max_bottoms) {
            dnn_build_fail(net->builder, "more than %d bottoms are not supported", max_bottoms);
        } else {
            entry->is_read = true;
            net->bottoms[net->bottom_count++] = entry->value;
        }
    }
    for (const dnn_text_field *top = dnn_text_find(layer, "top"); top;
         top = dnn_text_find_next(top))
        net->top_count++;
    if (net->top_count > DNN_CAFFE_MAX_BLOBS)
        dnn_build_fail(net->builder, "more than %d tops are not supported", DNN_CAFFE_MAX_BLOBS);
    memset(net->tops, 0, sizeof net->tops);
}

static void build_stand_in(dnn_caffe *net, const char *type)
{
    dnn_node *node = dnn_build_stand_in(net->builder, type, net->name);
    for (int i = 0; i < net->bottom_count; i++)
        dnn_build_input(net->builder, node, net->bottoms[i]);
    for (int i = 0; i < net->top_count && !net->builder->failed; i++)
        net->tops[i] = dnn_build_unknown(net->builder, node, net->name);
}

static void build_layer(dnn_caffe *net, const dnn_text_field *layer, const dnn_caffe_layer *row)
{
    if (net->bottom_count == 0)
        dnn_build_fail(net->builder, "needs a bottom");
    if (net->builder->failed)
        return;
    net->parameters = dnn_text_find(layer, row->parameters);
    net->kind = row->kind;
    net->is_training = names_training(net, layer);
    row->read(net);
    dnn_caffe_check_blobs_taken(net);
    dnn_caffe_refuse_unknown(net, net->parameters,
                             "engine filler weight_filler bias_filler scale_filler shift_filler "
                             "force_nd_im2col moving_average_fraction stable_prod_grad");
    dnn_caffe_refuse_unknown(
        net, layer, "param loss_weight propagate_down blobs_lr weight_decay blob_share_mode");
    for (int i = 0; i < net->top_count && !net->builder->failed; i++) {
        if (!net->tops[i])
            dnn_build_fail(net->builder, "%d tops are not supported", net->top_count);
        /* Each top is a tensor of its own, even where the layer changes nothing. */
        if (net->tops[i] == net->bottoms[0])
            net->tops[i] =
                dnn_build_simple(net->builder, "Identity", net->name, net->tops[i], NULL);
    }
}

static void read_computing_layer(reader *self, const dnn_text_field *layer, const char *type)
{
    dnn_caffe *net = &self->net;
    const dnn_caffe_layer *row = layer_named(type);
    connect(net, layer, row ? row->max_bottoms : DNN_CAFFE_MAX_BLOBS);
    bool is_reached = true;
    for (int i = 0; i < net->bottom_count; i++)
        is_reached = is_reached && !dnn_value_is_unknown(net->bottoms[i]);
    if (row && is_reached)
        build_layer(net, layer, row);
    else
        build_stand_in(net, row ? NULL : type);
    int index = 0;
    for (const dnn_text_field *top = dnn_text_find(layer, "top"); top && !net->builder->failed;
         top = dnn_text_find_next(top))
        write_blob(self, dnn_caffe_word(net, top, ""), net->tops[index++]);
    if (net->top_count > 0)
        dnn_import_name_layer(net->import, net->name, net->tops[0]);
}

static bool read_layers(reader *self, const dnn_text_field *first)
{
    dnn_caffe *net = &self->net;
    for (const dnn_text_field *layer = first; layer; layer = dnn_text_find_next(layer)) {
        const char *type = dnn_caffe_word(net, dnn_text_find(layer, "type"), "");
        net->name = dnn_caffe_word(net, dnn_text_find(layer, "name"), type);
        if (dnn_text_find(layer, "layer"))
            return dnn_fail(net->builder->error, "line %d: V0 layers are not supported",
                            layer->line);
        if (!runs_at_test_time(net, layer) && !net->builder->failed)
            continue;
        if (strcmp(type, "Input") == 0)
            read_input_layer(self, layer);
        else if (dnn_text_lists("Data DATA ImageData IMAGE_DATA MemoryData MEMORY_DATA HDF5Data "
                                "HDF5_DATA",
                                type))
            read_data_layer(self, layer, type);
        else
            read_computing_layer(self, layer, type);
        if (net->builder->failed)
            return !net->is_weights_fault &&
                   dnn_fail_at(net->builder->error, "line %d: layer '%s' (%s)", layer->line,
                               net->name, type);
    }
    return true;
}

static bool read_model(dnn_import *import)
{
    dnn_builder *builder = &import->builder;
    const dnn_text_field *root = dnn_text_parse(import->text, &import->work, builder->error);
    if (!root)
        return false;
    const dnn_text_field *layers = dnn_text_find(root, "layer");
    const dnn_text_field *old_layers = dnn_text_find(root, "layers");
    if (layers && old_layers)
        return dnn_fail(builder->error, "line %d: 'layers' and 'layer' cannot be mixed",
                        old_layers->line);
    reader self = {.net = {.import = import, .builder = builder, .name = "input"}};
    self.blob_link = &self.first_blob;
    for (const dnn_text_field *layer = layers ? layers : old_layers; layer && import->outline;
         layer = dnn_text_find_next(layer))
        dnn_outline_count(import, dnn_caffe_word(&self.net, dnn_text_find(layer, "type"), ""));
    read_declared_inputs(&self, root);
    if (builder->failed || !read_layers(&self, layers ? layers : old_layers))
        return false;
    dnn_caffe_refuse_unknown(&self.net, root, "name force_backward state debug_info");
    for (const blob *entry = self.first_blob; entry; entry = entry->next) {
        if (!entry->is_read && !entry->value->is_input)
            dnn_build_mark_output(builder, entry->value);
    }
    return !builder->failed;
}

const dnn_model_format dnn_caffe_format = {probe, read_model, "caffe", .list = list_kinds};
