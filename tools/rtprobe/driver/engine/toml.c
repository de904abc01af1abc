#include "driver/engine/toml.h"

#include <string.h>

#include "common/file.h"
#include "util/json.h"
#include "util/text.h"

/* A JSON string is also a valid TOML string. */
void toml_add(struct strings *lines, const char *key, const char *value)
{
    AUTO_JSON json_object *text = json_text(value);

    strings_addf(lines, "%s = %s", key, json_compact(text));
}

int toml_write(const char *path, const struct strings *lines, struct error *err)
{
    AUTO_FREE char *text = strings_join(lines, "\n");

    return file_write(path, text, err);
}

int toml_write_shim_config(const char *path, struct strings *lines, const char *table,
                           const struct strings *flags, struct error *err)
{
    AUTO_JSON json_object *values = json_object_new_object();

    /* TOML allows a key only once, and the last of a repeated flag wins. */
    for (size_t i = 0; i < flags->count; i++) {
        if (!text_starts_with(flags->items[i], "--"))
            return error_set(err, EINVAL, "a shim passes flags on only as --NAME or --NAME=VALUE");
        AUTO_FREE char *name = xstrdup(flags->items[i] + 2);
        char *value = name;

        strsep(&value, "=");
        json_set_text(values, name, value ? value : "true");
    }
    strings_addf(lines, "[%s]", table);
    json_object_object_foreach(values, name, value)
    {
        AUTO_JSON json_object *key = json_text(name);

        toml_add(lines, json_compact(key), json_object_get_string(value));
    }
    return toml_write(path, lines, err);
}
