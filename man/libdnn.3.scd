libdnn(3)

# NAME

libdnn - the library under dnn-tools

# SYNOPSIS

*#include <dnn/dnn.h>*

cc program.c $(*pkg-config --cflags --libs dnn*)

# DESCRIPTION

Use this static library to open, quantize, plan or run models from a program of your own.
The tools are thin programs over it, so it does all that they do. EXAMPLE has a whole
program. The headers below state each function's contract; dnn/dnn.h includes them all,
and is the one to include from C++.

```
dnn/info.h      describe a model, even one that cannot run
dnn/model.h     open, fold and write models
dnn/plan.h      plan their memory
dnn/trade.h     list the plans from the fastest to the smallest
dnn/baseline.h  compare a plan with an earlier one
dnn/run.h       run them, on files or on arrays in memory
dnn/quantize.h  profile and quantize them
dnn/emit.h      write them as C, for PipeCNN or as memory files
dnn/decode.h    outputs to classes, boxes, masks and text; their accuracy
dnn/diff.h      compare tensors
dnn/inputs.h    arrays, images, folders and pipes to read from
dnn/output.h    files that are replaced only on success
dnn/spelling.h  guesses at mistyped names
```

In every struct of options, zero means the default, so start from a zeroed struct.

# ERRORS

The library never prints or exits. A function that returns false or NULL has put a
one-line message in the *dnn_error* that you passed. Notes and warnings go to that
struct's callback *on_note*, if you set it.

The error's *code* names a cause that the caller can act on, such as
*DNN_ERROR_OPEN_SHAPE* or *DNN_ERROR_DEVICE_MEMORY*; dnn/error.h lists them. It is
*DNN_ERROR_OTHER* where the message says all that is known. Messages do not
name the tools' command-line options. Where one speaks of an option, it gives the name
of the struct's field in backquotes.

The library survives a failed allocation, with one exception. It reads JSON with Jansson,
whose parser can overrun a buffer if one allocation fails and the next succeeds. To
guard against that, pass *dnn_set_json_allocator*() a function that keeps failing once it
has failed, as the tools do. If memory runs out within a long number, Jansson aborts with
a message.

# THREADS, LOCALE AND SIGNALS

The library has no global mutable state. Separate handles may be used on separate
threads, but each handle by only one thread at a time.

During a call, and in its callbacks, the calling thread is in the C locale, so numbers in
text always have a decimal point. While finished output files are moved into place, that
thread blocks SIGHUP, SIGINT, SIGQUIT and SIGTERM. The library's own threads always block
them.

# WORKING IN MEMORY

A program need not use files. *dnn_model_open_memory*() opens a model from its bytes,
and *dnn_inputs_open_memory*() turns arrays into inputs for calibrating or
profiling. Both borrow the memory until their handle is closed.

To run on data in memory, *dnn_runner_run*() takes one pointer per input and output,
in the shapes of *dnn_model_input*() and *dnn_model_output*(). It allocates
nothing. A streaming model's state has no pointer: the runner carries it from call to
call, until *dnn_runner_reset*(). If an output's length depends on the data, its shape
gives the most that it can hold, and *dnn_runner_output_shape*() tells how much the
last pass filled.

# PLANS

To spread a plan over fast and slow memories, list them in its options, the fastest first:

```
dnn_plan_options options = {
    .target = DNN_TARGET_CORTEX_M7,
    .memories = {{"dtcm", 64 << 10}, {"psram", 8 << 20}},
    .memory_count = 2,
};
```

A plan that misses its memories or its budget is no error. Its figures have the miss
as *excess_bytes*, and what each memory holds as *memories*.

*dnn_model_trade*() lists the plans that trade memory for time. Give a point's *options* to
*dnn_model_plan*(), *dnn_runner_create*() or *dnn_model_emit*() to get that plan.

# EXAMPLE

This runs a model on arrays or images, and writes the results as npy.

```
#include <dnn/dnn.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: example MODEL INPUT...\\n", stderr);
        return 2;
    }
    dnn_error error;
    memset(&error, 0, sizeof error);
    dnn_model *model = dnn_model_open(argv[1], NULL, &error);
    bool ok = model && dnn_model_fold(model, false, &error);
    dnn_runner *runner = ok ? dnn_runner_create(model, NULL, &error) : NULL;
    const char *const *paths = (const char *const *)argv + 2;
    dnn_inputs *inputs = runner ? dnn_inputs_open(paths, argc - 2, &error) : NULL;
    dnn_output *output = inputs ? dnn_output_open("-", &error) : NULL;

    ok = output && dnn_runner_run_inputs(runner, inputs, output, &error);
    if (ok)
        ok = dnn_output_commit(output, &error);
    else
        dnn_output_abandon(output);
    if (!ok)
        fprintf(stderr, "%s\\n", error.message);
    dnn_inputs_close(inputs);
    dnn_runner_destroy(runner);
    dnn_model_close(model);
    return ok ? 0 : 2;
}
```

# SEE ALSO

*dnn-tools*(7), *dnn-architecture*(7)
