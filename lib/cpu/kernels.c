#include "cpu/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

const dnn_isa dnn_isas[] = {
    {"scalar", always, dnn_float_kernels_scalar, dnn_kernels_scalar, dnn_multiply_scalar},
#ifdef __x86_64__
    {"avx2", has_avx2, dnn_float_kernels_avx2, dnn_kernels_avx2, dnn_multiply_avx2},
    {"avx512", has_avx512, dnn_float_kernels_avx512, dnn_kernels_avx512, dnn_multiply_avx512},
#endif
    {0},
};

const dnn_isa *dnn_choose_isa(dnn_error *error)
{
    const char *cap = getenv("DNN_ISA");
    const dnn_isa *best = NULL;
    char names[128] = "";
    for (const dnn_isa *isa = dnn_isas; isa->name; isa++) {
        if (isa->is_supported())
            best = isa;
        if (cap && strcmp(cap, isa->name) == 0)
            return best;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", isa->name);
    }
    if (!cap || !*cap)
        return best;
    dnn_error_set(error, "DNN_ISA=%s is none of %s", cap, names);
    return NULL;
}

static const dnn_kernel *first_accepting(const dnn_kernel *const *kernels, const dnn_op *op)
{
    while (*kernels && !(*kernels)->accepts(op))
        kernels++;
    return *kernels;
}

const dnn_kernel *dnn_choose_kernel(const dnn_isa *isa, const dnn_op *op)
{
    const dnn_kernel *kernel = isa ? first_accepting(isa->float_kernels, op) : NULL;
    if (isa && !kernel)
        kernel = first_accepting(isa->kernels, op);
    return kernel ? kernel : op->family->reference;
}
