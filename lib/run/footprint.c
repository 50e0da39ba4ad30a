#include "run/footprint.h"

#include "backends/cpu/cpu.h"
#include "base/system.h"
#include "base/threads.h"

/* What a run touches beside the backend's memory, once it is planned: the kernels' code and small
 * buffers; each thread's stack; and a margin for decoding photos. */
enum { RUNNING_BYTES = 512 << 10, THREAD_BYTES = 64 << 10, MARGIN_BYTES = 2560 << 10 };

static uint64_t bytes_of(const dnn_port *const *ports, int first, int end)
{
    uint64_t bytes = 0;
    for (int i = first; i < end; i++)
        bytes += (uint64_t)dnn_shape_count(&ports[i]->shape) * dnn_type_size(ports[i]->type);
    return bytes;
}

/* The state; and the sample and its results, where those are held. */
static uint64_t array_bytes(const dnn_program *program, const dnn_plan *plan, bool repeats)
{
    int given_count = program->input_count - program->state_count;
    int result_count = program->model_output_count - program->state_count;
    bool holds_sample = repeats;
    for (int i = 0; i < result_count; i++)
        holds_sample |= program->outputs[i]->varies;
    uint64_t bytes = bytes_of(program->inputs, given_count, program->input_count) *
                     (plan->options.stream_rows ? 2 : 1);
    if (holds_sample)
        bytes +=
            bytes_of(program->inputs, 0, given_count) + bytes_of(program->outputs, 0, result_count);
    return bytes;
}

uint64_t dnn_spooled_bytes(const dnn_graph *graph)
{
    uint64_t bytes = 0;
    for (int i = 0; i < graph->source_count; i++) {
        const dnn_source *source = graph->sources[i];
        if (!source->is_watched && !source->is_pipe && dnn_file_is_in_ram(source->descriptor))
            bytes += source->size;
    }
    return bytes;
}

int dnn_affordable_threads(void)
{
    int threads = dnn_allowed_cpus();
    uint64_t left = threads > 1 ? dnn_memory_left(0) : DNN_NO_LIMIT;
    while (left != DNN_NO_LIMIT && threads > 1 && dnn_memory_left(threads) < left / 2)
        threads /= 2;
    return threads;
}

/* The system's limits end the process, or its pipeline, and others may share them. So weights that
 * do not all fit get only half of what those leave. */
dnn_room dnn_room_for(const dnn_engine *engine)
{
    const dnn_run_options *options = &engine->options;
    int threads = dnn_cpu_threads_for(options);
    uint64_t beside = RUNNING_BYTES + (uint64_t)threads * THREAD_BYTES +
                      array_bytes(&engine->program, &engine->plan, options->repeat > 1);
    uint64_t asked = options->max_rss
                         ? dnn_left_of(options->max_rss,
                                       dnn_rss_bytes() + dnn_spooled_bytes(engine->graph) + beside)
                         : DNN_NO_LIMIT;
    /* The caller is one of the threads; with several, another reads ahead. */
    uint64_t allowed = dnn_left_of(dnn_memory_left(threads > 1 ? threads : 0), beside);
    uint64_t at_most = dnn_min_size(asked, allowed);
    return (dnn_room){
        .at_most = at_most,
        /* The backend may be given memory that planning has freed. */
        .doubt_bytes =
            RUNNING_BYTES / 2 + (uint64_t)threads * THREAD_BYTES + engine->plan.work_bytes,
        .for_all = dnn_left_of(at_most, MARGIN_BYTES),
        .for_some = dnn_left_of(dnn_min_size(asked, allowed / 2), MARGIN_BYTES),
        .is_set_by_system = allowed < asked,
    };
}

/* The pages of the tool and its libraries that a run touches. */
static uint64_t code_bytes(const dnn_program *program)
{
    enum { USUAL_BYTES = 5750000, INTEGER_BYTES = 450000 };
    for (int i = 0; i < program->op_count; i++) {
        if (!dnn_op_is_port(program->ops[i]) && dnn_op_is_quantized(program->ops[i]))
            return USUAL_BYTES + INTEGER_BYTES;
    }
    return USUAL_BYTES;
}

/* The constants here and above are fitted to dnn-run as Debian's GCC builds it. */
bool dnn_predict_rss(const dnn_graph *graph, const dnn_program *program, const dnn_plan *plan,
                     uint64_t *bytes, dnn_error *error)
{
    enum { HEAP_PERCENT = 108, KEPT_WORK_PERCENT = 70, PREDICTION_STEP = 100000 };
    *bytes = 0;
    if (plan->options.target != DNN_TARGET_HOST)
        return true;
    /* Instruction sets differ in how wide they pack integers, which matters only if all are kept.
     */
    dnn_cpu_needs needs;
    bool ok = plan->options.weight_mode == DNN_WEIGHTS_RESIDENT
                  ? dnn_cpu_needs_of(program, plan, &(dnn_run_options){.threads = 1},
                                     DNN_ALL_RESIDENT, &needs, error)
                  : dnn_cpu_needs_of(program, plan, NULL, 0, &needs, error);
    if (!ok)
        return false;
    uint64_t heap_bytes = dnn_heap_bytes(&graph->heap) + dnn_heap_bytes(&program->heap);
    /* The allocator keeps much of what planning has freed; and planning itself may be the peak. */
    uint64_t peak_bytes =
        dnn_max_size(needs.bytes + array_bytes(program, plan, false), plan->work_bytes);
    *bytes = code_bytes(program) + heap_bytes * HEAP_PERCENT / 100 +
             plan->work_bytes * KEPT_WORK_PERCENT / 100 + peak_bytes;
    *bytes = dnn_round_up(*bytes, PREDICTION_STEP);
    return true;
}
