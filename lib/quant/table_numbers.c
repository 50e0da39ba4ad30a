/* From the cells of one row of a table of formats to numbers. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "quant/table.h"

/* Up to the end, or to "..". Spreadsheets may use a decimal comma, and word processors their own
 * minus. */
static bool read_real(const char *text, const char **end, double *number)
{
    static const char minus[] = "\u2212";
    bool has_minus = strncmp(text, minus, sizeof minus - 1) == 0;
    text += has_minus ? sizeof minus - 1 : 0;
    const char *dots = strstr(text, "..");
    *end = dots ? dots : text + strlen(text);
    char plain[48];
    int length =
        snprintf(plain, sizeof plain, "%s%.*s", has_minus ? "-" : "", (int)(*end - text), text);
    char *comma = strchr(plain, ',');
    if (comma)
        *comma = '.';
    return length < (int)sizeof plain && dnn_text_to_real(plain, number);
}

static bool read_whole(const char *text, const char **end, int *number)
{
    double value;
    if (!read_real(text, end, &value) || !(fabs(value) <= UINT16_MAX) || value != rint(value))
        return false;
    *number = (int)value;
    return true;
}

static bool read_fractions(const dnn_table_row *row, dnn_column column, dnn_scheme scheme,
                           dnn_pin *pin, dnn_error *error)
{
    const char *text = row->cells[column];
    const char *end = "";
    if (!text)
        return true;
    if (scheme == DNN_SCHEME_AFFINE)
        return dnn_fail(error,
                        "%s is '%s', but the affine scheme has no fractional bits: write -, and "
                        "give scale_din, scale_dout or a width",
                        dnn_column_names[column], text);
    bool ok = read_whole(text, &end, &pin->least_fraction);
    pin->most_fraction = pin->least_fraction;
    if (ok && column == DNN_COLUMN_FRAC_W && strncmp(end, "..", 2) == 0)
        ok = read_whole(end + 2, &end, &pin->most_fraction);
    pin->has_fractions = true;
    if (ok && !*end && pin->least_fraction >= -DNN_MAX_FRACTION_BITS &&
        pin->least_fraction <= pin->most_fraction && pin->most_fraction <= DNN_MAX_FRACTION_BITS)
        return true;
    return dnn_fail(error, "%s is '%s': write a whole number from %d to %d, or - to leave it open",
                    dnn_column_names[column], text, -DNN_MAX_FRACTION_BITS, DNN_MAX_FRACTION_BITS);
}

static bool is_width(int bits, dnn_scheme scheme)
{
    if (scheme == DNN_SCHEME_PIPECNN)
        return bits == 8;
    return (bits >= DNN_FEWEST_BITS && bits <= DNN_MOST_BITS) || bits == DNN_FLOAT_BITS;
}

static bool read_bits(const dnn_table_row *row, dnn_column column, dnn_scheme scheme, dnn_pin *pin,
                      dnn_error *error)
{
    const char *text = row->cells[column];
    const char *end;
    if (!text || (read_whole(text, &end, &pin->bits) && !*end && is_width(pin->bits, scheme)))
        return true;
    return dnn_fail(error, "%s is '%s': write %s", dnn_column_names[column], text,
                    scheme == DNN_SCHEME_PIPECNN ? "8, which is all that PipeCNN has"
                                                 : "a width from 4 to 16, or 32 for floats");
}

static bool read_scale(const dnn_table_row *row, dnn_column column, dnn_pin *pin, dnn_error *error)
{
    const char *text = row->cells[column];
    const char *end;
    double scale;
    if (!text)
        return true;
    if (!read_real(text, &end, &scale) || *end || !(fabs(log2(scale)) < DNN_MAX_FRACTION_BITS + 1))
        return dnn_fail(error,
                        "%s is '%s': write a number from 1e-12 to 1e12, or - to leave it open",
                        dnn_column_names[column], text);
    pin->step = (float)scale;
    return true;
}

static bool read_zero_point(const dnn_table_row *row, dnn_column column, dnn_pin *pin,
                            dnn_error *error)
{
    const char *text = row->cells[column];
    const char *end;
    pin->has_zero_point = text != NULL;
    return !text || (read_whole(text, &end, &pin->zero_point) && !*end) ||
           dnn_fail(error, "%s is '%s': write one of the format's levels, or - to leave it open",
                    dnn_column_names[column], text);
}

bool dnn_read_weight_cells(const dnn_table_row *row, dnn_scheme scheme, dnn_pin *pin,
                           dnn_error *error)
{
    return read_fractions(row, DNN_COLUMN_FRAC_W, scheme, pin, error) &&
           read_bits(row, DNN_COLUMN_BITS_W, scheme, pin, error);
}

bool dnn_read_tensor_cells(const dnn_table_row *row, const dnn_table_side *side, dnn_scheme scheme,
                           dnn_pin *pin, dnn_error *error)
{
    if (scheme != DNN_SCHEME_AFFINE && (row->cells[side->scale] || row->cells[side->zero_point]))
        return dnn_fail_as(
            error, DNN_ERROR_OPTIONS, "%s needs `scheme` affine",
            dnn_column_names[row->cells[side->scale] ? side->scale : side->zero_point]);
    return read_fractions(row, side->fraction, scheme, pin, error) &&
           read_scale(row, side->scale, pin, error) &&
           read_zero_point(row, side->zero_point, pin, error) &&
           read_bits(row, side->bits, scheme, pin, error);
}
