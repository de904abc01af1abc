/* Text that came from outside. Each `char *` returned is new. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/alloc.h"
#include "common/error.h"
#include "common/path.h"

/* Bytes that are no UTF-8 become \xNN. */
char *text_valid_utf8(const char *text);

/* As above, and so do control characters, so that the text cannot drive a terminal. */
char *text_printable(const char *text);

/* A saved file as UTF-8: a byte order mark is obeyed and dropped. */
int text_decode(const char *bytes, size_t length, char **text, size_t *text_length,
                struct error *err);

/* Splits at blanks; quotes and backslashes group as in a shell, and nothing is expanded. */
int text_split_words(const char *text, struct strings *words, struct error *err);

/* The word as a shell reads it back. */
char *text_shell_quote(const char *word);

/* The candidate that `word` is most likely a slip for, or NULL if none is near. Borrowed. */
const char *text_nearest(const char *word, const struct strings *candidates);

/* Fails with `unknown WHAT "word"`, and the nearest candidate or else all of them. */
void text_describe_unknown(const char *what, const char *word, const struct strings *candidates,
                           struct error *err);

static inline int text_unknown(const char *what, const char *word, const struct strings *candidates,
                               struct error *err)
{
    text_describe_unknown(what, word, candidates, err);
    return -EINVAL;
}

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* `texts` ends with NULL. */
bool text_is_among(const char *text, const char *const *texts);
