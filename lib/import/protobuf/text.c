#include "import/protobuf/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MAX_DEPTH = 32, MAX_FIELDS = 1 << 21 };

typedef struct parser {
    const char *at;
    int line;
    dnn_heap *heap;
    dnn_error *error;
    int field_count;
} parser;

/* Skips white space and comments, and returns the character after them. */
static char peek(parser *self)
{
    while (isspace((unsigned char)*self->at) || *self->at == '#') {
        self->line += *self->at == '\n';
        self->at += *self->at == '#' ? strcspn(self->at, "\n") : 1;
    }
    return *self->at;
}

static bool accept(parser *self, char symbol)
{
    bool is_next = peek(self) == symbol;
    self->at += is_next;
    return is_next;
}

static bool expected(parser *self, const char *what)
{
    if (!peek(self))
        return dnn_fail(self->error, "line %d: truncated: %s should follow", self->line, what);
    return dnn_fail(self->error, "line %d: expected %s, not '%.*s'", self->line, what,
                    (int)strcspn(self->at, "\n"), self->at);
}

static const char *parse_word(parser *self, const char *what)
{
    peek(self);
    const char *start = self->at;
    while (isalnum((unsigned char)*self->at) || (*self->at && strchr("_+-.", *self->at)))
        self->at++;
    if (self->at == start) {
        expected(self, what);
        return NULL;
    }
    return dnn_heap_printf(self->heap, self->error, "%.*s", (int)(self->at - start), start);
}

/* Reads what follows a backslash. */
static char parse_escape(parser *self)
{
    static const char letters[] = "abfnrtv";
    static const char meanings[] = "\a\b\f\n\r\t\v";
    bool is_hex = *self->at == 'x';
    char digits[4] = "";
    size_t count = strspn(self->at + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567");
    if (count > 0) {
        size_t most = is_hex ? 2 : 3;
        count = count < most ? count : most;
        memcpy(digits, self->at + is_hex, count);
        self->at += count + is_hex;
        return (char)strtol(digits, NULL, is_hex ? 16 : 8);
    }
    const char *letter = strchr(letters, *self->at);
    self->at++;
    return *(letter ? &meanings[letter - letters] : &self->at[-1]);
}

static bool parse_string(parser *self, dnn_text_field *field)
{
    char quote = *self->at++;
    const char *end = self->at;
    for (; *end && *end != quote && *end != '\n'; end++)
        end += *end == '\\' && end[1];
    if (*end != quote)
        return dnn_fail(self->error, "line %d: a string is not closed", self->line);
    char *value = dnn_heap_alloc(self->heap, (size_t)(end - self->at) + 1, 1, self->error);
    if (!value)
        return false;
    while (self->at < end) {
        char next = *self->at++;
        if (next == '\\')
            next = parse_escape(self);
        value[field->value_length++] = next;
    }
    self->at++;
    field->value = value;
    return true;
}

static bool parse_fields(parser *self, dnn_text_field *message, char closer, int depth);

static bool parse_value(parser *self, dnn_text_field *field, int depth)
{
    if (accept(self, '{'))
        return parse_fields(self, field, '}', depth + 1);
    if (accept(self, '<'))
        return parse_fields(self, field, '>', depth + 1);
    if (peek(self) == '"' || peek(self) == '\'')
        return parse_string(self, field);
    field->value = parse_word(self, "a value");
    field->value_length = field->value ? strlen(field->value) : 0;
    return field->value != NULL;
}

static bool parse_fields(parser *self, dnn_text_field *message, char closer, int depth)
{
    if (depth > MAX_DEPTH)
        return dnn_fail(self->error, "line %d: nested more than %d deep", self->line, MAX_DEPTH);
    dnn_text_field **link = &message->children;
    while (peek(self) != closer) {
        const char *name = parse_word(self, closer ? "a field or a closing brace" : "a field");
        if (!name)
            return false;
        accept(self, ':');
        bool is_list = accept(self, '[');
        for (bool more = !is_list || peek(self) != ']'; more; more = is_list && accept(self, ',')) {
            if (++self->field_count > MAX_FIELDS)
                return dnn_fail(self->error, "line %d: more than %d fields, which is the limit",
                                self->line, MAX_FIELDS);
            dnn_text_field *field = dnn_heap_alloc(self->heap, 1, sizeof *field, self->error);
            if (!field)
                return false;
            *field = (dnn_text_field){.name = name, .line = self->line};
            *link = field;
            link = &field->next;
            if (!parse_value(self, field, depth))
                return false;
        }
        if (is_list && !accept(self, ']'))
            return expected(self, "']'");
        if (!accept(self, ','))
            accept(self, ';');
    }
    self->at += closer != '\0';
    return true;
}

bool dnn_text_starts_with_field(const char *text, const char *names)
{
    parser self = {.at = text};
    peek(&self);
    char word[16] = "";
    size_t length = strspn(self.at, "abcdefghijklmnopqrstuvwxyz_");
    if (length < sizeof word)
        memcpy(word, self.at, length);
    return dnn_text_lists(names, word);
}

dnn_text_field *dnn_text_parse(const char *text, dnn_heap *heap, dnn_error *error)
{
    parser self = {text, 1, heap, error};
    dnn_text_field *root = dnn_heap_alloc(heap, 1, sizeof *root, error);
    return root && parse_fields(&self, root, '\0', 0) ? root : NULL;
}

static dnn_text_field *search(dnn_text_field *field, const char *name)
{
    while (field && strcmp(field->name, name) != 0)
        field = field->next;
    if (field)
        field->is_used = true;
    return field;
}

dnn_text_field *dnn_text_find(const dnn_text_field *message, const char *name)
{
    return message ? search(message->children, name) : NULL;
}

dnn_text_field *dnn_text_find_next(const dnn_text_field *field)
{
    return search(field->next, field->name);
}
