/* The tables of rules, one for each file here. */
#include "lower/rules/rules.h"

#include "base/text.h"

extern const dnn_rule dnn_view_rules[], dnn_cast_rules[], dnn_elementwise_rules[], dnn_conv_rules[],
    dnn_matmul_rules[], dnn_pool_rules[], dnn_norm_rules[], dnn_concat_rules[], dnn_gather_rules[],
    dnn_resize_rules[], dnn_reduce_rules[], dnn_select_rules[], dnn_recurrent_rules[];
extern const dnn_rule dnn_typed_rules[], dnn_indexed_rules[], dnn_varying_rules[],
    dnn_grid_sample_rules[];
extern const dnn_rule dnn_curve_rules[], dnn_level_norm_rules[], dnn_gain_rules[];

/* Views and casts come first, as they alone take a value that is held in another type. */
static const dnn_rule *const TABLES[] = {
    dnn_view_rules,   dnn_cast_rules,        dnn_gain_rules,      dnn_curve_rules,
    dnn_typed_rules,  dnn_elementwise_rules, dnn_conv_rules,      dnn_matmul_rules,
    dnn_pool_rules,   dnn_level_norm_rules,  dnn_norm_rules,      dnn_concat_rules,
    dnn_gather_rules, dnn_indexed_rules,     dnn_resize_rules,    dnn_grid_sample_rules,
    dnn_reduce_rules, dnn_select_rules,      dnn_recurrent_rules, dnn_varying_rules,
};

static dnn_match try_table(dnn_lowering *self, const dnn_rule *rule, const dnn_node *node)
{
    dnn_match match = DNN_DECLINED;
    for (; rule->lower && match == DNN_DECLINED; rule++) {
        if (!rule->kinds || dnn_text_lists(rule->kinds, node->kind))
            match = rule->lower(self, node);
    }
    return match;
}

dnn_match dnn_apply_rules(dnn_lowering *self, const dnn_node *node)
{
    dnn_match match = DNN_DECLINED;
    for (int i = 0; self->dialects[i] && match == DNN_DECLINED; i++)
        match = try_table(self, self->dialects[i]->rules, node);
    for (int i = 0; i < DNN_COUNT(TABLES) && match == DNN_DECLINED; i++)
        match = try_table(self, TABLES[i], node);
    return match;
}
