/*
 * The granted.* rules: the container is less confined than its config.json says. The comparison is
 * in check/granted/. This file leaves out the differences that are not the runtime's doing.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "check/granted/grant.h"
#include "common/file.h"
#include "plan/config_edit.h"
#include "util/text.h"

#define CLOCK_TICK_S 0.02 /* the error of a process's start time and a file's mtime together */
#define STATE_WRITE_S 1.0 /* from runc's reading of the clock to its writing of state.json */

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* crun has its own copy of config.json. For other runtimes we read the bundle's. */
static bool config_was_edited(const struct found_container *container, const struct nsi_task *init)
{
    AUTO_FREE char *copy = xasprintf("%s/config.json", container->state_dir ?: "");
    AUTO_FREE char *path = xasprintf("%s/config.json", container->bundle ?: "");
    struct stat file;

    return access(copy, F_OK) < 0 && stat(path, &file) == 0 &&
           seconds_of(file.st_mtim) > observed_start_s(init) + CLOCK_TICK_S;
}

/* No runtime changes config.json on `update`, but runc rewrites its state.json. */
static bool runc_may_have_updated(const struct found_container *container,
                                  const struct oci_setting *setting, json_object *asked)
{
    AUTO_FREE char *path = xasprintf("%s/state.json", container->state_dir ?: "");
    AUTO_JSON json_object *state = NULL;
    struct tm created = {0};
    struct error ignored;
    struct stat file;

    if (state_read_json(path, &state, &ignored) < 0 || stat(path, &file) < 0)
        return true;
    const char *fraction = strptime(json_text_or_empty(state, "created"), "%FT%T", &created);
    if (!fraction || seconds_of(file.st_mtim) >
                         (double)timegm(&created) + strtod(fraction, NULL) + STATE_WRITE_S)
        return true;

    const char *key = setting->file.runc_key;
    json_object *applied =
        key ? json_object_object_get(config_at(state, "config.cgroups"), key) : NULL;
    return applied && !json_object_equal(applied, asked) &&
           !text_is_among(json_object_get_string(applied), (const char *[]){"", "0", NULL});
}

/*
 * Any program may make a user namespace, in which it has new ids, capabilities and mounts. The
 * namespace that the runtime gave init is the one that owns its PID namespace.
 */
