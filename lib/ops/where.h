/* A choice between two tensors of one type, element by element. */
#ifndef DNN_OPS_WHERE_H
#define DNN_OPS_WHERE_H

#include "program/kernel.h"

/* An input whose rows, width or channels number 1 is repeated along that axis. */
enum { DNN_WHERE_CONDITION, DNN_WHERE_IF_TRUE, DNN_WHERE_IF_FALSE, DNN_WHERE_INPUTS };

extern const dnn_family dnn_where_family;

#endif
