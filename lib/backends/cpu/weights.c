/* Weights on their way from the model's file to the kernels: packed once, or anew on each pass. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/step.h"
#include "plan/spans.h"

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
    const dnn_cpu_threads *cpus;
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
    call.scratch = dnn_thread_scratch(self->cpus, member);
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

static bool run_packers(const dnn_cpu_threads *cpus, const dnn_cpu_op *prepared, dnn_task *task,
                        dnn_rows rows, dnn_error *error)
{
    packing self = {cpus, prepared, rows, .error = error};
    dnn_workers_run(cpus->workers, task, &self, prepared->packers);
    return !self.has_failed;
}

bool dnn_stream_step(const dnn_cpu_threads *cpus, const dnn_cpu_op *prepared, dnn_rows rows,
                     dnn_error *error)
{
    if (prepared->tile_blocks > 0)
        return run_packers(cpus, prepared, run_tiles, rows, error);
    if (!prepared->is_resident && rows.begin == 0 &&
        !run_packers(cpus, prepared, pack_held, rows, error))
        return false;
    dnn_share_step(cpus, prepared, rows);
    return true;
}

/* `bytes` is what each of them needs to itself. */
static int count_packers(const dnn_cpu_threads *cpus, const dnn_cpu_op *prepared, size_t bytes)
{
    size_t most = dnn_min_size(dnn_max_size(ALL_PACKERS_BYTES / (bytes + 1), 2),
                               dnn_packed_bytes(prepared) / LEAST_SHARED_BYTES);
    return (int)dnn_clamp((int64_t)most, 1, dnn_min(cpus->count, prepared->blocking.count));
}

/* Where the last operation with the same packed input is kept; NULL if it has none. */
static const dnn_cpu_op **last_reader(const dnn_cpu_op **by_tensor, const dnn_op *op)
{
    for (int i = 0; i < op->input_count; i++) {
        if (dnn_op_packs(op, i))
            return &by_tensor[op->inputs[i]->index];
    }
    return NULL;
}

/* Blocks also hold biases and scalers, so only packing tells whether two operations can share them.
 * This uses the first block of the operation's own place. */
static bool can_share(const dnn_cpu_op *prepared, const dnn_cpu_op *other, bool *is_same,
                      dnn_error *error)
{
    size_t bytes = prepared->blocking.bytes;
    *is_same = other && other->blocking.count == prepared->blocking.count &&
               other->blocking.bytes == bytes;
    packing self = {.prepared = prepared, .error = error};
    for (int block = 0; *is_same && block < prepared->blocking.count; block++) {
        const uint8_t *theirs = other->packed + block * bytes;
        memcpy(prepared->packed, theirs, bytes); /* for the padding, which is not written */
        if (!pack_blocks(&self, 0, block, block + 1, prepared->packed))
            return false;
        *is_same = memcmp(prepared->packed, theirs, bytes) == 0;
    }
    return true;
}

/* Packs an operation's weights at `*spare` and moves that on, unless it can use an earlier one's.
 */
static bool hold(const dnn_cpu_threads *cpus, dnn_cpu_op *prepared, const dnn_cpu_op **by_tensor,
                 uint8_t **spare, dnn_error *error)
{
    const dnn_cpu_op **earlier = last_reader(by_tensor, prepared->op);
    bool is_shared = false;
    prepared->packed = *spare;
    if (earlier && !can_share(prepared, *earlier, &is_shared, error))
        return false;
    if (is_shared) {
        prepared->packed = (*earlier)->packed;
        return true;
    }
    if (earlier)
        *earlier = prepared;
    *spare += dnn_packed_bytes(prepared);
    return run_packers(cpus, prepared, pack_held, (dnn_rows){0, 0}, error);
}

size_t dnn_resident_staging_bytes(const dnn_cpu_threads *cpus, dnn_cpu_op *ops, int count)
{
    size_t bytes = 0;
    for (dnn_cpu_op *at = ops; at < ops + count; at++) {
        if (!at->is_resident || at->blocking.count == 0)
            continue;
        at->packers = count_packers(cpus, at, staging_stride(at));
        bytes = dnn_max_size(bytes, at->packers * staging_stride(at));
    }
    return bytes;
}

