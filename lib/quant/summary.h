/* The closing report on a quantization plan. */
#ifndef DNN_QUANT_SUMMARY_H
#define DNN_QUANT_SUMMARY_H

#include "quant/search.h"

/* Of the best plan, which must be for the search's graph. What the summary points to is in that
 * graph's heap. */
bool dnn_summarise(dnn_search *search, dnn_quantize_summary *summary, dnn_error *error);

#endif
