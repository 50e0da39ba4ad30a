/* For builds without minizip. */
#include "io/zip.h"

char *dnn_zip_read(dnn_source *source, const char *name, size_t most_bytes, dnn_heap *heap,
                   dnn_error *error)
{
    (void)source, (void)most_bytes, (void)heap;
    dnn_error_set(error, "'%s' is in a zip file, and this build cannot read those", name);
    return NULL;
}
