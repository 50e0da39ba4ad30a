#include "base/guess.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/numbers.h"

enum { LONGEST_NAME = 255, MOST_EDITS = 3, SHORTEST_PART = 3 };

static bool is_same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Damerau and Levenshtein's distance: insertions, deletions, changes and swaps of neighbours. */
static int count_edits(const char *a, int a_length, const char *b, int b_length)
{
    int rows[3][LONGEST_NAME + 1] = {0};
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3];
        const int *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int change = above[j - 1] + !is_same_letter(a[i - 1], b[j - 1]);
            row[j] = dnn_min(change, dnn_min(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && is_same_letter(a[i - 1], b[j - 2]) &&
                is_same_letter(a[i - 2], b[j - 1]))
                row[j] = dnn_min(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* -1 if they are not close. */
static int distance_between(const char *typed, const char *name)
{
    int typed_length = (int)strnlen(typed, LONGEST_NAME + 1);
    int length = (int)strnlen(name, LONGEST_NAME + 1);
    if (typed_length > LONGEST_NAME || length > LONGEST_NAME)
        return -1;
    int allowed = dnn_min((typed_length + 1) / 4, MOST_EDITS);
    int edits = count_edits(typed, typed_length, name, length);
    if (edits <= allowed)
        return edits;
    bool is_part = typed_length >= SHORTEST_PART && strcasestr(name, typed);
    return is_part ? MOST_EDITS + length - typed_length : -1;
}

void dnn_guess_offer(dnn_guess *guess, const char *name)
{
    int distance = distance_between(guess->typed, name);
    if (distance < 0)
        return;
    if (!guess->best || distance < guess->distance ||
        (distance == guess->distance && strcmp(name, guess->best) < 0)) {
        guess->best = name;
        guess->distance = distance;
    }
}

bool dnn_fail_with_guess(dnn_error *error, const dnn_guess *guess)
{
    dnn_error cause = *error;
    if (guess->best)
        dnn_error_set_as(error, cause.code, "%s; did you mean '%s'?", cause.message, guess->best);
    return false;
}
