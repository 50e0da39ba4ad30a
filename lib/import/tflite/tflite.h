/* What the parts of the TFLite reader share. Quantized operators become ONNX QDQ; the lowering
 * gives them TFLite's arithmetic when the metadata asks for it. */
#ifndef DNN_IMPORT_TFLITE_TFLITE_H
#define DNN_IMPORT_TFLITE_TFLITE_H

#include "import/nhwc/nhwc.h"
#include "import/tflite/flatbuffer.h"

typedef struct dnn_tflite_scale {
    float scale; /* 0 unless the tensor holds quantized 8- or 16-bit integers */
    int32_t zero_point;
} dnn_tflite_scale;

static inline bool dnn_tflite_same_scale(dnn_tflite_scale a, dnn_tflite_scale b)
{
    return a.scale == b.scale && a.zero_point == b.zero_point;
}

typedef struct dnn_tflite_tensor {
    dnn_flat_table table; /* absent until the tensor is first needed */
    const char *name;
    dnn_type type; /* DNN_NO_TYPE if it is none of ours */
    dnn_flat_table quantization;
    dnn_tflite_scale format;
    dnn_nhwc stored; /* in its own type; no value until it is written, or found to be a constant */
    dnn_nhwc real;   /* what a quantized one means, unless it is a constant */
    struct dnn_tflite_variable *variable; /* that it is the handle of */
    bool is_constant;                     /* the file has its elements */
    dnn_value *hybrid_filters;            /* such a one as floats, once a layer has needed them */
} dnn_tflite_tensor;

/* What all calls of subgraphs share. */
typedef struct dnn_tflite_calls {
    struct dnn_tflite_subgraph *subgraphs;
    int steps, surveys;
    int64_t work; /* operators and tensors that have been read */
} dnn_tflite_calls;

typedef struct dnn_tflite {
    dnn_nhwc_layer layer; /* first, so that TFLite's own rules can find the rest */
    dnn_import *import;
    dnn_flat_vector buffers, tensor_tables;
    dnn_tflite_tensor *tensors;
    dnn_flat_vector subgraphs, codes;
    dnn_tflite_calls *calls;
    int depth;           /* of IF and WHILE around this subgraph */
    bool is_conditional; /* it is a branch on data, so its results may be thrown away */
    struct dnn_tflite_variable **variables; /* the head of a list that all subgraphs share */
    bool has_initialized;
    bool initializes; /* this subgraph runs once, before the first pass */
                      /* The operator at hand. */
    dnn_flat_table table, options;
    dnn_tflite_tensor **inputs; /* at least four; NULL where absent */
    dnn_tflite_tensor **outputs;
    dnn_tflite_scale result_format; /* what its result is rounded to */
    dnn_shape result_shape;         /* if it has axes: the result's shape, once it is rounded */
    bool is_approximate;
    bool has_integers, has_noted_approximation;
} dnn_tflite;

/* NULL after a failure. A constant gets its value here. */
dnn_tflite_tensor *dnn_tflite_tensor_at(dnn_tflite *self, int64_t index);

/* As the file declares it; open where it may vary, the batch size aside. */
dnn_shape dnn_tflite_shape(dnn_tflite *self, const dnn_tflite_tensor *tensor);

/* The elements of a sparse constant, from those that are stored. */
const dnn_data *dnn_tflite_densify(dnn_flat_table sparsity, const dnn_shape *shape,
                                   const dnn_data *stored);

/* The first scale and zero point, checked. */
dnn_tflite_scale dnn_tflite_read_format(dnn_tflite *self, const dnn_tflite_tensor *tensor);

int dnn_tflite_scale_count(const dnn_tflite_tensor *tensor);

dnn_nhwc dnn_tflite_quantize(dnn_builder *builder, const char *name, dnn_nhwc real, dnn_type type,
                             dnn_tflite_scale format);
dnn_nhwc dnn_tflite_dequantize(dnn_builder *builder, const char *name, dnn_nhwc levels,
                               dnn_tflite_scale format);

/* A constant as floats, whether it is stored as float16 or quantized. */
dnn_value *dnn_tflite_floats(dnn_tflite *self, const dnn_tflite_tensor *tensor);

/* Sets the layer's inputs to `input`, the filters with their axes in `order`, and the bias. */
void dnn_tflite_weigh(dnn_tflite *self, const dnn_tflite_tensor *input,
                      const dnn_tflite_tensor *filters, dnn_order order,
                      const dnn_tflite_tensor *bias);

/* What an operator does with quantized tensors. */
typedef enum dnn_tflite_manner {
    DNN_TFLITE_EXACT,       /* computes on their meaning; the lowering knows how TFLite rounds */
    DNN_TFLITE_APPROXIMATE, /* the same, but TFLite's rounding is not reproduced */
    DNN_TFLITE_MOVES,       /* copies levels, whatever they mean */
    DNN_TFLITE_BLENDS,      /* averages levels, zero points included */
    DNN_TFLITE_BY_ITSELF,   /* its rule fetches the inputs */
} dnn_tflite_manner;

