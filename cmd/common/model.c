#include "common/model.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_SHAPES = 64, MAX_STATES = 256 };

typedef struct triple {
    float values[3];
    bool given;
} triple;

static dnn_model_options model;
static dnn_named_shape shapes[MAX_SHAPES];
static dnn_state_pair states[MAX_STATES];
static cli_list from, to;
static triple mean, std;
static cli_real letterbox_fill, crop_fraction, background;
static int input_format, darknet_rule, resize = -1;
static dnn_plan_options plan;
static bool whole_layers, no_reuse, smallest;
static int plan_target = -1, weight_mode = -1;
static int scheme, weight_bits, activation_bits;

static const char *parse_shape(const cli_option *option, char *argument)
{
    (void)option;
    if (model.shape_count == MAX_SHAPES)
        return "given fewer times";
    char *equals = strrchr(argument, '=');
    dnn_shape shape = {0};
    char *at = equals ? equals + 1 : argument;
    for (bool has_more = true; has_more; at += has_more) {
        if (!isdigit((unsigned char)*at) || *at == '0' || shape.rank == DNN_MAX_RANK)
            return "like 1x3x224x224, or NAME=1x3x224x224";
        shape.dims[shape.rank++] = strtoll(at, &at, 10);
        has_more = *at == 'x' || *at == ',';
        if (!has_more && *at)
            return "like 1x3x224x224, or NAME=1x3x224x224";
    }
    if (equals)
        *equals = '\0';
    shapes[model.shape_count++] = (dnn_named_shape){equals ? argument : NULL, shape};
    return NULL;
}

static const char *parse_state(const cli_option *option, char *argument)
{
    (void)option;
    char *equals = strchr(argument, '=');
    if (model.state_count == MAX_STATES)
        return "given fewer times";
    if (!equals || equals == argument || !equals[1])
        return "like OUTPUT=INPUT";
    *equals = '\0';
    states[model.state_count++] = (dnn_state_pair){.output = argument, .input = equals + 1};
    return NULL;
}

static const char *parse_triple(const cli_option *option, char *argument)
{
    triple *target = option->target;
    int count = 0;
    char *end = argument;
    for (char *at = argument; count < 3 && (count == 0 || *end == ','); at = end + 1) {
        target->values[count] = strtof(at, &end);
        if (end == at || !isfinite(target->values[count++]))
            return "one number, or three as R,G,B";
    }
    if (count == 1)
        target->values[1] = target->values[2] = target->values[0];
    target->given = true;
    return *end || count == 2 ? "one number, or three as R,G,B" : NULL;
}

const cli_option cli_model_options[] = {
    {"weights", "FILE", cli_parse_text, &model.weights, "the weights of a Caffe or Darknet model",
     'w'},
    {"random-weights", NULL, cli_parse_flag, &model.random_weights,
     "use random weights, for a model that has none yet", 0},
    {"darknet-bn", "training|cpu", cli_parse_choice, &darknet_rule,
     "Darknet's formula for batch norm (default: training)", 0},
    {"shape", "[NAME=]1x3x224x224", parse_shape, NULL, "set an input's shape", 0},
    {"input-format", "auto|raw|tensor|rgb|grey", cli_parse_choice, &input_format,
     "read inputs that have no header (default: auto)", 0},
    {"from", "TENSOR", cli_parse_list, &from,
     "cut the model so that it starts at TENSOR; repeatable", 0},
    {"to", "TENSOR", cli_parse_list, &to, "cut the model so that it ends at TENSOR; repeatable", 0},
    {"state", "OUTPUT=INPUT", parse_state, NULL,
     "feed OUTPUT back to INPUT for the next sample; repeatable", 0},
    {"mean", "R,G,B", parse_triple, &mean, "normalize images as (pixel - mean) / std", 0},
    {"std", "R,G,B", parse_triple, &std, "see --mean; pixels run from 0 to 255", 0},
    {"bgr", NULL, cli_parse_flag, &model.bgr, "the model takes blue first", 0},
    {"rgb", NULL, cli_parse_flag, &model.rgb, "the model takes red first", 0},
    {"resize", "stretch|crop|letterbox", cli_parse_choice, &resize,
     "how images are fitted to the input", 0},
    {"letterbox-fill", "N", cli_parse_real, &letterbox_fill,
     "the grey of a letterbox's bars (default: 127.5)", 0},
    {"crop-fraction", "F", cli_parse_real, &crop_fraction,
     "resize to the input's size / F, then crop", 0},
    {"antialias", NULL, cli_parse_flag, &model.antialias,
     "smooth images as they shrink, as Pillow does", 0},
    {"no-antialias", NULL, cli_parse_flag, &model.no_antialias,
     "shrink images without smoothing, as OpenCV does", 0},
    {"background", "N", cli_parse_real, &background, "the grey behind transparent pixels", 0},
    {"detector", "KIND", cli_parse_text, &model.detector,
     "how to read the outputs: yolov5, yolov8, yolox, ssd, ...", 0},
    {"labels", "FILE", cli_parse_text, &model.labels, "class names: a list, a table, JSON or YAML",
     0},
    {.help = "Reading the model and its inputs"},
};

