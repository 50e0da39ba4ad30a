/* This is no C parser. It relies on the project's format, in which each definition starts a line
 * and ends one, and on its names: those that start with dnn_ or mcu_, in either case, are seen from
 * every file, and the first definition counts. Any other is its file's own, and gets the file's
 * name before it. A call of NAME becomes one of mcu_NAME, if there is such a function. */
#include "backends/c/excerpt.h"

#include <string.h>
#include <strings.h>

/* For each file that meson.build lists: its path, a newline, its text and a zero. */
static const char SOURCES[] = {
#include "shared_sources.inc"
    0};

static const char WORD_LETTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";

typedef struct token {
    const char *text;
    int length;
} token;

typedef struct definition {
    token path;
    const char *comment, *code, *end;
    bool is_function, is_variable, is_copied;
} definition;

typedef struct name {
    char text[160];
} name;

/* A word, a comment, a string, "->" or else one character. */
static token token_at(const char *text)
{
    size_t length = strspn(text, WORD_LETTERS);
    if (strncmp(text, "/*", 2) == 0) {
        length = (size_t)(strstr(text, "*/") - text) + 2;
    } else if (strncmp(text, "->", 2) == 0) {
        length = 2;
    } else if (*text == '"' || *text == '\'') {
        for (length = 1; text[length] != *text; length++)
            length += text[length] == '\\';
        length++;
    }
    return (token){text, length > 0 ? (int)length : 1};
}

static token token_after(token before)
{
    return token_at(before.text + before.length);
}

static bool is(token word, const char *text)
{
    return strlen(text) == (size_t)word.length && strncmp(word.text, text, word.length) == 0;
}

static bool is_word(token word)
{
    return *word.text && strchr(WORD_LETTERS, *word.text);
}

static bool is_blank(token word)
{
    return is(word, " ") || is(word, "\n") || strncmp(word.text, "/*", 2) == 0;
}

static int nesting_of(token word)
{
    return (strchr("({[", *word.text) != NULL) - (strchr(")}]", *word.text) != NULL);
}

static bool is_public(token word)
{
    return strncasecmp(word.text, "dnn_", 4) == 0 || strncasecmp(word.text, "mcu_", 4) == 0;
}

/* "run" in ops/pool.c becomes "ops_pool_run". */
static name name_in(token path, token word)
{
    name result;
    int stem = is_public(word) ? 0 : path.length - 1;
    snprintf(result.text, sizeof result.text, "%.*s%.*s", stem, path.text, word.length, word.text);
    for (int i = 0; i < stem; i++)
        result.text[i] = strchr(WORD_LETTERS, result.text[i]) ? result.text[i] : '_';
    return result;
}

static bool define(dnn_excerpt *self, token word, definition *meaning, dnn_error *error)
{
    name known = name_in(meaning->path, word);
    if (dnn_map_get(&self->definitions, known.text))
        return true;
    const char *key = dnn_heap_printf(&self->heap, error, "%s", known.text);
    return key && dnn_map_put(&self->definitions, &self->heap, key, meaning, error);
}

static bool read_directive(dnn_excerpt *self, definition *item, dnn_error *error)
{
    const char *end = strchr(item->code, '\n');
    while (end[-1] == '\\')
        end = strchr(end + 1, '\n');
    item->end = end + 1;
    return strncmp(item->code, "#define ", 8) != 0 ||
           define(self, token_at(item->code + 8), item, error);
}

/* Its name is the last outer word before a bracket, "=" or its end. Enumerators are names too. */
static bool read_declaration(dnn_excerpt *self, definition *item, dnn_error *error)
{
    token first = token_at(item->code), last = first, declared = first, at = first;
    bool is_enum = false, is_named = false;
    for (int depth = 0; depth > 0 || !is(at, "\n") || !strchr(";}", *last.text);
         at = token_after(at)) {
        if (is_blank(at))
            continue;
        if (is_enum && depth == 1 && is_word(at) && strchr("{,", *last.text) &&
            !define(self, at, item, error))
            return false;
        if (depth == 0 && !is_named) {
            is_enum |= is(at, "enum");
            is_named = strchr("([=", *at.text) != NULL;
            item->is_function = is(at, "(") && !is(first, "typedef");
            item->is_variable = is(at, "[") || is(at, "=");
            declared = is_word(at) ? at : declared;
        }
        depth += nesting_of(at);
        last = at;
    }
    item->end = at.text + 1;
    bool is_elsewhere = is(first, "extern") || (item->is_function && is(last, ";"));
    return is_elsewhere || is(declared, "enum") || define(self, declared, item, error);
}

