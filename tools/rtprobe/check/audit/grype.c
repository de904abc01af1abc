/*
 * Turns Grype's JSON report into findings. The severity threshold is applied here and not by Grype,
 * because Grype's exit codes differ between versions.
 */
#include <strings.h>

#include "check/audit/scan.h"

const char *const grype_severities[] = {"negligible", "low", "medium", "high", "critical", NULL};

static int rank_of(const char *severity)
{
    for (int i = 0; severity && grype_severities[i]; i++)
        if (strcasecmp(severity, grype_severities[i]) == 0)
            return i;
    return -1;
}

static json_object *get_object(json_object *object, const char *key)
{
    return json_get(object, key, json_type_object);
}

static const char *get_or_mark(json_object *object, const char *key)
{
    const char *text = json_get_text(object, key);

    return text ? text : "?";
}

static void report_match(struct inspected *inspected, json_object *match, int rank)
{
    json_object *advisory = get_object(match, "vulnerability");
    json_object *package = get_object(match, "artifact");
    json_object *fixes = json_get(get_object(advisory, "fix"), "versions", json_type_array);
    const char *fixed =
        json_length(fixes) ? json_object_get_string(json_object_array_get_idx(fixes, 0)) : NULL;
    const char *id = get_or_mark(advisory, "id");
    const char *rating = rank < 0 ? "not rated" : grype_severities[rank];
    struct finding *finding = finding_add(
        inspected, rank < 0 ? RULE_IMAGE_UNRATED : RULE_IMAGE_VULNERABLE, id,
        "%s %s has %s (%s); %s%s", get_or_mark(package, "name"), get_or_mark(package, "version"),
        id, rating, fixed ? "fixed in " : "no fix is known", fixed ? fixed : "");

    json_set_text(finding->details, "package", json_get_text(package, "name"));
    json_set_text(finding->details, "rating", rating);
}

/* The database's status moved from `db` to `db.status` in version 6 of the database. */
static bool had_bad_database(json_object *report)
{
    json_object *database = get_object(get_object(report, "descriptor"), "db");
    json_object *status = get_object(database, "status");
    json_object *valid = json_get(status, "valid", json_type_boolean);
    const char *error = json_get_text(status ? status : database, "error");

    return (valid && !json_object_get_boolean(valid)) || (error && *error);
}

int grype_add_findings(struct inspected *inspected, json_object *report, const char *threshold,
                       struct error *err)
{
    json_object *matches = json_get(report, "matches", json_type_array);
    size_t below = 0, ignored = json_length(json_get(report, "ignoredMatches", json_type_array));

    if (!matches)
        return error_set(err, EINVAL,
                         "no list of matches; expected the output of `grype --output json`");
    for (size_t i = 0; i < json_length(matches); i++)
        if (!get_object(json_object_array_get_idx(matches, i), "vulnerability"))
            return error_set(err, EINVAL, "match %zu has no vulnerability", i + 1);

    json_array_foreach (matches, match) {
        int rank = rank_of(json_get_text(get_object(match, "vulnerability"), "severity"));

        if (rank < 0 || rank >= rank_of(threshold))
            report_match(inspected, match, rank);
        else
            below++;
    }
    if (had_bad_database(report))
        finding_add(inspected, RULE_UNKNOWN_SCAN, NULL, "Grype had no valid database");
    else
        finding_add(inspected, RULE_IMAGE_SCANNED, NULL,
                    "Grype's matches: %zu, of which %zu are below %s; Grype ignored %zu more",
                    json_length(matches), below, threshold, ignored);
    return 0;
}

const char *grype_source(json_object *report)
{
    json_object *source = get_object(report, "source");
    const char *path = json_get_text(source, "target");

    return path ? path : json_get_text(get_object(source, "target"), "userInput");
}
