/* A folder of files that take their places only once all have been written. */
#ifndef DNN_IO_FOLDER_H
#define DNN_IO_FOLDER_H

#include "base/memory.h"
#include "base/output.h"

enum { DNN_MAX_FOLDER_FILES = 40 };

/* Zeroed but for its path, it is empty. */
typedef struct dnn_folder {
    const char *path;
    dnn_heap heap;
    dnn_output *files[DNN_MAX_FOLDER_FILES];
    const char *made[DNN_MAX_FOLDER_FILES]; /* the folders that did not exist */
    int file_count, made_count;
} dnn_folder;

/* The name may start with one subfolder. The stream stays the folder's. */
FILE *dnn_folder_add(dnn_folder *folder, dnn_error *error, const char *format, ...) DNN_PRINTF(3);

/* Puts the files in place if `ok`, and otherwise leaves all as it was. Releases the folder. */
bool dnn_folder_close(dnn_folder *folder, bool ok, dnn_error *error);

#endif
