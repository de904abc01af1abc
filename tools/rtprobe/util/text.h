/* Escapes, decodes, splits and compares untrusted text. The caller frees each `char *`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/error.h"
#include "common/path.h"

/* Bytes that are not valid UTF-8 become \xNN. */
char *text_valid_utf8(const char *text);

/*
 * Like text_valid_utf8(), but also escapes control characters, so that the text cannot control a
 * terminal.
 */
char *text_printable(const char *text);

/* Converts a file's contents to UTF-8. A byte order mark selects the encoding, and is dropped. */
int text_decode(const char *bytes, size_t length, char **text, size_t *text_length,
                struct error *err);

/* Splits at blanks; quotes and backslashes group as in a shell, and nothing is expanded. */
int text_split_words(const char *text, struct strings *words, struct error *err);

/* Splits at commas and blanks that are not within double quotes. The quotes stay in the item. */
void text_split_list(const char *text, struct strings *items);

/* Quotes the word for a shell, if it needs quotes. */
char *text_shell_quote(const char *word);

/* The candidate that `word` is most likely a typo of, or NULL if none is close. Borrowed. */
const char *text_nearest(const char *word, const struct strings *candidates);

/*
 * Sets the error `unknown WHAT "word"`. It suggests the nearest candidate, or lists all the
 * candidates if none is close.
 */
void text_describe_unknown(const char *what, const char *word, const struct strings *candidates,
                           struct error *err);

static inline int text_unknown(const char *what, const char *word, const struct strings *candidates,
                               struct error *err)
{
    text_describe_unknown(what, word, candidates, err);
    return -EINVAL;
}

/* FNV-1a. Hashes are stored in files, so the function must not change. */
uint64_t text_hash(const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* `texts` ends with NULL. */
bool text_is_among(const char *text, const char *const *texts);
