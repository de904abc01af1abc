/*
 * Parses the state files of runc, crun, youki, runsc and Quark, and the bundles of other shims.
 */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include <linux/magic.h>

#include "check/discovery.h"
#include "common/file.h"
#include "driver/known_runtimes.h"
#include "util/text.h"

#define CLOCK_SLACK_S 1.0

static const struct {
    const char *oci, *runc;
} kind_names[NSI_KIND_COUNT] = {
    [NSI_CGROUP] = {"cgroup", "NEWCGROUP"}, [NSI_IPC] = {"ipc", "NEWIPC"},
    [NSI_MNT] = {"mount", "NEWNS"},         [NSI_NET] = {"network", "NEWNET"},
    [NSI_PID] = {"pid", "NEWPID"},          [NSI_TIME] = {"time", "NEWTIME"},
    [NSI_USER] = {"user", "NEWUSER"},       [NSI_UTS] = {"uts", "NEWUTS"},
};

static json_object *get_object(json_object *object, const char *key)
{
    return json_get(object, key, json_type_object);
}

static char *copy_text(json_object *object, const char *key)
{
    const char *text = json_get_text(object, key);

    return text && *text ? xstrdup(text) : NULL;
}

/*
 * The inode of the namespace at `path`, or 0 if unknown. A path under /proc/PID is trusted only if
 * that process started no later than the container's init. Otherwise the PID has been reused.
 */
static uint64_t joined_inode(const char *path, const struct nsi_container *record)
{
    struct statfs filesystem;
    struct stat file;

    if (text_starts_with(path, "/proc/")) {
        char *rest;
        pid_t pid = (pid_t)strtol(path + strlen("/proc/"), &rest, 10);
        AUTO_SNAPSHOT struct nsi_snapshot *other = snapshot_of_process(pid, NSI_READ_STAT, 0);

        if (!other || !text_starts_with(rest, "/ns/") ||
            nsi_snapshot_task(other, 0)->start_ticks > record->init_start_ticks)
            return 0;
    }
    if (statfs(path, &filesystem) < 0 || filesystem.f_type != NSFS_MAGIC || stat(path, &file) < 0)
        return 0;
    return file.st_ino;
}

static void record_namespaces(struct nsi_container *record, json_object *parent)
{
    json_object *list = json_get(parent, "namespaces", json_type_array);

    json_array_foreach (list, item) {
        const char *type = json_get_text(item, "type");
        const char *path = json_get_text(item, "path");

        for (int kind = 0; type && kind < NSI_KIND_COUNT; kind++) {
            if (strcmp(type, kind_names[kind].oci) != 0 && strcmp(type, kind_names[kind].runc) != 0)
                continue;
            if (path && *path)
                record->joined[kind] = joined_inode(path, record);
            else
                record->created_kinds |= NSI_KIND_BIT(kind);
        }
    }
}

static void record_config(struct found_container *container)
{
    json_object *config = found_config(container);
    const char *root = json_get_text(get_object(config, "root"), "path");

    record_namespaces(&container->record, get_object(config, "linux"));
    if (root && (*root == '/' || container->bundle))
        container->record.rootfs =
            *root == '/' ? xstrdup(root) : xasprintf("%s/%s", container->bundle, root);
}

static bool predates_state_file(const struct nsi_task *task, const struct stat *file)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    double file_age_s = (double)(now.tv_sec - file->st_mtim.tv_sec) +
                        (double)(now.tv_nsec - file->st_mtim.tv_nsec) / 1e9;
    return task_age_s(task) + CLOCK_SLACK_S >= file_age_s;
}

/*
 * If the runtime recorded no start time, the PID may have been
 * reused. The process is then accepted as init if it is older than the state file. It is also
 * accepted if it is in the recorded cgroup, because the wall clock may have jumped.
 */
void found_set_init(struct found_container *container, int64_t pid, int64_t start_ticks,
                    const struct stat *file)
{
    struct nsi_container *record = &container->record;

    if (pid <= 0 || pid > INT32_MAX)
        return;
    record->init_pid = (pid_t)pid;
    record->init_start_ticks = (uint64_t)start_ticks;

    AUTO_SNAPSHOT struct nsi_snapshot *snapshot =
        snapshot_of_process((pid_t)pid, NSI_READ_STAT | (start_ticks ? 0 : NSI_READ_CGROUPS), 0);
    const struct nsi_task *task = snapshot ? nsi_snapshot_task(snapshot, 0) : NULL;
    if (!task || task->denied) { /* gone, or behind hidepid */
        container->running = kill((pid_t)pid, 0) == 0 || errno == EPERM;
        return;
    }
    bool is_init = !start_ticks && predates_state_file(task, file);
    for (size_t i = 0; !start_ticks && i < record->cgroup_count; i++)
        is_init |= task_is_in_cgroup(task, record->cgroups[i].path);
    if (is_init)
        record->init_start_ticks = task->start_ticks;
    container->running =
        record->init_start_ticks == task->start_ticks && (!task->exiting || task->thread_count > 1);
}

