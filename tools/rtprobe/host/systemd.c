#include "host/systemd.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/alloc.h"
#include "util/cpus.h"
#include "util/libsystemd.h"
#include "util/quantity.h"

#define MANAGER                                                                                    \
    "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define TIMEOUT_SECONDS 60
#define POLL_MS 2
#define DEFAULT_CPU_WEIGHT UINT64_C(100)

struct systemd {
    sd_bus *bus;
    char *cgroup;
};

static void message_free(sd_bus_message **message)
{
    libsystemd.message_unref(*message);
}
#define AUTO_MESSAGE __attribute__((cleanup(message_free)))

static void failure_free(sd_bus_error *failure)
{
    libsystemd.error_free(failure);
}
#define AUTO_FAILURE __attribute__((cleanup(failure_free)))

/* Always EIO: callers give meanings of their own to codes such as ENOENT and ETIMEDOUT. */
static int fail(int r, const sd_bus_error *failure, struct error *err)
{
    return error_set(err, EIO, "%s", failure->message ? failure->message : strerror(-r));
}

bool systemd_is_running(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

/* Runtimes name a container's process to systemd by its PID, so both must see the same PIDs. */
static bool shares_our_pids(sd_bus *bus)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(libsystemd.get_fd(bus), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.pid > 0;
}

static int open_bus(struct systemd *systemd, bool user, struct error *err)
{
    AUTO_FAILURE sd_bus_error failure = SD_BUS_ERROR_NULL;

    int r = (user ? libsystemd.open_user : libsystemd.open_system)(&systemd->bus);
    if (r >= 0)
        r = libsystemd.get_property_string(systemd->bus, MANAGER, "ControlGroup", &failure,
                                           &systemd->cgroup);
    if (r < 0)
        return error_set(err, EIO, "cannot reach %s over D-Bus: %s (it needs %s)",
                         user ? "this user's systemd" : "systemd",
                         failure.message ? failure.message : strerror(-r),
                         user ? "a login session, which su and sudo do not give, and the package "
                                "dbus-user-session"
                              : "the package dbus");
    if (!shares_our_pids(systemd->bus))
        return error_set(err, EIO, "systemd runs outside rtprobe's PID namespace");
    if (strcmp(systemd->cgroup, "/") == 0)
        *systemd->cgroup = '\0';
    return 0;
}

int systemd_connect(bool user, struct systemd **systemd, struct error *err)
{
    if (!systemd_is_running())
        return error_set(err, EIO, "this host does not run systemd");
    if (libsystemd_load(err) < 0)
        return error_code(err);

    struct systemd *made = xcalloc(1, sizeof(*made));
    if (open_bus(made, user, err) < 0) {
        systemd_close(made);
        return error_code(err);
    }
    *systemd = made;
    return 0;
}

void systemd_close(struct systemd *systemd)
{
    if (!systemd)
        return;
    libsystemd.flush_close_unref(systemd->bus);
    free(systemd->cgroup);
    free(systemd);
}

const char *systemd_cgroup(const struct systemd *systemd)
{
    return systemd->cgroup;
}

/* The names of the units that match a pattern, by state. Inactive units are left out. */
struct units {
    struct strings active, failed, changing;
};

static void units_clear(struct units *units)
{
    strings_clear(&units->active);
    strings_clear(&units->failed);
    strings_clear(&units->changing);
}
#define AUTO_UNITS __attribute__((cleanup(units_clear)))

static int list_units(struct systemd *systemd, const char *pattern, struct units *units,
                      struct error *err)
{
    AUTO_FAILURE sd_bus_error failure = SD_BUS_ERROR_NULL;
    AUTO_MESSAGE sd_bus_message *reply = NULL;
    const char *name, *state;
    uint32_t job;

    int r = libsystemd.call_method(systemd->bus, MANAGER, "ListUnitsByPatterns", &failure, &reply,
                                   "asas", 0, 1, pattern);
    if (r >= 0)
        r = libsystemd.message_enter_container(reply, 'a', "(ssssssouso)");
    while (r > 0 && (r = libsystemd.message_read(reply, "(ssssssouso)", &name, NULL, NULL, &state,
                                                 NULL, NULL, NULL, &job, NULL, NULL)) > 0) {
        if (!job && strcmp(state, "active") == 0)
            strings_add(&units->active, name);
        else if (!job && strcmp(state, "failed") == 0)
            strings_add(&units->failed, name);
        else if (job || strcmp(state, "inactive") != 0)
            strings_add(&units->changing, name);
    }
    return r < 0 ? fail(r, &failure, err) : 0;
}

static int await_active(struct systemd *systemd, const char *name, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + TIMEOUT_SECONDS * NS_PER_S;

    do {
        AUTO_UNITS struct units units = {0};

        if (list_units(systemd, name, &units, err) < 0)
            return error_code(err);
        if (!units.changing.count)
            return units.active.count ? 0 : error_set(err, EIO, "it failed; see journalctl");
        poll(NULL, 0, POLL_MS);
    } while (nsi_clock_now_ns() < deadline_ns);
    return error_set(err, EIO, "it is not active after %d s", TIMEOUT_SECONDS);
}

/* Appends a unit's properties, each as "(sv)". Returns a negative errno on failure. */
typedef int add_properties(sd_bus_message *request, const void *context);

static int start_unit(struct systemd *systemd, const char *name, add_properties *add,
                      const void *context, struct error *err)
{
    AUTO_FAILURE sd_bus_error failure = SD_BUS_ERROR_NULL;
    AUTO_MESSAGE sd_bus_message *request = NULL;
    sd_bus *bus = systemd->bus;
    int r;

    if ((r = libsystemd.message_new_method_call(bus, &request, MANAGER, "StartTransientUnit")) <
            0 ||
        (r = libsystemd.message_append(request, "ss", name, "fail")) < 0 ||
        (r = libsystemd.message_open_container(request, 'a', "(sv)")) < 0 ||
        (r = libsystemd.message_append(request, "(sv)(sv)", "Description", "s", "rtprobe",
                                       "CollectMode", "s", "inactive-or-failed")) < 0 ||
        (r = add(request, context)) < 0 || (r = libsystemd.message_close_container(request)) < 0 ||
        (r = libsystemd.message_append(request, "a(sa(sv))", 0)) < 0 ||
        (r = libsystemd.call(bus, request, 0, &failure, NULL)) < 0)
        r = fail(r, &failure, err);
    else
        r = await_active(systemd, name, err);
    return r < 0 ? error_wrap(err, "systemd did not start %s", name) : 0;
}

/* systemd enables a controller for a unit that has a setting of it, even the default value. */
static int add_slice_properties(sd_bus_message *request, const void *context)
{
    const cpu_set_t *cpus = context;
    uint8_t mask[CPU_SETSIZE / 8] = {0};
    int r;

    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            mask[cpu / 8] |= (uint8_t)(1 << cpu % 8);
    if ((r = libsystemd.message_append(request, "(sv)(sv)(sv)(sv)", "CPUWeight", "t",
                                       DEFAULT_CPU_WEIGHT, "MemoryAccounting", "b", 1,
                                       "IOAccounting", "b", 1, "TasksAccounting", "b", 1)) < 0 ||
        (r = libsystemd.message_open_container(request, 'r', "sv")) < 0 ||
        (r = libsystemd.message_append(request, "s", "AllowedCPUs")) < 0 ||
        (r = libsystemd.message_open_container(request, 'v', "ay")) < 0 ||
        (r = libsystemd.message_append_array(request, 'y', mask, sizeof(mask))) < 0 ||
        (r = libsystemd.message_close_container(request)) < 0)
        return r;
    return libsystemd.message_close_container(request);
}

int systemd_start_slice(struct systemd *systemd, const char *name, const char *cpus,
                        struct error *err)
{
    AUTO_FREE char *all = xasprintf("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    cpu_set_t set;

    if (cpus_parse(cpus ? cpus : all, &set, err) < 0)
        return error_code(err);
    return start_unit(systemd, name, add_slice_properties, &set, err);
}

/* The default limit on a scope's tasks would apply to us, where the session had none. */
static int add_scope_properties(sd_bus_message *request, const void *context)
{
    (void)context;
    return libsystemd.message_append(request, "(sv)(sv)", "PIDs", "au", 1, (uint32_t)getpid(),
                                     "TasksMax", "t", UINT64_MAX);
}

int systemd_enter_scope(struct systemd *systemd, const char *name, struct error *err)
{
    return start_unit(systemd, name, add_scope_properties, NULL, err);
}

/* A request for a unit that has just gone fails, so only the next listing tells what is left. */
int systemd_remove_units(struct systemd *systemd, const char *pattern, struct error *err)
{
    uint64_t deadline_ns = nsi_clock_now_ns() + TIMEOUT_SECONDS * NS_PER_S;

    do {
        AUTO_UNITS struct units units = {0};

        if (list_units(systemd, pattern, &units, err) < 0)
            return error_wrap(err, "cannot list systemd's units %s", pattern);
        if (!units.active.count && !units.failed.count && !units.changing.count)
            return 0;
        for (size_t i = 0; i < units.active.count; i++)
            libsystemd.call_method(systemd->bus, MANAGER, "StopUnit", NULL, NULL, "ss",
                                   units.active.items[i], "replace");
        for (size_t i = 0; i < units.failed.count; i++)
            libsystemd.call_method(systemd->bus, MANAGER, "ResetFailedUnit", NULL, NULL, "s",
                                   units.failed.items[i]);
        poll(NULL, 0, POLL_MS);
    } while (nsi_clock_now_ns() < deadline_ns);
    return error_set(err, EIO, "systemd has not stopped the units %s after %d s", pattern,
                     TIMEOUT_SECONDS);
}
