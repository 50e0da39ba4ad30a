/* Sums are scaled and stored. Everything is copied first, since a store of bytes might change it
 * for all the compiler knows. */
#include "backends/cpu/int/requantize.h"

/* An evenly spaced run is listed this many pixels at a time. */
enum { LISTED_PIXELS = 64 };

/* As dnn_shift_rounded. Wide vectors have no comparisons, so signs serve as masks. */
DNN_INLINE void shift_long(vlong *products, const vlong *shifts, dnn_rounding rounding)
{
    vlong halves = (1 + (vlong){0}) << (*shifts - 1);
    if (rounding == DNN_ROUND_EVEN)
        *products += halves - 1 + (*products >> *shifts & 1);
    else if (rounding == DNN_ROUND_UP)
        *products += halves;
    else if (rounding == DNN_ROUND_AWAY)
        *products += halves + (*products >> 63);
    else if (rounding == DNN_ROUND_TWICE)
        *products += halves + ((31 - *shifts) >> 63 & ((1 << 30) - (*products >> 63 & 1U << 31)));
    *products >>= *shifts;
}

DNN_INLINE vint scale_long(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums)
{
    vint is_negative = __builtin_convertvector(*sums >> 63, vint);
    vlong multipliers = __builtin_convertvector(
        select_int(is_negative, lanes->multipliers[1], lanes->multipliers[0]), vlong);
    vlong shifts =
        __builtin_convertvector(select_int(is_negative, lanes->shifts[1], lanes->shifts[0]), vlong);
    vlong scaled = *sums * multipliers;
    shift_long(&scaled, &shifts, requant->rounding);
    vlong above_low = scaled + SPLAT_LONG(requant->zero_point - requant->low);
    above_low &= ~(above_low >> 63);
    vlong above_high = above_low - SPLAT_LONG(requant->high - requant->low);
    above_high &= above_high >> 63;
    return __builtin_convertvector(above_high, vint) + requant->high;
}

vint scale_widened(const dnn_requant *requant, const lane_scalers *lanes, vint sums)
{
    vlong wide = __builtin_convertvector(sums, vlong);
    return scale_long(requant, lanes, &wide) - requant->zero_point;
}

/* The part of a list that one of its vectors has. */
static pixel_list vector_of(const pixel_list *list, int vector)
{
    pixel_list part = *list;
    part.offset += level_size(list->type) * vector * LANES;
    part.channels = dnn_min(LANES, list->channels - vector * LANES);
    part.is_dense = list->is_dense && part.channels == list->channels;
    return part;
}

void store_long_pixels(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums,
                       int stride, const pixel_list *list)
{
    const dnn_requant rule = *requant;
    for (int v = 0; v * LANES < list->channels; v++) {
        const pixel_list to = vector_of(list, v);
        for (int i = 0; i < to.count; i++) {
            vlong biased = sums[(size_t)i * stride + v] + lanes[v].bias;
            store_levels(to.type, to.pixels[i] + to.offset, to.channels,
                         scale_long(&rule, &lanes[v], &biased));
        }
    }
}

DNN_INLINE void store_vector_by(const dnn_requant *requant, const lane_scalers *lanes,
                                const vuint *sums, int stride, const pixel_list to,
                                const scaling_method method)
{
    const dnn_requant rule = *requant;
    const scaling by = scaling_for(requant, lanes);
    const bool is_leaky = lanes->is_leaky;
    for (int i = 0; i < to.count; i++) {
        vuint sum = sums[(size_t)i * stride];
        vint levels;
        if (method == SCALE_LONG) {
            vlong wide = __builtin_convertvector((vint)sum, vlong);
            levels = scale_long(&rule, lanes, &wide);
        } else {
            levels = scale_sums(&by, sum, method, is_leaky) + rule.zero_point;
            levels = smaller_int(larger_int(levels, splat_int(rule.low)), splat_int(rule.high));
        }
        store_levels(to.type, to.pixels[i] + to.offset, to.channels, levels);
    }
}

static void store_vector(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                         int stride, pixel_list to)
{
    if (lanes->method == SCALE_FLOAT)
        store_vector_by(requant, lanes, sums, stride, to, SCALE_FLOAT);
    else if (lanes->method == SCALE_SHORT)
        store_vector_by(requant, lanes, sums, stride, to, SCALE_SHORT);
    else if (lanes->method == SCALE_HIGH)
        store_vector_by(requant, lanes, sums, stride, to, SCALE_HIGH);
    else if (lanes->method == SCALE_TWICE)
        store_vector_by(requant, lanes, sums, stride, to, SCALE_TWICE);
    else
        store_vector_by(requant, lanes, sums, stride, to, SCALE_LONG);
}

