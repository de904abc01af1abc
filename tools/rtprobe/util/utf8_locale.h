/* Switches to a UTF-8 locale, since libsmartcols hangs on bytes that the locale cannot decode. */
#pragma once

#include <locale.h>

/* Affects only this thread. Pass the result to utf8_locale_leave(). */
static inline locale_t utf8_locale_enter(void)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

    return utf8 ? uselocale(utf8) : NULL;
}

static inline void utf8_locale_leave(locale_t before)
{
    if (before)
        freelocale(uselocale(before));
}