void *dnn_hold_weights(const dnn_cpu_threads *cpus, const dnn_program *program, dnn_cpu_op *ops,
                       dnn_error *error)
{
    size_t total = 0;
    for (const dnn_cpu_op *at = ops; at < ops + program->op_count; at++)
        total += at->is_resident ? dnn_packed_bytes(at) : 0;
    size_t staging_bytes = dnn_resident_staging_bytes(cpus, ops, program->op_count);
    uint8_t *weights = dnn_alloc_aligned(total, error);
    uint8_t *staging = dnn_alloc_aligned(staging_bytes, error);
    const dnn_cpu_op **by_tensor = dnn_alloc(program->tensor_count, sizeof(dnn_cpu_op *), error);
    bool ok = weights && staging && by_tensor;
    if (ok)
        dnn_prefer_huge_pages(weights, total);
    uint8_t *spare = weights;
    for (dnn_cpu_op *at = ops; ok && at < ops + program->op_count; at++) {
        at->staging = staging;
        ok = !at->is_resident || hold(cpus, at, by_tensor, &spare, error);
        at->staging = NULL;
    }
    free(by_tensor);
    free(staging);
    if (!ok)
        free(weights);
    return ok ? weights : NULL;
}

/* Tiles are no larger than gives each packer as many. Returns the bytes of packed weights. */
static size_t choose_tiles(const dnn_cpu_threads *cpus, dnn_cpu_op *prepared, size_t already_held)
{
    const dnn_blocking *blocking = &prepared->blocking;
    prepared->packers = count_packers(cpus, prepared, staging_stride(prepared));
    bool is_kept = prepared->first_step < prepared->last_step &&
                   already_held + dnn_packed_bytes(prepared) <= MOST_HELD_BYTES;
    if (is_kept || dnn_packed_bytes(prepared) <= TILE_BYTES || blocking->count == 1)
        return dnn_packed_bytes(prepared);
    int64_t most = (int64_t)dnn_max_size(TILE_BYTES / blocking->bytes, 1);
    int packers = count_packers(cpus, prepared, most * blocking->bytes + staging_stride(prepared));
    int64_t rounds = dnn_divide_up(blocking->count, most * packers);
    prepared->packers = packers;
    prepared->tile_blocks = (int)dnn_divide_up(blocking->count, rounds * packers);
    return (size_t)packers * prepared->tile_blocks * blocking->bytes;
}

typedef struct place {
    size_t packed, staging;
    bool is_restreamed; /* at each of several steps; such tiles share the end of the buffer */
} place;

static size_t find_places(const dnn_cpu_threads *cpus, dnn_cpu_op *ops, int count,
                          const dnn_plan *plan, dnn_span *spans, place *places)
{
    dnn_spans list = {.spans = spans};
    size_t tiles_bytes = 0;
    for (int step = 0; step < plan->step_count; step++) {
        int index = plan->steps[step].op;
        dnn_cpu_op *at = &ops[index];
        if (at->is_resident || step != at->first_step)
            continue;
        size_t bytes = choose_tiles(cpus, at, dnn_spans_advance(&list, step));
        size_t staging_bytes = at->packers * staging_stride(at);
        bool is_restreamed = at->tile_blocks > 0 && step < at->last_step;
        if (is_restreamed) {
            tiles_bytes = dnn_max_size(tiles_bytes, bytes + staging_bytes);
            places[index] = (place){0, bytes, true};
        } else {
            places[index].packed = dnn_spans_take(&list, bytes, at->last_step);
            places[index].staging = dnn_spans_take(&list, staging_bytes, step);
        }
    }
    for (int i = 0; i < count; i++) {
        places[i].packed += places[i].is_restreamed ? list.peak : 0;
        places[i].staging += places[i].is_restreamed ? list.peak : 0;
    }
    return list.peak + tiles_bytes;
}

void *dnn_place_streamed_weights(const dnn_cpu_threads *cpus, dnn_cpu_op *ops, int count,
                                 const dnn_plan *plan, dnn_error *error)
{
    dnn_span *spans = dnn_alloc((size_t)count + 1, sizeof *spans, error);
    place *places = dnn_alloc(count, sizeof *places, error);
    uint8_t *buffer = NULL;
    if (spans && places)
        buffer = dnn_alloc_aligned(find_places(cpus, ops, count, plan, spans, places), error);
    for (int i = 0; buffer && i < count; i++) {
        if (ops[i].is_resident)
            continue;
        ops[i].packed = buffer + places[i].packed;
        ops[i].staging = buffer + places[i].staging;
    }
    free(spans);
    free(places);
    return buffer;
}

bool dnn_measure_streamed_weights(const dnn_cpu_threads *cpus, dnn_cpu_op *ops, int count,
                                  const dnn_plan *plan, size_t *bytes, dnn_error *error)
{
    dnn_span *spans = dnn_alloc((size_t)count + 1, sizeof *spans, error);
    place *places = dnn_alloc(count, sizeof *places, error);
    bool ok = spans && places;
    if (ok)
        *bytes = find_places(cpus, ops, count, plan, spans, places);
    free(spans);
    free(places);
    return ok;
}
