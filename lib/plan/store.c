/* Plans as text, for a model's metadata. dnn-formats(5) has the format. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan/memories.h"

/* A plan is written in the lowest version that has all its lines. */
enum { TURNED_VERSION = 2, RELIEVED_VERSION = 3, PLAN_VERSION = 3 };

/* Percentages are stored in these units, which keeps them whole. */
enum { PARTS_PER_PERCENT = 10000 };

static const char *const SCHEDULE_NAMES[] = {
    [DNN_SCHEDULE_DEFAULT] = "default",
    [DNN_SCHEDULE_WHOLE_LAYERS] = "whole-layers",
    [DNN_SCHEDULE_NO_REUSE] = "no-reuse",
    [DNN_SCHEDULE_SMALLEST] = "smallest",
};

static const char *const WEIGHT_MODE_NAMES[] = {
    [DNN_WEIGHTS_DEFAULT] = "default",
    [DNN_WEIGHTS_STREAM] = "stream",
    [DNN_WEIGHTS_RESIDENT] = "resident",
};

/* The slots from `first` on whose offsets rise evenly, at least one. */
static int even_run(const dnn_program *program, const size_t *offsets, int first, size_t *gap)
{
    int end = first + 1;
    *gap = end < program->slot_count && offsets[end] > offsets[first]
               ? offsets[end] - offsets[first]
               : 0;
    while (end < program->slot_count && offsets[end] == offsets[end - 1] + *gap)
        end++;
    return end - first;
}

static void put_options(FILE *stream, const dnn_plan_options *options, const dnn_program *program)
{
    const dnn_variant *variant = &program->variant;
    bool relieves = variant->relieved_count > 0 || options->recompute > 0;
    int version = relieves || program->has_fusions ? RELIEVED_VERSION
                  : variant->turns_rows            ? TURNED_VERSION
                                                   : 1;
    if (options->memory_count > 0 || variant->keeps_rows)
        version = PLAN_VERSION;
    fprintf(stream, "dnn-plan %d\nschedule %s\ntarget %s\nweight-mode %s\n", version,
            SCHEDULE_NAMES[options->schedule], dnn_target_for(options)->name,
            WEIGHT_MODE_NAMES[options->weight_mode]);
    fprintf(stream, "budget %" PRIu64 "\nstream-rows %d\nseparate-buffers %d\n", options->budget,
            options->stream_rows, options->separate_buffers);
    fprintf(stream, "direct %d\n", options->direct_convolution);
    if (options->recompute > 0)
        fprintf(stream, "recompute %.0f\n", ceil(options->recompute * PARTS_PER_PERCENT));
    for (int i = 0; i < options->memory_count; i++)
        fprintf(stream, "memory %" PRIu64 " %s\n", options->memories[i].bytes,
                options->memories[i].name);
    if (program->has_fusions)
        fputs("fused\n", stream);
    if (variant->keeps_rows)
        fputs("kept\n", stream);
    if (variant->turns_rows)
        fputs("turned\n", stream);
    for (int i = 0; i < variant->relieved_count; i++)
        fprintf(stream, "relieved %d\n", variant->relieved[i]);
    for (const dnn_strips *at = variant->cuts; at < variant->cuts + variant->cut_count; at++)
        fprintf(stream, "strips %d %d %d %d\n", at->begin, at->end, at->count, at->width);
}

static void put_map(FILE *stream, const dnn_plan *plan)
{
    fprintf(stream, "homes %d %d\nmemories\n", plan->map.scratch_home, plan->map.state_home);
    for (int i = 0; i < plan->options.memory_count; i++)
        fprintf(stream, "%zu\n", plan->map.starts[i]);
}

