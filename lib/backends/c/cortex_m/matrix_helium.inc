/* Convolution with Helium: two channels of up to three outputs, RUN products an instruction. RUN
 * is 16 if inputs and weights are both int8, and otherwise 8. The patches' pointers are r1 to r3,
 * and VMLADAV sums into even registers only. */

.macro begin_turns_runs unrolled
    constant r5, turns
.endm

.macro end_turn_runs label
    subs r5, #1
    bne \label
.endm

.macro load_run vector, pointer, bytes, is_signed
    .if RUN == 16
        vldrb.u8 \vector, [\pointer], #16
    .elseif \bytes == 2
        vldrh.u16 \vector, [\pointer], #16
    .elseif \is_signed
        vldrb.s16 \vector, [\pointer], #8
    .else
        vldrb.u16 \vector, [\pointer], #8
    .endif
.endm

.macro dot sum, weights
    .if RUN == 16
        vmladava.s8 \sum, q2, \weights
    .else
        vmladava.s16 \sum, q2, \weights
    .endif
.endm

.macro multiply_run pixel, patch, first, second
    .if \pixel < pixels
        load_run q2, \patch, IN_BYTES, IN_SIGNED
        dot \first, q0
        .if channels == 2
            dot \second, q1
        .endif
    .endif
.endm

.macro step_runs
    load_run q0, r0, WEIGHT_BYTES, 1
    .if channels == 2
        load_run q1, r0, WEIGHT_BYTES, 1
    .endif
    multiply_run 0, r1, r6, r12
    multiply_run 1, r2, r8, lr
    multiply_run 2, r3, r10, r4
.endm

.macro find_patch pixel, patch, previous
    .if \pixel < pixels
        constant \patch, PATCH_BYTES
        add \patch, \previous
    .endif
.endm

.macro block_runs
    begin_channel 0, r6, r8, r10
    begin_channel 1, r12, lr, r4
    ldr r1, [sp, #PATCHES_SLOT]
    find_patch 1, r2, r1
    find_patch 2, r3, r2
    along_patch runs, RUN, 8
    .if pixels == 3
        mov r7, r4
    .endif
    find_block_output
    finish_channel 0, r6, r8, r10
    finish_channel 1, r12, lr, r7
.endm
