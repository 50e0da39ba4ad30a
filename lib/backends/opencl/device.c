#include "backends/opencl/device.h"

#include <CL/cl_ext.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_DRIVER_TEXT = 1024, MAX_EXTENSION_TEXT = 16384, ITEMS_PER_CORE = 4 };

/* Leaves `variable` as it was if the driver has no answer. */
#define ASK(cl, id, question, variable) \
    (cl)->GetDeviceInfo(id, question, sizeof(variable), &(variable), NULL)

static bool is_gpu(const dnn_cl_api *cl, cl_device_id id)
{
    cl_device_type type = 0;
    ASK(cl, id, CL_DEVICE_TYPE, type);
    return type & CL_DEVICE_TYPE_GPU;
}

static void move_gpus_first(const dnn_cl_api *cl, cl_device_id *ids, int count)
{
    int gpus = 0;
    for (int i = 0; i < count; i++) {
        cl_device_id id = ids[i];
        if (!is_gpu(cl, id))
            continue;
        memmove(&ids[gpus + 1], &ids[gpus], (size_t)(i - gpus) * sizeof id);
        ids[gpus++] = id;
    }
}

static bool find_devices(dnn_cl_api *cl, cl_device_id ids[DNN_CL_MAX_DEVICES], int *count,
                         dnn_error *error)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    *count = 0;
    if (!dnn_cl_api_load(cl, error))
        return false;
    if (cl->GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS ||
        platform_count == 0)
        return dnn_fail_as(error, DNN_ERROR_NO_OPENCL,
                           "no OpenCL platform is installed: install your GPU's OpenCL driver "
                           "or PoCL (Debian's pocl-opencl-icd)");
    for (size_t i = 0; i < dnn_min_size(platform_count, MAX_PLATFORMS); i++) {
        cl_uint room = DNN_CL_MAX_DEVICES - *count;
        cl_uint found = 0;
        if (cl->GetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, ids + *count, &found) ==
            CL_SUCCESS)
            *count += (int)dnn_min_size(found, room);
    }
    move_gpus_first(cl, ids, *count);
    return *count > 0 ||
           dnn_fail_as(error, DNN_ERROR_NO_OPENCL,
                       "no OpenCL platform has a device: check the driver with clinfo (PoCL "
                       "needs a POCL_CACHE_DIR that it can write)");
}

static void keep_printable(char kept[DNN_CL_TEXT_BYTES], const char *text)
{
    size_t length = strnlen(text, DNN_CL_TEXT_BYTES - 1);
    for (size_t i = 0; i < length; i++)
        kept[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    kept[length] = '\0';
}

static void ask_text(const dnn_cl_api *cl, cl_device_id id, cl_device_info question,
                     char answer[DNN_CL_TEXT_BYTES])
{
    char text[MAX_DRIVER_TEXT] = "";
    ASK(cl, id, question, text);
    keep_printable(answer, text);
}

static dnn_cl_device_facts facts_of(const dnn_cl_api *cl, cl_device_id id)
{
    dnn_cl_device_facts facts = {0};
    ask_text(cl, id, CL_DEVICE_NAME, facts.name);
    ask_text(cl, id, CL_DEVICE_VERSION, facts.version);
    ask_text(cl, id, CL_DRIVER_VERSION, facts.driver);
    ASK(cl, id, CL_DEVICE_MAX_COMPUTE_UNITS, facts.compute_units);
    ASK(cl, id, CL_DEVICE_GLOBAL_MEM_SIZE, facts.memory_bytes);
    ASK(cl, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, facts.largest_buffer_bytes);

    cl_device_type type = 0;
    ASK(cl, id, CL_DEVICE_TYPE, type);
    facts.type = type & CL_DEVICE_TYPE_CPU ? "cpu" : "other";
    if (is_gpu(cl, id))
        facts.type = "gpu";

    cl_platform_id platform = NULL;
    char text[MAX_DRIVER_TEXT] = "";
    ASK(cl, id, CL_DEVICE_PLATFORM, platform);
    cl->GetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof text, text, NULL);
    keep_printable(facts.platform, text);
    return facts;
}

