#include "suite/surroundings.h"

#include <math.h>
#include <string.h>

#include "driver/container.h"
#include "driver/readback.h"
#include "util/cpus.h"
#include "util/quantity.h"
#include "util/stop.h"

/* The kernel counts CPU time in ticks of 10 ms, which is too coarse for a shorter run. */
#define SHORTEST_RUN_S 0.5
/* The kernel's own threads clean up after containers, and count as other work. */
#define BUSY_SHARE 0.25
#define BUSY_LEAST_CPUS 0.4
#define STEAL_SHARE 0.2
#define MEMORY_PRESSURE_SHARE 0.1
/* With the usual period of 100 ms, this is one period in a hundred. */
#define QUOTA_THROTTLES_PER_S 0.1

#define PAUSE_NS (100 * NS_PER_MS)
#define BETWEEN_PAUSES_NS (2 * NS_PER_S)
#define LEAST_PAUSES 3

void warn_of_load(struct recorder *recorder, const struct load *load, int cpu_count)
{
    if (load->memory_limit_hits > 0)
        recorder_warn(recorder, "memory-limit",
                      "a cgroup above the run reached its memory limit, which lengthens the times "
                      "and can lower the memory figures");
    if (load->seconds < SHORTEST_RUN_S)
        return;
    if (load->other_work >= BUSY_SHARE && load->other_work * cpu_count >= BUSY_LEAST_CPUS)
        recorder_warn(
            recorder, "busy",
            "other work used %.0f%% of the %d CPU%s, so times and their ratios may differ "
            "from those on an idle machine",
            100 * load->other_work, cpu_count, cpu_count == 1 ? "" : "s");
    if (load->steal >= STEAL_SHARE)
        recorder_warn(recorder, "steal",
                      "the hypervisor withheld %.0f%% of the CPU time that this machine asked for, "
                      "which lengthens the times",
                      100 * load->steal);
    if (load->pressure[PRESSURE_MEMORY] >= MEMORY_PRESSURE_SHARE)
        recorder_warn(recorder, "memory-pressure",
                      "processes waited for memory during %.0f%% of the run, which lengthens the "
                      "times",
                      100 * load->pressure[PRESSURE_MEMORY]);
    if (load->quota_throttles >= QUOTA_THROTTLES_PER_S * load->seconds)
        recorder_warn(recorder, "throttled",
                      "rtprobe runs under a CPU quota, which was used up in %.0f period%s; that "
                      "lengthens the times",
                      load->quota_throttles, load->quota_throttles == 1 ? "" : "s");
    if (load->thermal_throttles > 0)
        recorder_warn(recorder, "overheated",
                      "a CPU slowed down during the run because it was too hot");
}

void warn_of_unequal_cpus(struct recorder *recorder, json_object *targets)
{
    AUTO_STRINGS struct strings parts = {0};
    const char *first = NULL;
    bool unequal = false;

    json_member_foreach (targets, target) {
        const char *cpus = json_get_text(target.val, TARGET_CONTAINER_CPUS);

        if (!cpus)
            continue;
        first = first ? first : cpus;
        unequal |= strcmp(cpus, first) != 0;
        strings_addf(&parts, "%s: %s", target.key, cpus);
    }

    AUTO_FREE char *text = strings_join(&parts, "; ");
    if (unequal)
        recorder_warn(recorder, "unequal-affinity",
                      "the containers got different CPUs (%s); --cpus gives all the same", text);
}

/* A cpuset above the run's cgroup holds back every target alike, so no comparison shows it. */
static void warn_of_fewer_cpus(struct recorder *recorder, json_object *targets, int cpu_count)
{
    struct error ignored;
    cpu_set_t cpus;
    int most = 0;

    json_member_foreach (targets, target) {
        const char *list = json_get_text(target.val, TARGET_CONTAINER_CPUS);

        if (list && cpus_parse(list, &cpus, &ignored) == 0 && CPU_COUNT(&cpus) > most)
            most = CPU_COUNT(&cpus);
    }
    if (most && most < cpu_count)
        recorder_warn(recorder, "fewer-cpus",
                      "the containers got only %d of rtprobe's %d CPUs, as under a cpuset", most,
                      cpu_count);
}

