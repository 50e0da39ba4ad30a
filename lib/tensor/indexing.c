#include "tensor/indexing.h"

#include <inttypes.h>

bool dnn_resolve_index(int64_t *index, int64_t size, dnn_error *error)
{
    if (*index < -size || *index >= size)
        return dnn_fail(error, "index %" PRId64 " is outside an axis of %" PRId64, *index, size);
    *index += *index < 0 ? size : 0;
    return true;
}
