#include "common/counter.h"

#include <ctype.h>
#include <string.h>

#include "common/alloc.h"
#include "common/file.h"

#define FILE_LIMIT (1 << 20)

bool counter_parse(const char *text, const char *label, uint64_t *sum)
{
    bool found = false;

    *sum = 0;
    for (const char *at = text; (at = strstr(at, label)) && *at; at++) {
        const char *number = at + strlen(label);

        number += strspn(number, " \t");
        if ((at == text || isspace((unsigned char)at[-1])) && isdigit((unsigned char)*number)) {
            *sum += strtoull(number, NULL, 10);
            found = true;
        }
        if (!*label)
            break;
    }
    return found;
}

uint64_t counter_read(const char *path, const char *label)
{
    AUTO_FREE char *text = NULL;
    struct error ignored;
    uint64_t sum;

    if (file_read(path, FILE_LIMIT, &text, NULL, &ignored) < 0)
        return COUNTER_UNKNOWN;
    /* io.stat is empty until the first I/O request, so an empty file counts as 0. */
    return counter_parse(text, label, &sum) || !*text ? sum : COUNTER_UNKNOWN;
}

uint64_t counter_of_process(int pid, const char *file, const char *label)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, file);

    return counter_read(path, label);
}
