/* Where a poor result comes from, and which options do better. Advice rests on trials. */
#ifndef DNN_QUANT_REMEDY_H
#define DNN_QUANT_REMEDY_H

#include "quant/search.h"

/* Gives a summary that has its figures a warning and advice, if any is due. They are allocated in
 * the heap of the search's graph. */
bool dnn_find_remedies(const dnn_search *search, dnn_quantize_summary *summary, dnn_error *error);

#endif
