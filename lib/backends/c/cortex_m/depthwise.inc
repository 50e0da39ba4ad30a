/* One output row of a depthwise convolution:
 *
 *   void name(const uint32_t *records, const void *const *rows, mcu_finish *finish);
 *
 * `rows` are the input rows under the window, then the output row. The row is cut into tiles of
 * TILE outputs, whose sums stay in registers. For each tile, every channel in turn makes a pass
 * per window row (with PAIRS, per two rows), in which an input is loaded once and feeds all the
 * sums that need it. Tiles that touch the padding have code of their own; the others share a loop.
 *
 *   WINDOW_ROWS, WINDOW_COLUMNS, STRIDE, DILATION, PADDING  the last three along the row
 *   IN_WIDTH, IN_PIXEL, ZERO_POINT, OUT_WIDTH
 *   LANES, BLOCKS, RECORD_BYTES   BLOCKS records, each for LANES channels
 *   OUT_STEP                      bytes from one block's outputs to the next one's
 *   TILE, LEFT_TILES, INNER_TILES
 *
 * r1 goes from row to row by steps that are kept in the frame, and from the last row to the next
 * channel of the first. A second row, and if it can be the output, lie at a distance from r1. */

    .set START_SLOT, 12
    .set TILES_SLOT, 16
    .set SPARE_SLOT, 24

/* Sets `slot` to where the step to a pass is kept; the distance follows it. */
.macro find_pass_slot
    .if pass == 0
        .set slot, 0
    .else
        .set slot, 24 + 8 * pass
    .endif
.endm

.macro lay_out_depthwise_frame
    .set pass_rows, 1 + ((METHOD == PAIRS) & 1)
    .set passes, (WINDOW_ROWS + pass_rows - 1) / pass_rows
    .set frame, 24 + 8 * passes
    .set keeps_vectors, METHOD == VECTORS
    .set in_step, LANES * IN_BYTES
    .set out_is_near, OUT_STEP == in_step
    .set out_rides_along, out_is_near && (WINDOW_ROWS % pass_rows)
    .set end_slot, 4 * pass_rows
    .set out_slot, 28
    .if out_rides_along
        .set pass, passes - 1
        find_pass_slot
        .set out_slot, slot + 4
    .endif
.endm

.macro fill_depthwise_frame
    str r2, [sp, #FUNCTION_SLOT]
    str r0, [sp, #START_SLOT]
    add_constant r0, BLOCKS*RECORD_BYTES, r2
    str r0, [sp, #end_slot]
    mov r0, r1
    ldm r0!, {r1}
    mov r3, r1
    .set pass, 0
    .rept passes
        find_pass_slot
        .if pass > 0
            ldm r0!, {r2}
            subs r4, r2, r1
            str r4, [sp, #slot]
            mov r1, r2
        .endif
        .if (pass_rows == 2) && ((2 * pass + 1) < WINDOW_ROWS)
            ldm r0!, {r2}
            subs r2, r2, r1
            str r2, [sp, #(slot + 4)]
        .endif
        .set pass, pass + 1
    .endr
    subs r3, r3, r1
    adds r3, #in_step
    str r3, [sp]
    add_constant r1, -PADDING*IN_PIXEL, r3
    ldr r2, [r0]
    .if out_is_near
        subs r2, r2, r1
    .endif
    str r2, [sp, #out_slot]
    subs r1, #in_step
.endm

/* Runs `action` for each output of the tile and each loaded weight that meet at `position`. */
.macro for_each_product action
    .irp output, 0, 1, 2, 3, 4, 5
        .if \output < outputs
            .irp tap, 0, 1, 2, 3, 4, 5
                .if (\tap < taps) && ((\output * STRIDE + (first_tap + \tap) * DILATION) == position)
                    \action \output, \tap
                .endif
            .endr
        .endif
    .endr
.endm

.macro count_product output, tap
    .set uses, uses + 1
.endm

/* The products of the loaded weights. The last sum holds the bias until all have started. */
.macro sweep method
    .set position, first_tap * DILATION
    .rept (outputs - 1) * STRIDE + (taps - 1) * DILATION + 1
        .set uses, 0
        for_each_product count_product
        .set column, first_output * STRIDE + position - PADDING
        .if uses && (column >= 0) && (column < IN_WIDTH)
            load_column_\method position*IN_PIXEL
        .elseif uses
            load_padding_\method
        .endif
        for_each_product multiply_\method
        .set position, position + 1
    .endr
.endm

.macro depthwise_pass method
    find_pass_slot
    .set has_two_rows, (pass_rows == 2) && ((2 * pass + 1) < WINDOW_ROWS)
    .set most_taps, 3
    .if (pass_rows == 2) && !has_two_rows
        .set most_taps, 6
    .endif
    begin_pass_\method
    .set first_tap, 0
    .rept (WINDOW_COLUMNS + most_taps - 1) / most_taps
        .set taps, WINDOW_COLUMNS - first_tap
        .if taps > most_taps
            .set taps, most_taps
        .endif
        .set is_opening, (pass == 0) && (first_tap == 0)
        load_weights_\method
        sweep \method
        .set first_tap, first_tap + taps
    .endr
.endm

.macro find_output out
    ldr r2, [sp, #out_slot]
    .if out_is_near
        adds \out, r2, r1
    .else
        mov \out, r2
        add_constant r2, OUT_STEP, r3
        str r2, [sp, #out_slot]
    .endif
.endm

.macro move_to_next_tile
    .set in_move, outputs * STRIDE * IN_PIXEL - BLOCKS * in_step
    .set out_move, outputs * OUT_PIXEL - BLOCKS * OUT_STEP
    .if out_is_near
        .set out_move, out_move - in_move
    .endif
    add_constant r1, in_move, r2
    .if out_move
        ldr r2, [sp, #out_slot]
        add_constant r2, out_move, r3
        str r2, [sp, #out_slot]
    .endif
.endm

.macro depthwise_tile method
    .set outputs, OUT_WIDTH - first_output
    .if outputs > TILE
        .set outputs, TILE
    .endif
    ldr r0, [sp, #START_SLOT]
    load_first_step_\method
1:
    .set pass, 0
    .rept passes
        depthwise_pass \method
        .set pass, pass + 1
    .endr
    finish_tile_\method
    load_first_step_\method
    cmp r0, r7
    branch_unless_equal 1b
    .set first_output, first_output + outputs
.endm

.macro depthwise_row method
    fill_depthwise_frame
    .set first_output, 0
    .rept LEFT_TILES
        depthwise_tile \method
        move_to_next_tile
    .endr
    .if INNER_TILES > 0
        constant r2, INNER_TILES
        str r2, [sp, #TILES_SLOT]
2:
        depthwise_tile \method
        move_to_next_tile
        repeat_by_slot TILES_SLOT, 2b
        .set first_output, first_output + (INNER_TILES - 1) * TILE
    .endif
    .rept (OUT_WIDTH - first_output + TILE - 1) / TILE
        depthwise_tile \method
        .if first_output < OUT_WIDTH
            move_to_next_tile
        .endif
    .endr
.endm

.macro depthwise name, method
    lay_out_depthwise_frame
    begin_function \name
    enter frame
    depthwise_row \method
    leave frame
    .size \name, . - \name
.endm

    sum0 .req r8
    sum1 .req r9
    sum2 .req r10
    sum3 .req r11
    sum4 .req r12
    sum5 .req lr
    weight0 .req r3
    weight1 .req r4
    weight2 .req r5
