/* What an ONNX file declares. */
#include "import/outline.h"

#include <stdio.h>
#include <string.h>

#include "import/onnx.pb-c.h"
#include "import/onnx/onnx.h"

static void declare(dnn_import *import, const DnnOnnx__ValueInfo *info, bool is_output)
{
    const DnnOnnx__TensorType *type = info->type ? info->type->tensor_type : NULL;
    dnn_declared_port port = {
        .name = info->name ? info->name : "", .is_output = is_output, .shape.rank = -1};
    if (type && dnn_type_size((dnn_type)type->elem_type))
        port.type = (dnn_type)type->elem_type;
    if (type && type->shape && type->shape->n_dim <= DNN_MAX_RANK)
        port.shape.rank = (int)type->shape->n_dim;
    for (int axis = 0; type && type->shape && axis < port.shape.rank; axis++) {
        const DnnOnnx__Dimension *dimension = type->shape->dim[axis];
        bool is_fixed = dimension->has_dim_value && dimension->dim_value >= 0;
        port.shape.dims[axis] = is_fixed ? dimension->dim_value : DNN_OPEN;
        port.axis_names[axis] = is_fixed ? NULL : dimension->dim_param;
    }
    dnn_outline_declare(import, port);
}

/* Older files list their weights among the inputs. */
static void declare_inputs(dnn_import *import, const DnnOnnx__Graph *graph)
{
    dnn_builder *builder = &import->builder;
    dnn_map weights = {0};
    for (size_t i = 0; i < graph->n_initializer && !builder->failed; i++) {
        DnnOnnx__Tensor *tensor = graph->initializer[i];
        if (tensor->name)
            dnn_build_check(builder, dnn_map_put(&weights, &import->work, tensor->name, tensor,
                                                 builder->error));
    }
    for (size_t i = 0; i < graph->n_input; i++) {
        if (!graph->input[i]->name || !dnn_map_get(&weights, graph->input[i]->name))
            declare(import, graph->input[i], false);
    }
}

static void count_nodes(dnn_import *import, const DnnOnnx__Graph *graph)
{
    for (size_t i = 0; i < graph->n_node; i++) {
        const DnnOnnx__Node *node = graph->node[i];
        bool has_domain = !dnn_onnx_is_standard(node->domain);
        char kind[256];
        snprintf(kind, sizeof kind, "%s%s%s", has_domain ? node->domain : "", has_domain ? "/" : "",
                 node->op_type ? node->op_type : "");
        dnn_outline_count(import, kind);
        for (size_t j = 0; j < node->n_attribute; j++) {
            if (node->attribute[j]->g)
                count_nodes(import, node->attribute[j]->g);
        }
    }
}

bool dnn_onnx_outline(dnn_import *import, const DnnOnnx__Model *model, int64_t opset)
{
    if (!import->outline)
        return true;
    import->outline->opset = opset > 0 && opset < INT32_MAX ? (int)opset : 0;
    if (model->producer_name && *model->producer_name) {
        const char *version = model->producer_version ? model->producer_version : "";
        char producer[256];
        snprintf(producer, sizeof producer, "%s%s%s", model->producer_name, *version ? " " : "",
                 version);
        import->outline->producer = dnn_outline_keep(import, producer);
    }
    declare_inputs(import, model->graph);
    for (size_t i = 0; i < model->graph->n_output; i++)
        declare(import, model->graph->output[i], true);
    count_nodes(import, model->graph);
    return !import->builder.failed;
}
