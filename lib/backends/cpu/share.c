/* One step, cut into tasks by rows or by blocks of channels. */
#include "backends/cpu/step.h"
#include "ops/conv.h"
#include "program/port.h"

/* Below this many multiplies, or their worth in moves, a task is not worth handing over. */
enum { LEAST_TASK_WORK = 50000, WORK_PER_ELEMENT = 10 };

/* What moving a byte costs, in multiplies. */
enum { WORK_PER_WEIGHT_BYTE = 6, WORK_PER_CROSSING_BYTE = 10 };

typedef struct shared_step {
    const dnn_cpu_threads *cpus;
    const dnn_cpu_op *prepared;
    dnn_rows rows;
    int part_count, task_count; /* parts are blocks, or groups of rows */
    bool splits_blocks;
} shared_step;

static void run_task(void *context, int task, int member)
{
    const shared_step *step = context;
    const dnn_cpu_op *prepared = step->prepared;
    int first = (int)((int64_t)step->part_count * task / step->task_count);
    int end = (int)((int64_t)step->part_count * (task + 1) / step->task_count);
    dnn_call call = prepared->call;
    call.rows = step->rows;
    call.scratch = dnn_thread_scratch(step->cpus, member);
    call.packed = prepared->packed;
    if (step->splits_blocks) {
        call.first_block = first;
        call.end_block = end;
        call.packed = prepared->packed + first * prepared->blocking.bytes;
    } else {
        call.rows.begin = step->rows.begin + first * prepared->row_multiple;
        call.rows.end = dnn_min(step->rows.begin + end * prepared->row_multiple, step->rows.end);
    }
    prepared->kernel->run(prepared->op, &call);
}

/* The share of the longest task, for `count` equal parts. */
static double longest_share(int count, int threads)
{
    return (double)dnn_divide_up(count, threads) / count;
}

/* Split by rows, each thread reads all the weights, which it can do while it computes. Split by
 * blocks, the activations cross between the cores' caches, and that it has to wait for. */
static bool blocks_are_faster(const dnn_cpu_op *prepared, int row_count, int threads)
{
    const dnn_op *op = prepared->op;
    double work = (double)dnn_op_macs(op) / dnn_op_rows(op) * row_count;
    work = op->family == &dnn_conv_family && dnn_conv_of(op)->winograd_size ? work / 3 : work;
    double reading =
        WORK_PER_WEIGHT_BYTE * (double)(prepared->blocking.count * prepared->blocking.bytes);
    double crossing = WORK_PER_CROSSING_BYTE * (double)row_count *
                      (double)(dnn_row_bytes(op->inputs[0]) + dnn_row_bytes(op->outputs[0]));
    int groups = (int)dnn_divide_up(row_count, prepared->row_multiple);
    double by_rows = fmax(work * longest_share(groups, threads), reading);
    double by_blocks =
        (fmax(work, reading) + crossing) * longest_share(prepared->blocking.count, threads);
    return by_blocks < by_rows;
}

static int worthwhile_threads(const dnn_cpu_threads *cpus, const dnn_op *op, int row_count)
{
    if (cpus->count == 1 || op->family->accumulates || op->family->recurs)
        return 1;
    size_t row_length = (size_t)dnn_op_result(op)->width * (size_t)dnn_op_result(op)->channels;
    uint64_t row_work = dnn_op_macs(op) / (uint64_t)dnn_op_rows(op) + WORK_PER_ELEMENT * row_length;
    return (int)dnn_clamp((int64_t)(row_work * row_count / LEAST_TASK_WORK), 1, cpus->count);
}

void dnn_share_step(const dnn_cpu_threads *cpus, const dnn_cpu_op *prepared, dnn_rows rows)
{
    const dnn_op *op = prepared->op;
    int row_count = rows.end - rows.begin;
    int threads = worthwhile_threads(cpus, op, row_count);
    int groups = (int)dnn_divide_up(row_count, prepared->row_multiple);
    int blocks = prepared->blocking.count;
    shared_step step = {cpus, prepared, rows, .part_count = groups};
    if (threads > 1 && blocks > 1) {
        step.splits_blocks = blocks_are_faster(prepared, row_count, threads);
        step.part_count = step.splits_blocks ? blocks : groups;
    }
    step.task_count = dnn_min(threads, step.part_count);
    dnn_workers_run(cpus->workers, run_task, &step, step.task_count);
}

typedef struct shared_port {
    const dnn_port_step *step;
    int task_count;
} shared_port;

static bool move_port_rows(const dnn_port_step *step, dnn_rows rows, dnn_error *error)
{
    dnn_call call = step->call;
    call.rows = rows;
    return step->data ? dnn_load_rows(step->op, &call, step->data, step->first, error)
                      : dnn_store_rows(step->op, &call, step->sink, step->first, error);
}

static void run_port_task(void *context, int task, int member)
{
    (void)member;
    const shared_port *port = context;
    dnn_rows all = port->step->call.rows;
    int64_t count = all.end - all.begin;
    dnn_rows rows = {all.begin + (int)(count * task / port->task_count),
                     all.begin + (int)(count * (task + 1) / port->task_count)};
    (void)move_port_rows(port->step, rows, NULL);
}

bool dnn_share_port(const dnn_cpu_threads *cpus, const dnn_port_step *step, dnn_error *error)
{
    dnn_rows rows = step->call.rows;
    bool is_direct = step->data ? dnn_loads_directly(step->op, step->data, step->first)
                                : dnn_stores_directly(step->op, step->sink);
    if (!is_direct)
        return move_port_rows(step, rows, error);
    int row_count = rows.end - rows.begin;
    shared_port port = {step, dnn_min(worthwhile_threads(cpus, step->op, row_count), row_count)};
    dnn_workers_run(cpus->workers, run_port_task, &port, port.task_count);
    return true;
}
