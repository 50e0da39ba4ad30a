#include "quant/refit/refit.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "quant/refit/fit.h"
#include "quant/refit/waves.h"

enum { EXACT, ROUNDED, STREAMS };

/* A tensor for all the samples. Blocks are used again, which spares the page faults. */
typedef struct block {
    char *bytes;
    size_t size;
    const dnn_value *tenant; /* NULL while it is free */
    int stream;
} block;

typedef struct tuner {
    const dnn_graph *graph;
    const dnn_samples *all_samples;
    dnn_quant_plan *plan;
    dnn_error *error;
    dnn_samples samples;   /* those of the current wave */
    const int *wave_sizes; /* by stage */
    dnn_heap heap;
    dnn_algebra algebra;
    dnn_refit_stage *stages;
    int stage_count;
    int *last_stage; /* by value index: the last that reads it */
    dnn_tensor_store stores[STREAMS];
    block *blocks;
    int block_count;
} tuner;

/* A free block of about that size, or else an empty one. Then the free blocks go, except for much
 * larger ones: a bottleneck is soon followed by tensors of their size again. */
static block *find_block(tuner *self, size_t size)
{
    block *end = self->blocks + self->block_count;
    for (block *other = self->blocks; other < end; other++) {
        if (!other->tenant && other->size >= size && other->size <= size + size / 8)
            return other;
    }
    block *empty = NULL;
    for (block *other = self->blocks; other < end; other++) {
        if (!other->tenant && other->size <= 4 * size) {
            free(other->bytes);
            *other = (block){0};
            empty = other;
        }
    }
    return empty ? empty : &self->blocks[self->block_count++];
}

static bool make_room(tuner *self, int stream, const dnn_value *value)
{
    size_t bytes = dnn_round_up(dnn_value_bytes(value), DNN_CACHE_LINE);
    size_t size = bytes * (size_t)self->samples.count;
    block *room = find_block(self, size);
    if (!room->bytes)
        *room = (block){dnn_alloc_aligned(size, self->error), size, NULL};
    void **arrays = dnn_heap_alloc(&self->heap, self->samples.count, sizeof(void *), self->error);
    if (!room->bytes || !arrays)
        return false;
    for (int sample = 0; sample < self->samples.count; sample++)
        arrays[sample] = room->bytes + sample * bytes;
    room->tenant = value;
    room->stream = stream;
    self->stores[stream][value->index] = arrays;
    return true;
}

static bool load_input(tuner *self, const dnn_value *input, int number)
{
    const dnn_quant_plan *plan = self->plan;
    dnn_quant_format format = plan->formats[input->index];
    void **exact = dnn_heap_alloc(&self->heap, self->samples.count, sizeof(void *), self->error);
    self->stores[EXACT][input->index] = self->stores[ROUNDED][input->index] = exact;
    if (!exact || (format.bits && !make_room(self, ROUNDED, input)))
        return false;
    for (int sample = 0; sample < self->samples.count; sample++) {
        exact[sample] = (void *)dnn_sample_input(&self->samples, sample, number);
        if (format.bits)
            dnn_round_values(exact[sample], (size_t)dnn_shape_count(&input->shape), format,
                             plan->options->rounding, self->stores[ROUNDED][input->index][sample]);
    }
    return true;
}

static bool fit(tuner *self, const dnn_node *node)
{
    dnn_quant_plan *plan = self->plan;
    int input = node->inputs[0]->index;
    dnn_layer_terms terms = dnn_terms_of(plan, node);
    dnn_layer_inputs inputs = {&self->samples, self->stores[EXACT][input],
                               self->stores[ROUNDED][input]};
    return dnn_fit_layer(&self->algebra, node, &terms, &inputs, &plan->heap,
                         &plan->layers[node->index], self->error);
}

static bool run_stream(tuner *self, const dnn_refit_stage *stage, int stream)
{
    for (int i = 0; i < stage->output_count; i++) {
        if (!make_room(self, stream, stage->outputs[i]))
            return false;
    }
    return dnn_run_stage(stage, stream == ROUNDED ? self->plan : NULL, self->stores[stream],
                         self->samples.count, self->plan->options->threads, self->error);
}

