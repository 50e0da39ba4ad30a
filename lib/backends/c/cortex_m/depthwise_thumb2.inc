/* Depthwise convolution with MLA, and with the DSP extension. r2 holds the input, r3 to r5 the
 * weights and r7 the second row or the output.
 *
 * A SINGLES record is the bias, the weights row by row, padding to a word, and the finish. A PAIRS
 * record has 16-bit weights: for two rows a word per column, and for a last single row a word per
 * two columns. Its bias follows the words that are loaded first. */

    half0 .req r3
    half1 .req r3
    half2 .req r4
    half3 .req r4
    half4 .req r5
    half5 .req r5

.macro load_input level, row, offset
    .if (\offset) <= 4095
        load_level \level, [\row, #(\offset)]
    .else
        constant \level, \offset
        load_level \level, [\row, \level]
    .endif
.endm

/* Runs `action`, with the register that holds the bias at first as its last operand. */
.macro with_bias action:vararg
    .irp output, 0, 1, 2, 3, 4, 5
        .if \output == (outputs - 1)
            \action sum\output
        .endif
    .endr
.endm

.macro accumulate instruction, output, tap, weight
    .if is_opening && (\tap == 0)
        with_bias \instruction sum\output, r2, \weight,
    .else
        \instruction sum\output, r2, \weight, sum\output
    .endif
.endm

.macro finish_sums
    .if !out_rides_along
        find_output r7
    .endif
    begin_finish
    .irp output, 0, 1, 2, 3, 4, 5
        .if \output < outputs
            finish sum\output, r7, \output*OUT_PIXEL
        .endif
    .endr
.endm

.macro load_first_step_singles
    ldrd r2, r7, [sp]
.endm

.macro begin_pass_singles
    .if pass > 0
        ldr r2, [sp, #slot]
    .endif
    add r1, r2
.endm

.macro load_bias sum
    ldr \sum, [r0]
.endm

.macro load_weights_singles
    .if is_opening
        with_bias load_bias
    .endif
    .irp tap, 0, 1, 2
        .if \tap < taps
            .set offset, 4 + (pass * WINDOW_COLUMNS + first_tap + \tap) * WEIGHT_BYTES
            load_weight weight\tap, [r0, #offset]
        .endif
    .endr
.endm

.macro load_column_singles offset
    load_input r2, r1, \offset
.endm

.macro load_padding_singles
    constant r2, ZERO_POINT
.endm

.macro multiply_singles output, tap
    accumulate mla, \output, \tap, weight\tap
.endm

.macro finish_tile_singles
    add_constant r0, 4+(WINDOW_ROWS*WINDOW_COLUMNS*WEIGHT_BYTES+3)/4*4, r2
    finish_sums
.endm

.macro load_first_step_pairs
    ldm sp, {r2, r6, r7}
.endm

.macro begin_pass_pairs
    .set needs_distance, has_two_rows || out_rides_along
    .if (pass > 0) && needs_distance
        ldrd r2, r6, [sp, #slot]
    .elseif pass > 0
        ldr r2, [sp, #slot]
    .endif
    add r1, r2
    .if needs_distance
        adds r7, r1, r6
    .endif
.endm

.macro load_words_and_bias sum
    .if words == 1
        ldm r0!, {r3, \sum}
    .elseif words == 2
        ldm r0!, {r3, r4, \sum}
    .else
        ldm r0!, {r3-r5, \sum}
    .endif
.endm

.macro load_weights_pairs
    .set words, taps
    .if !has_two_rows
        .set words, (taps + 1) / 2
    .endif
    .if is_opening
        with_bias load_words_and_bias
    .elseif words == 1
        ldm r0!, {r3}
    .elseif words == 2
        ldm r0!, {r3, r4}
    .else
        ldm r0!, {r3-r5}
    .endif
.endm

.macro load_column_pairs offset
    load_input r2, r1, \offset
    .if has_two_rows
        load_input r6, r7, \offset
        pkhbt r2, r2, r6, lsl #16
    .endif
.endm

.macro load_padding_pairs
    constant r2, (ZERO_POINT&0xffff)*0x10001
.endm

.macro multiply_pairs output, tap
    .if has_two_rows
        accumulate smlad, \output, \tap, weight\tap
    .elseif \tap % 2
        accumulate smlabt, \output, \tap, half\tap
    .else
        accumulate smlabb, \output, \tap, half\tap
    .endif
.endm

.macro finish_tile_pairs
    finish_sums
.endm
