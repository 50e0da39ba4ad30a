#include "run/stream.h"

#include <stdio.h>
#include <unistd.h>

#include "io/npy.h"
#include "run/dump.h"
#include "run/prefetch.h"

/* The first output goes straight to the stream; each later one waits in a temporary file. */
typedef struct result_sink {
    dnn_sink sink;
    size_t element_size;
    dnn_output *output;
    int spool; /* -1 for the first output */
} result_sink;

typedef struct stream {
    dnn_engine *engine;
    dnn_state *state;
    const dnn_run_options *options;
    dnn_output *output;
    dnn_feed feed;
    dnn_dump dump;
    dnn_heap heap;
    result_sink *results;
    int result_count;
    bool has_varying_results;
    /* With repeats, each sample is held in memory, so that the passes time no file. So it is where
     * a result's header has to wait for its length. */
    dnn_memory_data *held_inputs;
    dnn_memory_sink *held_outputs;
} stream;

static size_t port_count(const dnn_port *port)
{
    return (size_t)dnn_shape_count(&port->shape);
}

static bool write_result(dnn_sink *sink, size_t first, size_t count, const void *elements,
                         dnn_error *error)
{
    const result_sink *self = (const result_sink *)sink;
    size_t size = self->element_size;
    if (self->spool < 0)
        return dnn_output_write(self->output, elements, count * size, error);
    return dnn_temporary_write(self->spool, first * size, count * size, elements, error);
}

static bool open_results(stream *self, dnn_error *error)
{
    const dnn_program *program = &self->engine->program;
    int count = dnn_result_count(self->engine->graph);
    self->results = dnn_heap_alloc(&self->heap, count, sizeof *self->results, error);
    for (int i = 0; self->results && i < count; i++) {
        self->has_varying_results |= program->outputs[i]->varies;
        int spool = i == 0 ? -1 : dnn_temporary_file(error);
        if (i > 0 && spool < 0)
            return false;
        self->results[self->result_count++] = (result_sink){
            {i == 0, write_result}, dnn_type_size(program->outputs[i]->type), self->output, spool};
    }
    return self->results != NULL;
}

static bool allocate_held(stream *self, dnn_error *error)
{
    const dnn_program *program = &self->engine->program;
    self->held_inputs =
        dnn_heap_alloc(&self->heap, program->input_count, sizeof *self->held_inputs, error);
    self->held_outputs =
        dnn_heap_alloc(&self->heap, self->result_count, sizeof *self->held_outputs, error);
    if (!self->held_inputs || !self->held_outputs)
        return false;
    for (int i = 0; i < program->input_count + self->result_count; i++) {
        int output = i - program->input_count;
        const dnn_port *port = output < 0 ? program->inputs[i] : program->outputs[output];
        void *elements =
            dnn_heap_alloc(&self->heap, port_count(port), dnn_type_size(port->type), error);
        if (!elements)
            return false;
        if (output < 0)
            self->held_inputs[i] = dnn_data_borrow(port->type, port_count(port), elements);
        else
            self->held_outputs[output] = dnn_sink_to_memory(port->type, elements);
    }
    return true;
}

/* Samples whose results differ in length cannot be stacked, so each gets arrays of its own. */
static bool write_apart(const stream *self, int index, dnn_error *error)
{
    const dnn_port *port = self->engine->program.outputs[index];
    const dnn_memory_sink *held = &self->held_outputs[index];
    dnn_shape shape = dnn_stored_shape(port, &held->sink);
    return dnn_npy_write_header(self->output, port->type, &shape, error) &&
           dnn_output_write(self->output, held->elements,
                            (size_t)dnn_shape_count(&shape) * held->element_size, error);
}

static bool write_held(stream *self, int index, int64_t sample, dnn_error *error)
{
    if (self->has_varying_results)
        return write_apart(self, index, error);
    size_t count = port_count(self->engine->program.outputs[index]);
    return write_result(&self->results[index].sink, (size_t)sample * count, count,
                        self->held_outputs[index].elements, error);
}

static bool run_held(stream *self, int64_t sample, dnn_error *error)
{
    dnn_engine *engine = self->engine;
    for (int i = 0; i < dnn_given_count(engine->graph); i++) {
        const dnn_memory_data *held = &self->held_inputs[i];
        if (!dnn_data_read(engine->inputs[i].data, engine->inputs[i].first, held->data.count,
                           held->data.type, (void *)held->elements, error))
            return false;
        engine->inputs[i] = (dnn_input_binding){&held->data, 0};
    }
    for (int i = 0; i < self->result_count; i++)
        engine->outputs[i] = (dnn_output_binding){&self->held_outputs[i].sink, 0};
    for (int left = dnn_max(self->options->repeat, 1); left > 0; left--) {
        if (!dnn_state_pass(self->state, engine, left == 1, error))
            return false;
    }
    for (int i = 0; i < self->result_count; i++) {
        if (!write_held(self, i, sample, error))
            return false;
    }
    return true;
}

