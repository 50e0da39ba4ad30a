/* Resource variables, in which streaming models keep what they have seen. */
#include <math.h>
#include <string.h>

#include "graph/state.h"
#include "import/tflite/tflite.h"

enum { HANDLE_CONTAINER, HANDLE_NAME };
enum { MOST_VARIABLES = 1024 };

typedef struct dnn_tflite_variable {
    const char *container, *name;
    dnn_value *initial; /* a constant */
    dnn_value *input;   /* its value before the pass, once that has been read */
    dnn_value *has_run; /* a second input, if the initial elements are not all the same */
    double start;
    dnn_nhwc before, assigned;
    struct dnn_tflite_variable *next;
} variable;

static variable *find_variable(dnn_tflite *self)
{
    dnn_builder *builder = self->layer.builder;
    variable wanted = {.container = dnn_flat_string(self->options, HANDLE_CONTAINER),
                       .name = dnn_flat_string(self->options, HANDLE_NAME)};
    variable **link = self->variables;
    for (int count = 1; *link; link = &(*link)->next, count++) {
        if (strcmp((*link)->container, wanted.container) == 0 &&
            strcmp((*link)->name, wanted.name) == 0)
            return *link;
        if (count == MOST_VARIABLES)
            dnn_build_fail(builder, "more than %d variables are not supported", MOST_VARIABLES);
    }
    *link = dnn_heap_copy(&self->import->work, &wanted, 1, sizeof wanted, builder->error);
    dnn_build_check(builder, *link != NULL);
    return *link;
}

/* Sets the variable's start if its initial elements are all the same whole number. */
static bool starts_evenly(dnn_tflite *self, variable *var)
{
    const dnn_data *data = var->initial->constant;
    const double *elements =
        dnn_data_load(data, DNN_FLOAT64, &self->import->work, self->layer.builder->error);
    if (!dnn_build_check(self->layer.builder, elements != NULL) || !elements || data->count == 0)
        return true;
    for (size_t i = 0; i < data->count; i++) {
        if (elements[i] != elements[0] || !(fabs(elements[i]) < 1e9) ||
            elements[i] != rint(elements[i]))
            return false;
    }
    var->start = elements[0];
    return true;
}

static dnn_value *new_input(dnn_builder *builder, const char *name, dnn_type type, dnn_shape shape)
{
    dnn_value *input = dnn_build_value(builder, name);
    if (input) {
        input->type = type;
        input->shape = shape;
    }
    return input;
}

static void read_first(dnn_tflite *self, variable *var)
{
    dnn_builder *builder = self->layer.builder;
    if (!var->initial) {
        dnn_build_fail(builder, "the variable '%s' is read before it has a value", var->name);
        return;
    }
    if (self->initializes) {
        var->before.value = var->initial;
        return;
    }
    const char *name = dnn_build_name(builder, var->name, "state");
    var->before.value = var->input =
        new_input(builder, name, var->initial->type, var->initial->shape);
    if (starts_evenly(self, var))
        return;
    var->has_run =
        new_input(builder, dnn_build_name(builder, name, "has_run"), DNN_BOOL, (dnn_shape){1, {1}});
    dnn_value *flag = dnn_build_reshape(builder, dnn_build_name(builder, name, "flag"),
                                        var->has_run, (dnn_shape){0});
    dnn_node *choice =
        dnn_build_node(builder, "Where", dnn_build_name(builder, name, "or_initial"), flag);
    dnn_build_input(builder, choice, var->input);
    dnn_build_input(builder, choice, var->initial);
    var->before.value = dnn_build_finish(builder, choice);
}

static void read_variable(dnn_tflite *self, variable *var, dnn_tflite_tensor *output)
{
    dnn_builder *builder = self->layer.builder;
    if (!var->assigned.value && (!var->input || self->initializes))
        read_first(self, var);
    dnn_nhwc value = var->assigned.value ? var->assigned : var->before;
    if (builder->failed || !value.value)
        return;
    if (value.value->type != output->type) {
        dnn_build_fail(builder, "the variable '%s' is not of type %s", var->name,
                       dnn_type_name(output->type));
        return;
    }
    value.value = dnn_build_simple(
        builder, "Identity", dnn_build_name(builder, output->name, "read"), value.value, NULL);
    dnn_tflite_write(self, output, value);
}

static void assign_variable(dnn_tflite *self, variable *var, const dnn_tflite_tensor *input)
{
    dnn_builder *builder = self->layer.builder;
    if (!input || !input->stored.value)
        dnn_build_fail(builder, "the new value of '%s' is missing", var->name);
    else if (self->is_conditional)
        dnn_build_fail(builder, "assigning '%s' in a branch on data is not supported", var->name);
    else if (!self->initializes)
        var->assigned = input->stored;
    else if (input->stored.value->constant)
        var->initial = dnn_nhwc_plain(builder, input->stored);
    else
        dnn_build_fail(builder, "the first value of '%s' is no constant", var->name);
}

void dnn_tflite_use_variable(dnn_tflite *self, const char *kind, int input_count, int output_count)
{
    bool assigns = strcmp(kind, "ASSIGN_VARIABLE") == 0;
    variable *var = self->inputs[0] ? self->inputs[0]->variable : NULL;
    if (output_count != !assigns)
        dnn_build_fail(self->layer.builder, "%d outputs are not supported", output_count);
    else if (strcmp(kind, "VAR_HANDLE") == 0)
        self->outputs[0]->variable = find_variable(self);
    else if (input_count != 1 + assigns || !var)
        dnn_build_fail(self->layer.builder, "its inputs are no variable's handle and value");
    else if (assigns)
        assign_variable(self, var, self->inputs[1]);
    else
        read_variable(self, var, self->outputs[0]);
}

void dnn_tflite_keep_variables(dnn_tflite *self)
{
    dnn_builder *builder = self->layer.builder;
    for (const variable *var = *self->variables; var && !builder->failed; var = var->next) {
        if (!var->input)
            continue;
        const char *name = dnn_build_name(builder, var->input->name, "next");
        dnn_value *next =
            dnn_nhwc_expose(builder, var->assigned.value ? var->assigned : var->before, name);
        dnn_build_state(builder, var->input, next, var->start);
        if (!var->has_run)
            continue;
        const bool yes = true;
        name = dnn_build_name(builder, var->has_run->name, "next");
        dnn_value *flag = dnn_build_array(builder, dnn_build_name(builder, name, "true"), DNN_BOOL,
                                          var->has_run->shape, &yes);
        dnn_build_state(builder, var->has_run,
                        dnn_build_simple(builder, "Identity", name, flag, NULL), 0);
    }
}
