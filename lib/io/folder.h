/* A folder of files that take their places only once all have been written. */
#ifndef DNN_IO_FOLDER_H
#define DNN_IO_FOLDER_H

#include "base/interrupts.h"
#include "base/memory.h"
#include "base/output.h"

/* Zeroed but for its path, it is empty. */
typedef struct dnn_folder {
    const char *path; /* if NULL, what is written is thrown away */
    dnn_heap heap;
    dnn_output **files;
    const char **made; /* the folders that did not exist */
    int file_count, made_count;
    bool holds_interrupts;
    sigset_t interrupts; /* as they were before */
} dnn_folder;

/* The name may start with one subfolder. The stream stays the folder's. */
FILE *dnn_folder_add(dnn_folder *folder, dnn_error *error, const char *format, ...) DNN_PRINTF(3);

/* Closes the last file's stream, so that a folder can have more files than may be open at once.
 * Interrupts wait from then on until the folder is closed. */
bool dnn_folder_finish_file(dnn_folder *folder, dnn_error *error);

/* Puts the files in place if `ok`, and otherwise leaves all as it was. Releases the folder. */
bool dnn_folder_close(dnn_folder *folder, bool ok, dnn_error *error);

#endif
