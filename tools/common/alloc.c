#include "common/alloc.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *array, size_t count, size_t size)
{
    return checked(reallocarray(array, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;

    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the count rounded up to a power of two, so it needs no field of its own. */
    if ((count & (count - 1)) == 0)
        array = xreallocarray(array, count * 2, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

static void strings_take(struct strings *list, char *text)
{
    list->items = array_grow(list->items, list->count + 1, sizeof(char *));
    list->items[list->count++] = text;
}

void strings_add(struct strings *list, const char *text)
{
    strings_take(list, xstrdup(text));
}

void strings_addf(struct strings *list, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    strings_take(list, xvasprintf(format, arguments));
    va_end(arguments);
}

void strings_add_all(struct strings *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        strings_add(list, *texts);
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

char *strings_join(const struct strings *list, const char *separator)
{
    size_t length = 0;

    for (size_t i = 0; i < list->count; i++)
        length += strlen(separator) + strlen(list->items[i]);
    char *text = xcalloc(length + 1, 1), *end = text;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list->items[i]);
    return text;
}

static int compare_bytes(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void strings_sort(struct strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_bytes);
}

static int compare_naturally(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

void strings_sort_naturally(struct strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_naturally);
}

void strings_clear(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}
