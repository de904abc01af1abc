#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a temporary buffer, since the arguments may point into the old message. */
__attribute__((format(printf, 3, 0))) static void compose(struct error *err, const char *cause,
                                                          const char *format, va_list arguments)
{
    char text[sizeof(err->message)];

    vsnprintf(text, sizeof(text), format, arguments);
    size_t length = strlen(text);
    if (*cause)
        snprintf(text + length, sizeof(text) - length, ": %s", cause);
    memcpy(err->message, text, sizeof(text));
}

void error_format(struct error *err, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(err, "", format, arguments);
    va_end(arguments);
    err->code = code;
}

void error_format_errno(struct error *err, const char *format, ...)
{
    va_list arguments;

    err->code = errno;
    va_start(arguments, format);
    compose(err, strerror(err->code), format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(err, err->message, format, arguments);
    va_end(arguments);
}
