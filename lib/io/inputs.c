#include "io/inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/listing.h"

enum { MAX_LOOKAHEAD = 64 };

typedef struct operand {
    dnn_file_list files;
    size_t next_file;
    dnn_item_file file;
} operand;

struct dnn_inputs {
    dnn_heap heap;
    dnn_item_rules rules;
    const dnn_memory_array *arrays; /* in memory, in place of operands */
    size_t array_count;
    operand *operands;
    int operand_count;
    int turn;       /* the operand that gives the next item */
    bool is_paired; /* they take turns; otherwise each is read to its end */
    bool has_opened_pipe;
    uint64_t item_count;
    size_t files_left;
    dnn_item *waiting[MAX_LOOKAHEAD];
    int waiting_count;
    char lent_size[512];
};

dnn_inputs *dnn_inputs_create_by(const char *const *paths, int count, dnn_item_rules rules,
                                 dnn_error *error)
{
    dnn_inputs *inputs = dnn_alloc(1, sizeof *inputs, error);
    if (!inputs)
        return NULL;
    inputs->rules = rules;
    inputs->operands = dnn_heap_alloc(&inputs->heap, (size_t)count, sizeof(operand), error);
    bool ok = inputs->operands != NULL;
    for (int i = 0; ok && i < count; i++) {
        dnn_file_list *files = &inputs->operands[inputs->operand_count++].files;
        ok = dnn_list_operand(paths[i], &rules, &inputs->heap, files, error);
        inputs->files_left += files->count;
    }
    if (ok)
        return inputs;
    dnn_inputs_close(inputs);
    return NULL;
}

dnn_inputs *dnn_inputs_create(const char *const *paths, int count, dnn_array_format other_format,
                              dnn_error *error)
{
    return dnn_inputs_create_by(paths, count, (dnn_item_rules){.other_format = other_format},
                                error);
}

static bool check_array(const dnn_memory_array *array, dnn_error *error)
{
    dnn_shape shape;
    if (!array->elements || !dnn_type_size(array->type))
        return dnn_fail(error, "has no elements, or no known type");
    return dnn_shape_from(&shape, array->shape.dims, (size_t)array->shape.rank, error) &&
           (!dnn_shape_is_open(&shape) || dnn_fail(error, "a dimension is negative"));
}

dnn_inputs *dnn_inputs_open_memory(const dnn_memory_array *arrays, int count, dnn_error *error)
{
    dnn_inputs *inputs = dnn_alloc(1, sizeof *inputs, error);
    bool ok = inputs && (count > 0 || dnn_fail(error, "no arrays are given"));
    for (int i = 0; ok && i < count; i++)
        ok = check_array(&arrays[i], error) || dnn_fail_at(error, "array %d", i);
    if (ok) {
        inputs->arrays = dnn_heap_copy(&inputs->heap, arrays, count, sizeof *arrays, error);
        inputs->array_count = (size_t)count;
    }
    if (ok && inputs->arrays)
        return inputs;
    dnn_inputs_close(inputs);
    return NULL;
}

static void start_over(dnn_inputs *inputs)
{
    while (inputs->waiting_count > 0)
        dnn_item_free(inputs->waiting[--inputs->waiting_count]);
    for (int i = 0; i < inputs->operand_count; i++) {
        operand *from = &inputs->operands[i];
        dnn_item_file_close(&from->file);
        inputs->files_left += from->next_file;
        from->next_file = 0;
    }
    inputs->turn = 0;
    inputs->item_count = 0;
}

void dnn_inputs_close(dnn_inputs *inputs)
{
    if (!inputs)
        return;
    start_over(inputs);
    dnn_heap_release(&inputs->heap);
    free(inputs);
}

dnn_input_format dnn_inputs_format(const dnn_inputs *inputs)
{
    return inputs->rules.format;
}

void dnn_inputs_lend_size(dnn_inputs *inputs, const char *name, int64_t width, int64_t height)
{
    if (!*inputs->lent_size)
        snprintf(inputs->lent_size, sizeof inputs->lent_size, "%dx%d pixels of %s", (int)width,
                 (int)height, name);
}

const char *dnn_inputs_lent_size(const dnn_inputs *inputs)
{
    return *inputs->lent_size ? inputs->lent_size : NULL;
}

static const dnn_item_taker *next_taker(const dnn_inputs *inputs)
{
    const dnn_item_rules *rules = &inputs->rules;
    return rules->taker_count > 0
               ? &rules->takers[inputs->item_count % (uint64_t)rules->taker_count]
               : NULL;
}

