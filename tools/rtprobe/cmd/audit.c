/* rtprobe audit: checks containers and images, and writes the findings as text, JSON or XML. */
#include <signal.h>
#include <string.h>

#include "check/audit/audit.h"
#include "check/audit/scan.h"
#include "check/audit/write.h"
#include "cmd/command.h"
#include "common/file.h"
#include "util/stop.h"

#define MAX_REPORT_BYTES (512 << 20)

struct audit_options {
    struct strings roots;
    char *fail_on, *policy, *image, *grype_report, *threshold, *sarif, *junit, *source;
    bool json, scan, allow_empty, loaded_filters, sarif_omit_allowed;
    uint64_t timeout_ns;
};

#define FIELD(name) offsetof(struct audit_options, name)

static const char *const severities[] = {"info", "warning", "violation", NULL};

static const struct option_def options[] = {
    {"root", OPTION_TEXTS, FIELD(roots), "DIR",
     "A runtime's state directory, to search instead of the usual ones. Repeatable",
     .is_path = true},
    {"fail-on", OPTION_TEXT, FIELD(fail_on), "SEVERITY",
     "Exit 1 on a finding of this severity or higher", "violation", .choices = severities},
    {"policy", OPTION_TEXT, FIELD(policy), "FILE",
     "A YAML file of accepted findings, and of more paths and programs to check for",
     .is_path = true},
    {"allow-empty", OPTION_FLAG, FIELD(allow_empty), NULL, "Succeed if no container is running"},
    {"loaded-filters", OPTION_FLAG, FIELD(loaded_filters), NULL,
     "Judge the seccomp filters in the kernel, not the stored profile. Stops each thread briefly"},
    {"scan", OPTION_FLAG, FIELD(scan), NULL, "Run Grype on each container's root filesystem"},
    {"image", OPTION_TEXT, FIELD(image), "IMAGE",
     "Run Grype on an archive, a directory or an image's name; no container is needed",
     .is_path = true},
    {"grype-report", OPTION_TEXT, FIELD(grype_report), "FILE",
     "Read the JSON of an earlier scan instead of running Grype", .is_path = true},
    {"threshold", OPTION_TEXT, FIELD(threshold), "RATING",
     "Treat a vulnerability of this rating or higher as a violation", "critical",
     .choices = grype_severities},
    {"timeout", OPTION_DURATION, FIELD(timeout_ns), "SECONDS", "Time allowed for one run of Grype",
     "600s", .min = 1e6},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Write JSON instead of text"},
    {"sarif", OPTION_TEXT, FIELD(sarif), "FILE",
     "Also write SARIF. With -, it replaces the text on stdout", .is_path = true},
    {"sarif-omit-allowed", OPTION_FLAG, FIELD(sarif_omit_allowed), NULL,
     "Leave allowed findings out of the SARIF. GitHub would show them as open alerts"},
    {"junit", OPTION_TEXT, FIELD(junit), "FILE",
     "Also write JUnit XML. With -, it replaces the text on stdout", .is_path = true},
    {"source", OPTION_TEXT, FIELD(source), "PATH",
     "The file of your repository that SARIF results point to", "Dockerfile", .is_path = true},
    {0},
};

