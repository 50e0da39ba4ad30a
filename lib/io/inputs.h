/* The arrays and images that a list of files, folders and pipes holds, one after another. */
#ifndef DNN_IO_INPUTS_H
#define DNN_IO_INPUTS_H

#include "io/item.h"

dnn_inputs *dnn_inputs_create(const char *const *paths, int count, dnn_array_format other_format,
                              dnn_error *error);

dnn_inputs *dnn_inputs_create_by(const char *const *paths, int count, dnn_item_rules rules,
                                 dnn_error *error);

/* Says which inputs of a model take the items in turn, before any is taken. Where the operands are
 * as many, and are folders or frames, each then serves one. Copies the takers. */
bool dnn_inputs_expect(dnn_inputs *inputs, const dnn_item_taker *takers, int count,
                       dnn_error *error);

dnn_input_format dnn_inputs_format(const dnn_inputs *inputs);

/* Takes the next item, or sets `*item` to NULL at the end. A photo is decoded whole, into `image`.
 * An item that is sequential can be read only until another is asked for. Frames in a pipe are
 * given as they arrive. */
bool dnn_inputs_next(dnn_inputs *inputs, dnn_item **item, dnn_error *error);

/* The same, but a photo's rows are left to the caller, who reads them all before asking for more.
 */
bool dnn_inputs_next_by_rows(dnn_inputs *inputs, dnn_item **item, dnn_error *error);

/* Looks `ahead` items past the next without taking any, and without decoding that photo. Finds no
 * raw sample until its shape is known. */
bool dnn_inputs_peek(dnn_inputs *inputs, int ahead, const dnn_item **item, dnn_error *error);

/* Remembers that an input's open height or width became that of a photo. */
void dnn_inputs_lend_size(dnn_inputs *inputs, const char *name, int64_t width, int64_t height);

/* Like "640x480 pixels of cat.jpg"; NULL if no size was lent. */
const char *dnn_inputs_lent_size(const dnn_inputs *inputs);

/* How many items are certainly left, found without reading on. */
size_t dnn_inputs_known_count(const dnn_inputs *inputs);

/* Whether the next item is still unread, and starts a regular file: reading it cannot block. */
bool dnn_inputs_reach_plain_file(const dnn_inputs *inputs);

#endif
