#include "backends/opencl/programs.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/opencl/cache.h"

void dnn_cl_add_options(dnn_cl_variant *variant, const char *format, ...)
{
    char added[sizeof variant->options];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(added, sizeof added, format, arguments);
    va_end(arguments);
    size_t length = strlen(variant->options);
    snprintf(variant->options + length, sizeof variant->options - length, " %.200s", added);
}

static cl_int build(const dnn_cl_device *device, cl_program handle, const char *options)
{
    return device->cl.BuildProgram(handle, 1, &device->id, options, NULL, NULL);
}

/* NULL if the cache has nothing that the driver accepts. */
static cl_program build_from_cache(const dnn_cl_device *device, const char *key,
                                   const char *options)
{
    size_t size;
    unsigned char *binary = dnn_cl_cache_read(key, &size);
    if (!binary)
        return NULL;
    const unsigned char *binaries[] = {binary};
    cl_program handle = device->cl.CreateProgramWithBinary(device->context, 1, &device->id, &size,
                                                           binaries, NULL, NULL);
    free(binary);
    if (handle && build(device, handle, options) != CL_SUCCESS) {
        device->cl.ReleaseProgram(handle);
        return NULL;
    }
    return handle;
}

/* Quotes the compiler's log from its first error to the end of that line. */
static bool fail_with_log(const dnn_cl_device *device, cl_program handle, dnn_error *error)
{
    size_t size = 0;
    device->cl.GetProgramBuildInfo(handle, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = dnn_alloc(size + 1, 1, error);
    if (!log)
        return false;
    device->cl.GetProgramBuildInfo(handle, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    const char *line = strcasestr(log, "error");
    line = line ? line : log + strspn(log, " \n");
    dnn_error_set_as(error, DNN_ERROR_DEVICE_COMPILER,
                     "%s cannot build the kernel (%.*s); update its driver, let that write its own "
                     "cache (for PoCL, POCL_CACHE_DIR)",
                     device->facts.name, dnn_min((int)strcspn(line, "\n"), 400), line);
    free(log);
    return false;
}

static bool build_from_source(const dnn_cl_device *device, dnn_cl_program *program,
                              const char *text, const char *options, dnn_error *error)
{
    cl_int status;
    program->is_new = true;
    program->handle = device->cl.CreateProgramWithSource(device->context, 1, &text, NULL, &status);
    if (status == CL_SUCCESS)
        status = build(device, program->handle, options);
    if (status == CL_BUILD_PROGRAM_FAILURE)
        return fail_with_log(device, program->handle, error);
    return dnn_cl_check(status, "build the kernel", error);
}

static bool obtain(dnn_cl_program *program, const dnn_cl_device *device, dnn_heap *heap,
                   dnn_error *error)
{
    const dnn_cl_device_facts *facts = &device->facts;
    const char *text = dnn_cl_source_text(program->variant.source, heap, error);
    const char *options =
        dnn_heap_printf(heap, error, "-cl-std=CL%s -w%s -DLANES=%d%s",
                        program->variant.needs_version_3 ? "3.0" : "1.2",
                        device->divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
                        program->variant.lanes, program->variant.options);
    if (!text || !options)
        return false;
    program->key = dnn_heap_printf(heap, error, "%s\n%s\n%s\n%s\n%s\n%s", facts->platform,
                                   facts->name, facts->version, facts->driver, options, text);
    if (!program->key)
        return false;
    program->handle = build_from_cache(device, program->key, options);
    return program->handle || build_from_source(device, program, text, options, error);
}

const dnn_cl_program *dnn_cl_programs_get(dnn_cl_programs *programs, const dnn_cl_device *device,
                                          const dnn_cl_variant *variant, dnn_error *error)
{
    for (const dnn_cl_program *known = programs->first; known; known = known->next) {
        if (strcmp(known->variant.source, variant->source) == 0 &&
            strcmp(known->variant.options, variant->options) == 0)
            return known;
    }
    dnn_cl_program *program = dnn_heap_alloc(&programs->heap, 1, sizeof *program, error);
    if (!program)
        return NULL;
    *program = (dnn_cl_program){programs->first, *variant};
    programs->first = program;
    return obtain(program, device, &programs->heap, error) ? program : NULL;
}

static bool save(const dnn_cl_program *program, const dnn_cl_device *device, dnn_error *error)
{
    const dnn_cl_api *cl = &device->cl;
    size_t size = 0;
    cl->GetProgramInfo(program->handle, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    if (size == 0)
        return dnn_fail(error, "the driver gives no binaries");
    unsigned char *binary = dnn_alloc(size, 1, error);
    bool ok = binary &&
              dnn_cl_check(cl->GetProgramInfo(program->handle, CL_PROGRAM_BINARIES, sizeof binary,
                                              &binary, NULL),
                           "give the binary", error) &&
              dnn_cl_cache_write(program->key, binary, size, error);
    free(binary);
    return ok;
}

void dnn_cl_programs_save(const dnn_cl_programs *programs, const dnn_cl_device *device,
                          const dnn_error *error)
{
    dnn_error cause = {0};
    for (const dnn_cl_program *program = programs->first; program; program = program->next) {
        if (program->is_new && !save(program, device, &cause)) {
            dnn_note(error, "the compiled kernels are not cached: %s", cause.message);
            return;
        }
    }
}

void dnn_cl_programs_release(dnn_cl_programs *programs, const dnn_cl_device *device)
{
    for (const dnn_cl_program *program = programs->first; program; program = program->next) {
        if (program->handle)
            device->cl.ReleaseProgram(program->handle);
    }
    dnn_heap_release(&programs->heap);
    *programs = (dnn_cl_programs){0};
}
