#include "tensor/data.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"

enum { CHUNK_ELEMENTS = 2048 };

bool dnn_data_read(const dnn_data *data, size_t first, size_t count, dnn_type type, void *elements,
                   dnn_error *error)
{
    if (first > data->count || count > data->count - first)
        return dnn_fail(error, "%zu values are needed, but there are %zu", first + count,
                        data->count);
    if (count == 0)
        return true;
    if (type == data->type)
        return data->read(data, first, count, elements, error);
    for (size_t done = 0; done < count; done += CHUNK_ELEMENTS) {
        uint64_t stored[CHUNK_ELEMENTS];
        size_t length = dnn_min_size(CHUNK_ELEMENTS, count - done);
        if (!data->read(data, first + done, length, stored, error))
            return false;
        dnn_convert(data->type, stored, type, (char *)elements + done * dnn_type_size(type),
                    length);
    }
    return true;
}

void *dnn_data_load(const dnn_data *data, dnn_type type, dnn_heap *heap, dnn_error *error)
{
    void *elements = dnn_heap_alloc(heap, data->count, dnn_type_size(type), error);
    return elements && dnn_data_read(data, 0, data->count, type, elements, error) ? elements : NULL;
}

static bool read_memory(const dnn_data *data, size_t first, size_t count, void *elements,
                        dnn_error *error)
{
    (void)error;
    size_t size = dnn_type_size(data->type);
    const char *all = ((const dnn_memory_data *)data)->elements;
    memcpy(elements, all + first * size, count * size);
    return true;
}

dnn_memory_data dnn_data_borrow(dnn_type type, size_t count, const void *elements)
{
    return (dnn_memory_data){{.type = type, .count = count, .read = read_memory}, elements};
}

const void *dnn_data_elements(const dnn_data *data, dnn_type type)
{
    bool has_them = data->read == read_memory && data->type == type;
    return has_them ? ((const dnn_memory_data *)data)->elements : NULL;
}

const dnn_data *dnn_data_in_memory(dnn_heap *heap, dnn_type type, size_t count,
                                   const void *elements, dnn_error *error)
{
    dnn_memory_data memory = dnn_data_borrow(type, count, elements);
    return elements ? dnn_heap_copy(heap, &memory, 1, sizeof memory, error) : NULL;
}

typedef struct file_data {
    dnn_data data;
    dnn_source *source;
    uint64_t offset;
} file_data;

static bool read_file(const dnn_data *data, size_t first, size_t count, void *elements,
                      dnn_error *error)
{
    const file_data *file = (const file_data *)data;
    size_t size = dnn_type_size(data->type);
    if (!dnn_source_read(file->source, file->offset + first * size, count * size, elements, error))
        return dnn_fail_at(error, "%s", file->source->name);
    return true;
}

const dnn_data *dnn_data_in_file(dnn_heap *heap, dnn_source *source, uint64_t offset, dnn_type type,
                                 size_t count, dnn_error *error)
{
    uint64_t bytes = count * dnn_type_size(type);
    if (offset > source->size || bytes > source->size - offset) {
        dnn_error_set(error, "truncated: ends at byte %" PRIu64 ", but %" PRIu64 " are needed",
                      source->size, offset + bytes);
        return NULL;
    }
    file_data file = {{type, count, source->is_pipe, read_file}, source, offset};
    return dnn_heap_copy(heap, &file, 1, sizeof file, error);
}

typedef struct random_data {
    dnn_data data;
    uint64_t seed;
    float low, step;
} random_data;

static bool read_random(const dnn_data *data, size_t first, size_t count, void *elements,
                        dnn_error *error)
{
    (void)error;
    const random_data *random = (const random_data *)data;
    float *values = elements;
    for (size_t i = 0; i < count; i++) {
        int32_t draw = (int32_t)(dnn_scramble(random->seed + first + i) >> 40);
        values[i] = random->low + random->step * (float)draw;
    }
    return true;
}

const dnn_data *dnn_data_random(dnn_heap *heap, uint64_t seed, size_t count, float low, float high,
                                dnn_error *error)
{
    random_data random = {
        {DNN_FLOAT32, count, false, read_random}, dnn_scramble(seed), low, (high - low) * 0x1p-24F};
    return dnn_heap_copy(heap, &random, 1, sizeof random, error);
}

/* Data that is computed from other data, element by element. */
typedef struct mapped_data {
    dnn_data data;
    const dnn_data *base;
    dnn_channel_scales channels;
} mapped_data;