/*
 * runc stores annotations as KEY=VALUE labels, and adds "bundle" last. The caller frees the result.
 */
static json_object *annotations_from(json_object *labels)
{
    json_object *annotations = json_object_new_object();

    json_array_foreach (labels, item) {
        const char *label = json_object_get_string(item);
        const char *equals = label ? strchr(label, '=') : NULL;

        if (equals) {
            AUTO_FREE char *key = xstrndup(label, (size_t)(equals - label));
            json_set_text(annotations, key, equals + 1);
        }
    }
    return annotations;
}

static void read_runc(const struct discovery *discovery, struct found_container *container,
                      json_object *state, const struct stat *file)
{
    json_object *config = get_object(state, "config");
    json_object *annotations = annotations_from(json_get(config, "labels", json_type_array));

    container->bundle = copy_text(annotations, "bundle");
    container->excerpt = json_object_new_object();
    json_set(container->excerpt, "annotations", annotations);
    json_set(container->excerpt, "mounts",
             json_object_get(json_get(config, "mounts", json_type_array)));
    container->runc_config = config ? json_object_new_object() : NULL;
    if (get_object(config, "seccomp"))
        json_set(container->runc_config, "seccomp", state_json_get(get_object(config, "seccomp")));
    container->record.rootfs = copy_text(config, "rootfs");
    found_record_cgroups(discovery, container, NULL, get_object(state, "cgroup_paths"));
    found_set_init(container, json_get_int(state, "init_process_pid"),
                   json_get_int(state, "init_process_start"), file);
    record_namespaces(&container->record, config);
}

static void read_crun(const struct discovery *discovery, struct found_container *container,
                      json_object *state, const struct stat *file)
{
    container->bundle = copy_text(state, "bundle");
    found_record_cgroups(discovery, container, json_get_text(state, "cgroup-path"), NULL);
    found_set_init(container, json_get_int(state, "pid"), json_get_int(state, "process-start-time"),
                   file);
    record_config(container);
}

static bool has_init(json_object *state)
{
    const char *status = json_get_text(state, "status");

    return status && strcmp(status, "creating") != 0 && strcmp(status, "stopped") != 0;
}

static void read_youki(const struct discovery *discovery, struct found_container *container,
                       json_object *state, const struct stat *file)
{
    AUTO_FREE char *path = xasprintf("%s/youki_config.json", container->state_dir);
    AUTO_JSON json_object *own = NULL;
    struct error ignored;

    container->bundle = copy_text(state, "bundle");
    state_read_json(path, &own, &ignored);
    found_record_cgroups(discovery, container, json_get_text(own, "cgroup_path"), NULL);
    if (has_init(state))
        found_set_init(container, json_get_int(state, "pid"), 0, file);
    record_config(container);
}

static void read_runsc(const struct discovery *discovery, struct found_container *container,
                       json_object *state, const struct stat *file)
{
    container->bundle = copy_text(state, "bundleDir");
    container->config = json_object_get(get_object(state, "spec"));
    container->record.sandboxed = true;
    found_record_cgroups(discovery, container,
                         json_get_text(get_object(container->config, "linux"), "cgroupsPath"),
                         NULL);
    if (has_init(state))
        found_set_init(container, json_get_int(get_object(state, "sandbox"), "pid"), 0, file);
}

static void read_quark(const struct discovery *discovery, struct found_container *container,
                       json_object *state, const struct stat *file)
{
    json_object *sandbox = get_object(state, "Sandbox");

    container->bundle = copy_text(state, "BundleDir");
    container->record.sandboxed = true;
    /* Quark makes no cgroup unless its configuration asks for one. */
    if (get_object(sandbox, "Cgroup"))
        found_record_cgroups(
            discovery, container,
            json_get_text(get_object(get_object(state, "Spec"), "linux"), "cgroupsPath"), NULL);
    found_set_init(container, json_get_int(sandbox, "Pid"), 0, file);
}

static bool quark_is_complete(json_object *state)
{
    return json_get(get_object(state, "Sandbox"), "Pid", json_type_int);
}

static bool runc_is_complete(json_object *state)
{
    return json_get(state, "init_process_pid", json_type_int);
}

static bool crun_is_complete(json_object *state)
{
    return json_get(state, "pid", json_type_int);
}

static bool youki_is_complete(json_object *state)
{
    return json_get_text(state, "status") && (!has_init(state) || json_get_int(state, "pid"));
}

static bool runsc_is_complete(json_object *state)
{
    return json_get_text(state, "status") &&
           (!has_init(state) || json_get(get_object(state, "sandbox"), "pid", json_type_int));
}