const cli_option cli_write_options[] = {
    {"opset", "N", cli_parse_count, &model.opset,
     "the ONNX opset to write (default: 19, or higher if needed)", 0},
    {.help = "Writing the model"},
};

static const char *parse_memory(const cli_option *option, char *argument)
{
    (void)option;
    char *equals = strrchr(argument, '=');
    if (plan.memory_count == DNN_MAX_MEMORIES)
        return "given at most 8 times";
    if (!equals || equals == argument || equals - argument > DNN_MAX_MEMORY_NAME)
        return "like sram=256K, with a name of at most 63 bytes";
    dnn_memory *memory = &plan.memories[plan.memory_count++];
    memcpy(memory->name, argument, (size_t)(equals - argument));
    return cli_parse_size(&(cli_option){.target = &memory->bytes}, equals + 1)
               ? "like sram=256K, with a size as for --budget"
               : NULL;
}

static const char TARGET_NAMES[] = "host|device|" CLI_CPU_NAMES;

static cli_real recompute;

const cli_option cli_plan_options[] = {
    {"budget", "SIZE", cli_parse_size, &plan.budget,
     "use the fastest plan that fits in SIZE, or exit with 1", 0},
    {"smallest", NULL, cli_parse_flag, &smallest, "use the smallest plan, at some cost in speed",
     0},
    {"whole-layers", NULL, cli_parse_flag, &whole_layers,
     "run each layer whole, not a few rows at a time", 0},
    {"no-reuse", NULL, cli_parse_flag, &no_reuse, "give every tensor memory of its own", 0},
    {"stream-rows", NULL, cli_parse_flag, &plan.stream_rows,
     "read inputs and write outputs row by row", 0},
    {"recompute", "PERCENT", cli_parse_real, &recompute,
     "allow this many more multiplications for less memory", 0},
    {"memory", "NAME=SIZE", parse_memory, NULL, "spread the plan; repeatable, fastest first", 0},
    {"target", TARGET_NAMES, cli_parse_choice, &plan_target,
     "the machine to plan for (default: host)", 0},
    {"separate-buffers", NULL, cli_parse_flag, &plan.separate_buffers,
     "use several buffers, for devices that limit their size", 0},
    {"weight-mode", "stream|resident", cli_parse_choice, &weight_mode,
     "read weights as needed (small), or keep them all (fast)", 0},
    {"direct", NULL, cli_parse_flag, &plan.direct_convolution, "never use Winograd's convolution",
     0},
    {.help = "Planning memory"},
};

const cli_option cli_format_options[] = {
    {"scheme", "shift|qformat|affine|pipecnn", cli_parse_choice, &scheme,
     "the kind of fixed-point formats (default: shift)", 0},
    {"weight-bits", "N", cli_parse_count, &weight_bits,
     "the width of weights, 4 to 16 (default: 8)", 0},
    {"activation-bits", "N", cli_parse_count, &activation_bits,
     "the width of activations, 4 to 16 (default: 8)", 0},
    {.help = "Fixed-point formats"},
};