static const dnn_data *add_mapped(dnn_heap *heap, mapped_data mapped, dnn_error *error)
{
    if (!mapped.base)
        return NULL;
    mapped.data.count = mapped.base->count;
    mapped.data.is_sequential = mapped.base->is_sequential;
    mapped.data.is_transposed = mapped.base->is_transposed;
    return dnn_heap_copy(heap, &mapped, 1, sizeof mapped, error);
}

static bool read_converted(const dnn_data *data, size_t first, size_t count, void *elements,
                           dnn_error *error)
{
    const mapped_data *mapped = (const mapped_data *)data;
    return dnn_data_read(mapped->base, first, count, data->type, elements, error);
}

const dnn_data *dnn_data_converted(dnn_heap *heap, const dnn_data *base, dnn_type type,
                                   dnn_error *error)
{
    if (!base || base->type == type)
        return base;
    mapped_data mapped = {.data = {.type = type, .read = read_converted}, .base = base};
    return add_mapped(heap, mapped, error);
}

static bool read_byte_swapped(const dnn_data *data, size_t first, size_t count, void *elements,
                              dnn_error *error)
{
    if (!read_converted(data, first, count, elements, error))
        return false;
    size_t size = dnn_type_size(data->type);
    for (uint8_t *element = elements; count > 0; count--, element += size) {
        for (size_t i = 0; i < size / 2; i++) {
            uint8_t byte = element[i];
            element[i] = element[size - 1 - i];
            element[size - 1 - i] = byte;
        }
    }
    return true;
}

const dnn_data *dnn_data_byte_swapped(dnn_heap *heap, const dnn_data *base, dnn_error *error)
{
    if (!base)
        return NULL;
    mapped_data mapped = {.data = {.type = base->type, .read = read_byte_swapped}, .base = base};
    return add_mapped(heap, mapped, error);
}

static bool read_scaled(const dnn_data *data, size_t first, size_t count, void *elements,
                        dnn_error *error)
{
    const dnn_channel_scales *channels = &((const mapped_data *)data)->channels;
    if (!read_converted(data, first, count, elements, error))
        return false;
    float *values = elements;
    for (size_t done = 0; done < count;) {
        size_t run_index = (first + done) / channels->run;
        size_t end = dnn_min_size(count, (run_index + 1) * channels->run - first);
        size_t channel = run_index % channels->count;
        double scale = channels->scales[channel];
        double zero_point = channels->zero_points ? channels->zero_points[channel] : 0;
        /* Floats are several times faster, and serve unless the scale is out of their range. */
        bool suits_floats = zero_point == 0 && isnormal((float)scale);
        for (; suits_floats && done < end; done++)
            values[done] *= (float)scale;
        for (; done < end; done++)
            values[done] = (float)((values[done] - zero_point) * scale);
    }
    return true;
}

static bool scales_alike(const dnn_data *base, const dnn_channel_scales *channels)
{
    if (!base || base->read != read_scaled || channels->zero_points)
        return false;
    const dnn_channel_scales *before = &((const mapped_data *)base)->channels;
    return before->run == channels->run && before->count == channels->count;
}

const dnn_data *dnn_data_scaled(dnn_heap *heap, const dnn_data *base, dnn_channel_scales channels,
                                dnn_error *error)
{
    /* Scaling again makes one step of two, so that no chain of layers deepens the reads. */
    if (scales_alike(base, &channels)) {
        const mapped_data *before = (const mapped_data *)base;
        double *scales = dnn_heap_alloc(heap, channels.count, sizeof *scales, error);
        if (!scales)
            return NULL;
        for (size_t c = 0; c < channels.count; c++)
            scales[c] = channels.scales[c] * before->channels.scales[c];
        channels.scales = scales;
        channels.zero_points = before->channels.zero_points;
        base = before->base;
    }
    mapped_data mapped = {{.type = DNN_FLOAT32, .read = read_scaled}, base, channels};
    return add_mapped(heap, mapped, error);
}

static bool write_memory(dnn_sink *sink, size_t first, size_t count, const void *elements,
                         dnn_error *error)
{
    (void)error;
    const dnn_memory_sink *memory = (const dnn_memory_sink *)sink;
    size_t size = memory->element_size;
    memcpy((char *)memory->elements + first * size, elements, count * size);
    return true;
}

void *dnn_sink_elements(dnn_sink *sink)
{
    return sink->write == write_memory ? ((dnn_memory_sink *)sink)->elements : NULL;
}

dnn_memory_sink dnn_sink_to_memory(dnn_type type, void *elements)
{
    return (dnn_memory_sink){{.write = write_memory}, dnn_type_size(type), elements};
}
