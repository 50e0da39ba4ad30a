/* The kernels. Each is written for one layer's shape, and computes one output row of one group:
 *
 *   void kernel(const uint32_t *records, const void *const *rows, void *scratch,
 *               mcu_finish *finish);
 *
 * `rows` are the input rows under the window, the output row, and a row of padding. An output row
 * is cut into tiles of a few pixels, whose sums stay in registers. */
#ifndef DNN_C_ASSEMBLY_KERNEL_H
#define DNN_C_ASSEMBLY_KERNEL_H

#include "backends/c/assembly/listing.h"

void dnn_list_matrix(dnn_listing *code);
void dnn_list_depthwise(dnn_listing *code);
void dnn_list_pointwise(dnn_listing *code);

/* Some channels of a tile. */
typedef struct dnn_block {
    int channels, pixels;
    int sums[DNN_MOST_BLOCK][DNN_MOST_TILE]; /* their registers */
    dnn_cursor *records;
    int64_t out_step; /* the bytes from one pixel's outputs to the next one's */
} dnn_block;

/* Gives the sums the last registers, and returns the first of those. */
int dnn_assign_sums(const dnn_listing *code, dnn_block *block);

/* Loads the biases into the sums, and the first patch's address into DNN_SOURCE. */
void dnn_begin_block(dnn_listing *code, dnn_block *block);

/* Stores the outputs, and moves the pointer to them on by `step` bytes. The records' cursor goes
 * from the end of the weights, which took `weight_bytes`, to the next record. */
void dnn_finish_block(dnn_listing *code, dnn_block *block, int64_t weight_bytes, int out,
                      int64_t step);

/* Loads the weight that is `index` after the cursor. */
void dnn_read_weight(dnn_listing *code, int to, dnn_cursor *records, int64_t index);

/* The bytes from one pixel's patch to the next one's, unless their elements take turns. */
int64_t dnn_patch_distance(const dnn_tiled_conv *conv);

/* Whether they do: a step's inputs for all pixels of the tile are then adjacent. */
bool dnn_patches_take_turns(const dnn_tiling *tiling);

/* Each method's sums for a block of a matrix kernel. They return the bytes of its weights. */
int64_t dnn_sum_singles(dnn_listing *code, dnn_block *block);
int64_t dnn_sum_sparse(dnn_listing *code, dnn_block *block);
int64_t dnn_sum_pairs(dnn_listing *code, dnn_block *block);
int64_t dnn_sum_vectors(dnn_listing *code, dnn_block *block);

/* Whether the machine has the registers for a tiling's blocks. */
bool dnn_singles_fit(const dnn_machine *machine, const dnn_tiling *tiling);
bool dnn_pairs_fit(const dnn_tiling *tiling);
bool dnn_vectors_fit(const dnn_tiling *tiling);

/* The rest of a matrix kernel's frame. */
enum {
    DNN_SLOT_COLUMN = DNN_FIRST_FREE_SLOT, /* in bytes, where the next patch starts in its rows */
    DNN_SLOT_PADDING = DNN_SLOT_COLUMN + 4,
    DNN_SLOT_COUNTERS = DNN_SLOT_PADDING + 4, /* three, from the outermost loop's */
    DNN_MATRIX_FRAME = DNN_SLOT_COUNTERS + 12,
};

/* Gathers a tile's patches. The code serves `tiles` of them, from the output column `first` on. */
void dnn_gather_tile(dnn_listing *code, int pixels, int first, int tiles);

/* For that: a word of bytes as two pairs, and a copy by vectors. Both may destroy DNN_LEVEL. */
void dnn_store_widened(dnn_listing *code, int word, dnn_cursor *to, int64_t step);
void dnn_copy_vectors(dnn_listing *code, dnn_cursor *from, dnn_cursor *to, int64_t bytes,
                      int counter);

/* A depthwise kernel makes a pass over a tile for each window row, or for two at once. In a sweep
 * of it, each input is loaded once, and feeds all the products that it has with a few taps. */
typedef struct dnn_sweep {
    dnn_block *block; /* of one channel, or of a vector's */
    int row, rows;    /* of the window */
    int first_tap, taps;
    bool is_opening; /* the first one, which starts with the bias in the last sum */
} dnn_sweep;

typedef struct dnn_depthwise_method {
    int rows; /* of a pass. A second one is at DNN_SECOND_ROW */
    void (*load_weights)(dnn_listing *code, const dnn_sweep *sweep);
    void (*load_column)(dnn_listing *code, const dnn_sweep *sweep, int64_t offset);
    void (*load_padding)(dnn_listing *code);
    /* The sum of `output` becomes that of `addend`, plus the product for a tap of the sweep. */
    void (*multiply)(dnn_listing *code, const dnn_sweep *sweep, int output, int addend, int tap,
                     bool is_last_use);
    /* Stores the outputs, and moves the pointer to them on by `step` bytes. */
    void (*finish)(dnn_listing *code, dnn_block *block, int64_t step);
} dnn_depthwise_method;

enum { DNN_SECOND_ROW = 7 };

extern const dnn_depthwise_method dnn_depthwise_singles, dnn_depthwise_pairs, dnn_depthwise_vectors,
    dnn_depthwise_maxima;

#endif
