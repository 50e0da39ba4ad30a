/* The prototxt: inputs, the wiring of blobs, and outputs. */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "formats/caffe/caffe.h"

/* The first word that is no comment is a field of NetParameter. */
static bool probe(const dnn_import *import)
{
    const char *at = import->text;
    if (!at)
        return false;
    for (at += strspn(at, " \t\n"); *at == '#'; at += strspn(at, " \t\n"))
        at += strcspn(at, "\n");
    char word[16] = "";
    size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz_");
    if (length < sizeof word)
        memcpy(word, at, length);
    return dnn_text_lists("name input input_dim input_shape layer layers force_backward state",
                          word);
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
    dnn_pool *work = &net->import->work;
    if (builder->failed)
        return;
    blob *entry = dnn_map_get(&net->blobs, name);
    if (!entry) {
        entry = dnn_pool_alloc(work, 1, sizeof *entry, builder->error);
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
        dnn_build_fail(net->builder, "input '%s' has no shape: give --shape", name);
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

static bool matches_test_phase(dnn_caffe *net, const dnn_text_field *rule)
{
    for (; rule; rule = dnn_text_find_next(rule)) {
        const char *phase = dnn_caffe_word(net, dnn_text_find(rule, "phase"), "TEST");
        dnn_caffe_refuse_unknown(net, rule, "");
        if (strcmp(phase, "TEST") == 0)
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
    if (net->bottom_count == 0 || net->top_count > DNN_CAFFE_MAX_BLOBS)
        dnn_build_fail(net->builder, "needs a bottom, and at most %d tops", DNN_CAFFE_MAX_BLOBS);
    memset(net->tops, 0, sizeof net->tops);
}

static void read_computing_layer(reader *self, const dnn_text_field *layer,
                                 const dnn_caffe_layer *kind)
{
    dnn_caffe *net = &self->net;
    net->parameters = dnn_text_find(layer, kind->parameters);
    connect(net, layer, kind->max_bottoms);
    if (net->builder->failed)
        return;
    kind->read(net);
    dnn_caffe_check_blobs_taken(net);
    dnn_caffe_refuse_unknown(
        net, net->parameters,
        "engine filler weight_filler bias_filler dropout_ratio force_nd_im2col "
        "moving_average_fraction stable_prod_grad");
    dnn_caffe_refuse_unknown(net, layer, "param phase loss_weight propagate_down");
    int index = 0;
    for (const dnn_text_field *top = dnn_text_find(layer, "top"); top;
         top = dnn_text_find_next(top)) {
        if (!net->tops[index])
            dnn_build_fail(net->builder, "%d tops are not supported", net->top_count);
        write_blob(self, dnn_caffe_word(net, top, ""), net->tops[index++]);
    }
}

static bool read_layers(reader *self, const dnn_text_field *root)
{
    dnn_caffe *net = &self->net;
    for (const dnn_text_field *layer = dnn_text_find(root, "layer"); layer;
         layer = dnn_text_find_next(layer)) {
        const char *type = dnn_caffe_word(net, dnn_text_find(layer, "type"), "");
        const dnn_caffe_layer *kind = dnn_caffe_layer_named(type);
        net->name = dnn_caffe_word(net, dnn_text_find(layer, "name"), type);
        if (!runs_at_test_time(net, layer) && !net->builder->failed)
            continue;
        if (strcmp(type, "Input") == 0)
            read_input_layer(self, layer);
        else if (kind)
            read_computing_layer(self, layer, kind);
        else if (dnn_import_has_outputs(net->import))
            break;
        else
            dnn_build_fail(net->builder, "the layer type is not supported");
        if (net->builder->failed)
            return dnn_fail_at(net->builder->error, "line %d: layer '%s' (%s)", layer->line,
                               net->name, type);
    }
    return !net->builder->failed;
}

static bool read_model(dnn_import *import)
{
    dnn_builder *builder = &import->builder;
    const dnn_text_field *root = dnn_text_parse(import->text, &import->work, builder->error);
    if (!root)
        return false;
    const dnn_text_field *old_layer = dnn_text_find(root, "layers");
    if (old_layer)
        return dnn_fail(builder->error, "line %d: V1 'layers' are not supported", old_layer->line);
    reader self = {.net = {.import = import, .builder = builder, .name = "input"}};
    self.blob_link = &self.first_blob;
    read_declared_inputs(&self, root);
    if (builder->failed || !read_layers(&self, root))
        return false;
    dnn_caffe_refuse_unknown(&self.net, root, "name layer force_backward state debug_info");
    for (const blob *entry = self.first_blob; entry; entry = entry->next) {
        if (!entry->is_read && !entry->value->is_input)
            dnn_build_mark_output(builder, entry->value);
    }
    return !builder->failed;
}

const dnn_model_format dnn_caffe_format = {probe, read_model};
