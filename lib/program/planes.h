/* Planes of floats become pixels and back, four of each at a time. */
#ifndef DNN_PROGRAM_PLANES_H
#define DNN_PROGRAM_PLANES_H

#include <stddef.h>

/* For `width` pixels without gaps, from planes that lie `plane_length` floats apart. */
void dnn_interleave_planes(const float *planes, size_t plane_length, size_t channels, size_t width,
                           float *pixels);

/* The reverse, for pixels that lie `pixel_step` floats apart. */
void dnn_split_planes(const float *pixels, size_t pixel_step, size_t channels, size_t width,
                      float *planes, size_t plane_length);

#endif
