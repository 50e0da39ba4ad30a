/* Files and reports have a decimal point, whatever locale the calling program has chosen. */
#ifndef DNN_BASE_C_LOCALE_H
#define DNN_BASE_C_LOCALE_H

#include <locale.h>

/* Puts this thread in the C locale until the end of the block. Every public function that reads
 * or writes text starts with it. */
#define DNN_USE_C_LOCALE                                                           \
    __attribute__((cleanup(dnn_leave_c_locale), unused)) locale_t callers_locale = \
        uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0))

static inline void dnn_leave_c_locale(const locale_t *callers)
{
    locale_t ours = uselocale(*callers);
    if (ours != *callers)
        freelocale(ours);
}

#endif
