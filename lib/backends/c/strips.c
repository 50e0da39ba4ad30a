/* What the strips of one layer share: its constants, and its code wherever their shapes agree. */
#include <string.h>

#include "backends/c/writer.h"

typedef struct dnn_known_array {
    dnn_array array;
    const char *name;
    const struct dnn_known_array *next;
} dnn_known_array;

static bool is_same_array(const dnn_array *a, const dnn_array *b)
{
    return a->item_type == b->item_type && a->type == b->type && a->count == b->count &&
           a->per_item == b->per_item &&
           memcmp(a->elements, b->elements, a->count * dnn_type_size(a->type)) == 0;
}

const char *dnn_find_same_array(dnn_writer *self, const char *name, dnn_array array)
{
    if (!self->op || !self->op->whole)
        return NULL;
    for (const dnn_known_array *at = self->known_arrays; at; at = at->next) {
        if (is_same_array(&at->array, &array))
            return at->name;
    }
    dnn_known_array known = {array, dnn_heap_printf(self->heap, self->error, "%s", name),
                             self->known_arrays};
    known.array.elements = dnn_heap_copy(self->heap, array.elements, array.count,
                                         dnn_type_size(array.type), self->error);
    const dnn_known_array *kept =
        known.name && known.array.elements
            ? dnn_heap_copy(self->heap, &known, 1, sizeof known, self->error)
            : NULL;
    self->has_failed |= !kept;
    self->known_arrays = kept;
    return NULL;
}

static bool have_one_shape(const dnn_tensor *a, const dnn_tensor *b)
{
    return !a || (a->width == b->width && a->pixel_stride == b->pixel_stride);
}

/* Whether two strips differ only in where their rows lie. */
static bool are_alike(const dnn_op *a, const dnn_op *b)
{
    bool is_alike = a->whole && a->whole == b->whole && dnn_has_portable_kernel(a) &&
                    have_one_shape(a->outputs[0], b->outputs[0]) &&
                    memcmp(a->parameters, b->parameters, a->family->parameter_bytes) == 0;
    for (int i = 0; is_alike && i < a->input_count; i++)
        is_alike = have_one_shape(a->inputs[i], b->inputs[i]);
    return is_alike;
}

int dnn_find_alike_strip(const dnn_program *program, const dnn_op *op)
{
    for (int i = 0; op->whole && i < program->op_count; i++) {
        if (program->ops[i] != op && are_alike(op, program->ops[i]))
            return i;
    }
    return -1;
}

int dnn_find_strip(const dnn_program *program, const dnn_op *op, int strip)
{
    for (int i = 0; op->whole && i < program->op_count; i++) {
        if (program->ops[i]->whole == op->whole && program->ops[i]->strip == strip)
            return i;
    }
    return -1;
}

static const dnn_tensor *other_input(const dnn_op *op)
{
    return op->input_count > 1 ? op->inputs[1] : NULL;
}

void dnn_begin_shared_layer(const dnn_writer *self)
{
    fprintf(self->source,
            "MCU_OUT_OF_LINE void run_like_layer%d(uint8_t *arena, int32_t begin, int32_t end,\n"
            "    const MCU_OFFSET *in_rows, %sconst MCU_OFFSET *out_rows)\n"
            "{\n",
            self->layer, other_input(self->op) ? "const MCU_OFFSET *other_rows, " : "");
}

bool dnn_call_shared_layer(dnn_writer *self, int owner)
{
    const dnn_tensor *tensors[] = {self->op->inputs[0], other_input(self->op),
                                   self->op->outputs[0]};
    fprintf(self->source,
            "static void run_layer%d(uint8_t *arena, int32_t begin, int32_t end)\n"
            "{\n"
            "    run_like_layer%d(arena, begin, end",
            self->layer, owner);
    for (int i = 0; i < DNN_COUNT(tensors); i++) {
        if (tensors[i] && !dnn_place_tensor(self, tensors[i]))
            return false;
        if (tensors[i])
            fprintf(self->source, ", tensor%d_rows", tensors[i]->index);
    }
    fputs(");\n}\n", self->source);
    return true;
}
