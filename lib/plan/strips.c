/* For a given peak, the best strips are a shortest path in added work through the narrow cuts
 * between operations. A strip's peak is estimated without making it: the uncut operations are swept
 * a row at a time, with each row as short as it would be in the strip. */
#include "plan/strips.h"

#include "plan/flow.h"
#include "program/strips.h"

/* What storing an element costs, in multiplications. Starting a row costs as much as a pixel. */
enum { ELEMENT_COST = 16 };

/* Thin layers take long for their multiplications. So the work, too, may grow only by the allowed
 * share and by this many percent. */
enum { EXTRA_WORK_PERCENT = 10 };

/* These keep planning quick: the operations in a run, and those in all its strips. */
enum { LONGEST_RUN = 256, MOST_PARTS = 768 };

enum { PRECISION = 128 };

/* What strips add. */
typedef struct price {
    double work, macs;
} price;

/* The best way that is known to reach a cut. */
typedef struct route {
    bool exists;
    price price;
    size_t peak_bytes;
    dnn_strips last; /* one strip, if those operations stay whole */
    int cut_count;
} route;

/* What earlier sweeps have shown of an uncut run's peak. */
typedef struct known_peak {
    size_t at_least;
    bool is_exact;
} known_peak;

typedef struct chooser {
    dnn_flow flow;
    dnn_strip_map map;
    price allowed;
    route *routes;           /* by cut */
    known_peak *uncut_peaks; /* by the cut at the run's end, then by its length */
    size_t limit;            /* on the peak */
} chooser;

static double work_of(const dnn_op *op, uint64_t macs, int columns)
{
    double elements = (double)dnn_op_rows(op) * columns * dnn_op_result(op)->channels;
    return ((double)macs + ELEMENT_COST * elements) * (columns + 1) / columns;
}

static price whole_price(const dnn_program *program, int begin, int end)
{
    price sum = {0};
    for (int i = begin; i < end; i++) {
        const dnn_op *op = program->ops[i];
        sum.work += work_of(op, dnn_op_macs(op), dnn_op_width(op));
        sum.macs += (double)dnn_op_macs(op);
    }
    return sum;
}

/* By rows, with `held` bytes beside. Returns the peak, or 0 if it is over the limit. */
static size_t sweep_rows(chooser *self, int begin, int end, size_t held)
{
    dnn_demands limits = DNN_NO_LIMITS;
    limits.peak_bytes = self->limit - held;
    dnn_sweep_result sweep;
    bool fits = held <= self->limit &&
                dnn_sweep(&self->flow, (dnn_group){begin, end, 0}, limits, NULL, &sweep);
    return fits ? dnn_max_size(sweep.demands.peak_bytes + held, 1) : 0;
}

static size_t piece_row_bytes(const chooser *self, const dnn_tensor *root)
{
    const dnn_piece *piece = &self->map.pieces[root->index];
    return (size_t)(piece->columns.end - piece->columns.begin) * (size_t)piece->channels *
           dnn_type_size(root->type);
}

typedef enum row_length { AS_UNCUT, IN_EARLY_STRIP, IN_LAST_STRIP } row_length;

/* What comes from before the strips is freed only in the last one, so until then its rows count for
 * nothing. */
static void set_row_bytes(chooser *self, const dnn_strips *strips, row_length length)
{
    const dnn_stage *stages = self->flow.stages;
    for (const dnn_stage *stage = stages + strips->begin; stage < stages + strips->end; stage++) {
        for (const dnn_use *use = stage->inputs; use < stage->inputs + stage->input_count; use++) {
            if (self->map.first_writers[use->tensor->root->index] < strips->begin)
                use->root->row_bytes =
                    length == IN_EARLY_STRIP ? 0 : dnn_row_bytes(use->tensor->root);
        }
        if (stage->output_count == 0 || stage->op->family->accumulates)
            continue;
        const dnn_tensor *root = stage->outputs->tensor->root;
        stage->outputs->root->row_bytes =
            length == AS_UNCUT ? dnn_row_bytes(root) : piece_row_bytes(self, root);
    }
}

/* What the strip that was mapped last leaves behind. */
static size_t kept_bytes(const chooser *self, const dnn_strips *strips)
{
    size_t bytes = 0;
    for (int i = strips->begin; i < strips->end; i++) {
        const dnn_op *op = self->map.program->ops[i];
        const dnn_tensor *root = dnn_op_result(op)->root;
        if (op->family->accumulates)
            bytes += dnn_tensor_bytes(op->outputs[0]);
        else if (self->map.first_writers[root->index] == i && self->map.pieces[root->index].is_kept)
            bytes += (size_t)root->rows * piece_row_bytes(self, root);
    }
    return bytes;
}