typedef struct dnn_tflite_operator {
    const char *name; /* a custom operator's, or the schema's for the code */
    int min_inputs, max_inputs;
    dnn_nhwc_rule *rule;
    const char *kind;
    dnn_tflite_manner manner;
    int activation_field; /* of the options, counted from 1; 0 if there is none */
    void (*read_options)(dnn_flat_table options, dnn_nhwc_settings *settings);
    unsigned state_inputs; /* bit i: input i is a variable tensor, which no layer has written */
} dnn_tflite_operator;

const char *dnn_tflite_operator_name(int64_t code, dnn_builder *builder);

/* NULL if it is not supported. */
const dnn_tflite_operator *dnn_tflite_operator_named(const char *name);

void dnn_tflite_list_operators(dnn_kind_list *list);

/* The parts of a subgraph. The first two are NULL after a failure. */
dnn_tflite_tensor **dnn_tflite_subgraph_inputs(dnn_tflite *self, dnn_flat_table graph, int *count);
dnn_tflite_tensor **dnn_tflite_subgraph_outputs(dnn_tflite *self, dnn_flat_table graph, int *count);
dnn_flat_vector dnn_tflite_subgraph_tensors(dnn_flat_table graph);
dnn_flat_vector dnn_tflite_subgraph_operators(dnn_flat_table graph);

const char *dnn_tflite_kind_of(dnn_tflite *self, dnn_flat_table op);
dnn_flat_table dnn_tflite_options_of(dnn_flat_table op);

bool dnn_tflite_read_operators(dnn_tflite *self, dnn_flat_table graph);

/* Counts operators and tensors as they are read, and fails past a limit. */
bool dnn_tflite_spend(dnn_tflite *self, int count);

#define DNN_TFLITE_CONTROL_OPERATORS "IF WHILE"

/* Builds the operator at hand, which is one of those. */
void dnn_tflite_control(dnn_tflite *self, const char *kind);

/* Before the inputs are made: tensors take those of the signature's names that the options use.
 * Returns the signature, which may be absent. */
dnn_flat_table dnn_tflite_read_signature(dnn_tflite *self, dnn_flat_table model,
                                         dnn_flat_table graph);

/* The name and the place that a signature, which may be absent, gives a tensor; or NULL. */
const char *dnn_tflite_signature_name(dnn_tflite *self, dnn_flat_table signature, bool is_output,
                                      const dnn_tflite_tensor *tensor, int *place);

void dnn_tflite_read_metadata(dnn_tflite *self, dnn_flat_table model, dnn_flat_table graph);

#define DNN_TFLITE_VARIABLE_OPERATORS "ASSIGN_VARIABLE READ_VARIABLE VAR_HANDLE"

/* Does the operator at hand, which is one of those. */
void dnn_tflite_use_variable(dnn_tflite *self, const char *kind, int input_count, int output_count);

/* After the last operator: the variables whose earlier value a pass reads become state. */
void dnn_tflite_keep_variables(dnn_tflite *self);

/* Builds the operator at hand and sets its outputs. */
void dnn_tflite_apply(dnn_tflite *self, const dnn_tflite_operator *op);

/* Gives a tensor its value, and its name to the floats that it means. */
void dnn_tflite_write(dnn_tflite *self, dnn_tflite_tensor *tensor, dnn_nhwc stored);

/* The floats that `stored`, a form of the tensor, means in `format`. */
dnn_nhwc dnn_tflite_meaning(dnn_tflite *self, const dnn_tflite_tensor *tensor, dnn_nhwc stored,
                            dnn_tflite_scale format);

/* The rules that are TFLite's own. */
dnn_nhwc_rule dnn_tflite_conv_3d, dnn_tflite_lstm, dnn_tflite_svdf;
dnn_nhwc_rule dnn_tflite_conv, dnn_tflite_depthwise, dnn_tflite_transposed_conv,
    dnn_tflite_mediapipe_transposed_conv, dnn_tflite_dense, dnn_tflite_detect, dnn_tflite_suppress,
    dnn_tflite_matmul, dnn_tflite_arithmetic, dnn_tflite_prelu, dnn_tflite_concat,
    dnn_tflite_softmax, dnn_tflite_reshape, dnn_tflite_convert, dnn_tflite_keep,
    dnn_tflite_relu_0_to_1, dnn_tflite_relu_n1_to_1, dnn_tflite_gelu, dnn_tflite_l2_normalize;

dnn_nhwc_rule dnn_tflite_compare, dnn_tflite_floor_divide, dnn_tflite_top_k, dnn_tflite_embedding;

#endif
