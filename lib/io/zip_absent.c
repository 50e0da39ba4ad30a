/* For builds without minizip. */
#include "io/zip.h"

char *dnn_zip_read(dnn_source *source, const char *name, size_t most_bytes, dnn_heap *heap,
                   dnn_error *error)
{
    (void)source, (void)most_bytes, (void)heap;
    dnn_error_set(error, "'%s' is in a zip file, and this build cannot read those", name);
    return NULL;
}

dnn_zip *dnn_zip_open(dnn_source *source, dnn_error *error)
{
    (void)source;
    dnn_error_set(error, "is a zip or npz file, and this build cannot read those: unpack it");
    return NULL;
}

/* Nothing reaches these, as no file opens. */

void dnn_zip_close(dnn_zip *zip)
{
    (void)zip;
}

bool dnn_zip_list(dnn_zip *zip, dnn_heap *heap, dnn_zip_member **members, int *count,
                  dnn_error *error)
{
    (void)zip, (void)heap;
    *members = NULL;
    *count = 0;
    return dnn_zip_open(NULL, error) != NULL;
}

dnn_source *dnn_zip_unpack(dnn_zip *zip, const dnn_zip_member *member, dnn_error *error)
{
    (void)zip, (void)member;
    dnn_zip_open(NULL, error);
    return NULL;
}
