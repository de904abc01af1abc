#include "plan/target_spec.h"

#include <string.h>

#include "util/text.h"

#define MAX_LABEL_BYTES 100

/* Finds the "=" that ends the label, or returns NULL. An "=" in a flag does not count. */
static const char *label_end(const char *text)
{
    const char *equals = strchr(text + (text[0] == '='), '=');
    const char *flag = strstr(text, " -");

    return equals && (!flag || equals < flag) ? equals : NULL;
}

static char *trimmed(const char *text, size_t length)
{
    while (length && strchr(" \t", text[length - 1]))
        length--;
    return xstrndup(text, length);
}

static int split_engine(const char *word, struct target_spec *spec, struct error *err)
{
    size_t prefix = strcspn(word, ":/");

    if (word[prefix] == ':')
        spec->engine = xstrndup(word, prefix);
    spec->runtime = xstrdup(spec->engine ? word + prefix + 1 : word);
    if (spec->runtime[0] == '\0' || spec->runtime[0] == '-')
        return error_set(err, EINVAL,
                         "no runtime is named; write [LABEL=][ENGINE:]RUNTIME [FLAGS]");
    return 0;
}

static char *default_label(const struct target_spec *spec)
{
    const char *slash = strrchr(spec->runtime, '/');
    const char *name = slash && slash[1] ? slash + 1 : spec->runtime;

    return spec->engine ? xasprintf("%s:%s", spec->engine, name) : xstrdup(name);
}

static int fill(const char *text, struct target_spec *spec, struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    const char *equals = label_end(text);

    if (text_split_words(equals ? equals + 1 : text, &words, err) < 0 ||
        split_engine(words.count ? words.items[0] : "", spec, err) < 0)
        return error_code(err);
    if (!equals && spec->runtime[0] == '=')
        return error_set(err, EINVAL, "the label before \"=\" is empty");
    if (words.count > 1)
        strings_add_all(&spec->flags, strings_argv(&words) + 1);

    /* JSON needs valid UTF-8. Convert now, so that the label equals the one that is saved. */
    AUTO_FREE char *label = equals ? trimmed(text, (size_t)(equals - text)) : default_label(spec);
    spec->label = text_valid_utf8(label);
    if (strlen(spec->label) > MAX_LABEL_BYTES)
        return error_set(err, EINVAL, "the label is longer than %d bytes", MAX_LABEL_BYTES);
    return 0;
}

int target_spec_parse(const char *text, struct target_spec *spec, struct error *err)
{
    struct target_spec parsed = {.text = xstrdup(text)};

    if (fill(text + strspn(text, " \t"), &parsed, err) < 0) {
        target_spec_clear(&parsed);
        return error_code(err);
    }
    *spec = parsed;
    return 0;
}

void target_spec_clear(struct target_spec *spec)
{
    free(spec->text);
    free(spec->label);
    free(spec->engine);
    free(spec->runtime);
    strings_clear(&spec->flags);
    *spec = (struct target_spec){0};
}