bool dnn_opencl_devices(dnn_cl_device_facts devices[DNN_CL_MAX_DEVICES], int *count,
                        dnn_error *error)
{
    dnn_cl_api cl;
    cl_device_id ids[DNN_CL_MAX_DEVICES];
    if (!find_devices(&cl, ids, count, error))
        return false;
    for (int i = 0; i < *count; i++)
        devices[i] = facts_of(&cl, ids[i]);
    return true;
}

/* A CPU's tile fills its vector registers: 32 with AVX-512, and otherwise taken to be 16. */
static bool choose_tuning(dnn_cl_device *device, dnn_error *error)
{
    const char *type = getenv("DNN_OPENCL_TUNING");
    if (!type || !*type)
        type = device->facts.type;
    else if (strcmp(type, "cpu") != 0 && strcmp(type, "gpu") != 0)
        return dnn_fail(error, "DNN_OPENCL_TUNING must be cpu or gpu");
    cl_uint width = 0;
    ASK(&device->cl, device->id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, width);
    if (strcmp(type, "cpu") != 0)
        device->tuning = (dnn_cl_tuning){.is_gpu = true, .lanes = 4, .tile_pixels = 4};
    else if (width >= 16)
        device->tuning = (dnn_cl_tuning){.lanes = 16, .tile_pixels = 8};
    else
        device->tuning = (dnn_cl_tuning){.lanes = width >= 8 ? 8 : 4, .tile_pixels = 6};
    device->tuning.least_items = ITEMS_PER_CORE * dnn_max(device->facts.compute_units, 1);
    return true;
}

/* Other makers' drivers have no answer to NVIDIA's questions. */
static bool has_dp4a(const dnn_cl_api *cl, cl_device_id id)
{
    cl_uint major = 0;
    cl_uint minor = 0;
    ASK(cl, id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, major);
    ASK(cl, id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, minor);
    return 10 * major + minor >= 61;
}

static bool has_extension(const dnn_cl_device *device, const char *name)
{
    char extensions[MAX_EXTENSION_TEXT] = "";
    ASK(&device->cl, device->id, CL_DEVICE_EXTENSIONS, extensions);
    return strstr(extensions, name) != NULL;
}

/* What every kernel needs of a device. */
static bool check_features(const dnn_cl_device *device, dnn_error *error)
{
    const dnn_cl_api *cl = &device->cl;
    cl_bool is_little_endian = CL_TRUE;
    cl_bool has_compiler = CL_TRUE;
    char profile[DNN_CL_TEXT_BYTES];
    ASK(cl, device->id, CL_DEVICE_ENDIAN_LITTLE, is_little_endian);
    ASK(cl, device->id, CL_DEVICE_COMPILER_AVAILABLE, has_compiler);
    ask_text(cl, device->id, CL_DEVICE_PROFILE, profile);
    const char *lack = NULL;
    if (strcmp(device->facts.version, "OpenCL 1.2") < 0)
        lack = "OpenCL 1.2";
    else if (!is_little_endian)
        lack = "little-endian memory";
    else if (!has_compiler)
        lack = "a compiler";
    else if (strcmp(profile, "EMBEDDED_PROFILE") == 0 && !has_extension(device, "cles_khr_int64"))
        lack = "64-bit integers";
    return !lack ||
           dnn_fail_as(error, DNN_ERROR_DEVICE_FAILED, "%s (%s) lacks %s, which the kernels need",
                       device->facts.name, device->facts.version, lack);
}

