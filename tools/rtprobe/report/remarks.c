/* Writes the skips, errors and notes of a result, joining those that have the same text. */
#include <string.h>

#include "report/report.h"
#include "util/cause.h"
#include "util/text.h"

#define MAX_REMARKS 50
#define MAX_NAMES 6

/*
 * Adds `name` to the set `kind` in `remark`. The set is a JSON object, which keeps the names in
 * order of insertion.
 */
static void add_name(json_object *remark, const char *kind, const char *name)
{
    if (name && *name)
        json_set(json_ensure_object(remark, kind), name, NULL);
}

/* Leaves out METRIC.cpu and METRIC.memory if METRIC is already listed. */
static void add_metric(json_object *remark, const char *metric)
{
    if (metric && (text_ends_with(metric, ".cpu") || text_ends_with(metric, ".memory"))) {
        AUTO_FREE char *main = xstrndup(metric, (size_t)(strrchr(metric, '.') - metric));
        if (json_object_object_get_ex(json_ensure_object(remark, "metrics"), main, NULL))
            return;
    }
    add_name(remark, "metrics", metric);
}

/* "a, b and 3 more". The caller frees it. */
static char *list_names(json_object *remark, const char *kind, const char *separator)
{
    AUTO_STRINGS struct strings all = {0};

    json_member_foreach (json_get(remark, kind, json_type_object), name)
        strings_add(&all, name.key);
    /* Targets run in random order, so sort the names. Only metrics already have a fixed order. */
    if (strcmp(kind, "metrics") != 0)
        strings_sort_naturally(&all);

    size_t count = all.count;
    const struct strings names = {all.items, count < MAX_NAMES ? count : MAX_NAMES};
    AUTO_FREE char *joined = strings_join(&names, separator);
    return count > names.count ? xasprintf("%s and %zu more", joined, count - names.count)
                               : xstrdup(joined);
}

/* "TEXT (METRICS with PARAMS on HOSTS)". The caller frees it. */
static char *describe(json_object *remark)
{
    AUTO_FREE char *metrics = list_names(remark, "metrics", ", ");
    AUTO_FREE char *params = list_names(remark, "params", "; ");
    AUTO_FREE char *hosts = list_names(remark, "hosts", ", ");
    AUTO_FREE char *steps = list_names(remark, "steps", ", ");
    const char *text = json_get_text(remark, "text");
    AUTO_STRINGS struct strings parts = {0};

    /* One cause that made several steps fail is given once, with the steps after it. */
    if (*steps && json_object_object_length(json_get(remark, "steps", json_type_object)) > 1) {
        text = cause_in_message(text);
        strings_addf(&parts, "in %s", steps);
    }
    if (*metrics)
        strings_add(&parts, metrics);
    if (*params)
        strings_addf(&parts, "with %s", params);
    if (*hosts)
        strings_addf(&parts, "on %s", hosts);

    AUTO_FREE char *where = strings_join(&parts, " ");
    return *where ? xasprintf("%s (%s)", text, where) : xstrdup(text);
}

/* Targets that have the same remark share one line. */
static void list_lines(json_object *remarks, struct strings *lines)
{
    AUTO_JSON json_object *by_text = json_object_new_object();

    json_member_foreach (remarks, entry) {
        AUTO_FREE char *text = describe(entry.val);
        add_name(json_ensure_object(by_text, text), "targets", json_get_text(entry.val, "target"));
    }
    json_member_foreach (by_text, entry) {
        AUTO_FREE char *targets = list_names(entry.val, "targets", ", ");
        const char *text = entry.key;

        if (!*targets || (text_starts_with(text, targets) && strchr(": ", text[strlen(targets)])))
            strings_add(lines, text);
        else
            strings_addf(lines, "%s: %s", targets, text);
    }
}

/*
 * Groups the entries by target, and by text or its cause. Each group lists the metrics, params and
 * hosts that it applies to. The caller frees the object.
 */
static json_object *gather(json_object *entries, const char *text_key, bool by_cause,
                           bool with_hosts)
{
    json_object *remarks = json_object_new_object();

    json_array_foreach (entries, entry) {
        const char *text = json_get_text(entry, text_key) ?: "no reason given";
        const char *target = json_get_text(entry, "target");
        AUTO_FREE char *params = params_text(json_get(entry, "params", json_type_object));
        const char *cause = by_cause ? cause_in_message(text) : text;
        AUTO_FREE char *same = by_cause ? cause_key(cause) : xstrdup(text);
        AUTO_FREE char *step = xstrndup(text, cause > text ? (size_t)(cause - text) - 2 : 0);
        AUTO_FREE char *key = xasprintf("%s\n%s", target ? target : "", same);
        json_object *remark = json_ensure_object(remarks, key);

        if (!json_get_text(remark, "text"))
            json_set_text(remark, "text", text);
        add_name(remark, "steps", step);
        json_set_text(remark, "target", target && *target ? target : NULL);
        add_metric(remark, json_get_text(entry, "metric"));
        add_name(remark, "params", params);
        add_name(remark, "hosts", with_hosts ? json_get_text(entry, "host") : NULL);
    }
    return remarks;
}

static void write_kind(const struct result *result, const char *kind, const char *text_key,
                       const char *title, struct document *document)
{
    bool with_hosts = result_host_count(result) > 1;
    AUTO_JSON json_object *remarks =
        gather(result_list(result, kind), text_key, strcmp(kind, "errors") == 0, with_hosts);
    AUTO_STRINGS struct strings all = {0};
    AUTO_STRINGS struct strings lines = {0};

    list_lines(remarks, &all);
    if (all.count == 0)
        return;
    for (size_t i = 0; i < all.count && i < MAX_REMARKS; i++)
        strings_add(&lines, all.items[i]);
    if (all.count > MAX_REMARKS)
        strings_addf(&lines, "%zu more are under \"%s\" in the JSON", all.count - MAX_REMARKS,
                     kind);
    if (document->format == &document_terminal) {
        document_paragraph(document, "%s:", title);
        document->started = false;
    } else {
        document_heading(document, 2, "%s", title);
    }
    document_list(document, &lines);
}

void remarks_write(const struct result *result, struct document *document)
{
    write_kind(result, "skipped", "reason", "Skipped", document);
    write_kind(result, "errors", "message", "Errors", document);
    write_kind(result, "notes", "message", "Notes", document);
}
