/* Weights on their way from the model's file to the kernels: packed once, or anew on each pass. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/step.h"

/* A tile and its staging stay in the second-level cache from reading to use. */
enum { TILE_BYTES = 256 * 1024 };

/* More than two threads stream at once only within this, so that many cores cost little memory. */
enum { ALL_PACKERS_BYTES = 3 << 20 };

/* Operations that run in several steps keep their weights in between, up to this much in all. */
enum { MOST_HELD_BYTES = 6 << 20 };

/* Packing less than this is not worth another thread. */
enum { LEAST_SHARED_BYTES = 32 * 1024 };

/* Each task is one packer, which takes the next blocks until none are left. */
typedef struct packing {
    const dnn_crew *crew;
    const dnn_cpu_op *prepared;
    dnn_rows rows; /* to compute from each tile */
    atomic_int next_block;
    atomic_bool has_failed;
    dnn_error *error;
} packing;

static size_t staging_stride(const dnn_cpu_op *prepared)
{
    return dnn_round_up(prepared->blocking.staging_bytes, DNN_CACHE_LINE);
}

static size_t held_bytes(const dnn_cpu_op *prepared)
{
    return prepared->blocking.count * prepared->blocking.bytes;
}

static bool pack_blocks(packing *self, int packer, int first, int end, uint8_t *packed)
{
    const dnn_cpu_op *prepared = self->prepared;
    uint8_t *staging = prepared->staging + packer * staging_stride(prepared);
    dnn_error error = {0};
    for (int block = first; block < end; block++, packed += prepared->blocking.bytes) {
        if (prepared->kernel->pack(prepared->op, block, packed, staging, &error))
            continue;
        if (!atomic_exchange(&self->has_failed, true))
            dnn_error_set_as(self->error, error.code, "layer '%s': %s", prepared->op->name,
                             error.message);
        return false;
    }
    return true;
}

static void pack_held(void *context, int packer, int member)
{
    (void)member;
    packing *self = context;
    const dnn_cpu_op *prepared = self->prepared;
    int64_t count = prepared->blocking.count;
    int first = (int)(count * packer / prepared->packers);
    pack_blocks(self, packer, first, (int)(count * (packer + 1) / prepared->packers),
                prepared->packed + first * prepared->blocking.bytes);
}

static void run_tiles(void *context, int packer, int member)
{
    packing *self = context;
    const dnn_cpu_op *prepared = self->prepared;
    int tile_blocks = prepared->tile_blocks;
    uint8_t *tile = prepared->packed + (size_t)packer * tile_blocks * prepared->blocking.bytes;
    dnn_call call = prepared->call;
    call.rows = self->rows;
    call.scratch = dnn_crew_scratch(self->crew, member);
    call.packed = tile;
    while (!self->has_failed) {
        call.first_block = atomic_fetch_add(&self->next_block, tile_blocks);
        call.end_block = dnn_min(call.first_block + tile_blocks, prepared->blocking.count);
        if (call.first_block >= call.end_block ||
            !pack_blocks(self, packer, call.first_block, call.end_block, tile))
            return;
        prepared->kernel->run(prepared->op, &call);
    }
}

static bool run_packers(const dnn_crew *crew, const dnn_cpu_op *prepared, dnn_task *task,
                        dnn_rows rows, dnn_error *error)
{
    packing self = {crew, prepared, rows, .error = error};
    dnn_workers_run(crew->team, task, &self, prepared->packers);
    return !self.has_failed;
}

bool dnn_stream_step(const dnn_crew *crew, const dnn_cpu_op *prepared, int step, dnn_rows rows,
                     dnn_error *error)
{
    if (prepared->tile_blocks > 0)
        return run_packers(crew, prepared, run_tiles, rows, error);
    if (prepared->blocking.count > 0 && step == prepared->first_step &&
        !run_packers(crew, prepared, pack_held, rows, error))
        return false;
    dnn_share_step(crew, prepared, rows);
    return true;
}

/* `bytes` is what each of them needs to itself. */
static int count_packers(const dnn_crew *crew, const dnn_cpu_op *prepared, size_t bytes)
{
    size_t most = dnn_min_size(dnn_max_size(ALL_PACKERS_BYTES / (bytes + 1), 2),
                               held_bytes(prepared) / LEAST_SHARED_BYTES);
    return (int)dnn_clamp((int64_t)most, 1, dnn_min(crew->threads, prepared->blocking.count));
}

void *dnn_hold_weights(const dnn_crew *crew, dnn_cpu_op *ops, int count, dnn_error *error)
{
    size_t total = 0;
    size_t staging_bytes = 0;
    for (dnn_cpu_op *at = ops; at < ops + count; at++) {
        at->packers = at->blocking.count > 0 ? count_packers(crew, at, staging_stride(at)) : 0;
        total += held_bytes(at);
        staging_bytes = dnn_max_size(staging_bytes, at->packers * staging_stride(at));
    }
    uint8_t *weights = dnn_alloc_aligned(total, error);
    uint8_t *staging = dnn_alloc_aligned(staging_bytes, error);
    bool ok = weights && staging;
    if (ok)
        dnn_prefer_huge_pages(weights, total);
    size_t used = 0;
    for (dnn_cpu_op *at = ops; ok && at < ops + count; used += held_bytes(at++)) {
        at->packed = weights + used;
        at->staging = staging;
        ok = run_packers(crew, at, pack_held, (dnn_rows){0, 0}, error);
        at->staging = NULL;
    }
    free(staging);
    if (!ok)
        free(weights);
    return ok ? weights : NULL;
}

