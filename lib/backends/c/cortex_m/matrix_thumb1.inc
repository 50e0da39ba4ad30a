/* Convolution on the Cortex-M0: one channel of up to four outputs. Signed loads take no constant
 * offset, so each patch has a pointer, in r1 to r4, and r5 is an index into all of them and into
 * the weights. */

    patch0 .req r1
    patch1 .req r2
    patch2 .req r3
    patch3 .req r4
    total0 .req r8
    total1 .req r9
    total2 .req r10
    total3 .req r11

.macro begin_turns_elements unrolled
    constant r6, turns*\unrolled*IN_BYTES
    mov r12, r6
.endm

.macro end_turn_elements label
    cmp r5, r12
    branch_unless_equal \label
.endm

/* A lone output leaves r2 and r3 to point at the odd elements, so that r5 moves half as often. */
.macro step_lone_output
    .if index % 2
        load_weight r6, [r2, r5]
        load_level r7, [r3, r5]
        adds r5, #(2 * IN_BYTES)
    .else
        load_weight r6, [r0, r5]
        load_level r7, [r1, r5]
    .endif
    muls r7, r6, r7
    add total0, r7
.endm

.macro step_outputs
    load_weight r6, [r0, r5]
    .irp pixel, 0, 1, 2, 3
        .if \pixel < pixels
            load_level r7, [patch\pixel, r5]
            muls r7, r6, r7
            add total\pixel, r7
        .endif
    .endr
    adds r5, #IN_BYTES
    add_constant r0, WEIGHT_BYTES-IN_BYTES, r6
.endm

.macro step_elements
    .if is_lone
        step_lone_output
    .else
        step_outputs
    .endif
.endm

.macro begin_pixel pixel, previous
    .if \pixel < pixels
        mov total\pixel, r7
        movs patch\pixel, patch\previous
        add_constant patch\pixel, PATCH_BYTES, r6
    .endif
.endm

.macro block_elements
    ldm r0!, {r7}
    mov total0, r7
    ldr patch0, [sp, #PATCHES_SLOT]
    begin_pixel 1, 0
    begin_pixel 2, 1
    begin_pixel 3, 2
    .set is_lone, (pixels == 1) && (WEIGHT_BYTES == IN_BYTES)
    .if is_lone
        adds r2, r0, #IN_BYTES
        adds r3, r1, #IN_BYTES
    .endif
    movs r5, #0
    along_patch elements, 1, 16
    add_constant r0, DEPTH*IN_BYTES+((-DEPTH*WEIGHT_BYTES)&3), r6
    find_block_output
    begin_finish
    .irp pixel, 0, 1, 2, 3
        .if \pixel < pixels
            finish total\pixel, \pixel*OUT_PIXEL
        .endif
    .endr
    end_finish
.endm
