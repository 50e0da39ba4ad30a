/* What all assembly kernels share. Each is a macro that unrolls itself for one layer, whose
 * constants are set before it:
 *
 *   METHOD                    how products are formed; one of the three below
 *   IN_BYTES, IN_SIGNED       the input's type; OUT_BYTES and OUT_SIGNED are the output's
 *   WEIGHT_BYTES              1 or 2, always signed
 *   OUT_PIXEL                 bytes from one output pixel to the next
 *   FINISH, SHIFT, LOW, HIGH  how a sum becomes an output, and the range of that
 *
 * Weights come in records, in the order in which they are used, and r0 walks through them. A
 * channel's bias makes up for the input's zero point. After its weights come the words that
 * finish it:
 *
 *   LINEAR  multiplier, addend and, if SHIFT is PER_CHANNEL, shift:
 *           ((sum * multiplier >> 32) + addend) >> shift. A sum stays below 2^30.
 *   TWICE   multiplier, half, shift: TFLite's two roundings, then OUT_ZERO is added. A sum stays
 *           below 2^29.
 *   SHIFTS  bit, shift: (sum + its bit-th lowest bit) >> shift. The bit is shift + 1 to round to
 *           even, and otherwise 64, which is never set.
 *   CALL    the channel's number, for the function that the kernel was given.
 *
 * Sums may wrap on their way. Names in lower case are a macro's variables. */
    .syntax unified
    .thumb

    .set SINGLES, 0 /* MUL or MLA */
    .set PAIRS, 1   /* SMLAD and SMLAxy */
    .set VECTORS, 2 /* Helium */

    .set LINEAR, 0
    .set TWICE, 1
    .set SHIFTS, 2
    .set CALL, 3
    .set PER_CHANNEL, -1

    .set FUNCTION_SLOT, 20 /* of every frame */

.macro begin_function name
    .section .text.\name, "ax", %progbits
    .balign 4
    .global \name
    .type \name, %function
    .thumb_func
\name:
.endm

.macro load_level level, address:vararg
    .if (IN_BYTES == 1) && IN_SIGNED
        ldrsb \level, \address
    .elseif IN_BYTES == 1
        ldrb \level, \address
    .elseif IN_SIGNED
        ldrsh \level, \address
    .else
        ldrh \level, \address
    .endif
.endm

.macro load_weight weight, address:vararg
    .if WEIGHT_BYTES == 1
        ldrsb \weight, \address
    .else
        ldrsh \weight, \address
    .endif
.endm

.macro store_level level, address:vararg
    .if OUT_BYTES == 1
        strb \level, \address
    .else
        strh \level, \address
    .endif
.endm

/* Sets `lowest` and `highest` to the range of the output's type. */
.macro find_type_range
    .set lowest, -(OUT_SIGNED << (8 * OUT_BYTES - 1))
    .set highest, lowest + (1 << (8 * OUT_BYTES)) - 1
.endm

/* Counts a slot of the frame down, and goes back to the label unless it has reached 0. */
.macro repeat_by_slot slot, label
    ldr r2, [sp, #\slot]
    subs r2, #1
    str r2, [sp, #\slot]
    branch_unless_equal \label
.endm
