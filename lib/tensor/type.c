#include "tensor/type.h"

#include <math.h>
#include <string.h>

#include "base/error.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read in place");

typedef struct type_facts {
    const char *name;
    int bits;
    dnn_type_class type_class;
    int64_t min, max;
} type_facts;

/* Emitted code has this table, and C++ allows no gaps in it. */
static const type_facts TYPES[] = {
    [DNN_NO_TYPE] = {NULL},
    [DNN_FLOAT32] = {"float32", 32, DNN_FLOAT_CLASS, 0, 0},
    [DNN_UINT8] = {"uint8", 8, DNN_QUANTIZED_CLASS, 0, UINT8_MAX},
    [DNN_INT8] = {"int8", 8, DNN_QUANTIZED_CLASS, INT8_MIN, INT8_MAX},
    [DNN_UINT16] = {"uint16", 16, DNN_QUANTIZED_CLASS, 0, UINT16_MAX},
    [DNN_INT16] = {"int16", 16, DNN_QUANTIZED_CLASS, INT16_MIN, INT16_MAX},
    [DNN_INT32] = {"int32", 32, DNN_INDEX_CLASS, INT32_MIN, INT32_MAX},
    [DNN_INT64] = {"int64", 64, DNN_INDEX_CLASS, INT64_MIN, INT64_MAX},
    [DNN_BOOL - 1] = {NULL},
    [DNN_BOOL] = {"bool", 8, DNN_BOOL_CLASS, 0, 1},
    [DNN_FLOAT16] = {"float16", 16, DNN_FLOAT_CLASS, 0, 0},
    [DNN_FLOAT64] = {"float64", 64, DNN_FLOAT_CLASS, 0, 0},
    [DNN_UINT32] = {"uint32", 32, DNN_INDEX_CLASS, 0, UINT32_MAX},
    [DNN_UINT64] = {"uint64", 64, DNN_INDEX_CLASS, 0, INT64_MAX},
};

static const type_facts *facts(dnn_type type)
{
    return &TYPES[(unsigned)type < (unsigned)DNN_COUNT(TYPES) ? type : DNN_NO_TYPE];
}

dnn_type_class dnn_type_class_of(dnn_type type)
{
    return facts(type)->type_class;
}

int dnn_type_bits(dnn_type type)
{
    return facts(type)->bits;
}

size_t dnn_type_size(dnn_type type)
{
    return (size_t)(facts(type)->bits + 7) / 8;
}

const char *dnn_type_name(dnn_type type)
{
    return facts(type)->name ? facts(type)->name : "an unknown type";
}

bool dnn_type_is_float(dnn_type type)
{
    return facts(type)->type_class == DNN_FLOAT_CLASS;
}

bool dnn_type_is_quantized(dnn_type type)
{
    return facts(type)->type_class == DNN_QUANTIZED_CLASS;
}

int64_t dnn_type_min(dnn_type type)
{
    return facts(type)->min;
}

int64_t dnn_type_max(dnn_type type)
{
    return facts(type)->max;
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int64_t fraction = bits & 1023;
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent < 31)
        magnitude = (double)(exponent ? (fraction + 1024) << (exponent - 1) : fraction) * 0x1p-24;
    return bits >> 15 ? -magnitude : magnitude;
}

/* To the nearest, halves to even. A fraction that rounds up to 2 carries into the exponent. */
static uint16_t half_bits(double value)
{
    int sign = signbit(value) ? 0x8000 : 0;
    double magnitude = fabs(value);
    if (!(magnitude < 0x1p16))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    return (uint16_t)(sign |
                      (((exponent + 14) << 10) + (int)rint(ldexp(magnitude, 10 - exponent))));
}

static int64_t truncate_real(double value)
{
    if (isnan(value))
        return 0;
    if (value >= 0x1p63)
        return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

static int64_t whole_at(dnn_type type, const void *elements, size_t index)
{
    switch (type) {
    case DNN_BOOL:
        return ((const uint8_t *)elements)[index] != 0;
    case DNN_UINT8:
        return ((const uint8_t *)elements)[index];
    case DNN_INT8:
        return ((const int8_t *)elements)[index];
    case DNN_UINT16:
        return ((const uint16_t *)elements)[index];
    case DNN_INT16:
        return ((const int16_t *)elements)[index];
    case DNN_UINT32:
        return ((const uint32_t *)elements)[index];
    case DNN_INT32:
        return ((const int32_t *)elements)[index];
    default:
        return ((const int64_t *)elements)[index];
    }
}

double dnn_element_real(dnn_type type, const void *elements, size_t index)
{
    switch (type) {
    case DNN_FLOAT32:
        return ((const float *)elements)[index];
    case DNN_FLOAT64:
        return ((const double *)elements)[index];
    case DNN_FLOAT16:
        return half_value(((const uint16_t *)elements)[index]);
    case DNN_UINT64:
        return (double)((const uint64_t *)elements)[index];
    default:
        return (double)whole_at(type, elements, index);
    }
}

int64_t dnn_element_integer(dnn_type type, const void *elements, size_t index)
{
    if (dnn_type_is_float(type))
        return truncate_real(dnn_element_real(type, elements, index));
    return whole_at(type, elements, index);
}

void dnn_element_set_integer(dnn_type type, void *elements, size_t index, int64_t value)
{
    if (type == DNN_FLOAT32)
        ((float *)elements)[index] = (float)value;
    else if (type == DNN_FLOAT64)
        ((double *)elements)[index] = (double)value;
    else if (type == DNN_FLOAT16)
        ((uint16_t *)elements)[index] = half_bits((double)value);
    else if (type == DNN_BOOL)
        ((uint8_t *)elements)[index] = value != 0;
    else if (dnn_type_size(type) == 1)
        ((uint8_t *)elements)[index] = (uint8_t)value;
    else if (dnn_type_size(type) == 2)
        ((uint16_t *)elements)[index] = (uint16_t)value;
    else if (dnn_type_size(type) == 4)
        ((uint32_t *)elements)[index] = (uint32_t)value;
    else
        ((int64_t *)elements)[index] = value;
}

void dnn_element_set_real(dnn_type type, void *elements, size_t index, double value)
{
    if (type == DNN_FLOAT32)
        ((float *)elements)[index] = (float)value;
    else if (type == DNN_FLOAT64)
        ((double *)elements)[index] = value;
    else if (type == DNN_FLOAT16)
        ((uint16_t *)elements)[index] = half_bits(value);
    else if (type == DNN_BOOL)
        ((uint8_t *)elements)[index] = value != 0;
    else if (type == DNN_UINT64 && value >= 0x1p63)
        ((uint64_t *)elements)[index] = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
    else
        dnn_element_set_integer(type, elements, index, truncate_real(value));
}

void dnn_convert(dnn_type from, const void *in, dnn_type to, void *out, size_t count)
{
    if (from == to) {
        memcpy(out, in, count * dnn_type_size(from));
    } else if (dnn_type_is_float(from) || (from == DNN_UINT64 && dnn_type_is_float(to))) {
        for (size_t i = 0; i < count; i++)
            dnn_element_set_real(to, out, i, dnn_element_real(from, in, i));
    } else {
        for (size_t i = 0; i < count; i++)
            dnn_element_set_integer(to, out, i, dnn_element_integer(from, in, i));
    }
}
