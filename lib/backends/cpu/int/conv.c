/* The order of an integer convolution's work: sweeps of blocks, bands, phases and panels. */
#include "backends/cpu/int/conv.h"
#include "backends/cpu/kernels.h"

/* Only the commonest ways to scale are built into the tiles. */
static bool stores_directly(const conv_form *form, const panel *self, const lane_scalers *lanes)
{
    return form->takes_bytes && form->shared_steps == 1 &&
           has_byte_limits(self->requant, self->out.type) && are_alike(lanes, self->vectors) &&
           (lanes->method == SCALE_FLOAT || lanes->method == SCALE_HIGH);
}

static void run_block(const dnn_op *op, const conv_form *form, panel *self,
                      const lane_scalers *lanes, channel_block channels)
{
    const dnn_requant *requant = &op->epilogue.requant;
    dnn_type type = op->outputs[0]->type;
    pixel_list *out = &self->out;
    out->type = type;
    out->pixels = self->outputs;
    out->offset = channels.first * level_size(type);
    out->count = self->pixels;
    out->channels = channels.count;
    out->is_dense = self->has_whole_quads && channels.count * level_size(type) == self->output_step;
    self->vectors = (channels.count + LANES - 1) / LANES;
    self->direct_lanes = NULL;
    self->stored = 0;
    if (lanes->is_long) {
        vlong totals[PANEL_SUMS];
        multiply_long(self, form, lanes, totals);
        store_long_pixels(requant, lanes, totals, self->vectors, out);
        return;
    }
    self->direct_lanes = stores_directly(form, self, lanes) ? lanes : NULL;
    multiply_panel(self, form, lanes);
    out->pixels += self->stored;
    out->count -= self->stored;
    out->is_dense = out->is_dense && self->stored % QUAD == 0;
    if (out->count > 0)
        store_pixels(requant, lanes, self->sums + (size_t)self->stored * self->vectors,
                     self->vectors, out);
}

/* One phase of the blocks from `first` to `end` - 1, which share a group. */
static void run_phase(const dnn_op *op, const dnn_call *call, const conv_form *form, int index,
                      int first, int end, panel *self)
{
    conv_phase phase = conv_phase_at(op, index);
    channel_block start = block_at(op, form->blocking.channels, first);
    int group_end = (start.group + 1) * dnn_conv_group_outputs(op);
    window_walk walk;
    start_walk(&walk, op, call, form, &phase, start.group, self);
    while (walk.y < walk.end_y) {
        fill_panel(&walk, self);
        channel_block channels = start;
        for (int block = first; block < end; block++, channels.first += channels.count) {
            channels.count = dnn_min(form->blocking.channels, group_end - channels.first);
            size_t offset =
                (block - call->first_block) * form->blocking.bytes + index * form->phase_bytes;
            run_block(op, form, self, (const void *)((const char *)call->packed + offset),
                      channels);
        }
    }
}

/* The phases of a transposed layer take turns on a few rows, while those are cached. */
static int end_of_band(const dnn_op *op, const conv_form *form, int begin, int end)
{
    enum { BAND_PIXELS = 256 }; /* of each phase */
    if (form->phases == 1)
        return end;
    const dnn_window *window = &dnn_conv_of(op)->window;
    int64_t rows = dnn_divide_up((int64_t)BAND_PIXELS * window->x.stride, op->outputs[0]->width);
    return (int)dnn_clamp(begin + rows * window->y.stride, begin, end);
}

static void convolve(const dnn_op *op, const dnn_call *call, size_t scratch_bytes)
{
    merged_conv merged;
    merge_groups(op, &merged);
    op = &merged.op;
    const conv_form form = merged.form;
    panel self;
    self.scratch_bytes = scratch_bytes;
    self.requant = &op->epilogue.requant;
    self.limits = byte_limits_for(self.requant, op->outputs[0]->type);
    for (int first = call->first_block, end; first < call->end_block; first = end) {
        end = end_of_sweep(op, call, &form.blocking, first);
        /* Resident weights lie one after another, so this reaches the next layer's too. */
        self.ahead = (uintptr_t)call->packed + (end - call->first_block) * form.blocking.bytes;
        self.ahead_end = self.ahead + dnn_max_size(CACHED_WEIGHT_BYTES, form.blocking.bytes);
        dnn_call band = *call;
        for (; band.rows.begin < call->rows.end; band.rows.begin = band.rows.end) {
            band.rows.end = end_of_band(op, &form, band.rows.begin, call->rows.end);
            for (int phase = 0; phase < form.phases; phase++)
                run_phase(op, &band, &form, phase, first, end, &self);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    convolve(op, call, dnn_conv_scratch_bytes(op));
}

/* Half the scratch holds a whole tile of bytes, but only half a tile of int16, which is slower. */
static bool accepts_lean(const dnn_op *op)
{
    enum { SMALL_SCRATCH_BYTES = 8192 }; /* which loads and stores take anyway */
    return dnn_op_is_quantized(op) && dnn_conv_scratch_bytes(op) > SMALL_SCRATCH_BYTES &&
           (int64_t)op->outputs[0]->rows * op->outputs[0]->width >= TILE;
}

static size_t lean_scratch_bytes(const dnn_op *op)
{
    return dnn_conv_scratch_bytes(op) / 2;
}

static void run_lean(const dnn_op *op, const dnn_call *call)
{
    convolve(op, call, lean_scratch_bytes(op));
}

static dnn_blocking blocking(const dnn_op *op)
{
    merged_conv merged;
    merge_groups(op, &merged);
    return merged.form.blocking;
}

const dnn_kernel DNN_PER_VARIANT(dnn_conv_integer) = {
    .name = "conv_integer",
    .family = &dnn_conv_family,
    .accepts = dnn_op_is_quantized,
    .run = run,
    .blocking = blocking,
    .pack = pack_conv,
    .scratch_bytes = dnn_conv_scratch_bytes,
};

const dnn_kernel DNN_PER_VARIANT(dnn_conv_lean) = {
    .name = DNN_LEAN_CONV,
    .family = &dnn_conv_family,
    .accepts = accepts_lean,
    .run = run_lean,
    .blocking = blocking,
    .pack = pack_conv,
    .scratch_bytes = lean_scratch_bytes,
};
