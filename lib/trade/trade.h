/* What is behind dnn/trade.h. */
#ifndef DNN_TRADE_TRADE_H
#define DNN_TRADE_TRADE_H

#include "dnn/trade.h"
#include "graph/graph.h"

bool dnn_find_trade(const dnn_graph *graph, const dnn_plan_options *allowed, dnn_trade *trade,
                    dnn_error *error);

bool dnn_write_trade(const dnn_trade *trade, bool as_json, dnn_output *output, dnn_error *error);
bool dnn_draw_trade(const dnn_trade *trade, dnn_output *output, dnn_error *error);

#endif
