#include "report/units.h"

#include <stdio.h>

static dnn_amount_text format_amount(uint64_t amount, const char *unit)
{
    dnn_amount_text result;
    if (amount < 1000) {
        snprintf(result.text, sizeof result.text, "%d%s%s", (int)amount, *unit ? " " : "", unit);
        return result;
    }
    const char *prefix = "kMGTPE";
    double number = (double)amount / 1000;
    for (; number >= 999.5; prefix++)
        number /= 1000;
    int decimals = (number < 99.95) + (number < 9.995);
    snprintf(result.text, sizeof result.text, "%.*f %c%s", decimals, number, *prefix, unit);
    return result;
}

dnn_amount_text dnn_format_bytes(uint64_t bytes)
{
    return format_amount(bytes, "B");
}

dnn_amount_text dnn_format_count(uint64_t count)
{
    return format_amount(count, "");
}
