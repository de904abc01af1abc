#include "util/text.h"

#include <ctype.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t decode_character(const unsigned char *text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = text[0] < 0x80   ? 1
                    : text[0] < 0xc0 ? 0
                    : text[0] < 0xe0 ? 2
                    : text[0] < 0xf0 ? 3
                                     : 4;

    if (length == 0 || text[0] > 0xf4)
        return 0;
    uint32_t code = length == 1 ? text[0] : text[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    *character = code;
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0
                                                                                        : length;
}

/* The C0 and C1 control codes, and the Unicode characters that reorder text or break a line. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *text, bool controls)
{
    char *escaped = xcalloc(strlen(text) + 1, 4);
    char *out = escaped;

    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        uint32_t code = 0;

        if (*at >= ' ' && *at <= '~') { /* nearly all are */
            *out++ = (char)*at++;
            continue;
        }
        size_t length = decode_character(at, &code);
        if (length == 0 || (controls && is_control(code))) {
            out += snprintf(out, 5, "\\x%02x", *at++);
        } else {
            out = mempcpy(out, at, length);
            at += length;
        }
    }
    return escaped;
}

char *text_valid_utf8(const char *text)
{
    return escape(text, false);
}

char *text_printable(const char *text)
{
    return escape(text, true);
}

int text_decode(const char *bytes, size_t length, char **text, size_t *text_length,
                struct error *err)
{
    bool wide = length >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    size_t mark = length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
    size_t left = length - mark, room = wide ? 2 * length : length;
    char *in = (char *)bytes + mark;
    char *decoded = xcalloc(room + 1, 1), *out = decoded;

    iconv_t converter = iconv_open("UTF-8", wide ? "UTF-16" : "UTF-8");
    if ((intptr_t)converter == -1) {
        free(decoded);
        return error_errno(err, "cannot decode UTF-16");
    }
    size_t converted = iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    if (converted == (size_t)-1) {
        free(decoded);
        return error_set(err, EILSEQ, "byte %zu is not UTF-8 text", length - left + 1);
    }
    *text = decoded;
    *text_length = (size_t)(out - decoded);
    return 0;
}

int text_split_words(const char *text, struct strings *words, struct error *err)
{
    AUTO_FREE char *word = xcalloc(strlen(text) + 1, 1);

    for (const char *at = text; *(at += strspn(at, " \t\r\n"));) {
        size_t length = 0;
        char quote = '\0';

        for (; *at && (quote || !strchr(" \t\r\n", *at)); at++) {
            if (*at == quote)
                quote = '\0';
            else if (!quote && (*at == '\'' || *at == '"'))
                quote = *at;
            else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1]))))
                word[length++] = *++at;
            else
                word[length++] = *at;
        }
        if (quote)
            return error_set(err, EINVAL, "the quote %c is not closed", quote);
        word[length] = '\0';
        strings_add(words, word);
    }
    return 0;
}

char *text_shell_quote(const char *word)
{
    bool plain = *word != '\0';

    for (const char *at = word; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || strchr("_@%+=:,./-", *at));
    if (plain)
        return xstrdup(word);

    char *quoted = xcalloc(strlen(word) + 1, 4);
    char *out = stpcpy(quoted, "'");
    for (const char *at = word; *at; at++)
        out = *at == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, at, 1);
    *out = '\'';
    return quoted;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    AUTO_FREE size_t *row = xcalloc(length + 1, sizeof(size_t));

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool differ = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            size_t best = smaller(diagonal + differ, smaller(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

const char *text_nearest(const char *word, const struct strings *candidates)
{
    size_t nearest_distance = strlen(word) / 4 + 3;
    size_t letters = strlen(word + strspn(word, "-"));
    const char *nearest = NULL;

    for (size_t i = 0; i < candidates->count; i++) {
        size_t distance = edit_distance(word, candidates->items[i]);

        /* If over half of the letters differ, it is not a typo: "nope" does not mean "ns". */
        if (distance < nearest_distance && distance < strlen(word) &&
            distance <= (letters + 1) / 2) {
            nearest_distance = distance;
            nearest = candidates->items[i];
        }
    }
    return nearest;
}

void text_describe_unknown(const char *what, const char *word, const struct strings *candidates,
                           struct error *err)
{
    const char *nearest = text_nearest(word, candidates);
    AUTO_FREE char *all = strings_join(candidates, ", ");

    if (nearest)
        error_format(err, EINVAL, "unknown %s \"%.100s\"; did you mean \"%s\"?", what, word,
                     nearest);
    else
        error_format(err, EINVAL, "unknown %s \"%.100s\"; choose from: %s", what, word, all);
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);

    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool text_is_among(const char *text, const char *const *texts)
{
    while (*texts && strcmp(*texts, text) != 0)
        texts++;
    return *texts;
}

void text_split_list(const char *text, struct strings *items)
{
    static const char separators[] = ", \t\r\n";

    while (*(text += strspn(text, separators))) {
        size_t length = 0;

        for (bool quoted = false; text[length] && (quoted || !strchr(separators, text[length]));
             length++) {
            if (quoted && text[length] == '\\' && text[length + 1])
                length++;
            else if (text[length] == '"')
                quoted = !quoted;
        }
        AUTO_FREE char *item = xstrndup(text, length);
        strings_add(items, item);
        text += length;
    }
}
