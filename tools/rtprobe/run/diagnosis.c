#include "run/diagnosis.h"

#include <string.h>
#include <unistd.h>

#include "host/container_cgroups.h"
#include "suite/scenario.h"
#include "trace/instance.h"
#include "util/program.h"
#include "util/stop.h"

static void add(json_object *checks, const char *subject, const char *status, const char *detail)
{
    json_object *check = json_push(checks, json_object_new_object());

    json_set_text(check, "subject", subject);
    json_set_text(check, "status", status);
    json_set_text(check, "detail", detail);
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
    } else if (scenario_run(session, target, &scenario, &err) < 0) {
        add(checks, target->spec.label, "failed", err.message);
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

    add(checks, "kernel", "ok", json_get_text(host, "kernel"));
    add(checks, "user", rootless ? "limited" : "ok",
        rootless ? "not root: containers are rootless" : "root");
    check_cgroups(checks, &session->workspace);
    check_quiet(checks, host);
    check_tracing(checks, &session->workspace);
    json_array_foreach (unopened, error)
        add(checks, json_get_text(error, "target"), "failed", json_get_text(error, "message"));
    for (size_t i = 0; i < session->target_count && !stop_requested(); i++)
        check_target(checks, session, &session->targets[i]);
    check_tools(checks);
    return checks;
}
