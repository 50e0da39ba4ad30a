#include "backends/cpu/product.h"

#include "backends/cpu/simd/simd.h"

/* A panel of the right matrix, one tile wide, stays in the first-level cache. */
enum { TILE_ROWS = 6, TILE_VECTORS = ACCUMULATORS / TILE_ROWS, PANEL_DEPTH = 96 };

/* `lanes` is of each vector, so a partial one must be alone. */
DNN_INLINE void multiply_tile(const dnn_product *panel, size_t row, int rows, int vectors,
                              int lanes)
{
    vfloat sums[TILE_ROWS][TILE_VECTORS] = {0};
    const float *left = panel->left + row * panel->left_row_stride;
    for (size_t k = 0; k < panel->depth; k++) {
        vfloat right[TILE_VECTORS];
        DNN_UNROLL
        for (int v = 0; v < vectors; v++)
            right[v] = load_floats(panel->right + k * panel->right_stride + v * LANES, lanes);
        DNN_UNROLL
        for (int r = 0; r < rows; r++) {
            vfloat element = splat(left[r * panel->left_row_stride + k * panel->left_depth_stride]);
            DNN_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = multiply_add(element, right[v], sums[r][v]);
        }
    }
    vfloat factor = splat(panel->factor);
    DNN_UNROLL
    for (int r = 0; r < rows; r++) {
        DNN_UNROLL
        for (int v = 0; v < vectors; v++) {
            float *out = panel->out + (row + r) * panel->out_stride + v * LANES;
            store_floats(out, lanes, multiply_add(sums[r][v], factor, load_floats(out, lanes)));
        }
    }
}

DNN_INLINE void multiply_panel(const dnn_product *panel, int vectors, int lanes)
{
    size_t row = 0;
    for (; row + TILE_ROWS <= panel->rows; row += TILE_ROWS)
        multiply_tile(panel, row, TILE_ROWS, vectors, lanes);
    for (; row < panel->rows; row++)
        multiply_tile(panel, row, 1, vectors, lanes);
}

void DNN_PER_ISA(dnn_multiply)(const dnn_product *product)
{
    for (size_t k = 0; k < product->depth; k += PANEL_DEPTH) {
        dnn_product panel = *product;
        panel.depth = dnn_min_size(PANEL_DEPTH, product->depth - k);
        panel.left += k * product->left_depth_stride;
        for (size_t column = 0; column < product->columns; column += panel.columns) {
            size_t rest = product->columns - column;
            panel.right = product->right + k * product->right_stride + column;
            panel.out = product->out + column;
            if (rest >= TILE_VECTORS * LANES) {
                panel.columns = TILE_VECTORS * LANES;
                multiply_panel(&panel, TILE_VECTORS, LANES);
            } else if (rest >= 2 * LANES) {
                panel.columns = 2 * LANES;
                multiply_panel(&panel, 2, LANES);
            } else {
                panel.columns = dnn_min_size(rest, LANES);
                multiply_panel(&panel, 1, (int)panel.columns);
            }
        }
    }
}
