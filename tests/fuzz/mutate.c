#include "mutate.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5, VARINT_BYTES = 10 };

static const double REALS[] = {0, -1, 0.5, 1e-9, 1e-44, 1e9, 3e38, -3e38, INFINITY, NAN};

size_t fuzz_below(fuzz_sample *self, size_t end)
{
    return dnn_scramble(self->random_state++) % end;
}

/* Small, or next to a power of two. */
static uint64_t telling_integer(fuzz_sample *self)
{
    static const int POWERS[] = {8, 12, 16, 20, 24, 28, 30, 31, 31, 32, 40, 62, 63, 63};
    uint64_t size = fuzz_below(self, 6);
    if (fuzz_below(self, 3) > 0)
        size = (UINT64_C(1) << POWERS[fuzz_below(self, DNN_COUNT(POWERS))]) - size % 2;
    return fuzz_below(self, 4) ? size : -size;
}

static double telling_real(fuzz_sample *self)
{
    return REALS[fuzz_below(self, DNN_COUNT(REALS))];
}

static void replace(fuzz_sample *self, size_t begin, size_t end, const void *bytes, size_t count)
{
    size_t size = self->size - (end - begin) + count;
    if (size > self->capacity)
        return;
    memmove(self->bytes + begin + count, self->bytes + end, self->size - end);
    memmove(self->bytes + begin, bytes, count);
    self->size = size;
}

static void change_word(fuzz_sample *self, size_t begin, size_t end)
{
    uint64_t integer = telling_integer(self);
    float real = (float)telling_real(self);
    size_t width = fuzz_below(self, 3) ? sizeof real : sizeof integer;
    if (end - begin < width)
        return;
    size_t at = begin + fuzz_below(self, (end - begin) / width) * width;
    bool is_real = width == sizeof real && fuzz_below(self, 3) == 0;
    memcpy(self->bytes + at, is_real ? (void *)&real : (void *)&integer, width);
}

static void change_decimal(fuzz_sample *self)
{
    size_t begin = fuzz_below(self, self->size);
    while (begin < self->size && !isdigit(self->bytes[begin]))
        begin++;
    size_t end = begin;
    while (end < self->size && (isdigit(self->bytes[end]) || self->bytes[end] == '.'))
        end++;
    char text[32];
    if (fuzz_below(self, 5))
        snprintf(text, sizeof text, "%" PRId64, (int64_t)telling_integer(self));
    else
        snprintf(text, sizeof text, "%g", telling_real(self));
    replace(self, begin, end, text, strlen(text));
}

static bool take_varint(const fuzz_sample *self, size_t *at, size_t end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = self->bytes[(*at)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static void put_varint(fuzz_sample *self, size_t begin, size_t end, uint64_t value)
{
    uint8_t bytes[VARINT_BYTES];
    size_t count = 0;
    do {
        bytes[count++] = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        value >>= 7;
    } while (value > 0);
    replace(self, begin, end, bytes, count);
}

/* The tag is at `begin`, any varint at `number`, and any other content at `body`. */
typedef struct field {
    int type;
    size_t begin, number, body, end;
} field;

static bool take_field(const fuzz_sample *self, size_t at, size_t end, field *found)
{
    uint64_t tag;
    found->begin = at;
    if (!take_varint(self, &at, end, &tag) || tag < 8)
        return false;
    int type = tag & 7;
    uint64_t length = type == FIXED32 ? 4 : 8;
    found->number = at;
    if (type != FIXED32 && type != FIXED64 &&
        (type > DELIMITED || !take_varint(self, &at, end, &length)))
        return false;
    length = type == VARINT ? 0 : length;
    *found = (field){type, found->begin, found->number, at, at + length};
    return length <= end - at;
}

/* Returns false if the bytes are no protobuf message. Larger fields are likelier to be picked. */
static bool change_message(fuzz_sample *self, size_t begin, size_t end)
{
    enum { MOST_WEIGHT = 200 };
    field next, chosen = {0};
    size_t total = 0;
    for (size_t at = begin; at < end; at = next.end) {
        if (!take_field(self, at, end, &next))
            return false;
        size_t weight = dnn_min_size(next.end - at + VARINT_BYTES, MOST_WEIGHT);
        total += weight;
        chosen = fuzz_below(self, total) < weight ? next : chosen;
    }
    size_t old_size = self->size;
    if (fuzz_below(self, 16) == 0) { /* the field goes, or comes twice */
        size_t count = fuzz_below(self, 2) ? chosen.end - chosen.begin : 0;
        replace(self, count ? chosen.end : chosen.begin, chosen.end, self->bytes + chosen.begin,
                count);
    } else if (total > 0 && chosen.type == VARINT) {
        put_varint(self, chosen.number, chosen.end, telling_integer(self));
    } else if (chosen.type != DELIMITED || !change_message(self, chosen.body, chosen.end)) {
        change_word(self, chosen.body, chosen.end);
    } else {
        put_varint(self, chosen.number, chosen.body,
                   chosen.end - chosen.body + self->size - old_size);
    }
    return total > 0;
}

void fuzz_mutate(fuzz_sample *self)
{
    enum { TEXT_PROBE_BYTES = 32 };
    if (self->size == 0)
        return;
    bool is_text = !memchr(self->bytes, 0, dnn_min_size(self->size, TEXT_PROBE_BYTES));
    if (fuzz_below(self, 5) == 0)
        self->bytes[fuzz_below(self, self->size)] ^= 1U << fuzz_below(self, 8);
    else if (change_message(self, 0, self->size))
        return;
    else if (is_text)
        change_decimal(self);
    else
        change_word(self, 0, self->size);
}
