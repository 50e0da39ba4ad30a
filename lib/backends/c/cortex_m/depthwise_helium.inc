/* Depthwise convolution with Helium: four channels at a time, a 32-bit lane each. q0 to q2 hold
 * the sums, q3 the input, q4 a product and q5 to q7 the weights.
 *
 * A record is that of SINGLES with four of everything, one for each lane. */

/* Widening loads and narrowing stores reach 127 elements. */
.macro access instruction, vector, base, offset, bytes
    .if (\offset) <= (127 * \bytes)
        \instruction \vector, [\base, #(\offset)]
    .else
        constant r2, \offset
        add r2, \base
        \instruction \vector, [r2]
    .endif
.endm

.macro load_first_step_vectors
    load_first_step_singles
.endm

.macro begin_pass_vectors
    begin_pass_singles
.endm

.macro load_tap_vector vector
    .if WEIGHT_BYTES == 1
        vldrb.s32 \vector, [r0], #4
    .else
        vldrh.s32 \vector, [r0], #8
    .endif
.endm

.macro load_weights_vectors
    .irp output, 0, 1, 2
        .if is_opening && (\output == (outputs - 1))
            vldrw.u32 q\output, [r0], #16
        .endif
    .endr
    .irp vector, 5, 6, 7
        .if (\vector - 5) < taps
            load_tap_vector q\vector
        .endif
    .endr
.endm

.macro load_column_vectors offset
    .if (IN_BYTES == 1) && IN_SIGNED
        access vldrb.s32, q3, r1, \offset, 1
    .elseif IN_BYTES == 1
        access vldrb.u32, q3, r1, \offset, 1
    .elseif IN_SIGNED
        access vldrh.s32, q3, r1, \offset, 2
    .else
        access vldrh.u32, q3, r1, \offset, 2
    .endif
.endm

.macro load_padding_vectors
    constant r2, ZERO_POINT
    vdup.32 q3, r2
.endm

.macro multiply_vectors output, tap
    .irp vector, 5, 6, 7
        .if (\vector - 5) == \tap
            vmul.i32 q4, q3, q\vector
        .endif
    .endr
    .set addend, \output
    .if is_opening && (\tap == 0)
        .set addend, outputs - 1
    .endif
    .irp vector, 0, 1, 2
        .if \vector == addend
            vadd.i32 q\output, q\vector, q4
        .endif
    .endr
.endm

/* Leaves the shifts negated in q7, since VSHL shifts right by a negative amount. */
.macro begin_vector_finish
    vldrw.u32 q5, [r0], #16
    .if FINISH != SHIFTS
        vldrw.u32 q6, [r0], #16
    .else
        vmov.i32 q6, #32
        vsub.i32 q5, q6, q5
    .endif
    .if (FINISH == SHIFTS) || (SHIFT == PER_CHANNEL)
        vldrw.u32 q7, [r0], #16
        vneg.s32 q7, q7
    .endif
    constant r2, LOW
    vdup.32 q3, r2
    constant r2, HIGH
    vdup.32 q4, r2
    .if FINISH == TWICE
        constant r3, OUT_ZERO
    .endif
.endm

.macro round_vector_twice sum
    vqrdmulh.s32 \sum, \sum, q5
    vshr.s32 q6, \sum, #31
    vadd.i32 \sum, \sum, q6
    vrshl.s32 \sum, \sum, q7
    vadd.i32 \sum, \sum, r3
.endm

.macro scale_vector sum
    .if FINISH == LINEAR
        vmulh.s32 \sum, \sum, q5
        vadd.i32 \sum, \sum, q6
    .else
        vshl.u32 q6, \sum, q5
        vshr.u32 q6, q6, #31
        vadd.i32 \sum, \sum, q6
    .endif
    .if (FINISH == SHIFTS) || (SHIFT == PER_CHANNEL)
        vshl.s32 \sum, \sum, q7
    .elseif SHIFT > 0
        vshr.s32 \sum, \sum, #SHIFT
    .endif
.endm

.macro finish_vector sum, offset
    .if FINISH == TWICE
        round_vector_twice \sum
    .else
        scale_vector \sum
    .endif
    vmax.s32 \sum, \sum, q3
    vmin.s32 \sum, \sum, q4
    .if OUT_BYTES == 1
        access vstrb.32, \sum, r7, \offset, 1
    .else
        access vstrh.32, \sum, r7, \offset, 2
    .endif
.endm

.macro finish_tile_vectors
    find_output r7
    begin_vector_finish
    .irp output, 0, 1, 2
        .if \output < outputs
            finish_vector q\output, \output*OUT_PIXEL
        .endif
    .endr
.endm