/* The highest is an outer strip or, of the inner ones, the last. 0 if it is over the limit. */
static size_t estimate_peak(chooser *self, const dnn_strips *strips, int span, const size_t *held)
{
    const int candidates[] = {strips->count - 2, strips->count - 1, 0};
    size_t peak = 0;
    for (int i = 0; i < dnn_min(DNN_COUNT(candidates), strips->count); i++) {
        int strip = candidates[i];
        dnn_map_strip(&self->map, strips, span, strip);
        set_row_bytes(self, strips, strip == strips->count - 1 ? IN_LAST_STRIP : IN_EARLY_STRIP);
        size_t bytes = sweep_rows(self, strips->begin, strips->end, held[strip]);
        set_row_bytes(self, strips, AS_UNCUT);
        if (bytes == 0)
            return 0;
        peak = dnn_max_size(peak, bytes);
    }
    return peak;
}

/* Adds the strips' price, and lists what the earlier ones hold during each. */
static bool appraise(chooser *self, const dnn_strips *strips, int span, price *sum, size_t *held)
{
    const dnn_strip_map *map = &self->map;
    price whole = whole_price(map->program, strips->begin, strips->end);
    price added = {-whole.work, -whole.macs};
    held[0] = 0;
    for (int strip = 0; strip < strips->count; strip++) {
        if (!dnn_map_strip(&self->map, strips, span, strip))
            return false;
        held[strip + 1] = held[strip] + kept_bytes(self, strips);
        for (int i = strips->begin; i < strips->end; i++) {
            uint64_t macs = dnn_strip_macs(map, i);
            int columns = map->columns[i].end - map->columns[i].begin;
            added.work += work_of(map->program->ops[i], macs, columns);
            added.macs += (double)macs;
        }
    }
    sum->work += fmax(added.work, 1);
    sum->macs += added.macs;
    return true;
}

typedef enum verdict { FITS, TOO_LARGE, TOO_DEAR } verdict;

static verdict try_strips(chooser *self, const dnn_strips *strips, int span)
{
    const route *from = &self->routes[strips->begin];
    route *to = &self->routes[strips->end];
    price sum = from->price;
    size_t held[DNN_MOST_STRIPS + 1];
    if (!appraise(self, strips, span, &sum, held))
        return TOO_LARGE;
    if (sum.work > self->allowed.work || sum.macs > self->allowed.macs ||
        (to->exists && sum.work >= to->price.work))
        return TOO_DEAR;
    size_t peak = estimate_peak(self, strips, span, held);
    if (peak == 0)
        return TOO_LARGE;
    *to = (route){true, sum, dnn_max_size(from->peak_bytes, peak), *strips, from->cut_count + 1};
    return FITS;
}

/* An inner strip has two halos, so it may have to be narrower than the outer ones. */
static verdict try_widths(chooser *self, dnn_strips strips, int span)
{
    int even = span / strips.count;
    int step = dnn_max(even / 12, 1);
    int widest = (int)dnn_divide_up(span, strips.count);
    int narrowest = strips.count == 2 ? widest : dnn_max(even - even / 4, 1);
    verdict best = TOO_DEAR;
    for (strips.width = widest; strips.width >= narrowest && best != FITS; strips.width -= step) {
        verdict next = try_strips(self, &strips, span);
        best = next < best ? next : best;
    }
    return best;
}

/* Tries ever more strips, until they fit or cost too much. */
static void try_run(chooser *self, int begin, int end, int span)
{
    int most = dnn_min(dnn_min(span, DNN_MOST_STRIPS), MOST_PARTS / (end - begin));
    for (int count = 2; count <= most; count += 1 + count / 10) {
        if (try_widths(self, (dnn_strips){begin, end, count}, span) != TOO_LARGE)
            return;
    }
}

static int longest_run(const dnn_program *program)
{
    return dnn_min(program->op_count, LONGEST_RUN);
}

/* The same runs are asked about under every limit. */
static size_t uncut_peak(chooser *self, int begin, int end)
{
    size_t index = (size_t)end * (size_t)longest_run(self->map.program) + (size_t)(end - begin - 1);
    known_peak *known = &self->uncut_peaks[index];
    if (!known->is_exact && known->at_least <= self->limit) {
        dnn_demands limits = DNN_NO_LIMITS;
        limits.peak_bytes = self->limit;
        dnn_sweep_result sweep;
        known->is_exact = dnn_sweep(&self->flow, (dnn_group){begin, end, 0}, limits, NULL, &sweep);
        known->at_least = sweep.demands.peak_bytes;
    }
    return known->at_least <= self->limit ? dnn_max_size(known->at_least, 1) : 0;
}

static bool try_whole(chooser *self, int begin, int end)
{
    const route *from = &self->routes[begin];
    size_t peak = uncut_peak(self, begin, end);
    if (peak > 0)
        self->routes[end] = (route){true,
                                    from->price,
                                    dnn_max_size(from->peak_bytes, peak),
                                    {begin, end, 1},
                                    from->cut_count};
    return peak > 0;
}

static bool may_improve(const chooser *self, int begin, int end)
{
    const route *from = &self->routes[begin];
    const route *to = &self->routes[end];
    return from->exists && (!to->exists || from->price.work < to->price.work);
}

