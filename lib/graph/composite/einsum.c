/* Einsum, as a product of its operands from left to right. Axes of length 1 are left out until the
 * end, which is all that broadcasting takes. */
#include <ctype.h>
#include <string.h>

#include "graph/composite/composite.h"
#include "graph/operator.h"

/* Letters are their own labels. The axes of an ellipsis count from 1, starting at its end. */
enum { LABELS = 128 };

typedef struct term {
    int rank;
    unsigned char labels[DNN_MAX_RANK];
    dnn_value *value;
} term;

typedef struct equation {
    term output;
    int64_t sizes[LABELS];
    int uses[LABELS];    /* by the operands that have not been multiplied yet */
    int ellipsis_length; /* the greatest */
} equation;

static int place_of(const term *self, int label)
{
    for (int i = 0; i < self->rank; i++) {
        if (self->labels[i] == label)
            return i;
    }
    return -1;
}

static bool append(term *self, int label)
{
    if (self->rank == DNN_MAX_RANK)
        return false;
    self->labels[self->rank++] = (unsigned char)label;
    return true;
}

static int count_letters(const char *text)
{
    int count = 0;
    for (size_t i = strcspn(text, ",-"); i-- > 0;)
        count += isalpha((unsigned char)text[i]) != 0;
    return count;
}

/* Reads up to a comma, an arrow or the end. */
static bool read_term(const char **text, int ellipsis_length, term *self)
{
    *self = (term){0};
    for (bool has_ellipsis = false; !strchr(",-", **text); ++*text) {
        unsigned char letter = (unsigned char)**text;
        if (strncmp(*text, "...", 3) == 0 && !has_ellipsis) {
            has_ellipsis = true;
            *text += 2;
            for (int label = ellipsis_length; label > 0; label--) {
                if (!append(self, label))
                    return false;
            }
        } else if (letter != ' ' &&
                   (letter >= LABELS || !isalpha(letter) || !append(self, letter))) {
            return false;
        }
    }
    return true;
}

/* Also reads the comma before any but the first. */
static bool read_operand(const char **text, const dnn_node *node, int index, term *self)
{
    *self = (term){0};
    if (index > 0 && *(*text)++ != ',')
        return false;
    dnn_value *value = node->inputs[index];
    bool ok = read_term(text, value->shape.rank - count_letters(*text), self);
    self->value = value;
    return ok && self->rank == value->shape.rank;
}

static bool measure(equation *self, const term *operand)
{
    for (int i = 0; i < operand->rank; i++) {
        int label = operand->labels[i];
        int64_t size = operand->value->shape.dims[i];
        if (size != operand->value->shape.dims[place_of(operand, label)])
            return false;
        if (self->sizes[label] > 1 && size != 1 && size != self->sizes[label])
            return false;
        if (size > self->sizes[label])
            self->sizes[label] = size;
        if (label <= DNN_MAX_RANK && label > self->ellipsis_length)
            self->ellipsis_length = label;
        self->uses[label]++;
    }
    return true;
}

/* Without an arrow, the result has the letters that occur once, in the order of the alphabet. */
static bool read_output(equation *self, const char *text)
{
    bool is_implied = *text == '\0';
    if (!is_implied && strncmp(text, "->", 2) != 0)
        return false;
    text = is_implied ? "..." : text + 2;
    bool ok = read_term(&text, self->ellipsis_length, &self->output) && *text == '\0';
    for (int label = 'A'; ok && is_implied && label < LABELS; label++)
        ok = self->uses[label] != 1 || append(&self->output, label);
    for (int i = 0; ok && i < self->output.rank; i++) {
        int label = self->output.labels[i];
        ok = self->uses[label] > 0 && place_of(&self->output, label) == i;
    }
    return ok;
}

static bool read_equation(const dnn_node *node, equation *self)
{
    *self = (equation){0};
    const char *text = dnn_node_string(node, "equation", "?");
    for (int i = 0; i < node->input_count; i++) {
        term operand;
        if (!read_operand(&text, node, i, &operand) || !measure(self, &operand))
            return false;
    }
    return read_output(self, text);
}

static dnn_shape shape_of(const equation *self, const term *labels)
{
    dnn_shape shape = {.rank = labels->rank};
    for (int i = 0; i < labels->rank; i++)
        shape.dims[i] = self->sizes[labels->labels[i]];
    return shape;
}

/* Each label once, without the axes of length 1. A label that is repeated takes the diagonal. */
static term simplify(dnn_recipe *self, const equation *sum, const term *operand)
{
    dnn_layout plain = dnn_layout_plain(&operand->value->shape);
    term result = {.value = operand->value};
    int64_t strides[DNN_MAX_RANK] = {0};
    for (int i = 0; i < operand->rank; i++) {
        if (plain.shape.dims[i] == 1)
            continue;
        if (place_of(&result, operand->labels[i]) < 0)
            append(&result, operand->labels[i]);
        strides[place_of(&result, operand->labels[i])] += plain.strides[i];
    }
    dnn_layout diagonal = {.shape = shape_of(sum, &result)};
    memcpy(diagonal.strides, strides, sizeof strides);
    int64_t count = dnn_shape_count(&diagonal.shape);
    if (count < dnn_shape_count(&plain.shape)) {
        enum { MAX_DIAGONAL = 1 << 22 };
        if (count > MAX_DIAGONAL)
            dnn_build_fail(self->builder, "a diagonal may have 2^22 elements at most");
        int64_t *places = dnn_build_alloc(self->builder, (size_t)count, sizeof *places);
        for (int64_t i = 0; places && i < count; i++)
            places[i] = dnn_layout_seek(&diagonal, i).element;
        dnn_value *flat = dnn_recipe_reshape(self, result.value, (dnn_shape){1, {-1}});
        result.value = dnn_recipe_step(self, "Gather", flat,
                                       dnn_recipe_integers(self, diagonal.shape, places));
    }
    result.value = dnn_recipe_reshape(self, result.value, diagonal.shape);
    return result;
}

