/* The text formats that fill a memory. */
#include "export/rtl/rtl.h"

static const char *const EXTENSIONS[] = {
    [DNN_MEMORY_HEX] = "hex",
    [DNN_MEMORY_COE] = "coe",
    [DNN_MEMORY_MIF] = "mif",
};

const char *dnn_rtl_extension(dnn_memory_format format)
{
    return (unsigned)format < DNN_COUNT(EXTENSIONS) ? EXTENSIONS[format] : NULL;
}

static void write_word(FILE *out, const dnn_rtl_memory *memory, const int64_t *elements,
                       size_t count)
{
    char digits[DNN_MAX_WORD_BITS / 4];
    size_t length = (size_t)dnn_divide_up(memory->word_bits, 4);
    size_t per_element = (size_t)memory->element_bits / 4;
    for (size_t i = 0; i < length; i++) {
        uint64_t element = i / per_element < count ? (uint64_t)elements[i / per_element] : 0;
        digits[length - 1 - i] = "0123456789abcdef"[element >> (i % per_element * 4) & 15];
    }
    fwrite(digits, 1, length, out);
}

static void write_head(FILE *out, const dnn_rtl_memory *memory, dnn_memory_format format)
{
    if (format == DNN_MEMORY_COE)
        fputs("memory_initialization_radix=16;\nmemory_initialization_vector=\n", out);
    if (format == DNN_MEMORY_MIF)
        fprintf(
            out,
            "DEPTH = %zu;\nWIDTH = %d;\nADDRESS_RADIX = HEX;\nDATA_RADIX = HEX;\nCONTENT BEGIN\n",
            dnn_rtl_word_count(memory), memory->word_bits);
}

bool dnn_rtl_write_memory(FILE *out, const dnn_rtl_memory *memory, dnn_memory_format format,
                          dnn_error *error)
{
    int64_t elements[DNN_MAX_WORD_BITS / 8 * 4];
    size_t per_word = (size_t)(memory->word_bits / memory->element_bits);
    size_t chunk = DNN_COUNT(elements) / per_word * per_word;
    size_t total = memory->elements->count;
    write_head(out, memory, format);
    for (size_t first = 0; first < total; first += per_word) {
        if (first % chunk == 0 &&
            !dnn_data_read(memory->elements, first, dnn_min_size(chunk, total - first), DNN_INT64,
                           elements, error))
            return false;
        if (format == DNN_MEMORY_MIF)
            fprintf(out, "%zx : ", first / per_word);
        write_word(out, memory, elements + first % chunk, dnn_min_size(per_word, total - first));
        if (format != DNN_MEMORY_HEX)
            fputc(format == DNN_MEMORY_COE && first + per_word < total ? ',' : ';', out);
        fputc('\n', out);
    }
    if (format == DNN_MEMORY_MIF)
        fputs("END;\n", out);
    return true;
}
