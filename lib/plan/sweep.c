/* Depth-first scheduling of one group. The stages that nothing in the group reads from take turns
 * to advance by a band, and each first pulls just the rows that it lacks from those before it. */
#include "plan/flow.h"
#include "plan/order.h"

enum { FAR_SMALLER = 12 };

typedef struct sweeper {
    size_t live;
    dnn_demands limits;
    dnn_step *steps;
    dnn_sweep_result *result;
} sweeper;

/* Tall bands get an even height, which two threads can share. */
static int grain_of(const dnn_stage *stage, int band)
{
    return band >= 4 * stage->multiple && stage->multiple % 2 ? 2 * stage->multiple
                                                              : stage->multiple;
}

int dnn_band_rows(const dnn_stage *stage, size_t band_bytes)
{
    size_t rows = band_bytes / stage->row_load;
    if (rows >= (size_t)stage->rows)
        return stage->rows;
    int grain = grain_of(stage, (int)rows);
    return dnn_max((int)rows / grain * grain, grain);
}

/* Where the next band ends, if the rows up to `goal` are cut into even bands. */
static int next_end(const dnn_stage *stage, int goal)
{
    int left = goal - stage->done;
    int64_t rows =
        left <= stage->band ? left : dnn_divide_up(left, dnn_divide_up(left, stage->band));
    int grain = grain_of(stage, stage->band);
    if (grain > 1)
        rows = dnn_divide_up(rows, grain) * grain;
    return (int)dnn_clamp(stage->done + rows, 0, stage->rows);
}

static size_t live_bytes(const dnn_flow_root *root)
{
    return root->high > root->low ? (size_t)(root->high - root->low) * root->row_bytes : 0;
}

static void move_marks(sweeper *self, dnn_flow_root *root, int low, int high)
{
    self->live -= live_bytes(root);
    root->low = low;
    root->high = high;
    self->live += live_bytes(root);
}

static int oldest_needed(const dnn_flow_root *root)
{
    int row = root->kept_after;
    for (const dnn_use *read = root->reads; read; read = read->next)
        row = dnn_min(row, read->oldest[read->stage->done]);
    for (const dnn_use *write = root->writes; write; write = write->next) {
        const dnn_stage *stage = write->stage;
        dnn_rows reread = dnn_op_rows_reread(stage->op, (dnn_rows){stage->done, stage->rows});
        if (reread.begin < reread.end)
            row = dnn_min(row, write->tensor->root_row + reread.begin);
    }
    return row;
}

/* Returns the bytes that are alive during the step. */
static size_t account(sweeper *self, const dnn_stage *stage, dnn_rows rows)
{
    size_t bytes = self->live;
    int in_place = 0;
    for (const dnn_use *use = stage->inputs; use < stage->inputs + stage->input_count; use++) {
        int low = oldest_needed(use->root);
        move_marks(self, use->root, low, use->root->high);
        if (use->is_in_place)
            in_place =
                dnn_max(in_place, dnn_min(low - use->tensor->root_row, rows.end) - rows.begin);
    }
    int written = dnn_op_rows_written(stage->op, rows).end;
    for (const dnn_use *use = stage->outputs; use < stage->outputs + stage->output_count; use++) {
        dnn_flow_root *root = use->root;
        int high = dnn_max(root->high, use->tensor->root_row + written);
        bytes += (size_t)dnn_max(high - root->high - in_place, 0) * root->row_bytes;
        move_marks(self, root, stage->op->family->recurs ? oldest_needed(root) : root->low, high);
    }
    return bytes;
}

/* How many rows a writer must have done before its root is read up to row `end`. */
static int goal_for(const dnn_use *write, const dnn_use *read, int end)
{
    int rows = end - write->tensor->root_row;
    if (rows <= 0 || !dnn_tensors_overlap(write->tensor, read->tensor))
        return 0;
    const dnn_stage *writer = write->stage;
    return writer->op->family->accumulates ? writer->rows : dnn_min(rows, writer->rows);
}

/* The end of what the stage's next rows, up to `end`, read of an input's root. */
static int read_end(const dnn_use *read, int end)
{
    const dnn_stage *stage = read->stage;
    dnn_band_reach *reach = &read->reaches[stage->done];
    if (reach->end != end) {
        dnn_rows rows = dnn_op_rows_read(stage->op, read->index, (dnn_rows){stage->done, end});
        *reach =
            (dnn_band_reach){end, rows.begin < rows.end ? read->tensor->root_row + rows.end : 0};
    }
    return reach->read_end;
}

static bool is_ready(const dnn_stage *stage, int end)
{
    for (int i = 0; i < stage->input_count; i++) {
        const dnn_use *read = &stage->inputs[i];
        const dnn_use *write = read->root->writes;
        for (int needed = write ? read_end(read, end) : 0; write; write = write->next) {
            if (write->stage->done < goal_for(write, read, needed))
                return false;
        }
    }
    return true;
}

