/*
 * The loop of `pidcheck --watch`. Events only decide when to check: every verdict comes from a full
 * check, the same as without --watch.
 */
#include "check/watch.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "check/triggers.h"
#include "util/message.h"
#include "util/quantity.h"
#include "util/stop.h"
#include "util/text.h"

#define GATHER_NS (5 * NS_PER_MS) /* wait for the rest of a burst of events */
/* recheck, as a state file is written after the last event */
#define FOLLOW_UP_NS (100 * NS_PER_MS)
#define TRACED_RESCAN_NS (10 * NS_PER_S) /* for changes with no event, such as bind mounts */
#define UNTRACED_RESCAN_NS (250 * NS_PER_MS)
#define RESCAN_CPU_DIVISOR 200 /* rescans take at most 1/200 of a CPU */

struct watch {
    const struct watch_settings *settings;
    struct triggers *triggers;
    json_object *reported; /* the keys of the last check's findings */
    enum exit_code worst;
    bool started;
    bool saw_container;
    bool again;       /* the check must be repeated soon, even without an event */
    uint64_t cost_ns; /* the CPU time of the last check */
};

static uint64_t cpu_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static void format_time(char *text, size_t size)
{
    struct timespec now;
    struct tm parts;

    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(text, size, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    snprintf(text + length, size - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

static void write_finding(const struct watch *watch, const struct inspected *inspected,
                          const struct finding *finding)
{
    char time[40];

    format_time(time, sizeof(time));
    if (watch->settings->json) {
        AUTO_JSON json_object *line = finding_to_json(finding);
        json_set_text(line, "time", time);
        json_set(line, "container", found_to_json(inspected->container));
        puts(json_compact(line));
    } else {
        AUTO_FREE char *raw = found_label(inspected->container);
        AUTO_FREE char *label = text_printable(raw);
        printf("%s %s: ", time, label);
        finding_write_text(finding, stdout);
    }
}

/* Adds a finding's key to `current`. Returns true if the previous check lacked that finding. */
static bool is_new(const struct watch *watch, json_object *current, const char *key)
{
    json_set(current, key, NULL);
    return !json_object_object_get_ex(watch->reported, key, NULL);
}

static char *key_of(const struct inspected *inspected, const struct finding *finding)
{
    struct finding_process process =
        finding->process_count ? finding->processes[0] : (struct finding_process){0};

    return xasprintf("%s %d %s %d %" PRIu64 " %s", inspected->container->id,
                     inspected->container->record.init_pid, finding->rule->id, process.pid,
                     process.start_ticks, json_compact(finding->details));
}

static void keep_worst(struct watch *watch, enum exit_code code)
{
    if (watch->worst != EXIT_FINDING && code != EXIT_CLEAN)
        watch->worst = code;
}

static void report(struct watch *watch, const struct inspection *inspection)
{
    const struct strings *unreadable = &inspection->discovery.unreadable;
    json_object *current = json_object_new_object();

    keep_worst(watch, inspection_exit_code(inspection));
    for (size_t i = 0; inspection->incomplete && i < unreadable->count; i++)
        if (is_new(watch, current, unreadable->items[i]))
            message("there may be more containers: %s", unreadable->items[i]);
    for (size_t i = 0; i < inspection->count; i++) {
        const struct inspected *inspected = &inspection->items[i];

        for (size_t j = 0; j < inspected->finding_count; j++) {
            AUTO_FREE char *key = key_of(inspected, &inspected->findings[j]);
            if (is_new(watch, current, key))
                write_finding(watch, inspected, &inspected->findings[j]);
        }
    }
    json_object_put(watch->reported);
    watch->reported = current;
}

static int check_once(struct watch *watch, struct error *err)
{
    const struct watch_settings *settings = watch->settings;
    struct inspection_request request = settings->request;
    AUTO_INSPECTION struct inspection inspection = {0};
    uint64_t start_ns = cpu_now_ns();

    /*
     * A name that matches no container is an error only in the first check. Later, the container
     * may be restarting.
     */
    request.skip_missing |= watch->started;
    if (inspection_run(&inspection, &request, err) < 0)
        return error_code(err);
    inspection.fail_on = settings->strict ? SEVERITY_WARNING : SEVERITY_VIOLATION;
    policy_apply(settings->policy, &inspection);
    report(watch, &inspection);
    watch->saw_container |= inspection.count > 0;
    if (fflush(stdout) != 0)
        return error_set(err, EIO, "cannot write to stdout: %s", strerror(errno));

    watch->again = triggers_follow(watch->triggers, &inspection.discovery) ||
                   (inspection.check && nsi_check_is_unsettled(inspection.check));
    watch->cost_ns = cpu_now_ns() - start_ns;
    if (!watch->started)
        message("watching %zu container%s; stop with Ctrl-C", inspection.count,
                inspection.count == 1 ? "" : "s");
    watch->started = true;
    return 0;
}

static uint64_t rescan_interval_ns(const struct watch *watch)
{
    bool tracing = triggers_are_tracing(watch->triggers);
    uint64_t least_ns = tracing ? TRACED_RESCAN_NS : UNTRACED_RESCAN_NS;
    uint64_t affordable_ns = watch->cost_ns * RESCAN_CPU_DIVISOR;

    if (watch->settings->rescan_ns)
        return watch->settings->rescan_ns;
    if (!tracing && affordable_ns > TRACED_RESCAN_NS)
        return TRACED_RESCAN_NS;
    return affordable_ns > least_ns ? affordable_ns : least_ns;
}

static int follow(struct watch *watch, uint64_t end_ns, struct error *err)
{
    for (bool after_event = false;;) {
        uint64_t lost = 0;

        if (check_once(watch, err) < 0)
            return error_code(err);
        uint64_t wait_ns = watch->again  ? GATHER_NS
                           : after_event ? FOLLOW_UP_NS
                                         : rescan_interval_ns(watch);
        uint64_t due_ns = nsi_clock_now_ns() + wait_ns;
        int r = triggers_wait(watch->triggers, due_ns < end_ns ? due_ns : end_ns, &lost);

        if (r == -ECANCELED || nsi_clock_now_ns() >= end_ns)
            return 0;
        if (lost)
            message("lost %" PRIu64 " kernel events; rescanning", lost);
        after_event = r == 0;
        if (after_event && sleep_for(GATHER_NS) < 0)
            return 0;
    }
}

enum exit_code watch_run(const struct watch_settings *settings)
{
    uint64_t end_ns =
        settings->duration_ns ? nsi_clock_now_ns() + settings->duration_ns : NO_DEADLINE;
    struct error err;

    stop_catch_signals();
    struct watch watch = {settings, triggers_open(&err)};
    if (!triggers_are_tracing(watch.triggers))
        message("cannot follow kernel events, so rescanning instead: %s", err.message);

    if (follow(&watch, end_ns, &err) < 0) {
        message("%s", err.message);
        keep_worst(&watch, inspection_failure_code(&err));
    }
    if (watch.worst == EXIT_CLEAN && !watch.saw_container && !settings->request.skip_missing) {
        message("no running container was seen " NO_CONTAINER_HINT);
        watch.worst = EXIT_UNKNOWN;
    }
    triggers_close(watch.triggers);
    json_object_put(watch.reported);
    return watch.worst;
}
