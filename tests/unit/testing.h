/* cmocka, and seeded input for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "common/alloc.h"
#include "util/random.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part));                                       \
    } while (0)

/* Up to `max_length` bytes from `alphabet`, or any but NUL if it is NULL. The caller frees it. */
static inline char *random_text(struct random *random, const char *alphabet, size_t max_length)
{
    size_t length = random_below(random, max_length + 1);
    char *text = xcalloc(length + 1, 1);

    for (size_t i = 0; i < length; i++)
        text[i] = alphabet ? alphabet[random_below(random, strlen(alphabet))]
                           : (char)(1 + random_below(random, 255));
    return text;
}

/* `text` with a few bytes changed, dropped or cut off. The caller frees it. */
static inline char *random_mutation(struct random *random, const char *text)
{
    char *mutated = xstrdup(text);

    for (uint64_t edits = 1 + random_below(random, 4); edits && *mutated; edits--) {
        char *at = mutated + random_below(random, strlen(mutated));
        uint64_t choice = random_below(random, 8);

        if (choice == 0)
            *at = '\0';
        else if (choice < 3)
            memmove(at, at + 1, strlen(at));
        else if (choice < 6)
            *at = text[random_below(random, strlen(text))];
        else
            *at = (char)(1 + random_below(random, 255));
    }
    return mutated;
}