static bool take_step(sweeper *self, dnn_stage *stage, int end)
{
    dnn_sweep_result *result = self->result;
    dnn_rows rows = {stage->done, end};
    if (self->steps)
        self->steps[result->step_count] = (dnn_step){stage->index, rows};
    result->step_count++;
    if (rows.begin > 0)
        result->demands.overhead += stage->step_cost;
    else if (rows.end < stage->rows)
        result->demands.held_bytes += stage->weight_bytes;
    stage->done = end;
    size_t bytes = account(self, stage, rows);
    result->demands.peak_bytes = dnn_max_size(result->demands.peak_bytes, bytes);
    return bytes <= self->limits.peak_bytes &&
           result->demands.held_bytes <= self->limits.held_bytes &&
           result->demands.overhead <= self->limits.overhead;
}

/* Takes all the steps whose inputs are there. */
static bool catch_up(sweeper *self, dnn_stage *stage)
{
    while (stage->done < stage->rows) {
        int most = next_end(stage, stage->rows);
        int end = stage->done;
        while (end < most && is_ready(stage, next_end(stage, end + 1)))
            end = next_end(stage, end + 1);
        if (end == stage->done)
            break;
        if (!take_step(self, stage, end))
            return false;
    }
    return true;
}

static bool wake_readers(sweeper *self, const dnn_stage *stage)
{
    for (int i = 0; i < stage->output_count; i++) {
        for (const dnn_use *read = stage->outputs[i].root->reads; read; read = read->next) {
            if (read->stage->is_eager && !read->stage->is_waiting && !catch_up(self, read->stage))
                return false;
        }
    }
    return true;
}

/* Recursion goes no deeper than the group is long. */
static bool pull(sweeper *self, dnn_stage *stage, int goal)
{
    while (stage->done < goal) {
        int end = next_end(stage, goal);
        stage->is_waiting = true;
        for (int i = 0; i < stage->input_count; i++) {
            const dnn_use *read = &stage->inputs[i];
            const dnn_use *write = read->root->writes;
            for (int needed = write ? read_end(read, end) : 0; write; write = write->next) {
                if (!pull(self, write->stage, goal_for(write, read, needed)))
                    return false;
            }
        }
        stage->is_waiting = false;
        if (!take_step(self, stage, end))
            return false;
        if (!wake_readers(self, stage))
            return false;
    }
    return true;
}

/* Uses join in reverse order, so the first sees what follows the group, the last what precedes. */
static void join(const dnn_flow *flow, dnn_use *use)
{
    dnn_flow_root *root = use->root;

    if (root->sweep != flow->sweeps)
        *root = (dnn_flow_root){root->row_bytes, use->kept_after, .kept_after = use->kept_after,
                                .sweep = flow->sweeps};
    dnn_use **list = use->oldest ? &root->reads : &root->writes;
    use->next = *list;
    *list = use;
    root->high = use->written_before;
    if (use->oldest)
        root->low = dnn_min(root->low, use->oldest[0]);
}

static bool is_read_in_group(const dnn_use *write)
{
    const dnn_use *read = write->root->reads;
    while (read && !dnn_tensors_overlap(write->tensor, read->tensor))
        read = read->next;
    return read != NULL;
}

/* A stage that frees more than it fills need not wait for its turn. Running ahead of a reader costs
 * more, and pays only for a far smaller output, such as a pool's indices. */
static bool is_eager(const dnn_stage *stage, bool drives)
{
    return stage->output_bytes * (drives ? 1 : FAR_SMALLER) < (size_t)stage->rows * stage->row_load;
}

/* Lists the stages that drive the group, last first. */
static int start(dnn_flow *flow, dnn_group group, dnn_stage **drivers)
{
    int count = 0;
    flow->sweeps++;
    for (int s = group.end - 1; s >= group.begin; s--) {
        dnn_stage *stage = &flow->stages[s];
        bool drives = true;
        for (int i = stage->output_count - 1; i >= 0; i--) {
            join(flow, &stage->outputs[i]);
            drives = drives && !is_read_in_group(&stage->outputs[i]);
        }
        if (drives)
            drivers[count++] = stage;
        for (int i = stage->input_count - 1; i >= 0; i--)
            join(flow, &stage->inputs[i]);
        stage->done = 0;
        stage->band = dnn_band_rows(stage, group.band_bytes);
        stage->is_eager = is_eager(stage, drives);
        stage->is_waiting = false;
    }
    return count;
}

static dnn_stage *furthest_behind(dnn_stage *const *stages, int count)
{
    dnn_stage *last = stages[0];
    for (int i = 1; i < count; i++) {
        if ((int64_t)stages[i]->done * last->rows <= (int64_t)last->done * stages[i]->rows)
            last = stages[i];
    }
    return last;
}

bool dnn_sweep(dnn_flow *flow, dnn_group group, dnn_demands limits, dnn_step *steps,
               dnn_sweep_result *result)
{
    dnn_stage *drivers[DNN_MAX_GROUP];
    int count = start(flow, group, drivers);
    sweeper self = {flow->cut_bytes[group.begin], limits, steps, result};
    *result = (dnn_sweep_result){0};
    for (bool has_more = count > 0; has_more;) {
        dnn_stage *next = furthest_behind(drivers, count);
        has_more = next->done < next->rows;
        if (has_more && !pull(&self, next, next_end(next, next->rows)))
            return false;
    }
    /* Rows that nothing in the group has asked for. */
    for (int s = group.end - 1; s >= group.begin; s--) {
        if (!pull(&self, &flow->stages[s], flow->stages[s].rows))
            return false;
    }
    result->final_bytes = self.live;
    return true;
}
