/* What the recurrent kernel shares with the one for dynamic products. */
#ifndef DNN_CPU_F32_DYNAMIC_PRODUCT_H
#define DNN_CPU_F32_DYNAMIC_PRODUCT_H

#include "backends/cpu/f32/floats.h"
#include "ops/dynamic_product.h"

/* The format for the first `count` channels of all pixels in some rows. */
#define format_for_rows DNN_PER_VARIANT(dnn_format_for_rows)
dnn_quant_params format_for_rows(const dnn_view *view, dnn_rows rows, int width, int count);

/* One pixel. `bias` may be NULL, and `scratch` has dnn_dynamic_level_bytes. */
#define multiply_dynamically DNN_PER_VARIANT(dnn_multiply_dynamically)
void multiply_dynamically(const dnn_dynamic_factors *factors, int channels, const float *bias,
                          float *results, void *scratch);

#endif