static bool can_read(const dnn_inputs *inputs)
{
    const dnn_item_taker *taker = next_taker(inputs);
    return inputs->rules.format == DNN_INPUT_AUTO || (taker && taker->raw_type != DNN_NO_TYPE);
}

/* Sets `*item` to NULL at the operand's end. */
static bool read_operand(dnn_inputs *inputs, operand *from, dnn_item **item, dnn_error *error)
{
    for (*item = NULL;;) {
        if (from->file.cursor.source &&
            !dnn_item_file_next(&from->file, &inputs->rules, next_taker(inputs), item, error))
            return false;
        if (*item)
            return true;
        dnn_item_file_close(&from->file);
        if (from->next_file == from->files.count)
            return true;
        inputs->files_left--;
        from->file.array = from->files.array;
        from->file.cursor.source = dnn_source_open(from->files.paths[from->next_file++], error);
        if (!from->file.cursor.source)
            return false;
        inputs->has_opened_pipe |= from->file.cursor.source->is_pipe;
    }
}

static bool take_array(const dnn_inputs *inputs, dnn_item **result, dnn_error *error)
{
    dnn_item *item = dnn_alloc(1, sizeof *item, error);
    if (!item)
        return false;
    const dnn_memory_array *array = &inputs->arrays[inputs->item_count];
    item->name = dnn_heap_printf(&item->heap, error, "array %zu", (size_t)inputs->item_count);
    item->shape = array->shape;
    item->data = dnn_data_in_memory(&item->heap, array->type, (size_t)dnn_shape_count(&item->shape),
                                    array->elements, error);
    if (!item->name || !item->data) {
        dnn_item_free(item);
        return false;
    }
    *result = item;
    return true;
}

static bool read_in_sequence(dnn_inputs *inputs, dnn_item **item, dnn_error *error)
{
    if (inputs->item_count < inputs->array_count)
        return take_array(inputs, item, error);
    for (*item = NULL; inputs->turn < inputs->operand_count; inputs->turn++) {
        if (!read_operand(inputs, &inputs->operands[inputs->turn], item, error))
            return false;
        if (*item)
            break;
    }
    return true;
}

static bool refuse_unequal(const operand *shorter, const operand *longer, dnn_error *error)
{
    return dnn_fail(error, "%s ends before %s, with which it is paired", shorter->files.operand,
                    longer->files.operand);
}

static bool read_in_turn(dnn_inputs *inputs, dnn_item **item, dnn_error *error)
{
    operand *operands = inputs->operands;
    if (!read_operand(inputs, &operands[inputs->turn], item, error))
        return false;
    if (*item)
        return true;
    if (inputs->turn > 0)
        return refuse_unequal(&operands[inputs->turn], operands, error);
    for (int i = 1; i < inputs->operand_count; i++) {
        dnn_item *extra;
        if (!read_operand(inputs, &operands[i], &extra, error))
            return false;
        if (extra) {
            dnn_item_free(extra);
            return refuse_unequal(operands, &operands[i], error);
        }
    }
    return true;
}

/* A file of arrays may hold those of all the model's inputs in turn, so such files are not paired.
 */
static bool decide_on_pairing(dnn_inputs *inputs, const dnn_item *first, dnn_error *error)
{
    int count = inputs->operand_count;
    if (count < 2 || count != inputs->rules.taker_count || first->is_archived)
        return true;
    inputs->is_paired = first->kind == DNN_ITEM_PHOTO || inputs->rules.format != DNN_INPUT_AUTO;
    for (int i = 0; i < count; i++) {
        inputs->is_paired |= inputs->operands[i].files.is_folder;
        if (!dnn_file_lists_pair_up(&inputs->operands[0].files, &inputs->operands[i].files, error))
            return false;
    }
    return true;
}

/* Some importers look at items for their shapes before they know all of the model's inputs. */
static bool look_again(dnn_inputs *inputs, dnn_error *error)
{
    const dnn_item *first = inputs->waiting[0];
    if (!inputs->has_opened_pipe) {
        start_over(inputs);
        return true;
    }
    if (!decide_on_pairing(inputs, first, error))
        return false;
    bool is_too_late = first->is_archived
                           ? inputs->rules.taker_count > 1
                           : inputs->is_paired && inputs->turn != inputs->waiting_count - 1;
    if (inputs->is_paired)
        inputs->turn = inputs->waiting_count % inputs->operand_count;
    return !is_too_late ||
           dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE,
                       "%s cannot give this model's inputs their shapes", first->name);
}

