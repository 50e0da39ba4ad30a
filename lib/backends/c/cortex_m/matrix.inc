/* All the channels of a few adjacent outputs of a convolution, or of one of its groups:
 *
 *   const uint32_t *name(const uint32_t *records, const void *patches, void *out,
 *                        mcu_finish *finish);
 *
 * An output's patch is the DEPTH inputs under its window. Patches lie PATCH_BYTES apart, except
 * with PAIRS. There are CHANNELS channels, taken in blocks of BLOCK, and the last block may be
 * short. A block's record is its biases, its weights, padding to a word, and its finishes. Its
 * weights alternate between the channels, in runs of as many as one instruction loads. Returns
 * the end of the records. */

    .set PATCHES_SLOT, 0
    .set OUTPUT_SLOT, 4
    .set BLOCKS_SLOT, 8
    .set LOOP_END_SLOT, 12

/* Runs step_METHOD for all of a patch, `run` inputs each time, in a loop of `unrolled` steps
 * and the rest after it. `index` numbers a step since the last turn of the loop. */
.macro along_patch method, run, unrolled
    .set steps, DEPTH / \run
    .set turns, steps / \unrolled
    .if turns < 2
        .set turns, 0
    .else
        begin_turns_\method \unrolled
1:
        .set index, 0
        .rept \unrolled
            step_\method
            .set index, index + 1
        .endr
        end_turn_\method 1b
    .endif
    .set index, 0
    .rept steps - turns * \unrolled
        step_\method
        .set index, index + 1
    .endr
.endm

/* Leaves the block's first output in r1. */
.macro find_block_output
    ldr r1, [sp, #OUTPUT_SLOT]
    adds r2, r1, #(channels * OUT_BYTES)
    str r2, [sp, #OUTPUT_SLOT]
.endm

.macro matrix name, method, count
    .set pixels, \count
    .set keeps_vectors, 0
    begin_function \name
    enter 24
    str r1, [sp, #PATCHES_SLOT]
    str r2, [sp, #OUTPUT_SLOT]
    str r3, [sp, #FUNCTION_SLOT]
    .if CHANNELS >= BLOCK
        .set channels, BLOCK
        constant r2, CHANNELS/BLOCK
        str r2, [sp, #BLOCKS_SLOT]
2:
        block_\method
        repeat_by_slot BLOCKS_SLOT, 2b
    .endif
    .if CHANNELS % BLOCK
        .set channels, CHANNELS % BLOCK
        block_\method
    .endif
    leave 24
    .size \name, . - \name
.endm
