/* Planes of floats become pixels, four of each at a time. */
#ifndef DNN_PROGRAM_PLANES_H
#define DNN_PROGRAM_PLANES_H

#include <stddef.h>

/* For `width` pixels without gaps, from planes that lie `plane_length` floats apart. */
void dnn_interleave_planes(const float *planes, size_t plane_length, size_t channels, size_t width,
                           float *pixels);

#endif