static bool run_sample(stream *self, int64_t sample, dnn_error *error)
{
    dnn_engine *engine = self->engine;
    dnn_state_reset_rule rule = self->options->reset_state;
    if (rule == DNN_RESET_EACH_SAMPLE ||
        (rule == DNN_RESET_EACH_FILE && sample == 0 && self->feed.starts_file))
        dnn_state_reset(self->state);
    if (!dnn_feed_bind_given(&self->feed, sample, engine->inputs, error))
        return false;
    if (self->options->names) {
        FILE *names = dnn_output_stream(self->options->names);
        for (const char *at = self->feed.name; *at; at++)
            fputc(*at == '\n' || *at == '\r' ? '?' : *at, names);
        if (self->feed.sample_count > 1)
            fprintf(names, "[%lld]", (long long)sample);
        fputc('\n', names);
    }
    if (self->held_inputs)
        return run_held(self, sample, error);
    for (int i = 0; i < self->result_count; i++)
        engine->outputs[i] = (dnn_output_binding){
            &self->results[i].sink, (size_t)sample * port_count(engine->program.outputs[i])};
    return dnn_state_pass(self->state, engine, true, error);
}

static bool write_header(const stream *self, int index, dnn_error *error)
{
    const dnn_port *port = self->engine->program.outputs[index];
    dnn_shape shape = dnn_port_stacked_shape(port, self->feed.sample_count);
    return dnn_npy_write_header(self->output, port->type, &shape, error);
}

static bool unspool(const stream *self, int index, dnn_error *error)
{
    const result_sink *result = &self->results[index];
    size_t total = (size_t)self->feed.sample_count *
                   port_count(self->engine->program.outputs[index]) * result->element_size;
    dnn_source spool = {.descriptor = result->spool, .size = total};
    return dnn_output_copy(self->output, &spool, 0, total, error);
}

static bool run_batch(stream *self, dnn_error *error)
{
    bool stacks = !self->has_varying_results;
    bool ok = !stacks || write_header(self, 0, error);
    for (int64_t sample = 0; ok && sample < self->feed.sample_count; sample++) {
        ok = run_sample(self, sample, error);
        dnn_dump_keep_sample(&self->dump);
    }
    for (int i = 1; ok && stacks && i < self->result_count; i++)
        ok = write_header(self, i, error) && unspool(self, i, error);
    return ok && dnn_output_flush(self->output, error);
}

/* A second decoded photo takes memory, and a thread that was not granted takes a CPU. */
static bool run_batch_reading_ahead(stream *self, dnn_error *error)
{
    dnn_prefetch next = {0};
    dnn_engine_expect_samples(self->engine, self->feed.sample_count, self->feed.inputs);
    const dnn_run_options *options = self->options;
    bool may_overlap =
        self->engine->backend->facts.threads > 1 || options->backend == DNN_BACKEND_OPENCL;
    if (may_overlap && options->max_rss == 0 && options->repeat <= 1)
        dnn_prefetch_start(&next, &self->feed);
    return dnn_prefetch_finish(&next, run_batch(self, error), error);
}

static bool make_room(void *engine, uint64_t bytes, dnn_error *error)
{
    return dnn_engine_reserve(engine, bytes, error);
}

bool dnn_run_stream(dnn_engine *engine, dnn_state *state, dnn_inputs *inputs,
                    const dnn_run_options *options, dnn_output *output, dnn_whole_photo *largest,
                    dnn_error *error)
{
    stream self = {.engine = engine, .state = state, .options = options, .output = output};
    bool ok =
        dnn_output_expect_binary(output, error) &&
        dnn_feed_start(&self.feed, engine->graph, inputs, error) && open_results(&self, error) &&
        ((options->repeat <= 1 && !self.has_varying_results) || allocate_held(&self, error)) &&
        (!options->dump || dnn_dump_start(&self.dump, engine, options->dump, error));
    self.feed.frees_photos = !dnn_has_port_in_strips(&engine->program, &dnn_load_family);
    self.feed.make_room = make_room;
    self.feed.context = engine;
    while (ok && (ok = dnn_feed_next_batch(&self.feed, error)) && self.feed.sample_count > 0)
        ok = (self.feed.batches == 1 || dnn_engine_expect_more(engine, error)) &&
             run_batch_reading_ahead(&self, error);
    ok = ok && (!options->dump || dnn_dump_finish(&self.dump, error));
    for (int i = 0; i < engine->program.output_count; i++)
        engine->outputs[i].sink = NULL;
    dnn_dump_release(&self.dump);
    for (int i = 1; i < self.result_count; i++)
        close(self.results[i].spool);
    if (self.feed.largest_whole_photo.bytes > largest->bytes)
        *largest = self.feed.largest_whole_photo;
    dnn_feed_release(&self.feed);
    dnn_heap_release(&self.heap);
    return ok;
}
