/* Sends each layer's results and cycles as lines of text, which dnn-diff --trace reads. */
#ifndef MCU_TRACE_H
#define MCU_TRACE_H

#include "tensor.h"

typedef void mcu_send(const char *text);

/* A tensor that dnn-run's dump has too. */
typedef struct mcu_traced {
    const char *line; /* declares it */
    int32_t height, width, pixel_bytes, used_bytes;
    const uint32_t *rows;
} mcu_traced;

/* Starts a line with a word and two numbers. */
MCU_INLINE void mcu_send_head(mcu_send *send, const char *word, uint32_t first, uint32_t second)
{
    char text[24];
    char *start = &text[sizeof text - 1];
    *start = 0;
    for (int i = 0; i < 2; i++) {
        uint32_t number = i == 0 ? second : first;
        do {
            *--start = (char)('0' + number % 10);
            number /= 10;
        } while (number > 0);
        *--start = ' ';
    }
    send(word);
    send(start);
}

/* The offsets count the tensor's bytes as if they had no gaps. */
MCU_INLINE void mcu_send_rows(mcu_send *send, const uint8_t *arena, const mcu_traced *tensors,
                              int32_t number, int32_t begin, int32_t end)
{
    enum { LINE_BYTES = 32 };
    const mcu_traced *tensor = &tensors[number];
    int32_t row_bytes = tensor->width * tensor->used_bytes;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t done = 0; done < row_bytes;) {
            char text[2 * LINE_BYTES + 3] = " ";
            char *digit = &text[1];
            mcu_send_head(send, "dnn-bytes", (uint32_t)number, (uint32_t)(y * row_bytes + done));
            for (int i = 0; i < LINE_BYTES && done < row_bytes; i++, done++) {
                int32_t place =
                    done / tensor->used_bytes * tensor->pixel_bytes + done % tensor->used_bytes;
                uint8_t byte = MCU_AT(arena, tensor->rows[y])[place];
                *digit++ = "0123456789abcdef"[byte >> 4];
                *digit++ = "0123456789abcdef"[byte & 15];
            }
            *digit = '\n';
            send(text);
        }
    }
}

#endif
