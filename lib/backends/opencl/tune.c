#include "backends/opencl/tune.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/opencl/blocks.h"
#include "backends/opencl/cache.h"
#include "backends/opencl/conv.h"

enum { MOST_TRIALS = 5, ENOUGH_MS = 2, KEY_BYTES = 4 * DNN_CL_TEXT_BYTES + 512 };

static void make_key(const dnn_cl_description *description, int rows, char key[KEY_BYTES])
{
    const dnn_cl_device_facts *facts = &description->device->facts;
    const dnn_cl_conv *conv = dnn_cl_conv_of(description);
    const dnn_cl_operand *output = &description->layer.output;
    snprintf(key, KEY_BYTES, "choice\n%s\n%s\n%s\n%s\n%dx%dx%d/%d from %dx%dx%d by %dx%d",
             facts->platform, facts->name, facts->driver, description->variant.options, rows,
             output->width, output->channels, conv->group_outputs, conv->y.size, conv->x.size,
             conv->group_inputs, conv->y.stride, conv->x.stride);
}

/* An entry holds the options of its variant. -1 if it names none of these. */
static int recall(const char *key, const dnn_cl_variant *variants, int count)
{
    size_t size = 0;
    unsigned char *options = dnn_cl_cache_read(key, &size);
    int found = -1;
    for (int i = 0; options && i < count; i++) {
        if (size == strlen(variants[i].options) && memcmp(options, variants[i].options, size) == 0)
            found = i;
    }
    free(options);
    return found;
}

static bool time_kernel(const dnn_cl_launcher *launcher, const dnn_cl_device *device, dnn_rows rows,
                        double *least_ms, dnn_error *error)
{
    double total_ms = 0;
    *least_ms = INFINITY;
    for (int trial = 0; trial < MOST_TRIALS && total_ms < ENOUGH_MS; trial++) {
        double ms = 0;
        if (!dnn_cl_launch(launcher, device, rows, &ms, error))
            return false;
        *least_ms = fmin(*least_ms, ms);
        total_ms += ms;
    }
    return true;
}

bool dnn_cl_tune(dnn_cl_launcher *launcher, const dnn_cl_description *description, dnn_rows rows,
                 dnn_cl_programs *programs, dnn_error *error)
{
    const dnn_cl_device *device = description->device;
    dnn_cl_variant variants[DNN_CL_MOST_VARIANTS];
    int count = dnn_cl_list_variants(description, variants);
    count = dnn_cl_keep_likely(description, rows.end - rows.begin, variants, count);
    if (count == 1)
        return dnn_cl_launcher_use(launcher, variants, device, programs, error);

    char key[KEY_BYTES];
    make_key(description, rows.end - rows.begin, key);
    int best = recall(key, variants, count);
    if (best >= 0)
        return dnn_cl_launcher_use(launcher, &variants[best], device, programs, error);
    double ms[DNN_CL_MOST_VARIANTS];
    best = 0;
    for (int i = 0; i < count; i++) {
        if (!dnn_cl_launcher_use(launcher, &variants[i], device, programs, error) ||
            !time_kernel(launcher, device, rows, &ms[i], error))
            return false;
        best = ms[i] < ms[best] ? i : best;
    }
    dnn_error ignored = {0}; /* saving the programs tells of a cache that cannot be written */
    const char *options = variants[best].options;
    dnn_cl_cache_write(key, (const unsigned char *)options, strlen(options), &ignored);
    return dnn_cl_launcher_use(launcher, &variants[best], device, programs, error);
}