static bool is_stdout(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static int check_flags(const struct audit_options *given, struct error *err)
{
    if (given->json + is_stdout(given->sarif) + is_stdout(given->junit) > 1)
        return error_set(err, EINVAL, "only one of --json, --sarif and --junit can have stdout");
    if (given->sarif && given->junit && strcmp(given->sarif, given->junit) == 0)
        return error_set(err, EINVAL, "--sarif and --junit name the same file");
    if (given->sarif_omit_allowed && !given->sarif)
        return error_set(err, EINVAL, "--sarif-omit-allowed needs --sarif");
    if (given->scan && given->grype_report)
        return error_set(err, EINVAL, "--scan does not go with --grype-report");
    if ((given->image && !*given->image) || !*given->source)
        return error_set(err, EINVAL, "--%s is empty", *given->source ? "image" : "source");
    return 0;
}

/* A scan takes minutes, so refuse a file that cannot be written before it begins. */
static int check_file(const char *path, struct error *err)
{
    return path && !is_stdout(path) ? file_check_savable(path, err) : 0;
}

/* An image is reported as a container that is not running. */
static struct inspected *add_image(struct inspection *inspection, const char *name)
{
    struct inspected *inspected = ARRAY_APPEND(inspection->items, inspection->count);

    inspected->container = discovery_add(&inspection->discovery, name);
    inspected->container->image = xstrdup(name);
    return inspected;
}

/*
 * A Grype report applies to --image if given, else to the selected containers. With neither, it
 * applies to the image that the report names.
 */
static int read_report(struct inspection *inspection, const struct audit_options *given,
                       struct error *err)
{
    AUTO_JSON json_object *report = NULL;

    if (json_read_file(given->grype_report, MAX_REPORT_BYTES, &report, err) < 0)
        return error_code(err);
    size_t first = given->image ? inspection->count : 0;
    const char *name = given->image ? given->image : grype_source(report);
    if (first == inspection->count)
        add_image(inspection, name ? name : given->grype_report);
    for (size_t i = first; i < inspection->count; i++)
        if (grype_add_findings(&inspection->items[i], report, given->threshold, err) < 0)
            return error_wrap(err, "%s", given->grype_report);
    return 0;
}

static int scan(struct inspection *inspection, const struct audit_options *given,
                const struct policy *policy, struct error *err)
{
    const struct scan_settings settings = {given->threshold, given->timeout_ns, policy};

    if (given->grype_report)
        return read_report(inspection, given, err);
    if (given->scan || given->image)
        stop_catch_signals();
    for (size_t i = 0; given->scan && i < inspection->count; i++)
        scan_container(inspection, &inspection->items[i], &settings);
    inspection_drop_stopped(inspection);
    return given->image
               ? scan_image(add_image(inspection, given->image), given->image, &settings, err)
               : 0;
}

static int write_file(const struct inspection *inspection, const char *path,
                      const struct sarif_settings *sarif, struct error *err)
{
    AUTO_DRAFT struct draft draft = {0};
    FILE *out = is_stdout(path) ? stdout : draft_open(&draft);

    if (sarif)
        inspection_write_sarif(inspection, sarif, out);
    else
        inspection_write_junit(inspection, out);
    return is_stdout(path) ? 0 : draft_save(&draft, path, err);
}

static enum exit_code write_all(const struct inspection *inspection,
                                const struct audit_options *given)
{
    const struct sarif_settings sarif = {given->source, given->sarif_omit_allowed};
    enum exit_code code = EXIT_CLEAN;
    struct error err;

    if (given->sarif || given->junit)
        signal(SIGPIPE, SIG_IGN); /* the files are written even if nobody reads stdout */
    if (given->json) {
        inspection_write_json(inspection, false, stdout);
    } else if (!is_stdout(given->sarif) && !is_stdout(given->junit)) {
        inspection_write_text(inspection, false, stdout);
        inspection_write_advice(inspection, stdout);
    }
    if (given->sarif && write_file(inspection, given->sarif, &sarif, &err) < 0)
        code = command_fail(EXIT_USAGE, &err);
    if (given->junit && write_file(inspection, given->junit, NULL, &err) < 0)
        code = command_fail(EXIT_USAGE, &err);
    return code;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct audit_options *given = invocation->options;
    struct inspection_request request = {&invocation->operands, &given->roots};
    bool image_only =
        (given->image || given->grype_report) && !invocation->operands.count && !given->roots.count;
    AUTO_INSPECTION struct inspection inspection = {0};
    AUTO_POLICY struct policy policy = {0};
    struct error err;

    if (check_flags(given, &err) < 0 || check_file(given->sarif, &err) < 0 ||
        check_file(given->junit, &err) < 0 || policy_read(given->policy, &policy, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (!image_only && inspection_run(&inspection, &request, &err) < 0)
        return command_fail(inspection_failure_code(&err), &err);
    for (enum severity severity = SEVERITY_INFO; severity <= SEVERITY_VIOLATION; severity++)
        if (strcmp(given->fail_on, severity_name(severity)) == 0)
            inspection.fail_on = severity;
    inspection.loaded_filters = given->loaded_filters;
    audit_run(&inspection, &policy);
    if (!image_only && !inspection.count && !given->allow_empty && !inspection.incomplete) {
        strings_add(&inspection.discovery.unreadable,
                    "no running container found (give a runtime's state directory with --root, or "
                    "pass --allow-empty)");
        inspection.incomplete = true;
    }
    if (scan(&inspection, given, &policy, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    inspection_add_advice(&inspection);
    policy_apply(&policy, &inspection);
    inspection_drop_stopped(
        &inspection); /* the policy may allow the finding that kept one listed */
    enum exit_code written = write_all(&inspection, given);
    enum exit_code verdict = inspection_conclude(&inspection, given->allow_empty);
    return written == EXIT_CLEAN ? verdict : written;
}

const struct command audit_command = {
    .name = "audit",
    .summary = "Find what a container could do to the host, as a gate for pipelines",
    .operands = "[CONTAINER|PID]...",
    .examples = "rtprobe audit\n"
                "rtprobe audit --fail-on warning --policy policy.yml web\n"
                "rtprobe audit --loaded-filters web\n"
                "rtprobe audit --scan --sarif audit.sarif --junit audit.xml web\n"
                "rtprobe audit --image app.tar --threshold high\n",
    .options = options,
    .options_size = sizeof(struct audit_options),
    .run = run,
};
