/* The transforms of Winograd's method along one axis, on the points 0, A, -A, B, -B and infinity.
 * These lose less precision than the usual 1 and 2. */
#ifndef DNN_CPU_F32_WINOGRAD_H
#define DNN_CPU_F32_WINOGRAD_H

#include "backends/cpu/f32/tile.h"

enum { SIDE = DNN_WINOGRAD_SIDE };

#define A 0.625F
#define B 1.5F

/* What the product at a point is multiplied by, for the transforms below to give the results. */
DNN_INLINE float lagrange_factor(int point)
{
    if (point == 0)
        return 1 / (A * A * B * B);
    if (point == SIDE - 1)
        return 1;
    float x = point <= 2 ? A : B;
    float other = point <= 2 ? B : A;
    return 1 / (2 * x * x * (x * x - other * other));
}

DNN_INLINE void transform_inputs(const vfloat in[SIDE], vfloat out[SIDE])
{
    vfloat sum = splat(-(A * A + B * B));
    vfloat product = splat(A * A * B * B);
    out[0] = multiply_add(product, in[0], multiply_add(sum, in[2], in[4]));
    DNN_UNROLL
    for (int pair = 0; pair < 2; pair++) {
        vfloat other = splat(pair ? -A * A : -B * B);
        vfloat even = multiply_add(other, in[2], in[4]);
        vfloat odd = multiply_add(other, in[1], in[3]);
        out[1 + 2 * pair] = multiply_add(splat(pair ? B : A), odd, even);
        out[2 + 2 * pair] = multiply_add(splat(pair ? -B : -A), odd, even);
    }
    out[5] = multiply_add(product, in[1], multiply_add(sum, in[3], in[5]));
}

DNN_INLINE void transform_products(const vfloat in[SIDE], vfloat out[SIDE], const int size)
{
    vfloat sum_a = in[1] + in[2];
    vfloat sum_b = in[3] + in[4];
    vfloat gap_a = in[1] - in[2];
    vfloat gap_b = in[3] - in[4];
    out[0] = in[0] + sum_a + sum_b;
    out[1] = multiply_add(splat(A), gap_a, B * gap_b);
    out[2] = multiply_add(splat(A * A), sum_a, B * B * sum_b);
    out[3] = multiply_add(splat(A * A * A), gap_a, B * B * B * gap_b);
    out[size - 1] += in[5];
}

#endif