static void reach(chooser *self, int end)
{
    int first = dnn_max(self->flow.begin, end - LONGEST_RUN);
    size_t failed_bytes = SIZE_MAX;
    for (int begin = end - 1; begin >= first; begin--) {
        /* After a run that did not fit, a longer one must begin at a narrower cut. */
        size_t bytes = self->flow.cut_bytes[begin];
        if (bytes < failed_bytes && may_improve(self, begin, end) && !try_whole(self, begin, end))
            failed_bytes = bytes;
    }
    for (int begin = end - 1; begin >= first && self->map.may_be_cut[begin]; begin--) {
        if (may_improve(self, begin, end) && self->routes[begin].cut_count < DNN_MOST_CUTS)
            try_run(self, begin, end, dnn_strips_span(&self->map, begin, end));
    }
}

/* Where little is alive, or where strips would have to end anyway. */
static bool is_useful_cut(const chooser *self, int cut)
{
    const size_t *bytes = self->flow.cut_bytes;
    return cut == self->flow.end ||
           (bytes[cut] <= bytes[cut - 1] && bytes[cut] <= bytes[cut + 1]) ||
           !self->map.may_be_cut[cut - 1] || !self->map.may_be_cut[cut];
}

/* Finds the route that adds the least work within a peak. Returns its own peak, or 0 for none. */
static size_t find_cheapest(chooser *self, size_t peak_bytes)
{
    const dnn_flow *flow = &self->flow;
    self->limit = peak_bytes;
    self->routes[flow->begin] = (route){.exists = true, .peak_bytes = 1};
    for (int end = flow->begin + 1; end <= flow->end; end++) {
        self->routes[end].exists = false;
        if (flow->cut_bytes[end] <= peak_bytes && is_useful_cut(self, end))
            reach(self, end);
    }
    const route *last = &self->routes[flow->end];
    return last->exists ? last->peak_bytes : 0;
}

/* About the lowest peak that strips can have; 0 if none is within `high`. */
static size_t find_least_peak(chooser *self, size_t high)
{
    const dnn_flow *flow = &self->flow;
    size_t low = dnn_max_size(flow->cut_bytes[flow->begin], flow->cut_bytes[flow->end]);
    high = find_cheapest(self, high);
    while (low + high / PRECISION < high) {
        size_t middle = low + (high - low) / 2;
        size_t found = find_cheapest(self, middle);
        if (found > 0)
            high = found;
        else
            low = middle + 1;
    }
    return high;
}

/* Adds the route that was found last, if it is new. */
static void propose(const chooser *self, dnn_proposals *proposals)
{
    const route *last = &self->routes[self->flow.end];
    dnn_variant variant = self->map.program->variant;
    variant.cut_count = last->cut_count;
    for (const route *at = last; at->cut_count > 0; at = &self->routes[at->last.begin]) {
        if (at->last.count > 1)
            variant.cuts[at->cut_count - 1] = at->last;
    }
    if (variant.cut_count > 0 &&
        (proposals->count == 0 ||
         !dnn_have_same_cuts(&variant, &proposals->variants[proposals->count - 1])))
        proposals->variants[proposals->count++] = variant;
}

static size_t percent_of(size_t bytes, int percent)
{
    return (size_t)((double)bytes * percent / 100);
}

/* Placement wastes some of an arena, and the lowest peak may not place best. So there are some
 * peaks ever further under a budget, and two just over the lowest. */
static void propose_all(chooser *self, const dnn_plan *plan, dnn_proposals *proposals)
{
    size_t least = find_least_peak(self, plan->arena_bytes);
    size_t budget = plan->options.schedule == DNN_SCHEDULE_DEFAULT ? plan->options.budget : 0;
    size_t room = budget - dnn_min_size(budget, dnn_program_fixed_bytes(self->map.program));
    const size_t peaks[DNN_MOST_PROPOSALS] = {
        percent_of(room, 97), percent_of(room, 88),   percent_of(room, 80),  percent_of(room, 70),
        percent_of(room, 60), percent_of(least, 106), percent_of(least, 101)};
    for (int i = 0; least > 0 && i < DNN_COUNT(peaks); i++) {
        if (peaks[i] >= least && find_cheapest(self, peaks[i]))
            propose(self, proposals);
    }
}

bool dnn_propose_strips(const dnn_program *program, const dnn_plan *plan, uint64_t spare_macs,
                        dnn_proposals *proposals, dnn_error *error)
{
    price whole = whole_price(program, 0, program->op_count);
    double share = whole.macs > 0 ? (double)spare_macs / whole.macs : plan->options.recompute / 100;
    chooser self = {
        .allowed = {whole.work * (share + EXTRA_WORK_PERCENT / 100.0), (double)spare_macs}};
    dnn_heap *heap = &self.flow.heap;
    proposals->count = 0;
    size_t cuts = (size_t)program->op_count + 1;
    if (dnn_flow_make(program, &plan->options, &self.flow, error) &&
        dnn_strip_map_start(&self.map, program, heap, error)) {
        self.routes = dnn_heap_alloc(heap, cuts, sizeof(route), error);
        self.uncut_peaks =
            dnn_heap_alloc(heap, cuts * (size_t)longest_run(program), sizeof(known_peak), error);
    }
    bool ok = self.routes && self.uncut_peaks;
    if (ok)
        propose_all(&self, plan, proposals);
    dnn_flow_release(&self.flow);
    return ok;
}
