/* Building blocks for the Cortex-M0. Only r0 to r7 can do arithmetic, but the others can be added
 * to, so they hold the sums. */

/* A frame's size is a multiple of 8. */
.macro enter frame
    push {r4-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r4-r7}
    sub sp, #(\frame + 4)
.endm

.macro leave frame
    add sp, #(\frame + 4)
    pop {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r4-r7, pc}
.endm

/* Only BL reaches far enough. No loop keeps anything in lr from one turn to the next. */
.macro branch_unless_equal label
    beq 9f
    bl \label
9:
.endm

/* A byte at a time. No kernel has a literal pool, which unrolled code would put out of reach. */
.macro positive_constant register, value
    .if (\value) <= 0xff
        movs \register, #(\value)
    .else
        positive_constant \register, ((\value)>>8)
        lsls \register, \register, #8
        .if (\value) & 0xff
            adds \register, #((\value) & 0xff)
        .endif
    .endif
.endm

.macro constant register, value
    .set magnitude, \value
    .if magnitude < 0
        positive_constant \register, (-magnitude)
        negs \register, \register
    .else
        positive_constant \register, magnitude
    .endif
.endm

.macro add_constant register, value, spare
    .set amount, \value
    .if (amount > 510) || (amount < -255)
        constant \spare, amount
        adds \register, \register, \spare
    .elseif amount > 255
        adds \register, #255
        adds \register, #(amount - 255)
    .elseif amount > 0
        adds \register, #amount
    .elseif amount < 0
        subs \register, #(-amount)
    .endif
.endm

/* Fetches a channel's finishing words into r3 and up. A multiplier is cut into signed halves, and
 * a shift, which finds no register, stays at r0 until end_finish. */
.macro begin_finish
    .set out_offset, 0
    .if FINISH == CALL
        ldm r0!, {r3}
    .elseif FINISH == SHIFTS
        ldm r0!, {r3, r4}
    .else
        ldm r0!, {r3, r5}
        sxth r4, r3
        subs r3, r3, r4
        lsrs r3, r3, #16
    .endif
.endm

.macro end_finish
    .if SHIFT == PER_CHANNEL
        adds r0, #4
    .endif
.endm

/* The high word of r2 times the multiplier; for TWICE, rounded. With signed halves, and r2 below
 * 2^30, the three lower products add up without a carry. */
.macro multiply_high
    sxth r6, r2
    subs r2, r2, r6
    asrs r2, r2, #16
    movs r7, r6
    muls r7, r4, r7
    asrs r7, r7, #16
    muls r6, r3, r6
    adds r7, r7, r6
    movs r6, r2
    muls r6, r4, r6
    adds r7, r7, r6
    .if FINISH == TWICE
        asrs r7, r7, #15
        adds r7, #1
        asrs r7, r7, #1
    .else
        asrs r7, r7, #16
    .endif
    muls r2, r3, r2
    adds r2, r2, r7
.endm

.macro limit bound, condition
    constant r6, \bound
    cmp r2, r6
    b\condition 8f
    movs r2, r6
8:
.endm

/* Outside the range of the type, the sign chooses between the highest level and its inverse. */
.macro saturate
    .if OUT_SIGNED && (OUT_BYTES == 1)
        sxtb r6, r2
    .elseif OUT_SIGNED
        sxth r6, r2
    .elseif OUT_BYTES == 1
        uxtb r6, r2
    .else
        uxth r6, r2
    .endif
    cmp r6, r2
    beq 8f
    asrs r2, r2, #31
    constant r6, highest
    eors r2, r6
8:
.endm

.macro clamp
    find_type_range
    .if (LOW == lowest) && (HIGH == highest)
        saturate
    .else
        limit LOW, ge
        limit HIGH, le
    .endif
.endm

.macro call_finish
    mov r6, r12
    mov r7, lr
    push {r0-r3}
    movs r0, r2
    movs r1, r3
    ldr r2, [sp, #(16 + FUNCTION_SLOT)]
    blx r2
    str r0, [sp, #8]
    pop {r0-r3}
    mov r12, r6
    mov lr, r7
.endm

/* Stores the output for a sum at r1 + `offset`, which must not fall from one to the next.
 * Destroys r2, r6 and r7, and moves r1. */
.macro finish sum, offset
    mov r2, \sum
    .if FINISH == CALL
        call_finish
    .elseif FINISH == SHIFTS
        movs r6, r2
        lsrs r6, r3
        movs r6, #0
        adcs r2, r6
        asrs r2, r4
        clamp
    .elseif FINISH == TWICE
        adds r2, r2, r2
        multiply_high
        asrs r6, r2, #31
        adds r2, r2, r6
        adds r2, r2, r5
        ldr r6, [r0]
        asrs r2, r6
        add_constant r2, OUT_ZERO, r6
        clamp
    .else
        multiply_high
        adds r2, r2, r5
        .if SHIFT == PER_CHANNEL
            ldr r6, [r0]
            asrs r2, r6
        .elseif SHIFT > 0
            asrs r2, r2, #SHIFT
        .endif
        clamp
    .endif
    .if ((\offset) - out_offset) > (31 * OUT_BYTES)
        add_constant r1, (\offset)-out_offset, r6
        .set out_offset, \offset
    .endif
    store_level r2, [r1, #((\offset) - out_offset)]
.endm
