#ifndef DNN_IMPORT_ONNX_ONNX_H
#define DNN_IMPORT_ONNX_ONNX_H

#include "base/output.h"
#include "import/import.h"
#include "io/inputs.h"

enum { DNN_ONNX_FIRST_WRITTEN_OPSET = 13, DNN_ONNX_LAST_OPSET = 29 };

/* AttributeProto's type numbers. */
enum {
    DNN_ONNX_FLOAT = 1,
    DNN_ONNX_INT = 2,
    DNN_ONNX_STRING = 3,
    DNN_ONNX_TENSOR = 4,
    DNN_ONNX_FLOATS = 6,
    DNN_ONNX_INTS = 7,
    DNN_ONNX_STRINGS = 8,
};

/* TensorProto's types that are held as uint8 and int8. */
enum { DNN_ONNX_UINT4 = 21, DNN_ONNX_INT4 = 22 };

enum { DNN_ONNX_INT4_OPSET = 21 };

bool dnn_onnx_has_int4_weights(const dnn_graph *graph);

/* Sets a flag, by value index, for each constant of 4 bits that its readers can take as such. */
void dnn_onnx_find_int4(const dnn_graph *graph, bool *is_packed);

/* Whether a domain, which may be NULL, is ONNX's own. */
bool dnn_onnx_is_standard(const char *domain);

/* Fills in the import's outline, if it has one. */
struct DnnOnnx__Model;
bool dnn_onnx_outline(dnn_import *import, const struct DnnOnnx__Model *model, int64_t opset);

/* Rewrites the nodes of a graph that was just read to mean the same in opset 21. */
bool dnn_onnx_upgrade(dnn_builder *builder, int opset);

/* Counts from 0 through the kinds that upgrading takes, several to a string; NULL after the last.
 */
const char *dnn_onnx_upgraded_kinds(int index);

/* 19, or higher if the graph needs it. */
int dnn_onnx_default_opset(const dnn_graph *graph);

/* Rewrites the graph for writing in that opset; it is good for nothing else afterwards. */
bool dnn_onnx_downgrade(dnn_graph *graph, int opset, dnn_error *error);

/* Whether it can be written; 0 stands for the default. */
bool dnn_onnx_check_opset(int opset, dnn_error *error);

/* The same graph gives the same bytes. Weights pass through a small buffer. Those of a model past
 * 2 GiB go to a second file, named like the output with ".data". */
bool dnn_onnx_write(const dnn_graph *graph, int opset, dnn_output *output, dnn_error *error);

/* A TensorProto file as input data. */
extern const dnn_array_format dnn_onnx_tensor_format;

struct DnnOnnx__Tensor;

/* Also checks the type. */
bool dnn_onnx_tensor_shape(const struct DnnOnnx__Tensor *tensor, dnn_shape *shape,
                           dnn_error *error);

/* What a file holds for a tensor of that shape: its elements, or bytes that pack them. */
typedef struct dnn_onnx_storage {
    dnn_type type;
    size_t count;
} dnn_onnx_storage;

dnn_onnx_storage dnn_onnx_storage_of(const struct DnnOnnx__Tensor *tensor, const dnn_shape *shape);

/* The elements, from what the file holds. Passes a NULL on. */
const dnn_data *dnn_onnx_unpack(const struct DnnOnnx__Tensor *tensor, const dnn_shape *shape,
                                const dnn_data *stored, dnn_heap *heap, dnn_error *error);

/* The elements of a tensor that has external data. `opened` keeps the files, by location. */
const dnn_data *dnn_onnx_external(dnn_import *import, dnn_map *opened,
                                  const struct DnnOnnx__Tensor *tensor, dnn_shape *shape);

/* The elements of any other. */
const dnn_data *dnn_onnx_tensor(const struct DnnOnnx__Tensor *tensor, dnn_source *source,
                                dnn_shape *shape, dnn_heap *heap, dnn_error *error);

#endif
