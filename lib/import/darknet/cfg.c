#include "import/darknet/cfg.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MAX_NUMBER = 1 << 24, MAX_LINES = 1 << 19 };

/* Darknet drops all white space, also inside a line. */
static void strip(char *line)
{
    char *out = line;
    for (; *line && *line != '#' && *line != ';'; line++) {
        if (!isspace((unsigned char)*line))
            *out++ = *line;
    }
    *out = '\0';
}

static bool add_option(dnn_cfg_section *section, char *text, int line, dnn_heap *heap,
                       dnn_error *error)
{
    char *equals = strchr(text, '=');
    if (!section || !equals || equals == text)
        return dnn_fail(error, "line %d: expected [section] or key=value, not '%s'", line, text);
    dnn_cfg_option *options =
        dnn_heap_extend(heap, section->options, section->option_count, sizeof *options, error);
    if (!options)
        return false;
    *equals = '\0';
    options[section->option_count++] = (dnn_cfg_option){text, equals + 1, line, false};
    section->options = options;
    return true;
}

dnn_cfg_section *dnn_cfg_parse(char *text, int *count, dnn_heap *heap, dnn_builder *builder)
{
    dnn_cfg_section *sections = NULL;
    *count = 0;
    char *content;
    for (int line = 1; (content = dnn_text_next(&text, '\n')); line++) {
        if (line > MAX_LINES) {
            dnn_error_set(builder->error, "more than %d lines, which is the limit", MAX_LINES);
            return NULL;
        }
        strip(content);
        size_t length = strlen(content);
        if (length > 2 && content[0] == '[' && content[length - 1] == ']') {
            content[length - 1] = '\0';
            sections = dnn_heap_extend(heap, sections, *count, sizeof *sections, builder->error);
            if (!sections)
                return NULL;
            sections[(*count)++] = (dnn_cfg_section){content + 1, line, .builder = builder};
        } else if (length > 0 && !add_option(sections ? &sections[*count - 1] : NULL, content, line,
                                             heap, builder->error)) {
            return NULL;
        }
    }
    return sections;
}

const char *dnn_cfg_string(dnn_cfg_section *section, const char *key, const char *fallback)
{
    for (int i = section->option_count - 1; i >= 0; i--) {
        if (strcmp(section->options[i].key, key) == 0) {
            section->options[i].is_used = true;
            fallback = section->options[i].value;
        }
    }
    return fallback;
}

double dnn_cfg_real(dnn_cfg_section *section, const char *key, double fallback)
{
    const char *text = dnn_cfg_string(section, key, NULL);
    double number = fallback;
    if (text && !dnn_text_to_real(text, &number))
        dnn_build_fail(section->builder, "%s=%s is not a number", key, text);
    return number;
}

int dnn_cfg_int(dnn_cfg_section *section, const char *key, int fallback, int least)
{
    double number = dnn_cfg_real(section, key, fallback);
    if (number >= least && number <= MAX_NUMBER && number == floor(number))
        return (int)number;
    if (dnn_cfg_string(section, key, NULL))
        dnn_build_fail(section->builder, "%s=%g must be a whole number from %d to %d", key, number,
                       least, MAX_NUMBER);
    else
        dnn_build_fail(section->builder, "%s is missing", key);
    return least;
}

int dnn_cfg_list(dnn_cfg_section *section, const char *key, double *numbers, int most)
{
    const char *text = dnn_cfg_string(section, key, "");
    int count = 0;
    for (const char *at = text; *at;) {
        char *end;
        double number = strtod(at, &end);
        if (end == at || (*end && *end != ',') || !(fabs(number) <= MAX_NUMBER) || count == most) {
            dnn_build_fail(section->builder, "%s=%s is not a list of at most %d numbers", key, text,
                           most);
            return 0;
        }
        numbers[count++] = number;
        at = end + (*end == ',');
    }
    return count;
}

static void refuse(const dnn_cfg_section *section, const dnn_cfg_option *option)
{
    dnn_build_fail(section->builder, "%s=%s (line %d) is not supported", option->key, option->value,
                   option->line);
}

void dnn_cfg_refuse(dnn_cfg_section *section, const char *keys)
{
    for (int i = 0; i < section->option_count; i++) {
        dnn_cfg_option *option = &section->options[i];
        if (!dnn_text_lists(keys, option->key))
            continue;
        option->is_used = true;
        if (strcmp(option->value, "0") != 0)
            refuse(section, option);
    }
}

void dnn_cfg_ignore(dnn_cfg_section *section, const char *keys)
{
    for (int i = 0; i < section->option_count; i++) {
        if (dnn_text_lists(keys, section->options[i].key))
            section->options[i].is_used = true;
    }
}

void dnn_cfg_refuse_unknown(const dnn_cfg_section *section)
{
    for (int i = 0; i < section->option_count; i++) {
        if (!section->options[i].is_used)
            refuse(section, &section->options[i]);
    }
}