static bool read_file(dnn_excerpt *self, const char *file, dnn_error *error)
{
    token path = {file, (int)strcspn(file, "\n")};
    const char *comment = NULL;
    for (const char *at = file + path.length; *at;) {
        token word = token_at(at);
        if (is_blank(word)) {
            bool is_empty_line = at[0] == '\n' && at[1] == '\n';
            comment = word.length > 1 ? at : is_empty_line ? NULL : comment;
            at += word.length;
            continue;
        }
        definition *item = dnn_heap_alloc(&self->heap, 1, sizeof *item, error);
        if (!item)
            return false;
        *item = (definition){.path = path, .comment = comment ? comment : at, .code = at};
        if (!(*at == '#' ? read_directive(self, item, error) : read_declaration(self, item, error)))
            return false;
        at = item->end;
        comment = NULL;
    }
    return true;
}

/* What a word in `user` refers to, if the sources define it. Members of structs refer to nothing.
 */
static definition *look_up(const dnn_excerpt *self, const definition *user, token word, name *found)
{
    char after = word.text[word.length];
    bool is_member = word.text[-1] == '.' || strncmp(word.text - 2, "->", 2) == 0 ||
                     (!user->is_function && !is_public(word) && strchr(";,", after) &&
                      word.text[-2] != '}' && strncmp(user->code, "typedef struct", 14) == 0);
    if (!is_word(word) || is_member)
        return NULL;
    *found = name_in(user->path, word);
    definition *meaning = dnn_map_get(&self->definitions, found->text);
    if (meaning && (is_public(word) || meaning->code <= user->code))
        return meaning;
    snprintf(found->text, sizeof found->text, "mcu_%.*s", word.length, word.text);
    return after == '(' ? dnn_map_get(&self->definitions, found->text) : NULL;
}

/* Everything becomes static, so that several models can be linked together. */
static void write_definition(const dnn_excerpt *self, const definition *item)
{
    fprintf(self->file, "\n%.*s", (int)(item->code - item->comment), item->comment);
    token at = token_at(item->code);
    while (is(at, "static") || is(at, "inline") || is(at, " "))
        at = token_after(at);
    if (item->is_function && !is(at, "MCU_MATH"))
        fputs("MCU_SHARED ", self->file);
    else if (item->is_variable)
        fputs("static ", self->file);
    for (name found; at.text < item->end; at = token_after(at)) {
        if (look_up(self, item, at, &found))
            fputs(found.text, self->file);
        else
            fwrite(at.text, 1, (size_t)at.length, self->file);
    }
}

static void copy(const dnn_excerpt *self, definition *item)
{
    if (item->is_copied)
        return;
    item->is_copied = true;
    for (token at = token_at(item->code); at.text < item->end; at = token_after(at)) {
        name found;
        definition *used = look_up(self, item, at, &found);
        if (used)
            copy(self, used);
    }
    write_definition(self, item);
}

const char *dnn_excerpt_add(dnn_excerpt *excerpt, const char *path, const char *wanted,
                            dnn_error *error)
{
    bool is_read = excerpt->definitions.count > 0;
    for (const char *file = SOURCES; !is_read && *file; file += strlen(file) + 1) {
        if (!read_file(excerpt, file, error))
            return NULL;
    }
    name found = name_in((token){path, (int)strlen(path)}, token_at(wanted));
    definition *item = dnn_map_get(&excerpt->definitions, found.text);
    if (!item) {
        dnn_error_set(error, "internal error: %s does not define %s", path, wanted);
        return NULL;
    }
    copy(excerpt, item);
    return dnn_heap_printf(&excerpt->heap, error, "%s", found.text);
}
