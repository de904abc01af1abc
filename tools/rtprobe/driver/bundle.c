#include "driver/bundle.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "host/rootfs.h"

#define TEXTS(...) json_texts((const char *const[]){__VA_ARGS__, NULL})

void bundle_environment(const struct container_spec *spec, struct strings *environment)
{
    static const char *const standard[] = {
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" ROOTFS_BIN,
        "HOME=/root"};

    for (size_t i = 0; i < ARRAY_SIZE(standard); i++) {
        bool replaced = false;

        for (const char *const *given = spec->env; given && *given; given++)
            replaced = replaced || strncmp(*given, standard[i], strcspn(standard[i], "=") + 1) == 0;
        if (!replaced)
            strings_add(environment, standard[i]);
    }
    strings_add_all(environment, spec->env);
}

static json_object *capabilities(const struct container_spec *spec)
{
    static const char *const standard[] = {
        "CAP_AUDIT_WRITE", "CAP_CHOWN",   "CAP_DAC_OVERRIDE",     "CAP_FOWNER",     "CAP_FSETID",
        "CAP_KILL",        "CAP_MKNOD",   "CAP_NET_BIND_SERVICE", "CAP_NET_RAW",    "CAP_SETFCAP",
        "CAP_SETGID",      "CAP_SETPCAP", "CAP_SETUID",           "CAP_SYS_CHROOT", NULL};
    AUTO_STRINGS struct strings names = {0};
    json_object *sets = json_object_new_object();

    strings_add_all(&names, standard);
    for (const char *const *name = spec->capabilities; name && *name; name++)
        if (!strings_contain(&names, *name))
            strings_add(&names, *name);
    json_set(sets, "bounding", json_texts(strings_argv(&names)));
    json_set(sets, "effective", json_texts(strings_argv(&names)));
    json_set(sets, "permitted", json_texts(strings_argv(&names)));
    return sets;
}

json_object *bundle_process(const struct container_spec *spec, const char *const *argv)
{
    AUTO_STRINGS struct strings environment = {0};
    json_object *process = json_object_new_object();
    json_object *user = json_ensure_object(process, "user");

    bundle_environment(spec, &environment);
    json_set_int(user, "uid", 0);
    json_set_int(user, "gid", 0);
    json_set_bool(process, "terminal", spec->console_socket && argv == spec->argv);
    json_set(process, "args", json_texts(argv));
    json_set(process, "env", json_texts(strings_argv(&environment)));
    json_set_text(process, "cwd", spec->cwd ? spec->cwd : "/");
    json_set(process, "capabilities", capabilities(spec));
    json_set_bool(process, "noNewPrivileges", true);
    return process;
}

static json_object *add_mount(json_object *mounts, const char *destination, const char *type,
                              const char *source, json_object *options)
{
    json_object *mount = json_push(mounts, json_object_new_object());

    json_set_text(mount, "destination", destination);
    json_set_text(mount, "type", type);
    json_set_text(mount, "source", source);
    return json_set(mount, "options", options);
}

static void add_extra_mount(json_object *mounts, const struct mount_spec *spec)
{
    const char *access = spec->read_only ? "ro" : "rw";
    AUTO_FREE char *size = spec->size_bytes ? xasprintf("size=%" PRIu64, spec->size_bytes) : NULL;

    if (spec->source)
        add_mount(mounts, spec->destination, "bind", spec->source,
                  TEXTS("rbind", "rprivate", access));
    else
        add_mount(mounts, spec->destination, "tmpfs", "tmpfs",
                  TEXTS("nosuid", "nodev", access, size));
}

static json_object *mounts(const struct container_spec *spec, bool rootless,
                           bool has_user_namespace)
{
    json_object *list = json_object_new_array();
    bool owns_network = !spec->netns_path && !(spec->without & FEATURE_NS_NET);

    add_mount(list, "/proc", "proc", "proc", TEXTS("nosuid", "noexec", "nodev"));
    add_mount(list, "/dev", "tmpfs", "tmpfs",
              TEXTS("nosuid", "strictatime", "mode=755", "size=65536k"));
    add_mount(list, "/dev/pts", "devpts", "devpts",
              TEXTS("nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620",
                    rootless ? NULL : "gid=5"));
    add_mount(list, "/dev/shm", "tmpfs", "shm",
              TEXTS("nosuid", "noexec", "nodev", "mode=1777", "size=65536k"));
    add_mount(list, "/dev/mqueue", "mqueue", "mqueue", TEXTS("nosuid", "noexec", "nodev"));
    /* In a user namespace, only the owner of the network namespace may mount its sysfs. */
    if (has_user_namespace && !owns_network)
        add_mount(list, "/sys", "bind", "/sys", TEXTS("rbind", "nosuid", "noexec", "nodev", "ro"));
    else
        add_mount(list, "/sys", "sysfs", "sysfs", TEXTS("nosuid", "noexec", "nodev", "ro"));
    if (!rootless)
        add_mount(list, "/sys/fs/cgroup", "cgroup", "cgroup",
                  TEXTS("nosuid", "noexec", "nodev", "relatime", "ro"));
    for (size_t i = 0; i < spec->mount_count; i++)
        add_extra_mount(list, &spec->mounts[i]);
    return list;
}

