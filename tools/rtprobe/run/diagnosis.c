#include "run/diagnosis.h"

#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "host/container_cgroups.h"
#include "host/restrictions.h"
#include "suite/scenario.h"
#include "trace/instance.h"
#include "util/program.h"
#include "util/stop.h"

#define OLDEST_KERNEL "5.10"

static void add(json_object *checks, const char *subject, const char *status, const char *detail)
{
    json_object *check = json_push(checks, json_object_new_object());

    json_set_text(check, "subject", subject);
    json_set_text(check, "status", status);
    json_set_text(check, "detail", detail);
}

static void check_kernel(json_object *checks, const char *release)
{
    bool too_old = strverscmp(release, OLDEST_KERNEL) < 0;
    AUTO_FREE char *detail = xasprintf(
        "%s%s", release, too_old ? "; rtprobe needs Linux " OLDEST_KERNEL " or later" : "");

    add(checks, "kernel", too_old ? "limited" : "ok", detail);
}

static void check_user_namespaces(json_object *checks)
{
    const char *restriction = userns_restriction();

    if (restriction)
        add(checks, "user namespaces", "limited", restriction);
}

static void check_selinux(json_object *checks, const struct workspace *workspace)
{
    enum selinux_mode mode = selinux_mode();
    AUTO_FREE char *dir = xasprintf("%s/selinux", workspace->work_dir);
    struct error err;

    if (mode == SELINUX_PERMISSIVE)
        add(checks, "SELinux", "ok", "permissive");
    if (mode != SELINUX_ENFORCING)
        return;
    if (directory_make(dir, 0700, &err) < 0 || selinux_share_with_containers(dir, &err) < 0)
        add(checks, "SELinux", "limited", err.message);
    else
        add(checks, "SELinux", "ok", "enforcing; our bind mounts get the label container_file_t");
}

/* systemd gives a user only some of the controllers: by default, never cpuset. */
static void check_delegation(json_object *checks, const struct workspace *workspace)
{
    static const struct {
        const char *controller, *use;
    } needs[] = {{"cpu", "CPU limits"},
                 {"cpuset", "pinning all of a runtime's work with --cpus"},
                 {"memory", "memory figures and limits"},
                 {"pids", "limits on processes"}};
    AUTO_STRINGS struct strings present = {0}, missing = {0};
    AUTO_FREE char *text = NULL;
    struct error err;

    if (!workspace->rootless || !workspace->cgroup || workspace->layout.mode != CGROUP_V2)
        return;
    AUTO_FREE char *path =
        cgroup_file_path(&workspace->layout, "", workspace->cgroup, "cgroup.controllers");
    if (file_read(path, 4096, &text, NULL, &err) < 0) {
        add(checks, "delegation", "limited", err.message);
        return;
    }
    for (char *rest = text, *name; (name = strtok_r(rest, " \n", &rest));)
        strings_add(&present, name);
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
        if (!strings_contain(&present, needs[i].controller))
            strings_addf(&missing, "%s (for %s)", needs[i].controller, needs[i].use);
    if (!missing.count) {
        add(checks, "delegation", "ok", "this user has every controller that rtprobe uses");
        return;
    }

    AUTO_FREE char *list = strings_join(&missing, ", ");
    AUTO_FREE char *detail = xasprintf("this user's cgroup lacks %s; " DELEGATION_REMEDY, list);
    add(checks, "delegation", "limited", detail);
}

static void check_cgroups(json_object *checks, const struct workspace *workspace)
{
    static const char *const details[] = {
        [CGROUP_V2] = "v2",
        [CGROUP_V1] = "v1",
        [CGROUP_HYBRID] = "hybrid; every target sees only v1, since crun refuses the mix",
    };
    struct container_cgroups cgroups;
    struct error err;
    uint64_t number;

    if (!workspace->cgroup) {
        add(checks, "cgroups", "limited", workspace->no_cgroup_why);
        return;
    }
    add(checks, "cgroups", "ok", details[workspace->layout.mode]);
    bool counts = container_cgroups_open(&cgroups, workspace, "doctor", &err) == 0;
    const struct cgroup_bill bill = {cgroups.parent};
    counts = counts && cgroup_bill_read(&bill, cgroups.layout, COUNTER_CPU, &number, &err) == 0 &&
             cgroup_bill_read(&bill, cgroups.layout, COUNTER_MEMORY_PEAK, &number, &err) == 0;
    add(checks, "accounting", counts ? "ok" : "limited",
        counts ? "CPU time and peak memory" : err.message);
    container_cgroups_close(&cgroups, &err);
}

