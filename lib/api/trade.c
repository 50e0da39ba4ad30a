#include "trade/trade.h"
#include "api/model.h"
#include "base/c_locale.h"

bool dnn_model_trade(const dnn_model *model, const dnn_plan_options *options, dnn_trade *trade,
                     dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_plan_options allowed = options ? *options : (dnn_plan_options){0};
    return dnn_model_locate(model, dnn_find_trade(&model->graph, &allowed, trade, error), error);
}

bool dnn_trade_report(const dnn_trade *trade, bool as_json, dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_write_trade(trade, as_json, output, error);
}

bool dnn_trade_plot(const dnn_trade *trade, dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_draw_trade(trade, output, error);
}
