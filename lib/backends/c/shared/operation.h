/* In emitted code, these take the place of the types in lib/program. They have only the fields that
 * reference kernels read. */

typedef struct dnn_tensor {
    dnn_type type;
    int rows, width, channels;
} dnn_tensor;

typedef struct dnn_op {
    const dnn_tensor *const *inputs, *const *outputs;
    const dnn_quant_params *formats;
    mcu_pointer parameters;
    dnn_epilogue epilogue;
} dnn_op;

typedef struct dnn_view {
    uint8_t *base;
    const MCU_OFFSET *row_offsets;
    size_t pixel_bytes;
    bool is_constant; /* or else `base` is the arena */
} dnn_view;

typedef struct dnn_call {
    const dnn_view *inputs, *outputs;
    dnn_rows rows;
} dnn_call;

static inline mcu_pointer dnn_pixel(const dnn_view *view, int row, int column)
{
    MCU_OFFSET place = view->row_offsets[row];
    uint8_t *start = view->is_constant ? view->base + place : MCU_AT(view->base, place);
    return start + (size_t)column * view->pixel_bytes;
}