/* What one stream is done with makes room for the other. */
static bool advance(tuner *self, int index)
{
    const dnn_refit_stage *stage = &self->stages[index];
    bool is_read = false;
    for (int i = 0; i < stage->output_count; i++)
        is_read = is_read || self->last_stage[stage->outputs[i]->index] > 0;
    for (int stream = 0; stream < STREAMS; stream++) {
        if (is_read && !run_stream(self, stage, stream))
            return false;
        for (block *room = self->blocks; room < self->blocks + self->block_count; room++) {
            if (room->tenant && room->stream == stream &&
                self->last_stage[room->tenant->index] <= index)
                room->tenant = NULL;
        }
    }
    return true;
}

static void free_blocks(tuner *self)
{
    for (int i = 0; i < self->block_count; i++) {
        free(self->blocks[i].bytes);
        self->blocks[i] = (block){0};
    }
    self->block_count = 0;
}

/* Fills the stores with what the stages before `first` make, and the others still read. */
static bool catch_up(tuner *self, int first)
{
    const dnn_value **values =
        dnn_heap_alloc(&self->heap, self->graph->value_count, sizeof(dnn_value *), self->error);
    int count = 0;
    for (int i = 0; values && i < first; i++) {
        for (int j = 0; j < self->stages[i].output_count; j++) {
            if (self->last_stage[self->stages[i].outputs[j]->index] >= first)
                values[count++] = self->stages[i].outputs[j];
        }
    }
    bool ok = values != NULL;
    for (int stream = 0; ok && count > 0 && stream < STREAMS; stream++) {
        for (int i = 0; ok && i < count; i++)
            ok = make_room(self, stream, values[i]);
        ok = ok && dnn_run_up_to(self->graph, stream == ROUNDED ? self->plan : NULL, values, count,
                                 &self->samples, self->plan->options->threads, self->stores[stream],
                                 self->error);
    }
    return ok;
}

static bool start_wave(tuner *self, int stage)
{
    const dnn_samples *all = self->all_samples;
    int count = self->wave_sizes[stage];
    int checking = (int)dnn_divide_up(count * (all->count - all->fitting_count), all->count);
    free_blocks(self);
    dnn_samples_release(&self->samples);
    bool ok = dnn_samples_borrow(all, count - checking, checking, &self->samples, self->error);
    for (int i = 0; ok && i < self->graph->input_count; i++) {
        const dnn_value *input = self->graph->inputs[i];
        ok = self->last_stage[input->index] < stage || load_input(self, input, i);
    }
    return ok && catch_up(self, stage);
}

static bool start(tuner *self)
{
    const dnn_graph *graph = self->graph;
    dnn_heap *heap = &self->heap;
    const dnn_isa *isa = dnn_choose_isa(self->error);
    self->stages = dnn_find_stages(graph, self->plan, heap, &self->stage_count, self->error);
    self->last_stage = dnn_heap_alloc(heap, graph->value_count, sizeof(int), self->error);
    self->blocks = dnn_heap_alloc(heap, graph->value_count, STREAMS * sizeof(block), self->error);
    for (int stream = 0; stream < STREAMS; stream++)
        self->stores[stream] =
            dnn_heap_alloc(heap, graph->value_count, sizeof(void **), self->error);
    if (!isa || !self->stages || !self->last_stage || !self->blocks || !self->stores[EXACT] ||
        !self->stores[ROUNDED])
        return false;
    for (int i = 0; i < self->stage_count; i++) {
        for (int j = 0; j < self->stages[i].input_count; j++)
            self->last_stage[self->stages[i].inputs[j]->index] = i;
    }
    self->algebra =
        (dnn_algebra){isa->multiply, dnn_workers_create(self->plan->options->threads, self->error)};
    self->wave_sizes = dnn_plan_waves(self->stages, self->stage_count, self->last_stage,
                                      self->all_samples, heap, self->error);
    return self->algebra.workers && self->wave_sizes;
}

bool dnn_tune(const dnn_graph *graph, const dnn_samples *samples, dnn_quant_plan *plan,
              dnn_progress *progress, dnn_error *error)
{
    tuner self = {graph, samples, plan, error};
    bool ok = start(&self);
    for (int i = 0; ok && i < self.stage_count; i++) {
        const dnn_node *node = self.stages[i].layer;
        dnn_progress_report(progress, (double)i / self.stage_count);
        ok = ((self.wave_sizes[i] == self.samples.count || start_wave(&self, i)) &&
              (!dnn_rounds_weights(plan, node) || fit(&self, node)) && advance(&self, i)) ||
             dnn_node_failed(node, error);
    }
    dnn_progress_next(progress);
    free_blocks(&self);
    dnn_samples_release(&self.samples);
    dnn_workers_destroy(self.algebra.workers);
    dnn_heap_release(&self.heap);
    return ok;
}