char *dnn_plan_encode(const dnn_program *program, const dnn_plan *plan, dnn_error *error)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (stream) {
        put_options(stream, &plan->options, program);
        fprintf(stream, "arena %zu\nsteps %d\n", plan->arena_bytes, plan->step_count);
        for (int i = 0; i < plan->step_count; i++) {
            const dnn_step *step = &plan->steps[i];
            fprintf(stream, "%d %d %d\n", step->op, step->rows.begin, step->rows.end);
        }
        fprintf(stream, "rows %d\n", program->slot_count);
        for (int slot = 0, count; slot < program->slot_count; slot += count) {
            size_t gap;
            count = even_run(program, plan->offsets, slot, &gap);
            fprintf(stream, "%d %zu %zu\n", count, plan->offsets[slot], gap);
        }
        fprintf(stream, "buffers %d\n", plan->buffer_count);
        for (int i = 0; i < plan->buffer_count; i++)
            fprintf(stream, "%zu\n", plan->buffer_starts[i]);
        if (plan->options.memory_count > 0)
            put_map(stream, plan);
        bool has_failed = ferror(stream);
        if (fclose(stream) == 0 && !has_failed && text)
            return text;
    }
    free(text);
    dnn_error_set_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    return NULL;
}

static bool take_word(const char **cursor, const char *word)
{
    const char *at = *cursor + strspn(*cursor, " \n");
    size_t length = strcspn(at, " \n");
    if (length != strlen(word) || strncmp(at, word, length) != 0)
        return false;
    *cursor = at + length;
    return true;
}

static bool take_number(const char **cursor, size_t most, size_t *number)
{
    const char *at = *cursor + strspn(*cursor, " \n");
    char *end;
    errno = 0;
    *number = strtoull(at, &end, 10);
    *cursor = end;
    return isdigit((unsigned char)*at) && errno == 0 && *number <= most;
}

/* The key, then one of `names`. Returns its place, or -1. */
static int take_choice(const char **cursor, const char *key, const char *const *names, int count)
{
    bool has_key = take_word(cursor, key);
    for (int i = 0; has_key && i < count; i++) {
        if (take_word(cursor, names[i]))
            return i;
    }
    return -1;
}

static int take_target(const char **cursor)
{
    bool has_key = take_word(cursor, "target");
    for (int kind = 0; has_key && dnn_target_at(kind); kind++) {
        if (take_word(cursor, dnn_target_at(kind)->name))
            return kind;
    }
    return -1;
}

/* A name is the rest of its line. */
static bool take_memories(const char **cursor, dnn_plan_options *options)
{
    while (take_word(cursor, "memory")) {
        size_t bytes;
        if (options->memory_count == DNN_MAX_MEMORIES || !take_number(cursor, SIZE_MAX, &bytes) ||
            **cursor != ' ')
            return false;
        const char *name = *cursor + 1;
        size_t length = strcspn(name, "\n");
        if (length > DNN_MAX_MEMORY_NAME)
            return false;
        dnn_memory *memory = &options->memories[options->memory_count++];
        memory->bytes = bytes;
        memcpy(memory->name, name, length);
        *cursor = name + length;
    }
    return true;
}

