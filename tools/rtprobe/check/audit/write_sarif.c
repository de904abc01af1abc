/* Writes an inspection as SARIF. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "check/audit/write.h"
#include "util/text.h"

static const char *const levels[] = {"note", "warning", "error"};

static void set_message(json_object *object, const char *key, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    json_set_text(json_ensure_object(object, key), "text", printable);
}

/* Escapes brackets, which make a link in a SARIF message, and backslashes. The caller frees it. */
static char *escape_brackets(const char *text)
{
    char *escaped = xcalloc(strlen(text) + 1, 2), *end = escaped;

    for (; *text; *end++ = *text++)
        if (strchr("[]\\", *text))
            *end++ = '\\';
    return escaped;
}

static char *to_uri(const char *path)
{
    char *uri = xcalloc(strlen(path) + 1, 3), *end = uri;

    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        end += sprintf(end, (*at < 128 && isalnum(*at)) || strchr("/-._~", *at) ? "%c" : "%%%02X",
                       *at);
    return uri;
}

static json_object *describe_rule(const struct rule *rule)
{
    static const char *const scores[] = {"1.0", "5.0", "9.0"}; /* GitHub: low, medium, critical */
    json_object *object = json_object_new_object();
    AUTO_FREE char *cis = rule->cis ? xasprintf("CIS-Docker-%s", rule->cis) : NULL;

    json_set_text(object, "id", rule->id);
    set_message(object, "shortDescription", rule->id);
    set_message(object, "fullDescription", rule->why);
    set_message(object, "help", rule->fix);
    json_set_text(json_ensure_object(object, "defaultConfiguration"), "level",
                  levels[rule->severity]);
    json_object *properties = json_ensure_object(object, "properties");
    json_set(properties, "tags", json_texts((const char *const[]){"security", cis, NULL}));
    json_set_text(properties, "security-severity", scores[rule->severity]);
    return object;
}

static json_object *locate(const char *uri, const char *label)
{
    json_object *location = json_object_new_object();
    json_object *physical = json_ensure_object(location, "physicalLocation");

    json_set_text(json_ensure_object(physical, "artifactLocation"), "uri", uri);
    json_set_int(json_ensure_object(physical, "region"), "startLine", 1);
    json_set_text(
        json_push(json_ensure_array(location, "logicalLocations"), json_object_new_object()),
        "name", label);
    return location;
}

/*
 * What the container is called from one run of a pipeline to the next: its image without tag or
 * digest, since those and its own name usually change. The caller frees it.
 */
static char *lasting_name(const struct found_container *container)
{
    if (!container->image)
        return found_label(container);
    const char *last = basename(container->image);
    return xstrndup(container->image, (size_t)(last - container->image) + strcspn(last, ":@"));
}

/*
 * GitHub tells the alerts of a rule apart by this fingerprint alone. By default it hashes the line
 * of the source, which is the same for all our results. A count separates equal hashes.
 */
static void set_line_hash(json_object *fingerprints, const struct inspected *inspected,
                          const struct finding *finding, json_object *counts)
{
    static const char *const keys[] = {"subject", "destination", "package", "namespace"};
    AUTO_FREE char *name = lasting_name(inspected->container);
    AUTO_STRINGS struct strings parts = {0};

    strings_addf(&parts, "%s %s", name, finding->rule->id);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (json_get_text(finding->details, keys[i]))
            strings_add(&parts, json_get_text(finding->details, keys[i]));
    AUTO_FREE char *text = strings_join(&parts, " ");
    AUTO_FREE char *hash = xasprintf("%016" PRIx64, text_hash(text));
    int64_t count = json_get_int(counts, hash) + 1;
    AUTO_FREE char *numbered = xasprintf("%s:%" PRId64, hash, count);

    json_set_int(counts, hash, count);
    json_set_text(fingerprints, "primaryLocationLineHash", numbered);
}

static json_object *to_result(const struct inspected *inspected, const struct finding *finding,
                              const char *uri, json_object *hash_counts)
{
    json_object *result = json_object_new_object();
    const char *subject = json_get_text(finding->details, "subject");
    AUTO_FREE char *label = found_label(inspected->container);
    AUTO_FREE char *text =
        xasprintf("%s: %s%s%s", label, finding->message, finding->allowed ? "; allowed: " : "",
                  finding->allowed ? finding->allowed : "");
    AUTO_FREE char *escaped = escape_brackets(text);
    AUTO_FREE char *identity =
        xasprintf("%s %s %s", label, finding->rule->id, subject ? subject : "");

    json_set_text(result, "ruleId", finding->rule->id);
    json_set_text(result, "level",
                  finding->allowed         ? "note"
                  : finding->rule->unknown ? "warning"
                                           : levels[finding->severity]);
    set_message(result, "message", escaped);
    json_push(json_ensure_array(result, "locations"), locate(uri, label));
    json_object *fingerprints = json_ensure_object(result, "partialFingerprints");
    json_set_text(fingerprints, "rtprobe/v1", identity);
    set_line_hash(fingerprints, inspected, finding, hash_counts);
    if (finding->allowed) {
        json_object *suppression =
            json_push(json_ensure_array(result, "suppressions"), json_object_new_object());
        json_set_text(suppression, "kind", "external");
        json_set_text(suppression, "justification", finding->allowed);
    }
    return result;
}

void inspection_write_sarif(const struct inspection *inspection,
                            const struct sarif_settings *settings, FILE *out)
{
    AUTO_JSON json_object *top = json_object_new_object();
    AUTO_JSON json_object *hash_counts = json_object_new_object();
    AUTO_FREE char *uri = to_uri(settings->source);
    bool complete = !inspection->incomplete;

    json_set_text(top, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    json_set_text(top, "version", "2.1.0");
    json_object *run = json_push(json_ensure_array(top, "runs"), json_object_new_object());
    json_object *driver = json_ensure_object(json_ensure_object(run, "tool"), "driver");
    json_set_text(driver, "name", "rtprobe");
    json_set_text(driver, "version", RTPROBE_VERSION);
    for (const struct rule *rule = rules; rule < rules + RULE_COUNT; rule++)
        json_push(json_ensure_array(driver, "rules"), describe_rule(rule));

    json_object *results = json_ensure_array(run, "results");
    for (size_t i = 0; i < inspection->count; i++) {
        const struct inspected *inspected = &inspection->items[i];

        for (size_t j = 0; j < inspected->finding_count; j++) {
            if (inspected->findings[j].allowed && settings->omit_allowed)
                continue;
            json_push(results, to_result(inspected, &inspected->findings[j], uri, hash_counts));
            complete &= !inspected->findings[j].rule->unknown || inspected->findings[j].allowed;
        }
    }
    json_object *call = json_push(json_ensure_array(run, "invocations"), json_object_new_object());
    json_set_bool(call, "executionSuccessful", complete);
    for (size_t i = 0; inspection->incomplete && i < inspection->discovery.unreadable.count; i++)
        set_message(json_push(json_ensure_array(call, "toolExecutionNotifications"),
                              json_object_new_object()),
                    "message", inspection->discovery.unreadable.items[i]);
    fprintf(out, "%s\n", json_compact(top));
}
