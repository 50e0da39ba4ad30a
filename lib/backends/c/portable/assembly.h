/* Layers with a kernel in assembly, which computes one output row at a time. */
#ifndef MCU_ASSEMBLY_H
#define MCU_ASSEMBLY_H

#include "requant.h"

enum { MCU_MOST_WINDOW_ROWS = 64 };

#ifdef __cplusplus
#define MCU_EXTERN extern "C"
#else
#define MCU_EXTERN extern
#endif

/* From a sum to a level, for a layer whose rule the kernels do not have. */
typedef int32_t mcu_finish(int32_t sum, int32_t channel);

/* `rows` are the input rows under the window, the output row, and the row of padding. */
typedef void mcu_kernel(const uint32_t *records, const void *const *rows, void *scratch,
                        mcu_finish *finish);

/* A convolution, or a max pool. */
typedef struct mcu_tiled {
    mcu_tensor in, out;
    mcu_window window;
    const void *padding_row; /* full of the zero point */
    /* The kernel runs for each group or, if it is depthwise, as often as the depth multiplier says.
     * Each turn starts so many bytes further into a pixel, and so many words into the records. */
    int32_t turns, in_step, out_step, record_words;
    const uint32_t *records;
    mcu_kernel *kernel;
    mcu_finish *finish;
} mcu_tiled;

MCU_INLINE void mcu_tiled_rows(uint8_t *arena, const mcu_tiled *layer, int32_t begin, int32_t end)
{
    const void *rows[MCU_MOST_WINDOW_ROWS + 2];
    int32_t taps = layer->window.y.size;
    if (layer->padding_row)
        rows[taps + 1] = layer->padding_row;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t turn = 0; turn < layer->turns; turn++) {
            for (int32_t tap = 0; tap < taps; tap++) {
                int32_t row = mcu_position(&layer->window.y, y, tap);
                rows[tap] = !layer->padding_row || mcu_is_within(row, layer->in.height)
                                ? mcu_input(arena, &layer->in, row, 0) + turn * layer->in_step
                                : layer->padding_row;
            }
            rows[taps] = mcu_output(arena, &layer->out, y, 0) + turn * layer->out_step;
            layer->kernel(turn > 0 ? layer->records + turn * layer->record_words : layer->records,
                          rows, MCU_AT(arena, MCU_SCRATCH), layer->finish);
        }
    }
}

/* A sum, a product or, without `other`, a change of format. An input of one row is repeated. */
typedef struct mcu_pointwise {
    mcu_tensor in, other, out;
    const uint32_t *record;
    mcu_kernel *kernel;
} mcu_pointwise;

MCU_INLINE void mcu_pointwise_rows(uint8_t *arena, const mcu_pointwise *layer, int32_t begin,
                                   int32_t end)
{
    const mcu_tensor *other = layer->other.rows ? &layer->other : &layer->in;
    for (int32_t y = begin; y < end; y++) {
        const void *rows[] = {mcu_input(arena, &layer->in, layer->in.height > 1 ? y : 0, 0),
                              mcu_input(arena, other, other->height > 1 ? y : 0, 0),
                              mcu_output(arena, &layer->out, y, 0)};
        layer->kernel(layer->record, rows, NULL, NULL);
    }
}

#endif
