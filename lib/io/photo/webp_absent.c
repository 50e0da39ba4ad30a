/* For builds without libwebp. */
#include "io/photo/formats.h"

bool dnn_webp_open(dnn_photo *photo, dnn_error *error)
{
    (void)photo;
    return dnn_fail(error, "this build cannot read it, as it was made without libwebp");
}
