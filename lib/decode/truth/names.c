#include "decode/truth/names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

static int plain(char letter)
{
    return letter == '_' || letter == '-' ? ' ' : tolower((unsigned char)letter);
}

/* What is left of the label after the name; NULL if it starts otherwise. */
static const char *after(const char *label, const char *name)
{
    for (; *name; label++, name++) {
        if (plain(*label) != plain(*name))
            return NULL;
    }
    return label;
}

/* A code, unlike the first word of a name, has a letter and then digits. */
static bool is_named(const char *label, const char *name, bool by_code)
{
    const char *rest = after(label, name);
    return rest &&
           (by_code ? *rest == ' ' && isalpha((unsigned char)*name) && strpbrk(name, "0123456789")
                    : !*rest);
}

int dnn_class_named(const dnn_lines *labels, const char *name)
{
    for (int by_code = 0; by_code <= 1; by_code++) {
        int found = -1;
        int count = 0;
        for (size_t i = 0; i < labels->count; i++) {
            if (is_named(labels->items[i], name, by_code)) {
                found = (int)i;
                count++;
            }
        }
        if (count > 0)
            return count == 1 ? found : -1;
    }
    return -1;
}

static bool match_numbers(const dnn_truth *truth, const dnn_lines *names, int *classes)
{
    for (size_t i = 0; i < names->count; i++) {
        int64_t number;
        if (!dnn_text_to_integer(names->items[i], &number) || number < 0 ||
            number >= truth->class_count)
            return false;
        classes[i] = (int)number;
    }
    return true;
}

int *dnn_match_classes(dnn_truth *truth, const dnn_lines *names, const char *noun)
{
    int *classes = dnn_heap_alloc(&truth->heap, names->count, sizeof *classes, truth->error);
    if (!classes)
        return NULL;
    size_t matches = 0;
    bool are_in_order = true;
    const char *stranger = NULL;
    for (size_t i = 0; i < names->count; i++) {
        classes[i] = dnn_class_named(&truth->labels, names->items[i]);
        matches += classes[i] >= 0;
        are_in_order = are_in_order && (classes[i] < 0 || (size_t)classes[i] == i);
        stranger = stranger || classes[i] >= 0 ? stranger : names->items[i];
    }
    if (!stranger || (matches > 0 && matches == truth->labels.count) ||
        (matches == 0 && match_numbers(truth, names, classes)))
        return classes;
    if (are_in_order && names->count == (size_t)truth->class_count) {
        dnn_note(truth->error,
                 "%s: no label is '%s': assuming that the %s are in the model's order",
                 truth->options->truth, stranger, noun);
        for (size_t i = 0; i < names->count; i++)
            classes[i] = (int)i;
        return classes;
    }
    dnn_error_set(
        truth->error,
        "%s: no label is '%s', and the %zu %s are not the model's classes in their order: "
        "give `labels` with their names",
        truth->options->truth, stranger, names->count, noun);
    return NULL;
}
