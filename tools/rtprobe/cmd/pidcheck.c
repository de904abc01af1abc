/* rtprobe pidcheck: checks containers' processes from the host, once or continuously. */
#include "check/inspection.h"
#include "check/policy.h"
#include "check/watch.h"
#include "cmd/command.h"

struct pidcheck_options {
    struct strings roots;
    char *policy;
    bool json, tree, strict, allow_empty, watch;
    uint64_t rescan_ns, duration_ns;
};

#define FIELD(name) offsetof(struct pidcheck_options, name)

static const struct option_def options[] = {
    {"root", OPTION_TEXTS, FIELD(roots), "DIR",
     "A runtime's state directory, to search instead of the usual ones. Repeatable",
     .is_path = true},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Write JSON; with --watch, one line for each finding"},
    {"tree", OPTION_FLAG, FIELD(tree), NULL, "Draw each container's processes"},
    {"strict", OPTION_FLAG, FIELD(strict), NULL, "Fail on warnings too"},
    {"policy", OPTION_TEXT, FIELD(policy), "FILE", "A YAML file of accepted findings, as for audit",
     .is_path = true},
    {"allow-empty", OPTION_FLAG, FIELD(allow_empty), NULL,
     "Succeed if no container is running; with --watch, wait for the named containers"},
    {"watch", OPTION_FLAG, FIELD(watch), NULL, "Keep running, and report findings as they arise"},
    {"duration", OPTION_DURATION, FIELD(duration_ns), "TIME", "Stop watching after this long",
     .min = 1e6},
    {"rescan", OPTION_DURATION, FIELD(rescan_ns), "TIME",
     "With --watch, scan this often even if no kernel event arrives", .min = 1e7},
    {0},
};

static int check_flags(const struct pidcheck_options *given, struct error *err)
{
    if (given->watch && given->tree)
        return error_set(err, EINVAL, "--tree does not go with --watch");
    if (!given->watch && (given->rescan_ns || given->duration_ns))
        return error_set(err, EINVAL, "--%s needs --watch",
                         given->rescan_ns ? "rescan" : "duration");
    return 0;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct pidcheck_options *given = invocation->options;
    struct inspection_request request = {&invocation->operands, &given->roots};
    AUTO_INSPECTION struct inspection inspection = {0};
    AUTO_POLICY struct policy policy = {0};
    struct error err;

    if (check_flags(given, &err) < 0 || policy_read(given->policy, &policy, &err) < 0)
        return command_fail(EXIT_USAGE, &err);
    if (given->watch) {
        request.skip_missing = given->allow_empty;
        return watch_run(&(struct watch_settings){request, given->json, given->strict,
                                                  given->rescan_ns, given->duration_ns, &policy});
    }
    if (inspection_run(&inspection, &request, &err) < 0)
        return command_fail(inspection_failure_code(&err), &err);
    if (given->strict)
        inspection.fail_on = SEVERITY_WARNING;
    policy_apply(&policy, &inspection);

    (given->json ? inspection_write_json : inspection_write_text)(&inspection, given->tree, stdout);
    return inspection_conclude(&inspection, given->allow_empty);
}

const struct command pidcheck_command = {
    .name = "pidcheck",
    .summary = "Check from the host that containers' processes are where they belong",
    .operands = "[CONTAINER|PID]...",
    .examples = "rtprobe pidcheck\n"
                "rtprobe pidcheck --tree --strict web\n"
                "rtprobe pidcheck --watch --json\n",
    .options = options,
    .options_size = sizeof(struct pidcheck_options),
    .run = run,
};
