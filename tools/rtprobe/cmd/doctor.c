/* rtprobe doctor: prints what works on this host. run/diagnosis.c does the checks. */
#include <string.h>

#include "cmd/command.h"
#include "run/diagnosis.h"
#include "run/plan_check.h"
#include "run/session.h"
#include "util/message.h"
#include "util/stop.h"

struct doctor_options {
    struct strings runtimes;
    uint64_t timeout_ns;
    bool private_daemon, json;
};

#define FIELD(name) offsetof(struct doctor_options, name)

static const struct option_def options[] = {
    {"runtime", OPTION_TEXTS, FIELD(runtimes), "TARGET",
     "Try this target. Repeatable. Default: every runtime and engine found"},
    {"timeout", OPTION_DURATION, FIELD(timeout_ns), "SECONDS", "Time allowed for one operation",
     "30s", .min = 1e6},
    {"private-daemon", OPTION_FLAG, FIELD(private_daemon), NULL,
     "Give an engine target its own temporary daemon"},
    {"json", OPTION_FLAG, FIELD(json), NULL, "Print only JSON on stdout"},
    {0},
};

static const struct json_column columns[] = {{"subject"}, {"status"}, {"detail"}, {0}};

static bool any_failed(json_object *checks)
{
    json_array_foreach (checks, check)
        if (strcmp(json_get_text(check, "status"), "failed") == 0)
            return true;
    return false;
}

static enum exit_code run(struct invocation *invocation)
{
    const struct doctor_options *settings = invocation->options;
    struct plan *plan = &invocation->plan;
    AUTO_RESULT struct result *result = result_new();
    AUTO_JSON json_object *answer = command_new_answer(invocation->command);
    struct session session;
    struct error err;

    plan->timeout_ns = settings->timeout_ns;
    plan->private_daemon = settings->private_daemon;
    strings_add_all(&plan->runtimes, strings_argv(&settings->runtimes));
    for (const struct driver *const *driver = drivers; *driver && !settings->runtimes.count;
         driver++)
        if ((*driver)->discover)
            (*driver)->discover(&plan->runtimes);
    if (plan_finish(plan, &err) < 0)
        return command_fail(EXIT_USAGE, &err);

    int r = session_open(&session, plan, result, &err);
    for (size_t i = 0; i < session.target_count; i++)
        session.targets[i].named = settings->runtimes.count > 0;
    json_object *checks = r == 0 ? json_set(answer, "checks", diagnose(&session)) : NULL;
    session_close(&session);
    if (r < 0)
        return command_fail(EXIT_UNKNOWN, &err);

    if (settings->json)
        puts(json_compact(answer));
    else
        command_print_table(&(struct document){&document_terminal, stdout}, checks, columns);
    if (stop_requested())
        message("interrupted; not everything was tried");
    return any_failed(checks) || session.recorder.incomplete || stop_requested() ? EXIT_UNKNOWN
                                                                                 : EXIT_CLEAN;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Check what works on this host, and say why the rest does not",
    .examples = "rtprobe doctor\nrtprobe doctor --runtime ./my-runtime\n",
    .options = options,
    .options_size = sizeof(struct doctor_options),
    .run = run,
};