bool dnn_inputs_expect(dnn_inputs *inputs, const dnn_item_taker *takers, int count,
                       dnn_error *error)
{
    dnn_item_taker *copies =
        dnn_heap_copy(&inputs->heap, takers, (size_t)count, sizeof *takers, error);
    if (!copies)
        return false;
    for (int i = 0; i < count; i++) {
        if (!(copies[i].name = dnn_heap_printf(&inputs->heap, error, "%s", takers[i].name)))
            return false;
    }
    bool has_looked_early = !inputs->rules.takers && inputs->waiting_count > 0 &&
                            inputs->item_count == (uint64_t)inputs->waiting_count;
    inputs->rules.takers = copies;
    inputs->rules.taker_count = count;
    return !has_looked_early || look_again(inputs, error);
}

/* Paired operands are each read on their own, so only an item of the same one is in the way. */
static bool clear_the_way(dnn_inputs *inputs, dnn_error *error)
{
    int place = inputs->waiting_count - (inputs->is_paired ? inputs->operand_count : 1);
    return place < 0 || dnn_item_spool(inputs->waiting[place], error);
}

/* Adds an item to those waiting, unless there are no more. */
static bool read_ahead(dnn_inputs *inputs, dnn_error *error)
{
    if (inputs->waiting_count == MAX_LOOKAHEAD)
        return dnn_fail(error, "more than %d inputs are not supported", MAX_LOOKAHEAD);
    dnn_item *item = NULL;
    if (!clear_the_way(inputs, error) ||
        !(inputs->is_paired ? read_in_turn : read_in_sequence)(inputs, &item, error))
        return false;
    if (!item)
        return true;
    inputs->waiting[inputs->waiting_count++] = item;
    if (inputs->item_count++ == 0 && !decide_on_pairing(inputs, item, error))
        return false;
    if (inputs->is_paired)
        inputs->turn = (inputs->turn + 1) % inputs->operand_count;
    return true;
}

bool dnn_inputs_peek(dnn_inputs *inputs, int ahead, const dnn_item **item, dnn_error *error)
{
    for (int missing = ahead + 1 - inputs->waiting_count; missing > 0; missing--) {
        if (can_read(inputs) && !read_ahead(inputs, error))
            return false;
    }
    *item = ahead < inputs->waiting_count ? inputs->waiting[ahead] : NULL;
    return true;
}

bool dnn_inputs_next_by_rows(dnn_inputs *inputs, dnn_item **item, dnn_error *error)
{
    *item = NULL;
    if (!can_read(inputs))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`input_format` is only for a model's inputs");
    if (inputs->waiting_count == 0 && !read_ahead(inputs, error))
        return false;
    if (inputs->waiting_count > 0) {
        *item = inputs->waiting[0];
        inputs->waiting_count--;
        for (int i = 0; i < inputs->waiting_count; i++)
            inputs->waiting[i] = inputs->waiting[i + 1];
    }
    return true;
}

bool dnn_inputs_next(dnn_inputs *inputs, dnn_item **item, dnn_error *error)
{
    if (!dnn_inputs_next_by_rows(inputs, item, error))
        return false;
    if (!*item || (*item)->kind != DNN_ITEM_PHOTO || dnn_item_decode(*item, error))
        return true;
    dnn_item_free(*item);
    *item = NULL;
    return false;
}

size_t dnn_inputs_known_count(const dnn_inputs *inputs)
{
    bool has_more = inputs->turn < inputs->operand_count &&
                    dnn_item_file_has_more(&inputs->operands[inputs->turn].file);
    size_t arrays_left = inputs->arrays ? inputs->array_count - inputs->item_count : 0;
    return (size_t)inputs->waiting_count + has_more + inputs->files_left + arrays_left;
}

bool dnn_inputs_reach_plain_file(const dnn_inputs *inputs)
{
    for (int i = inputs->turn; inputs->waiting_count == 0 && i < inputs->operand_count; i++) {
        const operand *from = &inputs->operands[i];
        if (!dnn_item_file_has_ended(&from->file))
            return false;
        if (from->next_file < from->files.count) {
            const char *path = from->files.paths[from->next_file];
            struct stat status;
            return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
        }
        if (inputs->is_paired)
            return false;
    }
    return false;
}
