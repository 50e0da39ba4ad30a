/* Finding the name that a mistyped one was meant to be. */
#ifndef DNN_SPELLING_H
#define DNN_SPELLING_H

/* Set `typed`, zero the rest, and offer it each name that exists. */
typedef struct dnn_guess {
    const char *typed;
    const char *best; /* NULL while no name is close enough */
    int distance;
} dnn_guess;

/* A name is close if a few edits turn `typed` into it, or else if it contains `typed`. Letter case
 * does not count, and neither does the order of the offers. The name is not copied. */
void dnn_guess_offer(dnn_guess *guess, const char *name);

#endif
