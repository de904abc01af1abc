#include "driver/bundle.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/path.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"

#define TEXTS(...) json_texts((const char *const[]){__VA_ARGS__, NULL})

static const char *const capability_sets[] = {"bounding", "effective", "permitted"};

static json_object *standard_capabilities(void)
{
    static const char *const names[] = {
        "CAP_AUDIT_WRITE", "CAP_CHOWN",   "CAP_DAC_OVERRIDE",     "CAP_FOWNER",     "CAP_FSETID",
        "CAP_KILL",        "CAP_MKNOD",   "CAP_NET_BIND_SERVICE", "CAP_NET_RAW",    "CAP_SETFCAP",
        "CAP_SETGID",      "CAP_SETPCAP", "CAP_SETUID",           "CAP_SYS_CHROOT", NULL};
    json_object *sets = json_object_new_object();

    for (size_t i = 0; i < ARRAY_SIZE(capability_sets); i++)
        json_set(sets, capability_sets[i], json_texts(names));
    return sets;
}

static json_object *standard_process(void)
{
    json_object *process = json_object_new_object();
    json_object *user = json_ensure_object(process, "user");

    json_set_int(user, "uid", 0);
    json_set_int(user, "gid", 0);
    json_set(process, "env",
             TEXTS("PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" ROOTFS_BIN,
                   "HOME=/root"));
    json_set_text(process, "cwd", "/");
    json_set(process, "capabilities", standard_capabilities());
    json_set_bool(process, "noNewPrivileges", true);
    return process;
}

/* Appends `text`, after removing the items that start with its first `length` bytes. */
static void replace_item(json_object *list, const char *text, size_t length)
{
    for (size_t i = json_length(list); i-- > 0;)
        if (strncmp(json_object_get_string(json_object_array_get_idx(list, i)), text, length) == 0)
            json_object_array_del_idx(list, i, 1);
    json_push(list, json_text(text));
}

/* Adds what the spec asks for. This comes after the edits, so that they cannot undo it. */
static void finish_process(json_object *process, const struct container_spec *spec,
                           const char *const *argv)
{
    json_set_bool(process, "terminal", spec->console_socket && argv == spec->argv);
    if (argv)
        json_set(process, "args", json_texts(argv));
    json_set_text(process, "cwd", spec->cwd);
    for (const char *const *variable = spec->env; variable && *variable; variable++)
        replace_item(json_ensure_array(process, "env"), *variable, strcspn(*variable, "=") + 1);
    for (const char *const *name = spec->capabilities; name && *name; name++)
        for (size_t i = 0; i < ARRAY_SIZE(capability_sets); i++)
            replace_item(
                json_ensure_array(json_ensure_object(process, "capabilities"), capability_sets[i]),
                *name, strlen(*name) + 1);
}

json_object *bundle_process(const struct container_spec *spec, const char *const *argv)
{
    json_object *process = standard_process();

    config_edits_apply_below(spec->edits, "process", process);
    finish_process(process, spec, argv);
    return process;
}

