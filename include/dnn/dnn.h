/* All of libdnn. Separate handles may be used on separate threads. */
#ifndef DNN_DNN_H
#define DNN_DNN_H

#ifdef __cplusplus
extern "C" {
#endif

#include "dnn/decode.h"
#include "dnn/diff.h"
#include "dnn/emit.h"
#include "dnn/profile.h"
#include "dnn/quantize.h"
#include "dnn/run.h"

const char *dnn_version(void);

#ifdef __cplusplus
}
#endif

#endif
