/* `audit --loaded-filters`: judges the filters in the kernel, in place of the stored profile. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/seccomp.h"
#include "check/loaded_filter.h"

#define MAX_CALLS_SHOWN 8
/* A frozen container may have many threads, and each takes a second to give up on. */
#define MAX_FAILURES 2
/* Another rtprobe may be reading the same thread. */
#define BUSY_TRIES 4
#define BUSY_PAUSE_US 20000

/* Each of the two texts continues a sentence about a process, and is NULL if all is well. */
struct judged {
    struct loaded_filters filters;
    char *weakness, *excess;
    json_object *excess_calls;
};

static bool may_allow(const struct loaded_filters *filters, const struct filter_call *call)
{
    return call && loaded_filters_evaluate(filters, call, NULL).verdict >= CALL_DEPENDS;
}

static char *describe_weakness(const struct loaded_filters *filters)
{
    AUTO_STRINGS struct strings allowed = {0};
    size_t count;
    const struct filter_call *calls = filter_calls(&count);

    for (const char *const *name = dangerous_calls; *name; name++) {
        AUTO_STRINGS struct strings abis = {0};

        if (may_allow(filters, filter_call_find(NULL, *name))) {
            strings_add(&allowed, *name);
            continue;
        }
        for (size_t i = 0; i < count; i++)
            if (strcmp(calls[i].name, *name) == 0 && may_allow(filters, &calls[i]))
                strings_add(&abis, calls[i].abi);
        AUTO_FREE char *list = strings_join(&abis, " and ");
        if (abis.count)
            strings_addf(&allowed, "%s (through %s)", *name, list);
    }
    AUTO_FREE char *list = strings_join(&allowed, ", ");
    return allowed.count ? xasprintf("has a seccomp filter that allows %s", list) : NULL;
}

/* Such as "i386 mount", or "socket(0x28, 0, 0, 0, 0, 0)" if the arguments matter. */
static char *describe_call(const struct filter_excess *excess)
{
    AUTO_STRINGS struct strings arguments = {0};
    bool any = false;

    for (size_t i = 0; i < CALL_ARGUMENTS; i++) {
        strings_addf(&arguments, "%#" PRIx64, excess->arguments[i]);
        any |= excess->arguments[i] != 0;
    }
    AUTO_FREE char *list = strings_join(&arguments, ", ");
    AUTO_FREE char *call =
        any ? xasprintf("%s(%s)", excess->call->name, list) : xstrdup(excess->call->name);
    return excess->call->native ? xstrdup(call) : xasprintf("%s %s", excess->call->abi, call);
}

static void note_unknown(struct container_audit *audit, const struct nsi_task *task,
                         const char *reason)
{
    AUTO_FREE char *predicate = xasprintf("has seccomp filters that cannot be checked: %s", reason);

    audit_report_task(audit, RULE_UNKNOWN_AUDIT, "its seccomp filters", task, predicate);
}

static void compare(struct container_audit *audit, const struct nsi_task *task,
                    json_object *profile, struct judged *judged)
{
    AUTO_STRINGS struct strings shown = {0};
    struct filter_excesses excesses;
    struct error err;

    if (loaded_filters_compare(&judged->filters, profile, &excesses, &err) < 0)
        note_unknown(audit, task, err.message);
    judged->excess_calls = json_object_new_array();
    for (size_t i = 0; i < excesses.count; i++) {
        AUTO_FREE char *call = describe_call(&excesses.items[i]);

        if (!excesses.items[i].proven)
            continue;
        json_push(judged->excess_calls, json_text(call));
        if (shown.count < MAX_CALLS_SHOWN)
            strings_add(&shown, call);
    }
    size_t proven = json_length(judged->excess_calls);
    if (proven < excesses.count)
        note_unknown(audit, task, "they are too intricate to compare with the profile");
    if (proven > shown.count)
        strings_addf(&shown, "and %zu more", proven - shown.count);
    AUTO_FREE char *list = strings_join(&shown, ", ");
    if (proven)
        judged->excess = xasprintf("may make calls that the seccomp profile denies: %s", list);
    free(excesses.items);
}

static void report(struct container_audit *audit, const struct nsi_task *task,
                   const struct judged *judged)
{
    if (judged->weakness)
        audit_report_task(audit, RULE_SECCOMP_WEAK, NULL, task, judged->weakness);
    if (!judged->excess)
        return;
    struct finding *finding =
        audit_report_task(audit, RULE_GRANTED_SECCOMP, "linux.seccomp", task, judged->excess);
    json_set_text(finding->details, "asked", "the profile's filter");
    json_set_text(finding->details, "got", "a filter that allows more");
    json_set(finding->details, "calls", json_object_get(judged->excess_calls));
}

static int read_filters(const struct container_audit *audit, const struct nsi_task *task,
                        struct loaded_filters *filters, struct error *err)
{
    for (int tries = 1;; tries++) {
        /* This fails if the thread's id has been reused, so that no other thread is stopped. */
        int fd = nsi_task_open(audit->snapshot, task);
        if (fd < 0)
            return error_set(err, -fd, "%s", strerror(-fd));
        close(fd);
        int r = loaded_filters_read(task->tid, filters, err);
        if (r != -EBUSY || tries == BUSY_TRIES)
            return r;
        usleep(BUSY_PAUSE_US);
    }
}

void audit_loaded_filters(struct container_audit *audit, json_object *profile)
{
    struct judged *distinct = NULL; /* most threads have the same filters */
    size_t count = 0, failures = 0;

    for (size_t i = 0; i < audit->thread_count && failures < MAX_FAILURES; i++) {
        const struct nsi_task *task = audit->threads[i];
        struct loaded_filters filters;
        struct error err;
        size_t at = 0;

        if (task->seccomp_mode != SECCOMP_MODE_FILTER)
            continue;
        int r = read_filters(audit, task, &filters, &err);
        if (r < 0 && r != -ESRCH) {
            note_unknown(audit, task, err.message);
            failures++;
        }
        if (r < 0)
            continue;
        while (at < count && !loaded_filters_equal(&distinct[at].filters, &filters))
            at++;
        if (at < count) {
            loaded_filters_clear(&filters);
        } else {
            *ARRAY_APPEND(distinct, count) = (struct judged){filters, describe_weakness(&filters)};
            if (profile)
                compare(audit, task, profile, &distinct[at]);
        }
        report(audit, task, &distinct[at]);
    }
    for (size_t i = 0; i < count; i++) {
        loaded_filters_clear(&distinct[i].filters);
        free(distinct[i].weakness);
        free(distinct[i].excess);
        json_object_put(distinct[i].excess_calls);
    }
    free(distinct);
}
