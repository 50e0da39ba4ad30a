/* How the library reports. It never prints or exits. */
#ifndef DNN_ERROR_H
#define DNN_ERROR_H

/* The causes that a caller can do something about. New ones are added at the end. */
typedef enum dnn_error_code {
    DNN_ERROR_OTHER,             /* the message says all that is known */
    DNN_ERROR_OPTIONS,           /* options contradict each other or the model */
    DNN_ERROR_UNKNOWN_FORMAT,    /* the file is no model that we read */
    DNN_ERROR_UNSUPPORTED,       /* the model has operators that we lack */
    DNN_ERROR_OPEN_SHAPE,        /* an input's shape must be given */
    DNN_ERROR_UNNAMED_SHAPE,     /* a shape must name its input, as there are several */
    DNN_ERROR_NOT_AN_INPUT,      /* a shape names an inner tensor */
    DNN_ERROR_NOT_CONSTANT,      /* an operand is computed, perhaps from an open shape */
    DNN_ERROR_TOO_MANY_ROWS,     /* the shapes are too large to plan */
    DNN_ERROR_WEIGHTS_UNNAMED,   /* the weights are in a file of their own, and none is named */
    DNN_ERROR_WEIGHTS_NOT_FOUND, /* that file is not beside the model */
    DNN_ERROR_WEIGHTS_STRIPPED,  /* the model should hold its weights, and does not */
    DNN_ERROR_WEIGHTS_UNWANTED,  /* a file of weights is named for a model that holds its own */
    DNN_ERROR_NOT_A_PROFILE,     /* the file is no saved profile */
    DNN_ERROR_NO_SUCH_LAYER,     /* a table of formats names a layer that the model lacks */
    DNN_ERROR_NOT_QUANTIZED,     /* floats remain where only integers will do */
    DNN_ERROR_NO_OPENCL,         /* there is no OpenCL in this build or on this machine */
    DNN_ERROR_NO_SUCH_DEVICE,    /* no OpenCL device has that number */
    DNN_ERROR_DEVICE_FAILED,     /* this device is unfit, or its driver failed */
    DNN_ERROR_DEVICE_COMPILER,   /* its driver cannot build a kernel */
    DNN_ERROR_DEVICE_MEMORY,     /* the plan does not fit its memory */
    DNN_ERROR_NOT_FOR_OPENCL,    /* a layer can run on the CPU only */
    DNN_ERROR_NEEDS_REWRITE,     /* dnn_model_rewrite_for_pipecnn replaces some of these layers */
    DNN_ERROR_UNSCALED,          /* integers are to be compared with floats, and have no scale */
    DNN_ERROR_OUT_OF_MEMORY,     /* an allocation failed */
} dnn_error_code;

/* Start from a zeroed one. A function that returns false or NULL has filled `message` and `code`.
 * Messages and notes put the name of an option's field in backquotes. */
typedef struct dnn_error {
    char message[1024]; /* one line: the file, the place and the cause */
    /* Optional. Hears of assumptions made and of things skipped, one line a call. */
    void (*on_note)(void *context, const char *note);
    void *context;
    dnn_error_code code;
} dnn_error;

#endif