static bool ask_abilities(dnn_cl_device *device, dnn_error *error)
{
    const dnn_cl_api *cl = &device->cl;
    cl_device_fp_config floats = 0;
    cl_device_fp_config doubles = 0;
    size_t sizes[8] = {1, 1, 1};
    size_t group_items = 1;
    ASK(cl, device->id, CL_DEVICE_SINGLE_FP_CONFIG, floats);
    ASK(cl, device->id, CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
    ASK(cl, device->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes);
    ASK(cl, device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE, group_items);
    ASK(cl, device->id, CL_DEVICE_LOCAL_MEM_SIZE, device->local_bytes);
    device->divides_exactly = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    device->has_doubles = doubles != 0;
    device->has_dp4a = has_dp4a(cl, device->id);
    device->has_dot_extension = strcmp(device->facts.version, "OpenCL 3.0") >= 0 &&
                                has_extension(device, "cl_khr_integer_dot_product");
    device->ends_long_loops = strstr(device->facts.name, "llvmpipe") != NULL;
    device->group_limit = dnn_min_size(group_items, sizes[0]);
    device->depth_limit = dnn_min_size(sizes[1], sizes[2]);
    return check_features(device, error) && choose_tuning(device, error);
}

bool dnn_cl_device_open(dnn_cl_device *device, int number, dnn_error *error)
{
    cl_device_id ids[DNN_CL_MAX_DEVICES];
    int count;
    if (!find_devices(&device->cl, ids, &count, error))
        return false;
    if (number < 0 || number >= count)
        return dnn_fail_as(error, DNN_ERROR_NO_SUCH_DEVICE, "there is no OpenCL device %d", number);
    device->id = ids[number];
    device->facts = facts_of(&device->cl, device->id);
    if (!ask_abilities(device, error))
        return false;

    cl_int status;
    device->context = device->cl.CreateContext(NULL, 1, &device->id, NULL, NULL, &status);
    if (status == CL_SUCCESS)
        device->queue = device->cl.CreateCommandQueue(device->context, device->id,
                                                      CL_QUEUE_PROFILING_ENABLE, &status);
    return dnn_cl_check(status, "open the device", error);
}

void dnn_cl_device_close(dnn_cl_device *device)
{
    if (device->queue)
        device->cl.ReleaseCommandQueue(device->queue);
    if (device->context)
        device->cl.ReleaseContext(device->context);
    *device = (dnn_cl_device){0};
}

cl_mem dnn_cl_allocate(dnn_cl_device *device, cl_mem_flags flags, size_t bytes, const char *purpose,
                       dnn_error *error)
{
    const dnn_cl_device_facts *facts = &device->facts;
    /* Drivers that allocate on first use would report these late and vaguely. */
    uint64_t left = facts->memory_bytes - device->allocated_bytes;
    if (bytes > facts->largest_buffer_bytes || bytes > left) {
        bool is_full = left < facts->largest_buffer_bytes;
        dnn_error_set_as(error, DNN_ERROR_DEVICE_MEMORY,
                         "%s need a buffer of %zu bytes, but %s %s %" PRIu64, purpose, bytes,
                         facts->name, is_full ? "has room for" : "allows at most",
                         is_full ? left : facts->largest_buffer_bytes);
        return NULL;
    }
    cl_int status;
    cl_mem buffer = device->cl.CreateBuffer(device->context, flags, bytes, NULL, &status);
    char action[128];
    snprintf(action, sizeof action, "allocate %zu bytes for %s", bytes, purpose);
    device->allocated_bytes += bytes;
    return dnn_cl_check(status, action, error) ? buffer : NULL;
}

void dnn_cl_release(const dnn_cl_device *device, cl_mem buffer)
{
    if (buffer)
        device->cl.ReleaseMemObject(buffer);
}

bool dnn_cl_upload(const dnn_cl_device *device, cl_mem buffer, size_t offset, size_t count,
                   const void *bytes, dnn_error *error)
{
    cl_int status = device->cl.EnqueueWriteBuffer(device->queue, buffer, CL_TRUE, offset, count,
                                                  bytes, 0, NULL, NULL);
    return dnn_cl_check(status, "upload weights", error);
}

bool dnn_cl_finish(const dnn_cl_device *device, dnn_error *error)
{
    return dnn_cl_check(device->cl.Finish(device->queue), "finish its work", error);
}