static void refuse_weights_operand(const char *path)
{
    if (cli_has_extension(path, ".weights .caffemodel"))
        cli_usage_error("'%s' is no operand: weights go in --weights", path);
}

void cli_expect_only_model(char **operands, int count)
{
    if (count <= 1)
        return;
    refuse_weights_operand(operands[1]);
    cli_usage_error("takes one model, but '%s' follows it: a result goes in -o", operands[1]);
}

dnn_inputs *cli_open_inputs(char **operands, int count)
{
    static const char *const standard_input[] = {"-"};
    if (count == 0)
        cli_usage_error("needs a model and its data, and only one can come from standard input");
    if (count > 1)
        refuse_weights_operand(operands[1]);
    const char *const *paths = count > 1 ? (const char *const *)operands + 1 : standard_input;
    int path_count = count > 1 ? count - 1 : 1;
    for (int i = 0; i < path_count; i++)
        cli_will_read(paths[i]);
    return dnn_inputs_open_as(paths, path_count, (dnn_input_format)input_format, cli_error());
}

void cli_explain_misplaced_data(const char *path, dnn_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder &&
        !cli_has_extension(path, ".npy .npz .csv .png .jpg .jpeg .ppm .pgm .bmp .webp"))
        return;
    error->code = DNN_ERROR_OTHER;
    snprintf(error->message, sizeof error->message,
             "%s: is %s, not a model: the model's file comes first, or - for a pipe", path,
             is_folder ? "a directory" : "data");
}

/* Such figures are mostly meant for pixels from 0 to 1, or as a factor. */
static void note_small_std(void)
{
    static bool is_noted;
    bool is_small = true;
    for (int i = 0; i < 3; i++)
        is_small = is_small && std.values[i] > 0 && std.values[i] < 1;
    if (is_small && !is_noted)
        cli_note("--std is below 1, but it divides pixels from 0 to 255: a mean and std for pixels "
                 "from 0 to 1 must be multiplied by 255");
    is_noted = true;
}

int cli_given_opset(void)
{
    return model.opset;
}

dnn_model_options cli_given_model(const char *path, bool needs_weights)
{
    cli_will_read(path);
    cli_will_read(model.weights);
    cli_will_read(model.labels);
    if (model.bgr && model.rgb)
        cli_usage_error("--bgr and --rgb exclude each other");
    if (model.antialias && model.no_antialias)
        cli_usage_error("--antialias and --no-antialias exclude each other");
    if (model.weights && model.random_weights)
        cli_usage_error("--weights and --random-weights exclude each other");
    dnn_model_options options = model;
    options.random_weights = model.random_weights || (!needs_weights && !model.weights);
    options.darknet_cpu_batch_norm = darknet_rule == 1;
    options.shapes = shapes;
    options.states = states;
    options.from = from.items;
    options.from_count = from.count;
    options.to = to.items;
    options.to_count = to.count;
    options.mean = mean.given ? mean.values : NULL;
    options.std = std.given ? std.values : NULL;
    options.letterbox_fill = letterbox_fill.given ? &letterbox_fill.value : NULL;
    options.crop_fraction = crop_fraction.given ? &crop_fraction.value : NULL;
    options.background = background.given ? &background.value : NULL;
    options.resize = (dnn_resize)(DNN_RESIZE_STRETCH + resize);
    return options;
}

dnn_model *cli_open_model(char **operands, int count, dnn_inputs *inputs, bool needs_weights)
{
    const char *path = count > 0 ? operands[0] : "-";
    dnn_model_options options = cli_given_model(path, needs_weights);
    options.inputs = inputs;
    dnn_model *opened = dnn_model_open(path, &options, cli_error());
    if (opened)
        note_small_std();
    else
        cli_explain_misplaced_data(path, cli_error());
    return opened;
}

