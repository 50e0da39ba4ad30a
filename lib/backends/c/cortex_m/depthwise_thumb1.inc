/* Depthwise convolution on the Cortex-M0. r2 holds the input, r3 to r5 the weights, r6 a product
 * and r7 an offset, since signed loads take no constant one.
 *
 * A record is the bias, the weights row by row, padding to a word, and the finish. */

/* Sets r7, whose value is `held` or else unknown, in the fewest instructions. */
.macro seek offset
    .set wanted, \offset
    .if (held >= 0) && (wanted > 255) && (wanted > held) && ((wanted - held) <= 510)
        add_constant r7, wanted-held, r6
    .else
        constant r7, wanted
    .endif
    .set held, wanted
.endm

.macro load_first_step_singles
    ldr r2, [sp]
    ldr r7, [sp, #end_slot]
    .set held, -1
.endm

.macro begin_pass_singles
    .if pass > 0
        ldr r2, [sp, #slot]
    .endif
    adds r1, r1, r2
.endm

.macro load_weights_singles
    .if is_opening
        ldr r2, [r0]
        .irp output, 0, 1, 2, 3, 4, 5
            .if \output < outputs
                mov sum\output, r2
            .endif
        .endr
    .endif
    .irp tap, 0, 1, 2
        .if \tap < taps
            seek 4+(pass*WINDOW_COLUMNS+first_tap+\tap)*WEIGHT_BYTES
            load_weight weight\tap, [r0, r7]
        .endif
    .endr
.endm

.macro load_column_singles offset
    .if !IN_SIGNED && ((\offset) <= (31 * IN_BYTES))
        load_level r2, [r1, #(\offset)]
    .else
        seek \offset
        load_level r2, [r1, r7]
    .endif
.endm

.macro load_padding_singles
    constant r2, ZERO_POINT
.endm

/* An input's last product may destroy it. */
.macro multiply_singles output, tap
    .set uses, uses - 1
    .if uses == 0
        muls r2, weight\tap, r2
        add sum\output, r2
    .else
        movs r6, r2
        muls r6, weight\tap, r6
        add sum\output, r6
    .endif
.endm

.macro finish_tile_singles
    add_constant r0, 4+(WINDOW_ROWS*WINDOW_COLUMNS*WEIGHT_BYTES+3)/4*4, r2
    str r1, [sp, #SPARE_SLOT]
    find_output r1
    begin_finish
    .irp output, 0, 1, 2, 3, 4, 5
        .if \output < outputs
            finish sum\output, \output*OUT_PIXEL
        .endif
    .endr
    end_finish
    ldr r1, [sp, #SPARE_SLOT]
.endm
