#include "plan/flow.h"

#include <limits.h>

#include "plan/lifetime.h"
#include "plan/order.h"

/* What moving one float costs, in multiply-adds. */
enum { COST_PER_ELEMENT = 8 };

/* Narrower elements are multiplied that much faster. */
static uint64_t arithmetic_cost(const dnn_op *op)
{
    uint64_t macs = dnn_op_macs(op);
    return macs == 0 ? 0 : macs / sizeof(float) * dnn_type_size(op->inputs[0]->type);
}

static uint64_t step_cost(const dnn_target *target, const dnn_op *op)
{
    uint64_t pixels = (uint64_t)dnn_op_result(op)->rows * (uint64_t)dnn_op_result(op)->width;
    /* Each plane of a band is a read or write of its own. */
    bool has_planes = dnn_op_is_port(op) && dnn_port_of(op)->is_planar &&
                      !dnn_target_has(target, DNN_CONTIGUOUS_PORTS);
    int parts = has_planes ? dnn_op_result(op)->channels : 1;
    return target->step_cost * (uint64_t)parts + target->step_pixels * arithmetic_cost(op) / pixels;
}

/* The most that it reads of one input, or that it writes. */
static size_t moved_bytes(const dnn_op *op)
{
    size_t moved = 0;
    for (int i = 0; i < op->output_count; i++)
        moved += dnn_tensor_bytes(op->outputs[i]);
    for (int i = 0; i < op->input_count; i++) {
        if (dnn_tensor_is_in_arena(op->inputs[i]))
            moved = dnn_max_size(moved, dnn_tensor_bytes(op->inputs[i]));
    }
    return moved;
}

static uint64_t whole_cost(const dnn_op *op)
{
    return arithmetic_cost(op) + moved_bytes(op) / sizeof(float) * COST_PER_ELEMENT;
}

uint64_t dnn_plan_cost(const dnn_program *program, const dnn_plan *plan)
{
    uint64_t cost = 0;
    for (const dnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const dnn_op *op = program->ops[step->op];
        cost += step_cost(program->target, op) + (step->rows.begin == 0 ? whole_cost(op) : 0);
    }
    return cost;
}

static bool trace_input(dnn_flow *flow, dnn_use *use, int input, dnn_error *error)
{
    const dnn_stage *stage = use->stage;
    use->index = input;
    int *oldest = dnn_heap_alloc(&flow->heap, (size_t)stage->rows + 1, sizeof *oldest, error);
    use->reaches = dnn_heap_alloc(&flow->heap, stage->rows, sizeof *use->reaches, error);
    if (!oldest || !use->reaches)
        return false;
    oldest[stage->rows] = INT_MAX;
    for (int row = stage->rows - 1; row >= 0; row--) {
        dnn_rows read = dnn_op_rows_read(stage->op, input, (dnn_rows){row, row + 1});
        int first = read.begin < read.end ? use->tensor->root_row + read.begin : INT_MAX;
        oldest[row] = dnn_min(oldest[row + 1], first);
    }
    use->oldest = oldest;
    use->is_in_place = dnn_can_run_in_place(stage->op, input);
    return true;
}

static dnn_use start_use(dnn_flow_root *roots, dnn_stage *stage, const dnn_tensor *tensor)
{

    dnn_flow_root *root = &roots[tensor->root->index];
    root->row_bytes = dnn_row_bytes(tensor->root);
    root->kept_after = INT_MAX;
    return (dnn_use){.root = root, .tensor = tensor, .stage = stage, .written_before = root->high};
}

static bool add_stage(dnn_flow *flow, const dnn_program *program, int index, dnn_flow_root *roots,
                      dnn_error *error)
{
    const dnn_op *op = program->ops[index];
    dnn_stage *stage = &flow->stages[flow->stage_count++];
    *stage = (dnn_stage){
        .op = op,
        .index = index,
        .rows = dnn_op_rows(op),
        .multiple = op->kernel.band_multiple,
        .weight_bytes = dnn_op_weight_bytes(op),
        .step_cost = step_cost(program->target, op),
        .inputs = dnn_heap_alloc(&flow->heap, op->input_count, sizeof(dnn_use), error),
        .outputs = dnn_heap_alloc(&flow->heap, op->output_count, sizeof(dnn_use), error),
        .output_count = op->output_count,
    };
    if (!stage->inputs || !stage->outputs)
        return false;
    for (int i = 0; i < op->input_count; i++) {
        if (!dnn_tensor_is_in_arena(op->inputs[i]))
            continue;
        dnn_use *use = &stage->inputs[stage->input_count++];
        *use = start_use(roots, stage, op->inputs[i]);
        if (!trace_input(flow, use, i, error))
            return false;
    }
    for (int i = 0; i < op->output_count; i++) {
        const dnn_tensor *output = op->outputs[i];
        stage->outputs[i] = start_use(roots, stage, output);
        dnn_flow_root *root = stage->outputs[i].root;
        root->high = dnn_max(root->high, output->root_row + output->rows);
        stage->output_bytes += dnn_tensor_bytes(output);
    }
    stage->row_load = dnn_max_size(moved_bytes(op) / (size_t)stage->rows, 1);
    flow->cost += whole_cost(op);
    return true;
}