static json_object *namespaces(const struct container_spec *spec, bool has_user_namespace)
{
    static const struct {
        const char *type;
        enum feature feature;
    } kinds[] = {{"mount", 0},
                 {"pid", FEATURE_NS_PID},
                 {"network", FEATURE_NS_NET},
                 {"ipc", FEATURE_NS_IPC},
                 {"uts", FEATURE_NS_UTS},
                 {"cgroup", FEATURE_NS_CGROUP}};
    json_object *list = json_object_new_array();

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (spec->without & kinds[i].feature)
            continue;
        json_object *namespace = json_push(list, json_object_new_object());
        json_set_text(namespace, "type", kinds[i].type);
        json_set_text(namespace, "path",
                      kinds[i].feature == FEATURE_NS_NET ? spec->netns_path : NULL);
    }
    if (has_user_namespace)
        json_set_text(json_push(list, json_object_new_object()), "type", "user");
    return list;
}

static void add_mapping(json_object *platform, const char *key, unsigned host_id, bool rootless)
{
    json_object *mapping = json_push(json_ensure_array(platform, key), json_object_new_object());

    json_set_int(mapping, "containerID", 0);
    json_set_int(mapping, "hostID", host_id);
    json_set_int(mapping, "size", rootless ? 1 : 65536);
}

static void set_limit(json_object *resources, const char *group, const char *key, int64_t value)
{
    if (value)
        json_set_int(json_ensure_object(resources, group), key, value);
}

void bundle_set_limits(json_object *resources, const struct limits *limits)
{
    set_limit(resources, "cpu", "quota", limits->cpu_quota_us);
    set_limit(resources, "cpu", "period", limits->cpu_period_us);
    set_limit(resources, "memory", "limit", limits->memory_bytes);
    set_limit(resources, "memory", "swap", limits->memory_and_swap_bytes);
    set_limit(resources, "pids", "limit", limits->pids);
    if (limits->cpus)
        json_set_text(json_ensure_object(resources, "cpu"), "cpus", limits->cpus);
}

void bundle_set_cgroup(json_object *config, const char *cgroup)
{
    json_object *platform = json_ensure_object(config, "linux");

    json_object_object_del(platform, "cgroupsPath");
    json_set_text(platform, "cgroupsPath", cgroup);
}

static void add_confinement(json_object *platform, const struct container_spec *spec, bool rootless)
{
    json_set(platform, "maskedPaths",
             TEXTS("/proc/acpi", "/proc/asound", "/proc/kcore", "/proc/keys", "/proc/latency_stats",
                   "/proc/sched_debug", "/proc/scsi", "/proc/timer_list", "/proc/timer_stats",
                   "/sys/firmware"));
    json_set(platform, "readonlyPaths",
             TEXTS("/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"));
    if (!(spec->without & FEATURE_SECCOMP))
        json_set(platform, "seccomp", bundle_seccomp());
    if (rootless)
        return;

    json_object *devices = json_ensure_array(json_ensure_object(platform, "resources"), "devices");
    json_object *rule = json_push(devices, json_object_new_object());
    json_set_bool(rule, "allow", false);
    json_set_text(rule, "access", "rwm");
}

json_object *bundle_config(const struct container_spec *spec, const struct workspace *workspace,
                           const struct limits *limits)
{
    bool has_user_namespace = workspace->rootless || spec->user_namespace;
    json_object *config = json_object_new_object();

    json_set_text(config, "ociVersion", "1.0.2");
    json_set_text(json_ensure_object(config, "root"), "path", workspace->rootfs);
    json_set(config, "process", bundle_process(spec, spec->argv));
    json_set_text(config, "hostname", spec->without & FEATURE_NS_UTS ? NULL : "rtprobe");
    json_set(config, "mounts", mounts(spec, workspace->rootless, has_user_namespace));

    json_object *platform = json_ensure_object(config, "linux");
    json_set(platform, "namespaces", namespaces(spec, has_user_namespace));
    if (has_user_namespace) {
        add_mapping(platform, "uidMappings", geteuid(), workspace->rootless);
        add_mapping(platform, "gidMappings", getegid(), workspace->rootless);
    }
    add_confinement(platform, spec, workspace->rootless);
    json_object *resources = json_ensure_object(platform, "resources");
    if (workspace->cgroup)
        bundle_set_limits(resources, limits);
    /* Even an empty `resources` makes youki write device rules, which needs root. */
    if (json_object_object_length(resources) == 0)
        json_object_object_del(platform, "resources");
    return config;
}
