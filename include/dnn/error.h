/* How the library reports. It never prints or exits. */
#ifndef DNN_ERROR_H
#define DNN_ERROR_H

/* Start from a zeroed one. A function that returns false or NULL has filled `message`. */
typedef struct dnn_error {
    char message[1024]; /* one line: the file, the place and the cause */
    /* Optional. Hears of assumptions made and of things skipped, one line a call. */
    void (*on_note)(void *context, const char *note);
    void *context;
} dnn_error;

#endif
