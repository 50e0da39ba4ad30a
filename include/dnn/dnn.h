/* All of libdnn. Separate handles may be used on separate threads. */
#ifndef DNN_DNN_H
#define DNN_DNN_H

#ifdef __cplusplus
extern "C" {
#endif

#include "dnn/baseline.h"
#include "dnn/decode.h"
#include "dnn/diff.h"
#include "dnn/emit.h"
#include "dnn/info.h"
#include "dnn/profile.h"
#include "dnn/quantize.h"
#include "dnn/run.h"
#include "dnn/spelling.h"
#include "dnn/trade.h"

const char *dnn_version(void);

/* Sets Jansson's allocator for the whole process; its blocks go to free(). See libdnn(3). */
void dnn_set_json_allocator(void *(*allocate)(size_t size));

#ifdef __cplusplus
}
#endif

#endif
