#include <string.h>

#include "check/granted/compare.h"
#include "plan/config_edit.h"

const char *grant_verdict_name(enum grant_verdict verdict)
{
    static const char *const names[] = {"not asked", "honoured", "unknown",
                                        "different", "weaker",   "refused"};

    return names[verdict];
}

void grant_clear(struct grant *grant)
{
    json_object_put(grant->asked);
    json_object_put(grant->got);
    *grant = (struct grant){0};
}

struct grant setting_compare(const struct oci_setting *setting, const struct asked *asked,
                             const struct observed *seen)
{
    json_object *value = config_at(asked->config, setting_path(setting));
    struct grant grant = {0};

    if (value)
        setting->compare(&(struct comparing){setting, asked, value, seen, &grant});
    /* This keeps clear of a seccomp profile that threads share: see check/state_json.h. */
    if (!grant.asked && (grant.verdict == GRANT_WEAKER || !seen->runs_own_program))
        grant.asked = json_object_get(value);
    return grant;
}

bool grant_decide(const struct comparing *with, enum grant_verdict verdict)
{
    if (verdict > with->grant->verdict)
        with->grant->verdict = verdict;
    return verdict == GRANT_WEAKER || !with->seen->runs_own_program;
}

void grant_conclude(const struct comparing *with, enum grant_verdict verdict, json_object *got)
{
    grant_decide(with, verdict);
    json_object_put(with->grant->got);
    with->grant->got = got;
}

void grant_add_item(const struct comparing *with, enum grant_verdict verdict, const char *key,
                    json_object *asked, json_object *got)
{
    struct grant *grant = with->grant;

    if (!grant_decide(with, verdict)) {
        json_object_put(asked);
        json_object_put(got);
        return;
    }
    if (!grant->asked) {
        grant->asked = json_object_new_object();
        grant->got = json_object_new_object();
    }
    json_set(grant->asked, key, asked);
    json_set(grant->got, key, got);
}

bool grant_failed(const struct comparing *with, int code)
{
    if (code >= 0)
        return false;
    grant_decide(with, GRANT_UNKNOWN);
    with->grant->error = code;
    return true;
}

bool texts_contain(json_object *texts, const char *text)
{
    json_array_foreach (texts, item)
        if (item && strcmp(json_object_get_string(item), text) == 0)
            return true;
    return false;
}
