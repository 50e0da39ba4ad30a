/* From libyaml's events and not its documents, whose aliases can form cycles. */
#include <string.h>
#include <yaml.h>

#include "io/labels/forms.h"

enum { MAX_DEPTH = 32 };

typedef struct loader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    dnn_error *error;
} loader;

static bool out_of_memory(const loader *self)
{
    return dnn_fail_as(self->error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
}

static bool refuse(const loader *self, yaml_mark_t place, const char *cause)
{
    return dnn_fail(self->error, "line %zu: %s", place.line + 1, cause);
}

static bool advance(loader *self)
{
    yaml_event_delete(&self->event);
    if (yaml_parser_parse(&self->parser, &self->event))
        return true;
    const yaml_parser_t *parser = &self->parser;
    if (!parser->problem)
        return out_of_memory(self);
    return parser->error == YAML_READER_ERROR ? dnn_fail(self->error, "%s", parser->problem)
                                              : refuse(self, parser->problem_mark, parser->problem);
}

static json_t *load_node(loader *self, int depth);

static bool load_sequence(loader *self, json_t *list, int depth)
{
    while (advance(self)) {
        if (self->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        json_t *item = load_node(self, depth + 1);
        if (!item || json_array_append_new(list, item) != 0)
            return item && out_of_memory(self);
    }
    return false;
}

static bool load_pair(loader *self, json_t *dictionary, const char *key, int depth)
{
    if (!key)
        return refuse(self, self->event.start_mark, "a key is not plain text");
    if (json_object_get(dictionary, key))
        return refuse(self, self->event.start_mark, "this key was given before");
    json_t *value = advance(self) ? load_node(self, depth + 1) : NULL;
    return value &&
           (json_object_set_new_nocheck(dictionary, key, value) == 0 || out_of_memory(self));
}

static bool load_mapping(loader *self, json_t *dictionary, int depth)
{
    while (advance(self)) {
        if (self->event.type == YAML_MAPPING_END_EVENT)
            return true;
        json_t *key = load_node(self, depth + 1);
        bool ok = key && load_pair(self, dictionary, json_string_value(key), depth);
        json_decref(key);
        if (!ok)
            return false;
    }
    return false;
}

/* An alias, like an empty document, becomes null. */
static json_t *start_node(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return json_string_nocheck((const char *)event->data.scalar.value);
    case YAML_SEQUENCE_START_EVENT:
        return json_array();
    case YAML_MAPPING_START_EVENT:
        return json_object();
    default:
        return json_null();
    }
}

/* Of the node that starts at the current event. */
static json_t *load_node(loader *self, int depth)
{
    json_t *node = start_node(&self->event);
    bool ok = (node || out_of_memory(self)) &&
              (depth < MAX_DEPTH || refuse(self, self->event.start_mark, "is nested too deeply")) &&
              (!json_is_array(node) || load_sequence(self, node, depth)) &&
              (!json_is_object(node) || load_mapping(self, node, depth));
    if (ok)
        return node;
    json_decref(node);
    return NULL;
}

json_t *dnn_yaml_load(const char *text, dnn_error *error)
{
    loader self = {.error = error};
    if (!yaml_parser_initialize(&self.parser)) {
        out_of_memory(&self);
        return NULL;
    }
    yaml_parser_set_input_string(&self.parser, (const unsigned char *)text, strlen(text));
    bool ok = advance(&self);
    while (ok && (self.event.type == YAML_STREAM_START_EVENT ||
                  self.event.type == YAML_DOCUMENT_START_EVENT))
        ok = advance(&self);
    json_t *tree = ok ? load_node(&self, 0) : NULL;
    yaml_event_delete(&self.event);
    yaml_parser_delete(&self.parser);
    return tree;
}
