/* Building blocks for the Cortex-M3 and later. */

/* A frame's size is a multiple of 8. Set `keeps_vectors` if q4 to q7 are used. */
.macro enter frame
    push {r4-r11, lr}
    .if keeps_vectors
        vpush {d8-d15}
    .endif
    sub sp, #(\frame + 4)
.endm

.macro leave frame
    add sp, #(\frame + 4)
    .if keeps_vectors
        vpop {d8-d15}
    .endif
    pop {r4-r11, pc}
.endm

.macro branch_unless_equal label
    bne \label
.endm

/* No kernel has a literal pool, which unrolled code would put out of reach. */
.macro constant register, value
    .set bits, (\value) & 0xffffffff
    .set inverse, bits ^ 0xffffffff
    .if bits <= 0xffff
        movw \register, #bits
    .elseif bits == ((bits & 0xff) * 0x10001)
        mov \register, #bits
    .elseif (inverse <= 0xff) || (inverse == ((inverse & 0xff) * 0x10001))
        mvn \register, #inverse
    .else
        movw \register, #(bits & 0xffff)
        movt \register, #(bits >> 16)
    .endif
.endm

.macro add_constant register, value, spare
    .set amount, \value
    .if (amount > 4095) || (amount < -4095)
        constant \spare, amount
        add \register, \spare
    .elseif amount > 0
        addw \register, \register, #amount
    .elseif amount < 0
        subw \register, \register, #(-amount)
    .endif
.endm

/* Fetches a channel's finishing words into r3 and up. */
.macro begin_finish
    .if FINISH == CALL
        ldm r0!, {r3}
    .elseif SHIFT == PER_CHANNEL
        ldm r0!, {r3-r5}
    .else
        ldm r0!, {r3, r4}
    .endif
.endm

.macro saturate sum, shift:vararg
    .if OUT_SIGNED
        ssat \sum, #(8 * OUT_BYTES), \shift
    .else
        usat \sum, #(8 * OUT_BYTES), \shift
    .endif
.endm

.macro limit sum, bound, condition
    constant r2, \bound
    cmp \sum, r2
    it \condition
    mov\condition \sum, r2
.endm

.macro shift_and_clamp sum
    .if FINISH == SHIFTS
        asr \sum, \sum, r4
    .elseif SHIFT == PER_CHANNEL
        asr \sum, \sum, r5
    .endif
    .if FINISH == TWICE
        add_constant \sum, OUT_ZERO, r2
    .endif
    .if SHIFT > 0
        saturate \sum, \sum, asr #SHIFT
    .else
        saturate \sum, \sum
    .endif
    find_type_range
    .if LOW > lowest
        limit \sum, LOW, lt
    .endif
    .if HIGH < highest
        limit \sum, HIGH, gt
    .endif
.endm

.macro round_twice sum
    add \sum, \sum
    .if METHOD == SINGLES
        smull r2, \sum, \sum, r3
        add \sum, \sum, r2, lsr #31
    .else
        smmulr \sum, \sum, r3
    .endif
    add \sum, \sum, \sum, asr #31
    add \sum, r4
.endm

.macro call_finish sum
    push {r0-r3, r12, lr}
    mov r0, \sum
    mov r1, r3
    ldr r2, [sp, #(24 + FUNCTION_SLOT)]
    blx r2
    str r0, [sp, #8]
    pop {r0-r3, r12, lr}
    mov \sum, r2
.endm

/* Stores the output for a sum at `out` + `offset`. Destroys r2. */
.macro finish sum, out, offset
    .if FINISH == CALL
        call_finish \sum
    .elseif FINISH == SHIFTS
        lsrs r2, \sum, r3
        adc \sum, \sum, #0
    .elseif FINISH == TWICE
        round_twice \sum
    .elseif METHOD == SINGLES
        smull r2, \sum, \sum, r3
        add \sum, r4
    .else
        smmla \sum, \sum, r3, r4
    .endif
    .if FINISH != CALL
        shift_and_clamp \sum
    .endif
    .if (\offset) <= 4095
        store_level \sum, [\out, #(\offset)]
    .else
        constant r2, \offset
        store_level \sum, [\out, r2]
    .endif
.endm
