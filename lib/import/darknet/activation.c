#include <string.h>

#include "import/darknet/darknet.h"

/* Each is `gain` * kind(`spread` * x). */
static const struct activation {
    const char *name, *kind;
    double alpha, spread, gain;
} ACTIVATIONS[] = {
    {"elu", "Elu", 1, 1, 1},
    {"leaky", "LeakyRelu", 0.1, 1, 1},
    {"loggy", "Tanh", 0, 0.5, 1},
    {"logistic", "Sigmoid", 0, 1, 1},
    {"mish", "Mish", 0, 1, 1},
    {"ramp", "LeakyRelu", 0.1 / 1.1, 1.1, 1},
    {"relie", "LeakyRelu", 0.01, 1, 1},
    {"relu", "Relu", 0, 1, 1},
    {"selu", "Elu", 1.6732, 1, 1.0507},
    {"tanh", "Tanh", 0, 1, 1},
};

static dnn_value *apply(dnn_darknet *net, const struct activation *activation, dnn_value *value)
{
    dnn_builder *builder = net->builder;
    const char *name = dnn_darknet_part(net, activation->name);
    value = dnn_compose_number(builder, "Mul", dnn_darknet_part(net, "spread"), value,
                               activation->spread);
    value = activation->alpha != 0
                ? dnn_compose_with_alpha(builder, activation->kind, name, value, activation->alpha)
                : dnn_build_simple(builder, activation->kind, name, value, NULL);
    return dnn_compose_number(builder, "Mul", dnn_darknet_part(net, "gain"), value,
                              activation->gain);
}

dnn_value *dnn_darknet_activate(dnn_darknet *net, dnn_value *value, const char *fallback)
{
    dnn_builder *builder = net->builder;
    const char *word = dnn_cfg_string(net->section, "activation", fallback);
    for (int i = 0; i < DNN_COUNT(ACTIVATIONS); i++) {
        if (strcmp(word, ACTIVATIONS[i].name) == 0)
            return apply(net, &ACTIVATIONS[i], value);
    }
    if (strcmp(word, "linear") == 0)
        return value;
    const char *name = dnn_darknet_part(net, word);
    if (strcmp(word, "relu6") == 0)
        return dnn_compose_clip(builder, name, value, 0, 6);
    if (strcmp(word, "hardtan") == 0)
        return dnn_compose_clip(builder, name, value, -1, 1);
    if (strcmp(word, "swish") == 0) {
        dnn_value *gate = dnn_build_simple(builder, "Sigmoid", name, value, NULL);
        return dnn_build_simple(builder, "Mul", dnn_darknet_part(net, "product"), value, gate);
    }
    if (strcmp(word, "gelu") != 0)
        dnn_build_fail(builder, "activation=%s is not supported", word);
    dnn_node *node = dnn_build_node(builder, "Gelu", name, value);
    dnn_build_string(builder, node, "approximate", "tanh");
    return dnn_build_finish(builder, node);
}
