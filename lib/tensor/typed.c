#include "tensor/typed.h"

#include <math.h>

static bool is_below(dnn_type type, int64_t a, int64_t b)
{
    return type == DNN_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

static int64_t negated(int64_t a)
{
    return (int64_t)(0 - (uint64_t)a);
}

static int64_t quotient(dnn_type type, int64_t a, int64_t b)
{
    if (b == 0)
        return 0;
    if (type == DNN_UINT64)
        return (int64_t)((uint64_t)a / (uint64_t)b);
    return b == -1 ? negated(a) : a / b;
}

static int64_t rest_of(dnn_type type, int64_t a, int64_t b, bool has_sign_of_divisor)
{
    int64_t rest = (int64_t)((uint64_t)a - (uint64_t)quotient(type, a, b) * (uint64_t)b);
    bool signs_differ = rest != 0 && is_below(type, rest, 0) != is_below(type, b, 0);
    return has_sign_of_divisor && signs_differ ? rest + b : rest;
}

static int64_t power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1;
    uint64_t factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits >>= 1) {
        if (bits & 1)
            result *= factor;
        factor *= factor;
    }
    return (int64_t)result;
}

static int64_t combine_integers(dnn_binary function, dnn_type type, int64_t a, int64_t b)
{
    uint64_t first = (uint64_t)a;
    uint64_t second = (uint64_t)b;
    switch (function) {
    case DNN_BINARY_ADD:
        return (int64_t)(first + second);
    case DNN_BINARY_AND:
        return (int64_t)(first & second);
    case DNN_BINARY_DIV:
        return quotient(type, a, b);
    case DNN_BINARY_EQUAL:
        return a == b;
    case DNN_BINARY_FMOD:
    case DNN_BINARY_MOD:
        return rest_of(type, a, b, function == DNN_BINARY_MOD);
    case DNN_BINARY_GREATER:
        return is_below(type, b, a);
    case DNN_BINARY_GREATER_OR_EQUAL:
        return !is_below(type, a, b);
    case DNN_BINARY_LESS:
        return is_below(type, a, b);
    case DNN_BINARY_LESS_OR_EQUAL:
        return !is_below(type, b, a);
    case DNN_BINARY_MAX:
        return is_below(type, a, b) ? b : a;
    case DNN_BINARY_MIN:
        return is_below(type, a, b) ? a : b;
    case DNN_BINARY_MUL:
        return (int64_t)(first * second);
    case DNN_BINARY_OR:
        return (int64_t)(first | second);
    case DNN_BINARY_POW:
        return power(a, b);
    case DNN_BINARY_PRELU:
        return is_below(type, a, 0) ? (int64_t)(first * second) : a;
    case DNN_BINARY_SHIFT_LEFT:
        return second < 64 ? (int64_t)(first << second) : 0;
    case DNN_BINARY_SHIFT_RIGHT:
        return second < 64 ? (int64_t)(first >> second) : 0;
    case DNN_BINARY_SUB:
        return (int64_t)(first - second);
    case DNN_BINARY_XOR:
        return (int64_t)(first ^ second);
    case DNN_BINARY_LOG_ADD_EXP:
    case DNN_BINARY_NONE:
        break;
    }
    return a;
}

/* False for a function whose result needs no more than a double's precision. */
static bool map_integer(dnn_unary_kind function, dnn_type type, int64_t *x)
{
    switch (function) {
    case DNN_UNARY_ABS:
        *x = is_below(type, *x, 0) ? negated(*x) : *x;
        return true;
    case DNN_UNARY_NEG:
        *x = negated(*x);
        return true;
    case DNN_UNARY_NONE:
        return true;
    case DNN_UNARY_NOT:
        *x = type == DNN_BOOL ? !*x : ~*x;
        return true;
    case DNN_UNARY_RELU:
        *x = is_below(type, *x, 0) ? 0 : *x;
        return true;
    default:
        return false;
    }
}

bool dnn_maps_integers(dnn_unary_kind function)
{
    int64_t any = 0;
    return map_integer(function, DNN_INT64, &any);
}

static int64_t integer_at(dnn_elements elements, size_t index)
{
    return dnn_element_integer(elements.type, elements.first, elements.repeats ? 0 : index);
}

static double real_at(dnn_elements elements, size_t index)
{
    return dnn_element_real(elements.type, elements.first, elements.repeats ? 0 : index);
}

static void map_elements(const dnn_unary *function, dnn_elements a, dnn_type type, void *results,
                         size_t count)
{
    bool is_integer = !dnn_type_is_float(a.type) && !dnn_type_is_float(type);
    for (size_t i = 0; i < count; i++) {
        int64_t x = is_integer ? integer_at(a, i) : 0;
        if (is_integer && map_integer(function->kind, a.type, &x))
            dnn_element_set_integer(type, results, i, x);
        else
            dnn_element_set_real(type, results, i, dnn_unary_apply(function, real_at(a, i)));
    }
}