static bool has_own_user_namespace(const struct observed *seen)
{
    struct stat owner;

    if (observed_shares_hosts(seen, NSI_USER))
        return false;
    AUTO_CLOSE int pid_ns = openat(seen->task_fd, "ns/pid", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int owner_fd = pid_ns < 0 ? -1 : ioctl(pid_ns, NS_GET_USERNS);
    return owner_fd < 0 || fstat(owner_fd, &owner) < 0 ||
           owner.st_ino != observed_namespace(seen, NSI_USER);
}

static bool is_set_id_program(const struct observed *seen)
{
    struct statx program;

    return !seen->task->no_new_privileges &&
           file_identify(seen->task_fd, "exe", 0, &program) == 0 &&
           program.stx_mode & (S_ISUID | S_ISGID);
}

/* A program without root's capabilities may still get these two, from sudo. */
static uint64_t usable_capabilities(const struct asked *asked)
{
    const uint64_t administrative = UINT64_C(1) << CAP_SYS_ADMIN | UINT64_C(1) << CAP_SYS_RESOURCE;

    return asked_capabilities_held(asked) | (asked->capabilities[SET_BOUNDING] & administrative);
}

/* Whether init, or someone with the right to, may have made the difference after the start. */
static bool has_other_cause(struct container_audit *audit, const struct oci_setting *setting,
                            const struct asked *asked, const struct observed *seen,
                            const struct grant *grant)
{
    json_object *annotations = json_get(asked->config, "annotations", json_type_object);

    switch (setting->rule) {
    case RULE_GRANTED_LIMITS:
        /* If we do not know its cgroup, that is already reported as unknown.cgroup. */
        if (!audit->inspected->container->record.cgroup_count)
            return true;
        return !grant->lacks_controller && audit->inspected->container->runc_config &&
               runc_may_have_updated(audit->inspected->container, setting, grant->asked);
    case RULE_GRANTED_OOM_SCORE:
        /* A program may lower the score again, unless the host's root has set it. */
        return !observed_shares_hosts(seen, NSI_USER);
    case RULE_GRANTED_USER:
        return is_set_id_program(seen) || has_own_user_namespace(seen) ||
               (strcmp(setting->name, "process.user.additionalGids") == 0 &&
                json_get_text(annotations, "run.oci.keep_original_groups"));
    case RULE_GRANTED_CAPABILITIES:
    case RULE_GRANTED_MOUNTS:
    case RULE_GRANTED_PATHS:
        return has_own_user_namespace(seen);
    default:
        return false;
    }
}

/* A list may have many items, so this describes only the first. The caller frees the text. */
static char *describe_values(const struct grant *grant)
{
    json_object_iter first = json_first_member(grant->asked);

    if (!first.entry)
        return xasprintf(": asked %.150s, got %.150s", json_compact(grant->asked),
                         json_compact(grant->got));
    int others = json_object_object_length(grant->asked) - 1;
    AUTO_FREE char *more = others ? xasprintf(" (and %d more)", others) : xstrdup("");
    return xasprintf(" for %.150s%s: asked %.150s, got %.150s", first.key, more,
                     json_compact(first.val),
                     json_compact(json_object_object_get(grant->got, first.key)));
}

static void report(struct container_audit *audit, const struct oci_setting *setting,
                   const struct nsi_task *task, const struct grant *grant)
{
    /* Other runtimes than runc keep no record of an `update`. */
    bool may_be_update = setting->rule == RULE_GRANTED_LIMITS && !grant->lacks_controller &&
                         !audit->inspected->container->runc_config;
    AUTO_FREE char *values = describe_values(grant);
    AUTO_FREE char *predicate = xasprintf("lacks %s%s%s", setting->name, values,
                                          may_be_update ? "; an update may have lifted it" : "");
    struct finding *finding =
        audit_report_task(audit, setting->rule, setting->name, task, predicate);

    if (may_be_update)
        finding->severity = SEVERITY_INFO;
    json_set(finding->details, "asked", json_object_get(grant->asked));
    json_set(finding->details, "got", json_object_get(grant->got));
}

/* Returns false if config.json turns out not to be the one that the container was made from. */
static bool check(struct container_audit *audit, const struct oci_setting *setting,
                  const struct asked *asked, const struct observed *seen,
                  const struct nsi_task *init)
{
    AUTO_GRANT struct grant grant = setting_compare(setting, asked, seen);

    audit_note_task_error(audit, seen->task, grant.error, "what it was granted");
    if (grant.verdict != GRANT_WEAKER || has_other_cause(audit, setting, asked, seen, &grant))
        return true;
    if (config_was_edited(audit->inspected->container, init)) {
        finding_add(audit->inspected, RULE_GRANTED_EDITED, NULL,
                    "config.json has changed since the container was created, so it is not "
                    "compared with what the container got");
        return false;
    }
    report(audit, setting, seen->task, &grant);
    return true;
}

static char *cgroup_dir(const void *context, const char *controller)
{
    const struct container_audit *audit = context;

    return found_cgroup_dir(&audit->inspection->discovery, audit->inspected->container, controller);
}

/*
 * An exec brings its own `process`, which no runtime stores. But it cannot ask to leave the
 * container's namespaces or seccomp filter.
 */
static bool binds_every_thread(const struct oci_setting *setting)
{
    return setting->rule == RULE_GRANTED_SECCOMP ||
           (setting->rule == RULE_GRANTED_NAMESPACES && setting->scope == FOR_INIT_AND_EXEC);
}

static bool differs_from_init(const struct nsi_task *task, const struct nsi_task *init)
{
    return task->seccomp_mode != init->seccomp_mode || !task->seccomp_mode ||
           memcmp(task->namespaces, init->namespaces, sizeof(task->namespaces)) != 0;
}

void audit_granted(struct container_audit *audit)
{
    struct found_container *container = audit->inspected->container;
    const struct view *view = audit->views;

    if (!audit->view_count || view->task->pid != container->record.init_pid ||
        !found_config(container))
        return;
    const struct nsi_task *init = view->task;
    AUTO_CLOSE int task_fd = audit_open_task(audit, init);
    const struct asked asked = asked_from(found_config(container));
    const uint64_t usable = usable_capabilities(&asked);
    const struct observed seen = {
        .task = init,
        .mounts = view->mounts,
        .task_fd = task_fd,
        .root_fd = view->root_fd,
        .runs_own_program = true,
        .host_namespaces = audit->host->namespaces,
        .in_cgroups = nsi_snapshot_find_process(audit->inspection->snapshot, init->pid),
        .cgroup_dir = cgroup_dir,
        .context = audit};

    audit_note_task_error(audit, init, task_fd, "what it was granted");
    for (const struct oci_setting *setting = oci_settings; task_fd >= 0 && setting->name;
         setting++) {
        if (!setting->rule || setting->changed_with & usable)
            continue;
        if (!check(audit, setting, &asked, &seen, init))
            return;
        for (size_t i = 0; binds_every_thread(setting) && i < audit->thread_count; i++) {
            const struct observed other = {audit->threads[i], .task_fd = -1, .root_fd = -1,
                                           .runs_own_program = true,
                                           .host_namespaces = audit->host->namespaces};

            if (other.task != init && differs_from_init(other.task, init) &&
                !check(audit, setting, &asked, &other, init))
                return;
        }
    }
}
