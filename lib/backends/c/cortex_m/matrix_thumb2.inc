/* Convolution with MLA, and with the DSP extension: two channels of several outputs at a time. */

/* `sums` are a channel's, one for each pixel. */
.macro begin_channel channel, first, sums:vararg
    .if \channel < channels
        ldr \first, [r0], #4
        .set pixel, 1
        .irp sum, \sums
            .if pixel < pixels
                mov \sum, \first
            .endif
            .set pixel, pixel + 1
        .endr
    .endif
.endm

.macro finish_channel channel, sums:vararg
    .if \channel < channels
        begin_finish
        .set pixel, 0
        .irp sum, \sums
            .if pixel < pixels
                finish \sum, r1, pixel*OUT_PIXEL+\channel*OUT_BYTES
            .endif
            .set pixel, pixel + 1
        .endr
    .endif
.endm

/* SINGLES: up to four outputs, whose patches are all within reach of r1. */

.macro begin_turns_elements unrolled
    constant r5, turns
.endm

.macro end_turn_elements label
    adds r0, #(index * channels * WEIGHT_BYTES)
    adds r1, #(index * IN_BYTES)
    subs r5, #1
    bne \label
.endm

.macro multiply_element pixel, first, second
    .if \pixel < pixels
        load_level r2, [r1, #(\pixel * PATCH_BYTES + index * IN_BYTES)]
        mla \first, r2, r3, \first
        .if channels == 2
            mla \second, r2, r4, \second
        .endif
    .endif
.endm

.macro step_elements
    load_weight r3, [r0, #(index * channels * WEIGHT_BYTES)]
    .if channels == 2
        load_weight r4, [r0, #((2 * index + 1) * WEIGHT_BYTES)]
    .endif
    multiply_element 0, r6, r10
    multiply_element 1, r7, r11
    multiply_element 2, r8, r12
    multiply_element 3, r9, lr
.endm

.macro block_elements
    begin_channel 0, r6, r7, r8, r9
    begin_channel 1, r10, r11, r12, lr
    ldr r1, [sp, #PATCHES_SLOT]
    along_patch elements, 1, 16
    add_constant r0, (index*channels*WEIGHT_BYTES+3)/4*4, r2
    find_block_output
    finish_channel 0, r6, r7, r8, r9
    finish_channel 1, r10, r11, r12, lr
.endm

/* PAIRS: up to three outputs. Their patches are 16-bit, and take turns, four inputs at a time.
 * Four 8-bit weights are stored in the order 0, 2, 1, 3, which SXTB16 undoes. */

.macro begin_turns_words unrolled
    mov r2, r1
    add_constant r2, turns*\unrolled*pixels*8, r3
    str r2, [sp, #LOOP_END_SLOT]
.endm

.macro end_turn_words label
    ldr r2, [sp, #LOOP_END_SLOT]
    cmp r1, r2
    bne \label
.endm

.macro multiply_words pixel, first, second
    .if \pixel < pixels
        ldm r1!, {r2, r3}
        smlad \first, r2, r4, \first
        smlad \first, r3, r5, \first
        .if channels == 2
            smlad \second, r2, r6, \second
            smlad \second, r3, r7, \second
        .endif
    .endif
.endm

.macro widen_weights low, high
    sxtb16 \high, \low, ror #8
    sxtb16 \low, \low
.endm

.macro step_words
    .if (WEIGHT_BYTES == 2) && (channels == 2)
        ldm r0!, {r4-r7}
    .elseif WEIGHT_BYTES == 2
        ldm r0!, {r4, r5}
    .elseif channels == 2
        ldm r0!, {r4, r6}
        widen_weights r4, r5
        widen_weights r6, r7
    .else
        ldm r0!, {r4}
        widen_weights r4, r5
    .endif
    multiply_words 0, r8, r11
    multiply_words 1, r9, r12
    multiply_words 2, r10, lr
.endm

.macro block_words
    begin_channel 0, r8, r9, r10
    begin_channel 1, r11, r12, lr
    ldr r1, [sp, #PATCHES_SLOT]
    along_patch words, 4, 8
    find_block_output
    finish_channel 0, r8, r9, r10
    finish_channel 1, r11, r12, lr
.endm