void dnn_apply_function(const dnn_function *function, dnn_elements a, dnn_elements b, dnn_type type,
                        void *results, size_t count)
{
    dnn_binary binary = function->binary;
    if (!binary && !function->unary.kind && (!a.repeats || count == 1) && a.type != type) {
        dnn_convert(a.type, a.first, type, results, count);
    } else if (!binary) {
        map_elements(&function->unary, a, type, results, count);
    } else if (dnn_type_is_float(a.type) || dnn_type_is_float(b.type)) {
        for (size_t i = 0; i < count; i++)
            dnn_element_set_real(type, results, i,
                                 dnn_binary_apply(binary, real_at(a, i), real_at(b, i)));
    } else {
        for (size_t i = 0; i < count; i++) {
            int64_t result = combine_integers(binary, a.type, integer_at(a, i), integer_at(b, i));
            dnn_element_set_integer(type, results, i, result);
        }
    }
}

bool dnn_divides_by_zero(const dnn_function *function, dnn_elements b, size_t count)
{
    bool divides = function->binary == DNN_BINARY_DIV || function->binary == DNN_BINARY_MOD ||
                   function->binary == DNN_BINARY_FMOD;
    if (!divides || dnn_type_is_float(b.type))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (integer_at(b, i) == 0)
            return true;
    }
    return false;
}

static double reduce_reals(const dnn_reduction *reduction, dnn_type type, const void *terms,
                           size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        double term = dnn_element_real(type, terms, i);
        if (reduction->power != 0)
            term = reduction->power == 2 ? term * term : fabs(term);
        total = i == 0 ? term : dnn_binary_apply(reduction->combine, total, term);
    }
    if (reduction->averages)
        total /= (double)count;
    dnn_unary finish = {.kind = reduction->finish};
    return dnn_unary_apply(&finish, total);
}

static int64_t reduce_integers(const dnn_reduction *reduction, dnn_type type, const void *terms,
                               size_t count)
{
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t term = dnn_element_integer(type, terms, i);
        if (reduction->power == 1)
            map_integer(DNN_UNARY_ABS, type, &term);
        else if (reduction->power == 2)
            term = power(term, 2);
        total = i == 0 ? term : combine_integers(reduction->combine, type, total, term);
    }
    return reduction->averages ? quotient(type, total, (int64_t)count) : total;
}

bool dnn_reduces_in_reals(const dnn_reduction *reduction)
{
    return reduction->finish || reduction->combine == DNN_BINARY_LOG_ADD_EXP;
}

void dnn_reduce_elements(const dnn_reduction *reduction, dnn_type type, const void *terms,
                         size_t count, void *result)
{
    if (dnn_type_is_float(type) || dnn_reduces_in_reals(reduction))
        dnn_element_set_real(type, result, 0, reduce_reals(reduction, type, terms, count));
    else
        dnn_element_set_integer(type, result, 0, reduce_integers(reduction, type, terms, count));
}

int64_t dnn_find_extreme(dnn_binary choice, bool takes_last, dnn_type type, const void *terms,
                         size_t count)
{
    dnn_binary test = takes_last ? DNN_BINARY_LESS_OR_EQUAL : DNN_BINARY_LESS;
    if (choice == DNN_BINARY_MAX)
        test = takes_last ? DNN_BINARY_GREATER_OR_EQUAL : DNN_BINARY_GREATER;
    dnn_elements all = {.type = type, .first = terms};
    bool is_float = dnn_type_is_float(type);
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        bool is_better =
            is_float ? dnn_binary_apply(test, real_at(all, i), real_at(all, best)) != 0
                     : combine_integers(test, type, integer_at(all, i), integer_at(all, best)) != 0;
        best = is_better ? i : best;
    }
    return (int64_t)best;
}

void dnn_sum_running(dnn_running_sum form, dnn_type type, const void *terms, size_t count,
                     void *sums)
{
    bool is_float = dnn_type_is_float(type);
    double real = 0;
    uint64_t integer = 0;
    for (size_t step = 0; step < count; step++) {
        size_t i = form.is_reversed ? count - 1 - step : step;
        if (is_float) {
            double next = real + dnn_element_real(type, terms, i);
            dnn_element_set_real(type, sums, i, form.is_exclusive ? real : next);
            real = next;
        } else {
            uint64_t next = integer + (uint64_t)dnn_element_integer(type, terms, i);
            dnn_element_set_integer(type, sums, i, (int64_t)(form.is_exclusive ? integer : next));
            integer = next;
        }
    }
}
