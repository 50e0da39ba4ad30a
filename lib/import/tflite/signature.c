/* The names that a signature gives to the inputs and outputs. */
#include <stdio.h>
#include <string.h>

#include "import/tflite/tflite.h"

enum { MODEL_SIGNATURES = 7 };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_SUBGRAPH = 4 };
enum { ENTRY_NAME, ENTRY_TENSOR };
enum { TENSOR_NAME = 3 };
enum { MOST_ENTRIES = 256 };

static bool is_named_in(const dnn_model_options *options, const char *name)
{
    bool is_named = false;
    for (int i = 0; i < options->from_count; i++)
        is_named = is_named || strcmp(options->from[i], name) == 0;
    for (int i = 0; i < options->to_count; i++)
        is_named = is_named || strcmp(options->to[i], name) == 0;
    for (int i = 0; i < options->shape_count; i++)
        is_named = is_named || (options->shapes[i].name && !strcmp(options->shapes[i].name, name));
    for (int i = 0; i < options->state_count; i++)
        is_named = is_named || strcmp(options->states[i].input, name) == 0 ||
                   strcmp(options->states[i].output, name) == 0;
    return is_named;
}

static bool has_tensor_named(const dnn_tflite *self, const char *name)
{
    for (int i = 0; i < self->tensor_tables.count; i++) {
        if (dnn_flat_string_is(dnn_flat_table_at(self->tensor_tables, i), TENSOR_NAME, name))
            return true;
    }
    return false;
}

static dnn_tflite_tensor *tensor_of(dnn_tflite *self, dnn_flat_table entry)
{
    return dnn_tflite_tensor_at(self, dnn_flat_integer(entry, ENTRY_TENSOR, DNN_UINT32, 0));
}

static void rename_tensors(dnn_tflite *self, dnn_flat_vector entries)
{
    for (int i = 0; i < entries.count; i++) {
        dnn_flat_table entry = dnn_flat_table_at(entries, i);
        const char *name = dnn_flat_string(entry, ENTRY_NAME);
        if (!is_named_in(self->import->options, name) || has_tensor_named(self, name))
            continue;
        dnn_tflite_tensor *tensor = tensor_of(self, entry);
        if (tensor)
            tensor->name = name;
    }
}

/* -1 if the tensor is not among the entries. */
static int place_in(dnn_tflite *self, dnn_flat_vector entries, const dnn_tflite_tensor *tensor)
{
    for (int i = 0; i < entries.count; i++) {
        if (tensor_of(self, dnn_flat_table_at(entries, i)) == tensor)
            return i;
    }
    return -1;
}

const char *dnn_tflite_signature_name(dnn_tflite *self, dnn_flat_table signature, bool is_output,
                                      const dnn_tflite_tensor *tensor, int *place)
{
    dnn_flat_vector entries =
        dnn_flat_tables(signature, is_output ? SIGNATURE_OUTPUTS : SIGNATURE_INPUTS);
    *place = place_in(self, entries, tensor);
    return *place < 0 ? NULL : dnn_flat_string(dnn_flat_table_at(entries, *place), ENTRY_NAME);
}

/* `field` is that of the options which would set another order. */
static void note_order(dnn_tflite *self, dnn_flat_vector entries, dnn_tflite_tensor *const *ends,
                       int count, const char *what, const char *field)
{
    char names[400] = "";
    bool differs = false;
    for (int i = 0; ends && i < count && count == entries.count; i++) {
        int place = place_in(self, entries, ends[i]);
        const char *name = place < 0
                               ? ends[i]->name
                               : dnn_flat_string(dnn_flat_table_at(entries, place), ENTRY_NAME);
        differs = differs || (place >= 0 && place != i);
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s'%s'", i ? ", " : "", name);
    }
    if (differs && !self->layer.builder->failed)
        dnn_note(self->layer.builder->error,
                 "the %s are in the file's order, not the signature's: %s (`%s` sets another)",
                 what, names, field);
}

dnn_flat_table dnn_tflite_read_signature(dnn_tflite *self, dnn_flat_table model,
                                         dnn_flat_table graph)
{
    const dnn_model_options *options = self->import->options;
    dnn_flat_vector signatures = dnn_flat_tables(model, MODEL_SIGNATURES);
    for (int i = 0; i < signatures.count && !self->layer.builder->failed; i++) {
        dnn_flat_table signature = dnn_flat_table_at(signatures, i);
        if (dnn_flat_integer(signature, SIGNATURE_SUBGRAPH, DNN_UINT32, 0) != 0)
            continue;
        dnn_flat_vector inputs = dnn_flat_tables(signature, SIGNATURE_INPUTS);
        dnn_flat_vector outputs = dnn_flat_tables(signature, SIGNATURE_OUTPUTS);
        if (inputs.count > MOST_ENTRIES || outputs.count > MOST_ENTRIES) {
            dnn_note(self->layer.builder->error,
                     "the signature is skipped: it has more than %d inputs or outputs",
                     MOST_ENTRIES);
            break;
        }
        rename_tensors(self, inputs);
        rename_tensors(self, outputs);
        int count;
        dnn_tflite_tensor **ends = dnn_tflite_subgraph_inputs(self, graph, &count);
        if (options->from_count == 0)
            note_order(self, inputs, ends, count, "inputs", "from");
        ends = dnn_tflite_subgraph_outputs(self, graph, &count);
        if (options->to_count == 0)
            note_order(self, outputs, ends, count, "outputs", "to");
        return signature;
    }
    return (dnn_flat_table){model.file};
}