/* The last quad may overlap the one before. */
DNN_INLINE void store_quads(const dnn_requant *requant, const lane_scalers *lanes,
                            const vuint *sums, size_t stride, const pixel_list to,
                            const int vectors, const scaling_method method, const bool is_leaky)
{
    const int parts = QUAD / vectors;
    const byte_limits limits = byte_limits_for(requant, to.type);
    scaling by[QUAD];
    DNN_UNROLL
    for (int v = 0; v < vectors; v++)
        by[v] = scaling_for(requant, &lanes[v]);
    int next = 0;
    if (takes_whole_quads(&to, parts)) {
        for (const vuint *from = sums; next + parts <= to.count;
             next += parts, from += parts * stride)
            store_bytes(to.pixels[next] + to.offset, sizeof(vbyte),
                        narrow_quad(by, &limits, from, stride, vectors, method, is_leaky));
    }
    for (; next < to.count; next += parts) {
        size_t first = (size_t)(parts == 1 ? next : dnn_min(next, to.count - parts));
        vbyte levels =
            narrow_quad(by, &limits, sums + first * stride, stride, vectors, method, is_leaky);
        store_parts(&to, first, levels, parts);
    }
}

DNN_INLINE void store_quads_by(const dnn_requant *requant, const lane_scalers *lanes,
                               const vuint *sums, int stride, const pixel_list *to, int vectors,
                               const scaling_method method)
{
    if (lanes->is_leaky)
        store_quads(requant, lanes, sums, stride, *to, 1, method, true);
    else if (vectors == 1)
        store_quads(requant, lanes, sums, stride, *to, 1, method, false);
    else if (vectors == 2)
        store_quads(requant, lanes, sums, stride, *to, 2, method, false);
    else if (vectors == 3)
        store_quads(requant, lanes, sums, stride, *to, 3, method, false);
    else
        store_quads(requant, lanes, sums, stride, *to, QUAD, method, false);
}

/* For one vector of channels, or for several that have one method and are not leaky. */
static void store_alike(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                        int stride, const pixel_list *list, int vectors)
{
    if (lanes->method == SCALE_FLOAT)
        store_quads_by(requant, lanes, sums, stride, list, vectors, SCALE_FLOAT);
    else if (lanes->method == SCALE_SHORT)
        store_quads_by(requant, lanes, sums, stride, list, vectors, SCALE_SHORT);
    else if (lanes->method == SCALE_HIGH)
        store_quads_by(requant, lanes, sums, stride, list, vectors, SCALE_HIGH);
    else
        store_quads_by(requant, lanes, sums, stride, list, vectors, SCALE_TWICE);
}

void store_pixels(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                  int stride, const pixel_list *list)
{
    int vectors = (list->channels + LANES - 1) / LANES;
    bool has_bytes = has_byte_limits(requant, list->type);
    if (has_bytes && are_alike(lanes, vectors) && (list->count + 1) * vectors > QUAD) {
        store_alike(requant, lanes, sums, stride, list, vectors);
        return;
    }
    for (int v = 0; v < vectors; v++) {
        pixel_list part = vector_of(list, v);
        if (has_bytes && lanes[v].method != SCALE_LONG && list->count >= QUAD)
            store_alike(requant, &lanes[v], sums + v, stride, &part, 1);
        else
            store_vector(requant, &lanes[v], sums + v, stride, part);
    }
}

static pixel_list list_run(const level_run *run, int first, uint8_t **pixels)
{
    int count = dnn_min(LISTED_PIXELS, run->count - first);
    list_pixels(pixels, run->first + first * run->step, run->step, count);
    return (pixel_list){.type = run->type,
                        .pixels = pixels,
                        .count = count,
                        .channels = run->lanes,
                        .is_dense = run->step == run->lanes * level_size(run->type)};
}

void store_sums(const dnn_requant *requant, const lane_scalers *lanes, const vuint *sums,
                int stride, const level_run *run)
{
    uint8_t *pixels[LISTED_PIXELS + LIST_SPARE];
    for (int first = 0; first < run->count; first += LISTED_PIXELS) {
        pixel_list list = list_run(run, first, pixels);
        store_pixels(requant, lanes, sums + (size_t)first * stride, stride, &list);
    }
}

void store_long_sums(const dnn_requant *requant, const lane_scalers *lanes, const vlong *sums,
                     int stride, const level_run *run)
{
    uint8_t *pixels[LISTED_PIXELS + LIST_SPARE];
    for (int first = 0; first < run->count; first += LISTED_PIXELS) {
        pixel_list list = list_run(run, first, pixels);
        store_long_pixels(requant, lanes, sums + (size_t)first * stride, stride, &list);
    }
}