static void warn_of_what_lacked(struct recorder *recorder, json_object *targets)
{
    json_member_foreach (targets, target) {
        json_object *lacked = json_get(target.val, TARGET_LACKED, json_type_array);
        AUTO_STRINGS struct strings names = {0};

        json_array_foreach (lacked, name)
            strings_add(&names, json_object_get_string(name));

        AUTO_FREE char *text = strings_join(&names, ", ");
        if (names.count)
            recorder_warn(recorder, "less-work",
                          "%s left out part of the configuration (%s), so its figures do not "
                          "compare with those of other targets",
                          target.key, text);
    }
}

static struct load_counters read_counters(const struct session *session)
{
    return load_counters_read(&session->workspace, &session->settings.cpus);
}

static struct load load_since(const struct session *session, const struct load_counters *before)
{
    struct load_counters now = read_counters(session);

    return load_between(before, &now, CPU_COUNT(&session->settings.cpus));
}

void surroundings_begin(struct surroundings *surroundings, struct session *session,
                        const struct rounds *rounds)
{
    *surroundings = (struct surroundings){.session = session,
                                          .start = read_counters(session),
                                          .has_daemon = session->workspace.systemd,
                                          .targets = json_object_new_object()};
    for (size_t i = 0; i < rounds->arm_count; i++) {
        const struct target *target = rounds->arms[i].target;

        surroundings->has_daemon |= target->ops && !target_can(target, CAN_TRACK_RUNTIME);
        json_set(surroundings->targets, target->spec.label, json_object_get(target->info));
    }
}

void surroundings_sample(void *context)
{
    struct surroundings *surroundings = context;

    if (!surroundings->has_daemon || nsi_clock_now_ns() < surroundings->next_pause_ns)
        return;

    struct load_counters before = read_counters(surroundings->session);
    if (sleep_for(PAUSE_NS) < 0)
        return;
    double share = load_since(surroundings->session, &before).other_work;
    if (!isnan(share))
        *ARRAY_APPEND(surroundings->pauses, surroundings->pause_count) = share;
    surroundings->next_pause_ns = nsi_clock_now_ns() + BETWEEN_PAUSES_NS;
}

static void set_figure(json_object *entry, const char *key, double value)
{
    json_set_number(entry, key, round(1000 * value) / 1000);
}

static void store_load(struct recorder *recorder, const struct load *load, int cpu_count)
{
    json_object *entry = json_push(json_ensure_array(recorder->result->document, "machine_load"),
                                   json_object_new_object());

    json_set_text(entry, RECORD_HOST, recorder->host);
    set_figure(entry, "seconds", load->seconds);
    json_set_int(entry, "cpus", cpu_count);
    set_figure(entry, "other_work", load->other_work);
    set_figure(entry, "steal", load->steal);
    for (size_t i = 0; i < PRESSURE_COUNT; i++)
        set_figure(json_ensure_object(entry, "pressure"), pressure_names[i], load->pressure[i]);
    set_figure(entry, "quota_throttles", load->quota_throttles);
    set_figure(entry, "memory_limit_hits", load->memory_limit_hits);
    set_figure(entry, "thermal_throttles", load->thermal_throttles);
}

void surroundings_end(struct surroundings *surroundings)
{
    struct session *session = surroundings->session;
    struct load load = load_since(session, &surroundings->start);
    int cpu_count = CPU_COUNT(&session->settings.cpus);

    /* The median, since a daemon may still be cleaning up during some of the pauses. */
    if (surroundings->has_daemon)
        load.other_work = surroundings->pause_count < LEAST_PAUSES
                              ? NAN
                              : stats_median(surroundings->pauses, surroundings->pause_count);
    store_load(&session->recorder, &load, cpu_count);
    warn_of_load(&session->recorder, &load, cpu_count);
    warn_of_unequal_cpus(&session->recorder, surroundings->targets);
    warn_of_fewer_cpus(&session->recorder, surroundings->targets, cpu_count);
    warn_of_what_lacked(&session->recorder, surroundings->targets);
    free(surroundings->pauses);
    json_object_put(surroundings->targets);
}
