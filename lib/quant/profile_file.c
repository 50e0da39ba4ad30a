/* Saved profiles. dnn-formats(5) has the format. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/c_locale.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "quant/profile.h"

enum { PROFILE_VERSION = 1 };

/* Pairs of a bin's number and its count, for the bins that are not empty. */
static json_t *pack_bins(const uint64_t *bins)
{
    json_t *list = json_array();
    for (int bin = 0; bin < DNN_BIN_COUNT; bin++) {
        if (bins[bin] &&
            json_array_append_new(list, json_pack("[iI]", bin, (json_int_t)bins[bin])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool pack_tally(const dnn_integer_tally *tally, json_t *tensor)
{
    json_int_t saturated = (json_int_t)tally->saturated;
    return (!tally->is_counted ||
            json_object_set_new(tensor, "saturated", json_integer(saturated)) == 0) &&
           (tally->sum_bits == 0 ||
            json_object_update_new(tensor, json_pack("{sisi}", "acc_bits", tally->sum_bits,
                                                     "acc_seen", tally->seen_bits)) == 0);
}

bool dnn_profile_save(const dnn_profile *profile, dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    json_t *tensors = json_array();
    bool ok = true;
    for (int i = 0; ok && i < profile->entry_count; i++) {
        const dnn_histogram *histogram = &profile->entries[i]->histogram;
        /* Adding 0 turns -0 into 0; which of them is the extreme depends on the order of samples.
         */
        json_t *tensor = json_pack(
            "{sssfsfsIsIsoso}", "name", profile->entries[i]->name, "min", histogram->min + 0.0,
            "max", histogram->max + 0.0, "zeros", (json_int_t)histogram->zeros, "not_finite",
            (json_int_t)histogram->not_finite, "positive", pack_bins(histogram->bins[0]),
            "negative", pack_bins(histogram->bins[1]));
        ok = pack_tally(&profile->entries[i]->tally, tensor);
        ok = json_array_append_new(tensors, tensor) == 0 && ok;
    }
    json_t *root = json_pack("{sisIso}", "dnn_profile", PROFILE_VERSION, "samples",
                             (json_int_t)profile->samples, "tensors", tensors);
    char *text =
        ok ? dnn_json_dump(root, DNN_JSON_STORED | JSON_COMPACT | JSON_REAL_PRECISION(9)) : NULL;
    json_decref(root);
    if (!text)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    fprintf(dnn_output_stream(output), "%s\n", text);
    free(text);
    return true;
}

static bool is_count(json_int_t number)
{
    return number >= 0 && number < INT64_C(1) << 52;
}

static bool unpack_bins(const json_t *list, uint64_t *bins, uint64_t *total)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t bin, count;
        if (json_unpack(json_array_get(list, i), "[II!]", &bin, &count) != 0 || bin < 0 ||
            bin >= DNN_BIN_COUNT || bins[bin] != 0 || !is_count(count))
            return false;
        bins[bin] = (uint64_t)count;
        *total += (uint64_t)count;
    }
    return json_is_array(list);
}

static bool unpack_tensor(json_t *tensor, const char **name, dnn_histogram *histogram)
{
    double min, max;
    json_int_t zeros, not_finite;
    json_t *positive, *negative;
    if (json_unpack(tensor, "{sssFsFsIsIsoso}", "name", name, "min", &min, "max", &max, "zeros",
                    &zeros, "not_finite", &not_finite, "positive", &positive, "negative",
                    &negative) != 0 ||
        !is_count(zeros) || !is_count(not_finite) || min > max || !isfinite((float)fmax(-min, max)))
        return false;
    *histogram = (dnn_histogram){(uint64_t)zeros, (uint64_t)zeros, (uint64_t)not_finite, (float)min,
                                 .max = (float)max};
    return unpack_bins(positive, histogram->bins[0], &histogram->count) &&
           unpack_bins(negative, histogram->bins[1], &histogram->count);
}

static bool add_tally(json_t *tensor, dnn_integer_tally *tally)
{
    json_int_t saturated = 0, sum_bits = 0, seen_bits = 0;
    if (json_unpack(tensor, "{s?Is?Is?I}", "saturated", &saturated, "acc_bits", &sum_bits,
                    "acc_seen", &seen_bits) != 0 ||
        !is_count(saturated) || sum_bits < 0 || sum_bits > 64 || seen_bits < 0 || seen_bits > 64)
        return false;
    tally->is_counted = tally->is_counted || json_object_get(tensor, "saturated");
    tally->saturated += (uint64_t)saturated;
    tally->sum_bits = dnn_max(tally->sum_bits, (int)sum_bits);
    tally->seen_bits = dnn_max(tally->seen_bits, (int)seen_bits);
    return true;
}

static bool add_json(dnn_profile *profile, json_t *root, dnn_error *error)
{
    json_int_t version, samples;
    json_t *tensors;
    if (json_unpack(root, "{sI}", "dnn_profile", &version) != 0)
        return dnn_fail_as(error, DNN_ERROR_NOT_A_PROFILE, "not a profile");
    if (version != PROFILE_VERSION)
        return dnn_fail(error, "the profile has version %lld, which needs a newer dnn-tools",
                        version);
    if (json_unpack(root, "{sIso}", "samples", &samples, "tensors", &tensors) != 0 ||
        !is_count(samples))
        return dnn_fail(error, "the profile has no samples or tensors");
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const char *name;
        dnn_histogram histogram;
        if (!unpack_tensor(json_array_get(tensors, i), &name, &histogram))
            return dnn_fail(error, "tensor %zu of the profile is malformed", i + 1);
        dnn_profile_entry *entry = dnn_profile_entry_for(profile, name, error);
        if (!entry)
            return false;
        dnn_histogram_merge(&entry->histogram, &histogram);
        if (!add_tally(json_array_get(tensors, i), &entry->tally))
            return dnn_fail(error, "tensor '%s' of the profile is malformed", name);
    }
    return dnn_profile_count_samples(profile, (int)json_array_size(tensors), (uint64_t)samples,
                                     error);
}

bool dnn_profile_add_file(dnn_profile *profile, const char *path, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_heap heap = {0};
    const char *text = dnn_text_read_file(path, &heap, error);
    json_t *root = text ? dnn_json_load(text, error) : NULL;
    if (text && !root)
        dnn_error_locate(error, "%s: not a whole profile", path);
    bool ok = root && (add_json(profile, root, error) || dnn_fail_at(error, "%s", path));
    json_decref(root);
    dnn_heap_release(&heap);
    return ok;
}
