/* Guesses at mistyped names, for the library's messages. */
#ifndef DNN_BASE_GUESS_H
#define DNN_BASE_GUESS_H

#include "base/map.h"
#include "dnn/spelling.h"

void dnn_guess_offer_keys(dnn_guess *guess, const dnn_map *map);

/* Ends the error's message with the best name, if there is one. Returns false. */
bool dnn_fail_with_guess(dnn_error *error, const dnn_guess *guess);

#endif
