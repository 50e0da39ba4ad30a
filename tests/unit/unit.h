/* cmocka, after the headers that it needs. */
#ifndef DNN_TESTS_UNIT_H
#define DNN_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/error.h"

/* Fails the test with the library's message unless `ok`. */
static inline void require(bool ok, const dnn_error *error)
{
    if (ok)
        return;
    fail_msg("%s", error->message);
    abort(); /* never reached; cmocka does not declare that */
}

#endif