static bool take_options(const char **cursor, dnn_plan_options *options, dnn_error *error)
{
    size_t version;
    if (!take_word(cursor, "dnn-plan") || !take_number(cursor, INT32_MAX, &version))
        return dnn_fail(error, "the stored plan is malformed");
    if (version < 1 || version > PLAN_VERSION)
        return dnn_fail(error, "the stored plan has version %zu, which needs a newer dnn-tools",
                        version);
    int schedule = take_choice(cursor, "schedule", SCHEDULE_NAMES, DNN_COUNT(SCHEDULE_NAMES));
    int target = take_target(cursor);
    int mode = take_choice(cursor, "weight-mode", WEIGHT_MODE_NAMES, DNN_COUNT(WEIGHT_MODE_NAMES));
    size_t budget, streams, separates, is_direct;
    if (schedule < 0 || target < 0 || mode < 0 || !take_word(cursor, "budget") ||
        !take_number(cursor, SIZE_MAX, &budget) || !take_word(cursor, "stream-rows") ||
        !take_number(cursor, 1, &streams) || !take_word(cursor, "separate-buffers") ||
        !take_number(cursor, 1, &separates) || !take_word(cursor, "direct") ||
        !take_number(cursor, 1, &is_direct))
        return dnn_fail(error, "the stored plan's options are malformed");
    size_t parts = 0;
    if (take_word(cursor, "recompute") && !take_number(cursor, SIZE_MAX, &parts))
        return dnn_fail(error, "the stored plan's options are malformed");
    *options = (dnn_plan_options){.schedule = (dnn_schedule)schedule,
                                  .budget = budget,
                                  .stream_rows = streams,
                                  .target = (dnn_target_kind)target,
                                  .separate_buffers = separates,
                                  .weight_mode = (dnn_weight_mode)mode,
                                  .direct_convolution = is_direct,
                                  .recompute = (double)parts / PARTS_PER_PERCENT};
    if (!take_memories(cursor, options))
        return dnn_fail(error, "the stored plan's memories are malformed");
    return dnn_check_plan_options(options, error) || dnn_fail_at(error, "the stored plan");
}

bool dnn_plan_stored_options(const char *text, dnn_plan_options *options, dnn_error *error)
{
    return take_options(&text, options, error);
}

static bool take_variant(const char **cursor, dnn_variant *variant, dnn_error *error)
{
    *variant = (dnn_variant){.is_unfused = !take_word(cursor, "fused")};
    variant->keeps_rows = take_word(cursor, "kept");
    variant->turns_rows = take_word(cursor, "turned");
    while (take_word(cursor, "relieved")) {
        size_t serial;
        if (variant->relieved_count == DNN_MOST_RELIEVED ||
            !take_number(cursor, INT32_MAX, &serial))
            return dnn_fail(error, "the stored plan's relieved tensors are malformed");
        variant->relieved[variant->relieved_count++] = (int)serial;
    }
    while (take_word(cursor, "strips")) {
        size_t begin, end, count, width;
        if (variant->cut_count == DNN_MOST_CUTS || !take_number(cursor, INT32_MAX, &begin) ||
            !take_number(cursor, INT32_MAX, &end) || !take_number(cursor, INT32_MAX, &count) ||
            !take_number(cursor, INT32_MAX, &width))
            return dnn_fail(error, "the stored plan's strips are malformed");
        variant->cuts[variant->cut_count++] =
            (dnn_strips){(int)begin, (int)end, (int)count, (int)width};
    }
    return true;
}

bool dnn_plan_stored_variant(const char *text, dnn_variant *variant, dnn_error *error)
{
    dnn_plan_options options;
    return take_options(&text, &options, error) && take_variant(&text, variant, error);
}

static bool take_steps(const char **cursor, dnn_plan *plan, dnn_error *error)
{
    size_t count;
    if (!take_word(cursor, "steps") || !take_number(cursor, strlen(*cursor) / 6, &count))
        return dnn_fail(error, "its steps are malformed");
    plan->steps = dnn_alloc(count, sizeof *plan->steps, error);
    for (; plan->steps && (size_t)plan->step_count < count; plan->step_count++) {
        size_t op, begin, end;
        if (!take_number(cursor, INT32_MAX, &op) || !take_number(cursor, INT32_MAX, &begin) ||
            !take_number(cursor, INT32_MAX, &end))
            return dnn_fail(error, "its steps are malformed");
        plan->steps[plan->step_count] = (dnn_step){(int)op, {(int)begin, (int)end}};
    }
    return plan->steps != NULL;
}