static bool is_needed(const equation *self, int label)
{
    return self->uses[label] > 0 || place_of(&self->output, label) >= 0;
}

/* The value with the axes that it has of `wanted`, in that order, summed over its others. */
static dnn_value *arrange(dnn_recipe *self, const term *operand, const term *wanted)
{
    dnn_order order = {0};
    int kept = 0;
    for (int i = 0; i < wanted->rank; i++) {
        if (place_of(operand, wanted->labels[i]) >= 0)
            order.axes[kept++] = place_of(operand, wanted->labels[i]);
    }
    for (int i = 0, count = kept; i < operand->rank; i++) {
        if (place_of(wanted, operand->labels[i]) < 0)
            order.axes[count++] = i;
    }
    return dnn_recipe_reduce(self, "ReduceSum", dnn_recipe_transpose(self, operand->value, order),
                             kept);
}

typedef enum group { STACK, ROWS, INNER, COLUMNS, GROUPS } group;

/* The labels of three groups in a row, and the groups' sizes. False if they are too many. */
static bool join(const equation *sum, const term groups[GROUPS], group second, group third,
                 term *labels, dnn_shape *matrices)
{
    const group parts[] = {STACK, second, third};
    *labels = (term){0};
    *matrices = (dnn_shape){0};
    for (int i = 0; i < DNN_COUNT(parts); i++) {
        const term *part = &groups[parts[i]];
        dnn_shape shape = shape_of(sum, part);
        if (parts[i] != STACK || part->rank > 0)
            matrices->dims[matrices->rank++] = dnn_shape_count(&shape);
        for (int j = 0; j < part->rank; j++) {
            if (!append(labels, part->labels[j]))
                return false;
        }
    }
    return true;
}

static dnn_value *as_matrices(dnn_recipe *self, const equation *sum, const term *operand,
                              const term groups[GROUPS], group rows, group columns)
{
    term labels;
    dnn_shape matrices;
    join(sum, groups, rows, columns, &labels, &matrices);
    return dnn_recipe_reshape(self, arrange(self, operand, &labels), matrices);
}

static term multiply(dnn_recipe *self, const equation *sum, const term *left, const term *right)
{
    term groups[GROUPS] = {0};
    for (int i = 0; i < left->rank; i++) {
        int label = left->labels[i];
        if (place_of(right, label) >= 0)
            append(&groups[is_needed(sum, label) ? STACK : INNER], label);
        else if (is_needed(sum, label))
            append(&groups[ROWS], label);
    }
    for (int i = 0; i < right->rank; i++) {
        if (place_of(left, right->labels[i]) < 0 && is_needed(sum, right->labels[i]))
            append(&groups[COLUMNS], right->labels[i]);
    }
    if (!self->builder->failed && left->value->type != DNN_FLOAT32)
        dnn_build_fail(self->builder, "products of %s are not supported",
                       dnn_type_name(left->value->type));
    term product;
    dnn_shape matrices;
    if (!join(sum, groups, ROWS, COLUMNS, &product, &matrices))
        dnn_build_fail(self->builder, "a partial product has more than %d axes", DNN_MAX_RANK);
    dnn_value *first = as_matrices(self, sum, left, groups, ROWS, INNER);
    dnn_value *second = as_matrices(self, sum, right, groups, INNER, COLUMNS);
    product.value = dnn_recipe_reshape(self, dnn_recipe_step(self, "MatMul", first, second),
                                       shape_of(sum, &product));
    return product;
}

static void sum_products(dnn_recipe *self)
{
    const char *text = dnn_node_string(self->node, "equation", "");
    equation sum;
    if (!dnn_recipe_need_sizes(self, 0))
        return;
    if (!read_equation(self->node, &sum)) {
        dnn_build_fail(self->builder, "the equation '%s' does not fit the inputs", text);
        return;
    }
    term product = {0};
    for (int i = 0; i < self->node->input_count && !self->builder->failed; i++) {
        term operand;
        read_operand(&text, self->node, i, &operand);
        for (int j = 0; j < operand.rank; j++)
            sum.uses[operand.labels[j]]--;
        operand = simplify(self, &sum, &operand);
        product = i == 0 ? operand : multiply(self, &sum, &product, &operand);
    }
    self->results[0] =
        dnn_recipe_reshape(self, arrange(self, &product, &sum.output), shape_of(&sum, &sum.output));
}

/* Samples stay apart if the result's first label is the first of all that is computed, only. */
static bool mixes_samples(const dnn_node *node)
{
    equation sum;
    if (!read_equation(node, &sum) || sum.output.rank == 0)
        return true;
    const char *text = dnn_node_string(node, "equation", "");
    int label = sum.output.labels[0];
    for (int i = 0; i < node->input_count; i++) {
        term operand;
        read_operand(&text, node, i, &operand);
        if (node->inputs[i]->constant)
            continue;
        if (place_of(&operand, label) != 0)
            return true;
        sum.uses[label]--;
    }
    return sum.uses[label] != 0;
}

const dnn_operator dnn_einsum_operators[] = {
    {
        .name = "Einsum",
        .min_inputs = 1,
        .max_inputs = DNN_MANY,
        .attributes = "equation:s",
        .recipe = sum_products,
        .mixes_samples = mixes_samples,
    },
    {0},
};