const dnn_plan_options *cli_given_plan(void)
{
    if (smallest && (whole_layers || no_reuse))
        cli_usage_error("--smallest and --%s exclude each other",
                        no_reuse ? "no-reuse" : "whole-layers");
    if (smallest)
        plan.schedule = DNN_SCHEDULE_SMALLEST;
    if (whole_layers)
        plan.schedule = DNN_SCHEDULE_WHOLE_LAYERS;
    if (no_reuse)
        plan.schedule = DNN_SCHEDULE_NO_REUSE;
    if (plan_target >= 0)
        plan.target = (dnn_target_kind)plan_target;
    else if (plan.separate_buffers)
        plan.target = DNN_TARGET_DEVICE;
    plan.weight_mode = (dnn_weight_mode)(DNN_WEIGHTS_STREAM + weight_mode);
    plan.recompute = recompute.value;
    bool is_given = plan.schedule != DNN_SCHEDULE_DEFAULT || plan.budget || plan.stream_rows ||
                    plan_target >= 0 || plan.separate_buffers || weight_mode >= 0 ||
                    plan.direct_convolution || recompute.given || plan.memory_count > 0;
    return is_given ? &plan : NULL;
}

__attribute__((format(printf, 3, 4))) static void add_words(char *text, size_t size,
                                                            const char *format, ...)
{
    size_t used = strlen(text);
    if (used > 0 && used + 1 < size)
        text[used++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

void cli_spell_plan(const dnn_plan_options *options, char *text, size_t size)
{
    static const char *const schedules[] = {[DNN_SCHEDULE_WHOLE_LAYERS] = "--whole-layers",
                                            [DNN_SCHEDULE_NO_REUSE] = "--no-reuse",
                                            [DNN_SCHEDULE_SMALLEST] = "--smallest"};
    const char *target = TARGET_NAMES;
    for (int i = 0; i < (int)options->target; i++)
        target += strcspn(target, "|") + 1;
    text[0] = '\0';
    if (options->target != DNN_TARGET_HOST)
        add_words(text, size, "--target %.*s", (int)strcspn(target, "|"), target);
    if (options->weight_mode != DNN_WEIGHTS_DEFAULT)
        add_words(text, size, "--weight-mode %s",
                  options->weight_mode == DNN_WEIGHTS_STREAM ? "stream" : "resident");
    if (options->direct_convolution)
        add_words(text, size, "--direct");
    if (options->schedule != DNN_SCHEDULE_DEFAULT)
        add_words(text, size, "%s", schedules[options->schedule]);
    if (options->budget)
        add_words(text, size, "--budget %" PRIu64, options->budget);
    if (options->stream_rows)
        add_words(text, size, "--stream-rows");
    if (options->recompute > 0)
        add_words(text, size, "--recompute %.15g", options->recompute);
}

const dnn_memory_figures *cli_overfilled_memory(const dnn_plan_figures *figures)
{
    for (int i = 0; i < figures->memory_count; i++) {
        if (figures->memories[i].bytes > figures->memories[i].given.bytes)
            return &figures->memories[i];
    }
    return NULL;
}

bool cli_meets_budget(const dnn_plan_figures *figures)
{
    if (figures->excess_bytes == 0)
        return true;
    const dnn_memory_figures *last = cli_overfilled_memory(figures);
    if (last) {
        cli_note("the plan needs %" PRIu64 " bytes of '%s', %" PRIu64 " more than its %" PRIu64
                 "; the peak holds %s",
                 last->bytes, last->given.name, figures->excess_bytes, last->given.bytes,
                 figures->peak_layers);
        return false;
    }
    uint64_t total = figures->arena_bytes + figures->scratch_bytes;
    cli_note("the plan needs %" PRIu64 " bytes, %" PRIu64 " over the budget of %" PRIu64
             "; the peak holds %s",
             total, figures->excess_bytes, total - figures->excess_bytes, figures->peak_layers);
    return false;
}

dnn_quantize_options cli_given_formats(void)
{
    return (dnn_quantize_options){(dnn_scheme)scheme, weight_bits,
                                  .activation_bits = activation_bits};
}
