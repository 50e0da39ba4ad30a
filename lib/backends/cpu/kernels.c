#include "backends/cpu/kernels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/system.h"
#include "program/port.h"

typedef const dnn_kernel *const kernel_list[];
extern kernel_list dnn_float_kernels_scalar, dnn_float_kernels_avx2, dnn_float_kernels_avx512,
    dnn_float_kernels_neon;
extern kernel_list dnn_kernels_scalar, dnn_kernels_avx2, dnn_kernels_avxvnni, dnn_kernels_avx512,
    dnn_kernels_avx512vnni, dnn_kernels_neon, dnn_kernels_neondot;
extern const dnn_level_loops dnn_level_loops_scalar, dnn_level_loops_avx2, dnn_level_loops_avx512,
    dnn_level_loops_neon;
extern const dnn_kernel dnn_conv_bf16_avx512bf16, dnn_conv_bf16_neonbf16;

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

static bool has_avxvnni(void)
{
    unsigned eax, ebx, ecx, edx;
    return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

static bool has_avx512vnni(void)
{
    return has_avx512() && __builtin_cpu_supports("avx512vnni");
}

static bool has_avx512bf16(void)
{
    return __builtin_cpu_supports("avx512bf16");
}
#endif

const dnn_isa dnn_isas[] = {
    {"scalar", always, dnn_float_kernels_scalar, dnn_kernels_scalar, dnn_multiply_scalar,
     &dnn_level_loops_scalar},
#ifdef __x86_64__
    {"avx2", has_avx2, dnn_float_kernels_avx2, dnn_kernels_avx2, dnn_multiply_avx2,
     &dnn_level_loops_avx2},
    {"avxvnni", has_avxvnni, dnn_float_kernels_avx2, dnn_kernels_avxvnni, dnn_multiply_avx2,
     &dnn_level_loops_avx2},
    {"avx512", has_avx512, dnn_float_kernels_avx512, dnn_kernels_avx512, dnn_multiply_avx512,
     &dnn_level_loops_avx512},
    {"avx512vnni", has_avx512vnni, dnn_float_kernels_avx512, dnn_kernels_avx512vnni,
     dnn_multiply_avx512, &dnn_level_loops_avx512, has_avx512bf16, &dnn_conv_bf16_avx512bf16},
#elif defined(__aarch64__)
    {"neon", always, dnn_float_kernels_neon, dnn_kernels_neon, dnn_multiply_neon,
     &dnn_level_loops_neon},
    {"neondot", dnn_has_arm_dot_products, dnn_float_kernels_neon, dnn_kernels_neondot,
     dnn_multiply_neon, &dnn_level_loops_neon, dnn_has_arm_bf16, &dnn_conv_bf16_neonbf16},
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

static bool can_run(const dnn_kernel *kernel, const dnn_op *op)
{
    if (kernel->family != op->family || (op->is_exact && dnn_op_is_float(op) && !kernel->is_exact))
        return false;
    return !kernel->accepts || kernel->accepts(op);
}

const dnn_kernel *dnn_isa_kernel(const dnn_isa *isa, const char *name, const dnn_op *op)
{
    const dnn_kernel *const native[] = {dnn_isa_has_bf16(isa) ? isa->bf16_kernel : NULL, NULL};
    const dnn_kernel *const *lists[] = {native, isa->float_kernels, isa->integer_kernels};
    for (int i = 0; i < DNN_COUNT(lists); i++) {
        for (const dnn_kernel *const *kernel = lists[i]; *kernel; kernel++) {
            if (can_run(*kernel, op) && (!name || strcmp((*kernel)->name, name) == 0))
                return *kernel;
        }
    }
    return op->family->reference;
}

/* The first instruction set is in every build. */
const dnn_kernel *dnn_cpu_kernel_for(const dnn_op *op)
{
    return dnn_isa_kernel(&dnn_isas[0], NULL, op);
}