static bool take_offsets(const char **cursor, size_t slots, dnn_plan *plan, dnn_error *error)
{
    size_t count;
    if (!take_word(cursor, "rows") || !take_number(cursor, slots, &count) || count != slots)
        return dnn_fail(error, "the tensors have changed");
    plan->offsets = dnn_alloc(slots, sizeof *plan->offsets, error);
    for (size_t slot = 0; plan->offsets && slot < slots; slot += count) {
        size_t offset, gap;
        if (!take_number(cursor, slots - slot, &count) || count == 0 ||
            !take_number(cursor, SIZE_MAX, &offset) || !take_number(cursor, SIZE_MAX, &gap))
            return dnn_fail(error, "its offsets are malformed");
        for (size_t i = 0; i < count; i++)
            plan->offsets[slot + i] = offset + i * gap;
    }
    return plan->offsets != NULL;
}

static bool take_buffers(const char **cursor, dnn_plan *plan, dnn_error *error)
{
    size_t count;
    if (!take_word(cursor, "buffers") || !take_number(cursor, strlen(*cursor) / 2, &count))
        return dnn_fail(error, "its buffers are malformed");
    plan->buffer_starts = dnn_alloc(count, sizeof *plan->buffer_starts, error);
    for (; plan->buffer_starts && (size_t)plan->buffer_count < count; plan->buffer_count++) {
        if (!take_number(cursor, SIZE_MAX, &plan->buffer_starts[plan->buffer_count]))
            return dnn_fail(error, "its buffers are malformed");
    }
    return plan->buffer_starts != NULL;
}

static bool take_map(const char **cursor, dnn_plan *plan, dnn_error *error)
{
    if (plan->options.memory_count == 0)
        return true;
    size_t scratch = 0, state = 0;
    bool ok = take_word(cursor, "homes") && take_number(cursor, DNN_MAX_MEMORIES, &scratch) &&
              take_number(cursor, DNN_MAX_MEMORIES, &state) && take_word(cursor, "memories");
    plan->map = (dnn_memory_map){.scratch_home = (int)scratch, .state_home = (int)state};
    for (int i = 0; ok && i < plan->options.memory_count; i++)
        ok = take_number(cursor, plan->arena_bytes, &plan->map.starts[i]);
    return ok || dnn_fail(error, "its memories are malformed");
}

/* No memory needs more than a place of its own for every row. */
static size_t largest_arena(const dnn_program *program)
{
    size_t bytes = 0;
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *tensor = program->tensors[i];
        if (dnn_tensor_has_slots(tensor))
            bytes += (size_t)tensor->rows * dnn_round_up(dnn_row_bytes(tensor), DNN_CACHE_LINE);
    }
    return bytes;
}

bool dnn_plan_restore(const dnn_program *program, const char *text, dnn_plan *plan,
                      dnn_error *error)
{
    *plan = (dnn_plan){0};
    dnn_variant variant; /* the program already follows it */
    if (!take_options(&text, &plan->options, error) || !take_variant(&text, &variant, error))
        return false;
    dnn_error reason = {.message = "its arena is not of a size that this model could need"};
    size_t largest = largest_arena(program) * (size_t)dnn_max(plan->options.memory_count, 1);
    if (take_word(&text, "arena") && take_number(&text, largest, &plan->arena_bytes) &&
        take_steps(&text, plan, &reason) &&
        take_offsets(&text, program->slot_count, plan, &reason) &&
        take_buffers(&text, plan, &reason) && take_map(&text, plan, &reason) &&
        dnn_plan_check(program, plan, &reason))
        return true;
    if (reason.code == DNN_ERROR_OUT_OF_MEMORY)
        return dnn_fail_like(error, &reason);
    dnn_note(error, "the stored plan no longer fits (%s): planning again", reason.message);
    dnn_plan_options options = plan->options;
    dnn_plan_release(plan);
    int memory_count = options.memory_count;
    options.memory_count = 0;
    if (!dnn_plan_make(program, &options, plan, error))
        return false;
    plan->options.memory_count = memory_count;
    return memory_count == 0 || dnn_plan_spread(program, plan, error);
}
