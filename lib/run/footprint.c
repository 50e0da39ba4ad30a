#include "run/footprint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

bool dnn_expects_one_sample(const dnn_graph *graph, dnn_inputs *inputs, bool *is_one,
                            dnn_error *error)
{
    const dnn_item *item;
    if (!dnn_inputs_peek(inputs, 0, &item, error))
        return false;
    *is_one = dnn_inputs_known_count(inputs) <= (size_t)dnn_given_count(graph);
    if (item && dnn_given_count(graph) > 0) {
        const dnn_shape *wanted = &graph->inputs[0]->shape;
        if (item->shape.rank == wanted->rank && wanted->rank > 0)
            *is_one = *is_one && item->shape.dims[0] <= wanted->dims[0];
    }
    return true;
}

static uint64_t status_bytes(const char *key)
{
    FILE *status = fopen("/proc/self/status", "re");
    uint64_t kibibytes = 0;
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtoull(line + strlen(key), NULL, 10);
    }
    if (status)
        fclose(status);
    return kibibytes * 1024;
}

uint64_t dnn_rss_bytes(void)
{
    return status_bytes("VmRSS:");
}

/* ru_maxrss inherits the peak of a large parent, so it serves only where there is no /proc. */
uint64_t dnn_peak_rss_bytes(void)
{
    struct rusage usage;
    uint64_t bytes = status_bytes("VmHWM:");
    return bytes == 0 && getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_maxrss * 1024
                                                             : bytes;
}