static void note_later_reads(dnn_flow *flow)
{
    for (int s = flow->stage_count - 1; s >= 0; s--) {
        dnn_stage *stage = &flow->stages[s];
        for (dnn_use *use = stage->outputs; use < stage->outputs + stage->output_count; use++)
            use->kept_after = use->root->kept_after;
        for (int i = stage->input_count - 1; i >= 0; i--) {
            dnn_use *use = &stage->inputs[i];
            use->kept_after = use->root->kept_after;
            use->root->kept_after = dnn_min(use->kept_after, use->oldest[0]);
        }
    }
}

/* Emitted code has one copy of its state, which it may replace only when all has been read. */
static int stores_at_the_end(const dnn_program *program, const dnn_plan_options *options)
{
    if (!options->stream_rows)
        return program->model_output_count;
    return dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS) ? program->state_count : 0;
}

static bool make_in_order(const dnn_program *program, const dnn_plan_options *options,
                          dnn_ordering *reorder, dnn_flow *flow, dnn_error *error)
{
    int count = program->op_count;
    *flow = (dnn_flow){.begin = options->stream_rows ? 0 : program->input_count,
                       .end = count - stores_at_the_end(program, options)};
    dnn_heap *heap = &flow->heap;
    flow->stages = dnn_heap_alloc(heap, count, sizeof *flow->stages, error);
    flow->cut_bytes = dnn_heap_alloc(heap, (size_t)count + 1, sizeof *flow->cut_bytes, error);
    dnn_flow_root *roots = dnn_heap_alloc(heap, program->tensor_count, sizeof *roots, error);
    int *order = dnn_heap_alloc(heap, count, sizeof *order, error);
    if (!flow->stages || !flow->cut_bytes || !roots || !order)
        return false;
    for (int i = 0; i < count; i++)
        order[i] = i;
    if (!program->has_final_order && !reorder(program, flow->begin, flow->end, order, error))
        return false;
    for (int i = 0; i < count; i++) {
        if (!add_stage(flow, program, order[i], roots, error))
            return false;
    }
    note_later_reads(flow);
    for (int i = 0; i < count; i++) {
        dnn_sweep_result whole;
        dnn_sweep(flow, (dnn_group){i, i + 1, SIZE_MAX}, DNN_NO_LIMITS, NULL, &whole);
        flow->cut_bytes[i + 1] = whole.final_bytes;
        flow->whole_peak_bytes = dnn_max_size(flow->whole_peak_bytes, whole.demands.peak_bytes);
    }
    return true;
}

bool dnn_flow_make(const dnn_program *program, const dnn_plan_options *options, dnn_flow *flow,
                   dnn_error *error)
{
    if (program->has_final_order)
        return make_in_order(program, options, NULL, flow, error);
    dnn_flow other = {0};
    bool ok = make_in_order(program, options, dnn_order_by_search, flow, error) &&
              make_in_order(program, options, dnn_order_depth_first, &other, error);
    if (ok && other.whole_peak_bytes < flow->whole_peak_bytes) {
        dnn_flow_release(flow);
        *flow = other;
    } else {
        dnn_flow_release(&other);
    }
    return ok;
}

bool dnn_plan_settle_order(dnn_program *program, const dnn_plan_options *options, dnn_error *error)
{
    dnn_flow flow;
    program->has_final_order = dnn_flow_make(program, options, &flow, error);
    for (int i = 0; program->has_final_order && i < program->op_count; i++)
        program->ops[i] = (dnn_op *)flow.stages[i].op;
    dnn_flow_release(&flow);
    return program->has_final_order;
}

void dnn_flow_release(dnn_flow *flow)
{
    dnn_heap_release(&flow->heap);
}
