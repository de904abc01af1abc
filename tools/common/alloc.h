/* Allocation, growing arrays and string lists. These abort when memory runs out. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}
#define AUTO_FREE __attribute__((cleanup(free_pointer)))

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *array, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL __attribute__((format(printf, 1, 2))) char *xasprintf(const char *format, ...);
NEVER_NULL __attribute__((format(printf, 1, 0))) char *xvasprintf(const char *format,
                                                                  va_list arguments);

/* Makes room for one more element. The array must be NULL or come from this function. */
NEVER_NULL void *array_grow(void *array, size_t count, size_t size);

/* Adds a zeroed element to `array` and yields its address. */
#define ARRAY_APPEND(array, count)                                                                 \
    ((array) = array_grow((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])

/*
 * A list of owned strings. A zeroed struct is an empty list. Otherwise `items` ends with NULL, as
 * argv does.
 */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, const char *text);
__attribute__((format(printf, 2, 3))) void strings_addf(struct strings *list, const char *format,
                                                        ...);
/* `texts` ends with NULL, or is NULL. */
void strings_add_all(struct strings *list, const char *const *texts);
_Bool strings_contain(const struct strings *list, const char *text);
NEVER_NULL char *strings_join(const struct strings *list, const char *separator);
void strings_sort(struct strings *list);
/* Compares runs of digits as numbers: "9" comes before "10". */
void strings_sort_naturally(struct strings *list);
void strings_clear(struct strings *list);
#define AUTO_STRINGS __attribute__((cleanup(strings_clear)))

static inline const char *const *strings_argv(const struct strings *list)
{
    return (const char *const *)list->items;
}
