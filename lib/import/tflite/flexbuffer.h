/* FlexBuffers, in which custom operators keep their options: a map from names to numbers. */
#ifndef DNN_IMPORT_TFLITE_FLEXBUFFER_H
#define DNN_IMPORT_TFLITE_FLEXBUFFER_H

#include "import/tflite/flatbuffer.h"

/* The number or truth value under that key in the map that `bytes` hold. Failures go to the
 * builder, and give the fallback as an absent key does. */
double dnn_flex_number(dnn_flat_vector bytes, const char *key, double fallback);

#endif
