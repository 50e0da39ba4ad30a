/* Turns arrays and images into the samples that a model's inputs take. */
#ifndef DNN_RUN_FEED_H
#define DNN_RUN_FEED_H

#include "graph/graph.h"
#include "io/inputs.h"
#include "io/preprocess.h"
#include "plan/backend.h"

/* A photo whose format cannot be decoded by rows. */
typedef struct dnn_whole_photo {
    char description[512]; /* its file and its kind */
    uint64_t bytes;
} dnn_whole_photo;

/* A batch is one array or image for each input of the model. */
typedef struct dnn_feed {
    const dnn_graph *graph;
    dnn_inputs *inputs;
    dnn_preprocess preprocess;
    bool owes_note; /* that the preprocessing is assumed */
    bool has_noted_alpha, has_noted_size;
    dnn_whole_photo largest_whole_photo;
    dnn_item *ahead; /* the next batch's first */
    /* Set it to free a decoded file as soon as its sample is read, which may be only once. */
    bool frees_photos;
    /* Optional. Hears how much memory a photo will take before it is decoded, unless that is done
     * ahead. */
    bool (*make_room)(void *context, uint64_t bytes, dnn_error *error);
    void *context;
    struct dnn_feed_slot *slots;
    int64_t batches;      /* so far */
    int64_t sample_count; /* in this batch; 0 after the last */
    const char *name;     /* of this batch's first file */
    bool starts_file;     /* whether this batch is that file's first */
    struct dnn_history *history;
} dnn_feed;

/* Release the feed also after a failure. */
bool dnn_feed_start(dnn_feed *feed, const dnn_graph *graph, dnn_inputs *inputs, dnn_error *error);

void dnn_feed_release(dnn_feed *feed);

bool dnn_feed_next_batch(dnn_feed *feed, dnn_error *error);

/* The name of the file that an input's part of this batch is from. */
const char *dnn_feed_file(const dnn_feed *feed, int input);

/* Reads and decodes the next batch's first item, once. It may run on another thread while this
 * batch's samples are bound and read, if dnn_inputs_reach_plain_file. */
bool dnn_feed_read_ahead(dnn_feed *feed, dnn_error *error);

/* Fills a binding per input but those of the state. Samples must be taken in order, and each read
 * once. */
bool dnn_feed_bind_given(dnn_feed *feed, int64_t sample, dnn_input_binding *bindings,
                         dnn_error *error);

/* The same for all inputs. The state is what the earlier samples of the file have made it. */
bool dnn_feed_bind(dnn_feed *feed, int64_t sample, dnn_input_binding *bindings, dnn_error *error);

#endif
