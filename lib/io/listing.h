/* The files that an operand stands for. */
#ifndef DNN_IO_LISTING_H
#define DNN_IO_LISTING_H

#include "io/item.h"

typedef struct dnn_file_list {
    const char *operand;
    bool is_folder;
    const char **paths; /* by the bytes of their names, so that the locale does not count */
    size_t count;
    const char *array; /* the one that an operand like FILE.npz:NAME chooses */
} dnn_file_list;

/* A folder gives the arrays and images in it; if it has none, those in its subfolders; and failing
 * that its npz and CSV files, which beside images are mostly their labels. */
bool dnn_list_operand(const char *operand, const dnn_item_rules *rules, dnn_heap *heap,
                      dnn_file_list *listing, dnn_error *error);

/* Fails if two folders cannot be paired file by file. */
bool dnn_file_lists_pair_up(const dnn_file_list *first, const dnn_file_list *second,
                            dnn_error *error);

#endif
