/* Depthwise convolution: finds the rows for the assembly kernel of depthwise.inc. */
#ifndef MCU_DEPTHWISE_H
#define MCU_DEPTHWISE_H

#include "assembly.h"

enum { MCU_MOST_WINDOW_ROWS = 32 };

typedef void mcu_depthwise_kernel(const uint32_t *records, const void *const *rows,
                                  mcu_finish *finish);

typedef struct mcu_depthwise {
    mcu_tensor in, out;
    mcu_window window;
    const void *padding_row; /* full of the zero point */
    /* The kernel makes one output of each input channel; a depth multiplier repeats it. */
    const uint32_t *records;
    int32_t record_words; /* for each time */
    mcu_depthwise_kernel *kernel;
    mcu_finish *finish;
} mcu_depthwise;

MCU_INLINE void mcu_depthwise_rows(uint8_t *arena, const mcu_depthwise *layer, int32_t begin,
                                   int32_t end)
{
    const void *rows[MCU_MOST_WINDOW_ROWS + 1];
    int32_t taps = layer->window.y.size;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t tap = 0; tap < taps; tap++) {
            int32_t row = mcu_position(&layer->window.y, y, tap);
            rows[tap] = mcu_is_within(row, layer->in.height) ? mcu_input(arena, &layer->in, row, 0)
                                                             : layer->padding_row;
        }
        for (int32_t i = 0; i < layer->out.channels / layer->in.channels; i++) {
            rows[taps] = mcu_output(arena, &layer->out, y, 0) + i * mcu_type_bytes(layer->out.type);
            layer->kernel(layer->records + i * layer->record_words, rows, layer->finish);
        }
    }
}

#endif
