/* How well a model's answers agree with what is known to be true. */
#ifndef DNN_DECODE_TRUTH_H
#define DNN_DECODE_TRUTH_H

#include "decode/origins.h"
#include "report/table.h"

typedef struct dnn_truth dnn_truth;

typedef struct dnn_verdict {
    dnn_report_row overall;
    dnn_table classes; /* a row for each that occurs */
    double accuracy;   /* the figure that sums it up */
} dnn_verdict;

/* The measure for one kind of answer. */
typedef struct dnn_judge {
    /* Gets the first answer, and returns the state that the others get; NULL on failure. */
    void *(*open)(dnn_truth *truth, const dnn_answer *answer);
    bool (*add)(void *state, const dnn_answer *answer, const dnn_sample *sample);
    bool (*conclude)(void *state, dnn_verdict *verdict);
} dnn_judge;

extern const dnn_judge dnn_class_judge, dnn_box_judge, dnn_mask_judge;

/* Zeroed but for its options and error, it is ready. */
struct dnn_truth {
    const dnn_decode_options *options;
    dnn_error *error;
    dnn_heap heap;
    const dnn_judge *judge;
    void *state;
    size_t samples;
    size_t top;       /* how many findings a sample could have; set for the conclusion */
    int class_count;  /* 0 if unknown */
    dnn_lines labels; /* the model's */
};

bool dnn_truth_add(dnn_truth *self, const dnn_answer *answer, const dnn_sample *sample);
bool dnn_truth_report(dnn_truth *self, size_t top, dnn_output *output);
void dnn_truth_release(dnn_truth *self);

/* For judges. */

/* Fails unless the sample has a name, and a photo if `with_photo`. */
bool dnn_truth_need_name(const dnn_truth *self, const dnn_sample *sample, bool with_photo);

/* Looks in the truth's folder for the longest end of the sample's path, with `extension` in place
 * of its own unless that is NULL. Returns that end, and the file in `path`; NULL if there is none.
 */
const char *dnn_truth_find_file(const dnn_truth *self, const char *sample, const char *extension,
                                char *path, size_t size);

/* Fails for a number that is none of the model's classes. */
bool dnn_truth_check_class(const dnn_truth *self, int64_t index);

/* Starts and finishes a class's row. */
dnn_report_row dnn_class_row(int index);
void dnn_add_class_row(const dnn_truth *self, dnn_report_row *row, int index, dnn_verdict *verdict);

#endif
