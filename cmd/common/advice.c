#include "common/advice.h"

#include <string.h>

static const char *const ADVICE[] = {
    [DNN_ERROR_UNKNOWN_FORMAT] = "; a caffemodel or Darknet's weights go in --weights",
    [DNN_ERROR_OPEN_SHAPE] = ": give --shape",
    [DNN_ERROR_UNNAMED_SHAPE] = ": give --shape NAME=SHAPE",
    [DNN_ERROR_NOT_AN_INPUT] = "; --from makes it one",
    [DNN_ERROR_NOT_CONSTANT] = ": give --shape if a shape decides it",
    [DNN_ERROR_TOO_MANY_ROWS] = ": give a smaller height or batch with --shape",
    [DNN_ERROR_WEIGHTS_UNNAMED] = ": give --weights FILE or --random-weights",
    [DNN_ERROR_WEIGHTS_NOT_FOUND] = "; give --weights FILE or --random-weights",
    [DNN_ERROR_WEIGHTS_STRIPPED] = ": give --random-weights",
    [DNN_ERROR_WEIGHTS_UNWANTED] = ": leave out --weights",
    [DNN_ERROR_NOT_A_PROFILE] = " from dnn-profile --save",
    [DNN_ERROR_NO_SUCH_LAYER] = ": --write-formats lists the layers, and dnn-profile all tensors",
    [DNN_ERROR_NOT_QUANTIZED] = (": quantize the float model with dnn-quantize --integer-only, or "
                                 "cut it with --from and --to"),
    [DNN_ERROR_NO_OPENCL] = ", or use --backend cpu",
    [DNN_ERROR_NO_SUCH_DEVICE] = ": see dnn-run --list-devices",
    [DNN_ERROR_DEVICE_FAILED] = "; try another --device, or --backend cpu",
    [DNN_ERROR_DEVICE_COMPILER] = ", or try another --device or --backend cpu",
    [DNN_ERROR_DEVICE_MEMORY] =
        "; try --smallest, --separate-buffers, a quantized model or another --device",
    [DNN_ERROR_NOT_FOR_OPENCL] = "; use --backend cpu",
    [DNN_ERROR_NEEDS_REWRITE] =
        "; dnn-fold --for pipecnn rewrites a float model's leaky ReLUs and 2x2 pools of stride 1",
    [DNN_ERROR_UNSCALED] = ": give --frac-bits, or use dnn-run --raw",
};

const char *cli_advice(dnn_error_code code)
{
    bool is_listed = (size_t)code < sizeof ADVICE / sizeof *ADVICE && ADVICE[code];
    return is_listed ? ADVICE[code] : "";
}

/* Whether `quoted` starts with the flag's field and a closing backquote. */
static bool is_field_of(const char *quoted, const char *flag)
{
    for (; *flag; flag++, quoted++) {
        if (*quoted != (*flag == '-' ? '_' : *flag))
            return false;
    }
    return *quoted == '`';
}

static const char *find_flag(const char *quoted, const cli_tool *tool)
{
    for (int group = 0; group < CLI_MAX_GROUPS; group++) {
        for (const cli_option *option = tool->options[group]; option && option->name; option++) {
            if (is_field_of(quoted, option->name))
                return option->name;
        }
    }
    return NULL;
}

void cli_name_flags(char *text, const cli_tool *tool)
{
    for (char *at = strchr(text, '`'); at; at = strchr(at + 1, '`')) {
        const char *flag = find_flag(at + 1, tool);
        if (!flag)
            continue;
        /* Two dashes take the room of two backquotes. */
        at[0] = at[1] = '-';
        for (size_t i = 0; flag[i]; i++)
            at[2 + i] = flag[i];
    }
}