/* Tiles are no larger than gives each packer as many. Returns the bytes of packed weights. */
static size_t choose_tiles(const dnn_crew *crew, dnn_cpu_op *prepared, size_t already_held)
{
    const dnn_blocking *blocking = &prepared->blocking;
    prepared->packers = count_packers(crew, prepared, staging_stride(prepared));
    bool is_kept = prepared->first_step < prepared->last_step &&
                   already_held + held_bytes(prepared) <= MOST_HELD_BYTES;
    if (is_kept || held_bytes(prepared) <= TILE_BYTES || blocking->count == 1)
        return held_bytes(prepared);
    int64_t most = (int64_t)dnn_max_size(TILE_BYTES / blocking->bytes, 1);
    int packers = count_packers(crew, prepared, most * blocking->bytes + staging_stride(prepared));
    int64_t rounds = dnn_divide_up(blocking->count, most * packers);
    prepared->packers = packers;
    prepared->tile_blocks = (int)dnn_divide_up(blocking->count, rounds * packers);
    return (size_t)packers * prepared->tile_blocks * blocking->bytes;
}

typedef struct span {
    size_t begin, end;
    int last_step;
} span;

/* The spans in use, by their place. */
typedef struct span_list {
    span *spans;
    int count;
    size_t peak;
} span_list;

/* Frees the spans that end before `step`, and returns the bytes of the others. */
static size_t advance(span_list *list, int step)
{
    int kept = 0;
    size_t bytes = 0;
    for (int i = 0; i < list->count; i++) {
        if (list->spans[i].last_step < step)
            continue;
        bytes += list->spans[i].end - list->spans[i].begin;
        list->spans[kept++] = list->spans[i];
    }
    list->count = kept;
    return bytes;
}

/* Takes the first gap that fits. */
static size_t take_span(span_list *list, size_t bytes, int last_step)
{
    size_t begin = 0;
    int at = 0;
    for (; at < list->count && begin + bytes > list->spans[at].begin; at++)
        begin = list->spans[at].end;
    memmove(list->spans + at + 1, list->spans + at, (size_t)(list->count++ - at) * sizeof(span));
    list->spans[at] = (span){begin, begin + bytes, last_step};
    list->peak = dnn_max_size(list->peak, begin + bytes);
    return begin;
}

typedef struct place {
    size_t packed, staging;
    bool is_restreamed; /* at each of several steps; such tiles share the end of the buffer */
} place;

static size_t find_places(const dnn_crew *crew, dnn_cpu_op *ops, int count, const dnn_plan *plan,
                          span *spans, place *places)
{
    span_list list = {spans, 0, 0};
    for (int step = plan->step_count - 1; step >= 0; step--)
        ops[plan->steps[step].op].first_step = step;
    for (int step = 0; step < plan->step_count; step++)
        ops[plan->steps[step].op].last_step = step;
    size_t tiles_bytes = 0;
    for (int step = 0; step < plan->step_count; step++) {
        int index = plan->steps[step].op;
        dnn_cpu_op *at = &ops[index];
        if (at->blocking.count == 0 || step != at->first_step)
            continue;
        size_t bytes = choose_tiles(crew, at, advance(&list, step));
        size_t staging_bytes = at->packers * staging_stride(at);
        bool is_restreamed = at->tile_blocks > 0 && step < at->last_step;
        if (is_restreamed) {
            tiles_bytes = dnn_max_size(tiles_bytes, bytes + staging_bytes);
            places[index] = (place){0, bytes, true};
        } else {
            places[index].packed = take_span(&list, bytes, at->last_step);
            places[index].staging = take_span(&list, staging_bytes, step);
        }
    }
    for (int i = 0; i < count; i++) {
        places[i].packed += places[i].is_restreamed ? list.peak : 0;
        places[i].staging += places[i].is_restreamed ? list.peak : 0;
    }
    return list.peak + tiles_bytes;
}

void *dnn_place_streamed_weights(const dnn_crew *crew, dnn_cpu_op *ops, int count,
                                 const dnn_plan *plan, dnn_error *error)
{
    span *spans = dnn_alloc((size_t)count + 1, sizeof *spans, error);
    place *places = dnn_alloc(count, sizeof *places, error);
    uint8_t *buffer = NULL;
    if (spans && places)
        buffer = dnn_alloc_aligned(find_places(crew, ops, count, plan, spans, places), error);
    for (int i = 0; buffer && i < count; i++) {
        ops[i].packed = buffer + places[i].packed;
        ops[i].staging = buffer + places[i].staging;
    }
    free(spans);
    free(places);
    return buffer;
}