void bundle_environment(const struct container_spec *spec, struct strings *environment)
{
    AUTO_JSON json_object *process = bundle_process(spec, NULL);

    json_get_texts(process, "env", environment);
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

static json_object *standard_mounts(const struct container_spec *spec, bool rootless,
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
    return list;
}

static const struct {
    const char *type;
    enum feature feature;
} namespace_kinds[] = {{"mount", 0},
                       {"pid", FEATURE_NS_PID},
                       {"network", FEATURE_NS_NET},
                       {"ipc", FEATURE_NS_IPC},
                       {"uts", FEATURE_NS_UTS},
                       {"cgroup", FEATURE_NS_CGROUP}};

json_object *bundle_find_namespace(json_object *config, const char *type)
{
    json_object *list = config_at(config, "linux.namespaces");

    json_array_foreach (list, namespace)
        if (strcmp(json_text_or_empty(namespace, "type"), type) == 0)
            return namespace;
    return NULL;
}

static json_object *ensure_namespace(json_object *config, const char *type)
{
    json_object *namespace = bundle_find_namespace(config, type);

    if (!namespace) {
        namespace = json_push(json_ensure_array(json_ensure_object(config, "linux"), "namespaces"),
                              json_object_new_object());
        json_set_text(namespace, "type", type);
    }
    return namespace;
}

static void remove_namespace(json_object *config, const char *type)
{
    json_object *list = config_at(config, "linux.namespaces");

    for (size_t i = json_length(list); i-- > 0;)
        if (strcmp(json_text_or_empty(json_object_array_get_idx(list, i), "type"), type) == 0)
            json_object_array_del_idx(list, i, 1);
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

static const struct {
    const char *path;
    size_t offset;
} limit_fields[] = {
    {"linux.resources.cpu.quota", offsetof(struct limits, cpu_quota_us)},
    {"linux.resources.cpu.period", offsetof(struct limits, cpu_period_us)},
    {"linux.resources.memory.limit", offsetof(struct limits, memory_bytes)},
    {"linux.resources.memory.swap", offsetof(struct limits, memory_and_swap_bytes)},
    {"linux.resources.pids.limit", offsetof(struct limits, pids)},
};

bool bundle_is_limit(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(limit_fields); i++)
        if (strcmp(path, limit_fields[i].path) == 0)
            return true;
    return false;
}

void bundle_read_limits(json_object *edits, struct limits *limits)
{
    AUTO_JSON json_object *config = json_object_new_object();

    config_edits_apply_below(edits, "linux.resources",
                             json_ensure_object(json_ensure_object(config, "linux"), "resources"));
    for (size_t i = 0; i < ARRAY_SIZE(limit_fields); i++) {
        int64_t *field = (int64_t *)((char *)limits + limit_fields[i].offset);

        if (!*field)
            *field = json_object_get_int64(config_at(config, limit_fields[i].path));
    }
}

int bundle_add_mount_points(json_object *edits, const char *rootfs, struct error *err)
{
    AUTO_JSON json_object *mounts = config_edits_appended(edits, "mounts");
    AUTO_JSON json_object *masks = config_edits_appended(edits, "linux.maskedPaths");

    json_array_foreach (mounts, mount) {
        AUTO_FREE char *as_dir = xasprintf("%s/", json_text_or_empty(mount, "source"));

        if ((strcmp(json_text_or_empty(mount, "type"), "tmpfs") == 0 ||
             access(as_dir, F_OK) == 0) &&
            rootfs_add_directory(rootfs, json_text_or_empty(mount, "destination"), err) < 0)
            return error_code(err);
    }
    json_array_foreach (masks, mask)
        if (path_below(json_object_get_string(mask), ROOTFS_MASKS) &&
            rootfs_add_directory(rootfs, json_object_get_string(mask), err) < 0)
            return error_code(err);
    return 0;
}

void bundle_set_cgroup(json_object *config, const char *cgroup)
{
    json_object *platform = json_ensure_object(config, "linux");
    json_object *annotations = json_get(config, "annotations", json_type_object);

    if (annotations)
        json_object_object_del(annotations, RUNSC_CGROUP_ANNOTATION);
    json_object_object_del(platform, "cgroupsPath");
    json_set_text(platform, "cgroupsPath", cgroup);
}

static void add_confinement(json_object *platform, bool rootless)
{
    json_set(platform, "maskedPaths",
             TEXTS("/proc/acpi", "/proc/asound", "/proc/kcore", "/proc/keys", "/proc/latency_stats",
                   "/proc/sched_debug", "/proc/scsi", "/proc/timer_list", "/proc/timer_stats",
                   "/sys/firmware"));
    json_set(platform, "readonlyPaths",
             TEXTS("/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"));
    json_set(platform, "seccomp", bundle_seccomp());
    if (rootless)
        return;

    json_object *devices = json_ensure_array(json_ensure_object(platform, "resources"), "devices");
    json_object *rule = json_push(devices, json_object_new_object());
    json_set_bool(rule, "allow", false);
    json_set_text(rule, "access", "rwm");
}

static json_object *standard_config(const struct container_spec *spec,
                                    const struct workspace *workspace)
{
    bool has_user_namespace = workspace->rootless || spec->user_namespace;
    json_object *config = json_object_new_object();

    json_set_text(config, "ociVersion", "1.0.2");
    json_set_text(json_ensure_object(config, "root"), "path", workspace->rootfs);
    json_set(config, "process", standard_process());
    json_set_text(config, "hostname", "rtprobe");
    json_set(config, "mounts", standard_mounts(spec, workspace->rootless, has_user_namespace));
    for (size_t i = 0; i < ARRAY_SIZE(namespace_kinds); i++)
        ensure_namespace(config, namespace_kinds[i].type);
    add_confinement(json_ensure_object(config, "linux"), workspace->rootless);
    return config;
}

static void finish_isolation(json_object *config, const struct container_spec *spec, bool rootless)
{
    json_object *platform = json_ensure_object(config, "linux");

    if (spec->netns_path)
        json_set_text(ensure_namespace(config, "network"), "path", spec->netns_path);
    for (size_t i = 0; i < ARRAY_SIZE(namespace_kinds); i++)
        if (spec->without & namespace_kinds[i].feature)
            remove_namespace(config, namespace_kinds[i].type);
    if (spec->without & FEATURE_NS_UTS)
        json_object_object_del(config, "hostname");
    if (spec->without & FEATURE_SECCOMP)
        json_object_object_del(platform, "seccomp");
    if (!rootless && !spec->user_namespace)
        return;
    ensure_namespace(config, "user");
    if (!config_at(platform, "uidMappings"))
        add_mapping(platform, "uidMappings", geteuid(), rootless);
    if (!config_at(platform, "gidMappings"))
        add_mapping(platform, "gidMappings", getegid(), rootless);
}

json_object *bundle_config(const struct container_spec *spec, const struct workspace *workspace,
                           const struct limits *limits)
{
    json_object *config = standard_config(spec, workspace);
    json_object *platform = json_ensure_object(config, "linux");
    struct error ignored; /* config_check_edits() has made the same edits */

    config_edits_apply(spec->edits, config, &ignored);
    finish_process(json_ensure_object(config, "process"), spec, spec->argv);
    finish_isolation(config, spec, workspace->rootless);
    for (size_t i = 0; i < spec->mount_count; i++)
        add_extra_mount(json_ensure_array(config, "mounts"), &spec->mounts[i]);

    json_object *resources = json_ensure_object(platform, "resources");
    if (workspace->cgroup)
        bundle_set_limits(resources, limits);
    /* Even an empty `resources` makes youki write device rules, which needs root. */
    if (json_object_object_length(resources) == 0)
        json_object_object_del(platform, "resources");
    return config;
}