static const struct format {
    const char *file; /* in the container's directory; NULL for a file NAME.state in the root */
    const char *key;  /* a key that only this runtime writes in that file */
    void (*read)(const struct discovery *, struct found_container *, json_object *,
                 const struct stat *);
    bool (*is_complete)(json_object *); /* whether it tells if the container is running */
} formats[] = {
    [STATE_FORMAT_RUNC] = {"state.json", "init_process_pid", read_runc, runc_is_complete},
    [STATE_FORMAT_YOUKI] = {"state.json", "ociVersion", read_youki, youki_is_complete},
    [STATE_FORMAT_CRUN] = {"status", "cgroup-path", read_crun, crun_is_complete},
    [STATE_FORMAT_RUNSC] = {NULL, "bundleDir", read_runsc, runsc_is_complete},
    [STATE_FORMAT_QUARK] = {"meta.json", "BundleDir", read_quark, quark_is_complete},
};

/* youki and runsc rewrite their files in place, so retry if a recent file does not parse. */
static int read_with_retry(const char *path, json_object **state, struct error *err)
{
    int r = state_read_record(path, state, err);
    struct stat file;

    for (int pause_ms = 1; r == -EINVAL && pause_ms <= 1024; pause_ms *= 2) {
        if (pause_ms > 1 && stat(path, &file) == 0 && time(NULL) - file.st_mtime > 10)
            break;
        usleep(1000U * (unsigned)pause_ms);
        r = state_read_record(path, state, err);
    }
    return r;
}

struct state state_read(const struct discovery *discovery, const char *dir, const char *name)
{
    bool flat = text_ends_with(name, ".state");
    AUTO_FREE char *unrecognised = NULL;

    for (const struct known_runtime *known = known_runtimes; known->name; known++) {
        if (!known->state_format)
            continue;
        const struct format *format = &formats[known->state_format];
        AUTO_FREE char *path = format->file ? xasprintf("%s/%s/%s", dir, name, format->file)
                                            : xasprintf("%s/%s", dir, name);
        AUTO_STATE_JSON json_object *state = NULL;
        struct error err;
        struct stat file;

        int r = format->file || flat ? read_with_retry(path, &state, &err) : -ENOENT;
        if (r == -ENOENT || r == -ENOTDIR || (r >= 0 && stat(path, &file) < 0))
            continue;
        if (r < 0)
            return (struct state){.problem = xstrdup(err.message)};
        if (!json_object_object_get_ex(state, format->key, NULL)) {
            if (!unrecognised)
                unrecognised = xstrdup(path);
            continue;
        }
        const char *id = format->file ? name : json_get_text(state, "id");
        struct found_container *container = found_new(id ? id : name);
        container->runtime = known->name;
        container->state_dir = format->file ? xasprintf("%s/%s", dir, name) : xstrdup(dir);
        container->record.untrusted = file.st_uid != 0 && file.st_uid != geteuid();
        container->creating = json_get_text(state, "status") &&
                              strcmp(json_get_text(state, "status"), "creating") == 0;
        format->read(discovery, container, state, &file);
        if (!format->is_complete(state))
            return (struct state){container,
                                  xasprintf("%s lacks the container's PID or status", path)};
        return (struct state){container};
    }
    if (unrecognised)
        return (struct state){
            .problem = xasprintf("%s is not the state of any known runtime", unrecognised)};
    return (struct state){0};
}

static char *read_small(const char *dir, const char *name, struct stat *file)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
    struct error ignored;
    char *text = NULL;

    if (stat(path, file) == 0 && S_ISREG(file->st_mode))
        file_read(path, 4096, &text, NULL, &ignored);
    return text;
}

/*
 * Kata's Go runtime removes a sandbox's state when its container exits, though the task stays. The
 * Rust runtime has the same shim's name, and its state in /run/kata is not read.
 */
static bool kata_has_stopped(const char *bundle, const char *shim)
{
    AUTO_FREE char *pid_file = xasprintf("%s/shim.pid", bundle);
    AUTO_FREE char *state = xasprintf("/run/" KATA_SANDBOXES "/%s", basename(bundle));

    return strstr(shim, "containerd-shim-kata") && access(pid_file, F_OK) == 0 &&
           access("/run/" KATA_SANDBOXES, F_OK) == 0 && access("/run/kata", F_OK) < 0 &&
           access(state, F_OK) < 0 && errno == ENOENT;
}

void state_read_shim(struct discovery *discovery, const char *bundle)
{
    struct stat file;
    AUTO_FREE char *shim = read_small(bundle, "shim-binary-path", &file);

    /* A task with runc's shim and no state file is still being created or is being removed. */
    if (!shim || shim_is_generic(shim))
        return;
    struct found_container *container = discovery_add(discovery, strrchr(bundle, '/') + 1);
    container->runtime = "shim";
    container->bundle = xstrdup(bundle);
    container->record.sandboxed = true;
    container->running = !kata_has_stopped(bundle, shim);

    /* gVisor's shim leaves the sandbox's PID here, wherever it keeps runsc's state. */
    AUTO_FREE char *init_pid = read_small(bundle, "init.pid", &file);
    if (init_pid)
        found_set_init(container, strtol(init_pid, NULL, 10), 0, &file);
}