static void check_quiet(json_object *checks, json_object *host)
{
    const char *governor = json_get_text(host, "governor");
    double load = json_object_get_double(json_object_object_get(host, "load"));
    bool busy = load > 0.25 * (double)sysconf(_SC_NPROCESSORS_ONLN);
    AUTO_FREE char *detail =
        xasprintf("%.2f%s", load, busy ? "; other work will widen the confidence intervals" : "");

    add(checks, "load", busy ? "limited" : "ok", detail);
    if (governor && strcmp(governor, "performance") != 0) {
        AUTO_FREE char *advice = xasprintf("%s; \"performance\" gives steadier times", governor);
        add(checks, "CPU governor", "limited", advice);
    }
}

static void check_tracing(json_object *checks, struct workspace *workspace)
{
    static const struct tracepoint switches = {"sched/sched_switch"};
    const struct tracer_settings settings = {&switches, 1, .ring_bytes = 4096};
    struct trace_instance *instance;
    struct tracer *tracer;
    struct error err;

    if (tracer_open(&settings, &tracer, &err) < 0) {
        add(checks, "tracepoints", "limited", err.message);
        return;
    }
    tracer_close(tracer);
    if (instance_open(workspace, &settings, &instance, &err) < 0) {
        error_prefix(&err, "for pidcheck --watch, but not for explain");
        add(checks, "tracepoints", "limited", err.message);
        return;
    }
    instance_close(instance);
    add(checks, "tracepoints", "ok", "for explain and pidcheck --watch");
}

static void check_target(json_object *checks, struct session *session, struct target *target)
{
    const char *reason = target_cannot(target, OP_START);
    struct scenario scenario = {.kind = SCENARIO_BASIC};
    struct error err;

    if (reason) {
        add(checks, target->spec.label, "limited", reason);
    } else if (target->missing_image) {
        AUTO_FREE char *detail =
            xasprintf("%s; no container was tried, since that would pull %s. Import that image, "
                      "or let a measuring command pull it",
                      json_get_text(target->info, "version"), target->missing_image);
        add(checks, target->spec.label, "limited", detail);
    } else if (scenario_run(session, target, &scenario, &err) < 0) {
        /* A host that denies user namespaces on purpose is not broken. */
        bool restricted = !target->named && session->workspace.rootless &&
                          target_can(target, CAN_BUNDLE) && userns_restriction();
        add(checks, target->spec.label, restricted ? "limited" : "failed", err.message);
    } else {
        const char *version = json_get_text(target->info, "version");
        AUTO_FREE char *detail =
            xasprintf("%s%sran a test container", version, *version ? "; " : "");
        add(checks, target->spec.label, "ok", detail);
    }
}

static void check_tools(json_object *checks)
{
    static const struct {
        const char *program, *package, *use;
    } tools[] = {
        {"gnuplot", "gnuplot-nox", "charts"},
        {"sysbench", "sysbench", "the sysbench workloads"},
        {"bonnie++", "bonnie++", "the bonnie workload"},
        {"iperf3", "iperf3", "network bandwidth"},
        {"sockperf", "sockperf", "network latency"},
        {"stress-ng", "stress-ng", "network --stress"},
        {"nft", "nftables", "bridge networks and NAT"},
        {"busybox", "busybox-static", "shell"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
        AUTO_FREE char *path = NULL;
        struct error err;
        bool found = program_require(tools[i].program, tools[i].package, &path, &err) == 0;
        AUTO_FREE char *detail =
            xasprintf("for %s%s%s", tools[i].use, found ? "" : ": ", found ? "" : err.message);

        add(checks, tools[i].program, found ? "ok" : "limited", detail);
    }
}

json_object *diagnose(struct session *session)
{
    json_object *document = session->recorder.result->document;
    json_object *host = json_object_array_get_idx(json_ensure_array(document, "hosts"), 0);
    json_object *unopened = json_ensure_array(document, "errors");
    json_object *checks = json_object_new_array();
    bool rootless = session->workspace.rootless;

    check_kernel(checks, json_get_text(host, "kernel"));
    add(checks, "user", rootless ? "limited" : "ok",
        rootless ? "not root: containers are rootless" : "root");
    check_user_namespaces(checks);
    check_selinux(checks, &session->workspace);
    check_cgroups(checks, &session->workspace);
    check_delegation(checks, &session->workspace);
    check_quiet(checks, host);
    check_tracing(checks, &session->workspace);
    json_array_foreach (unopened, error)
        add(checks, json_get_text(error, "target"), "failed", json_get_text(error, "message"));
    for (size_t i = 0; i < session->target_count && !stop_requested(); i++)
        check_target(checks, session, &session->targets[i]);
    check_tools(checks);
    return checks;
}
