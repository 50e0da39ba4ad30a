/* Element types and shapes. */
#ifndef DNN_TENSOR_H
#define DNN_TENSOR_H

#include <stdint.h>

enum { DNN_MAX_RANK = 8 };

/* Numbered as in ONNX. */
typedef enum dnn_type {
    DNN_NO_TYPE = 0,
    DNN_FLOAT32 = 1,
    DNN_UINT8 = 2,
    DNN_INT8 = 3,
    DNN_UINT16 = 4,
    DNN_INT16 = 5,
    DNN_INT32 = 6,
    DNN_INT64 = 7,
    DNN_BOOL = 9,
    DNN_FLOAT16 = 10,
    DNN_FLOAT64 = 11,
    DNN_UINT32 = 12,
    DNN_UINT64 = 13,
} dnn_type;

/* From a real number to an integer: to the nearest, with halves to even or up; or down. */
typedef enum dnn_rounding {
    DNN_ROUND_EVEN,
    DNN_ROUND_UP,
    DNN_ROUND_FLOOR,
    /* These two come with TFLite's models; dnn_model_quantize does not take them. */
    DNN_ROUND_AWAY,  /* halves go away from zero */
    DNN_ROUND_TWICE, /* up at bit 31 of a product, then away from zero */
} dnn_rounding;

/* A dimension of -1 is open: the model does not fix it. */
typedef struct dnn_shape {
    int rank;
    int64_t dims[DNN_MAX_RANK];
} dnn_shape;

#endif
