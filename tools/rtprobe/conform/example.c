#include "conform/example.h"

#include <glob.h>
#include <pthread.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "common/counter.h"
#include "common/file.h"
#include "driver/container.h"
#include "host/mounts.h"
#include "plan/config_edit.h"
#include "util/text.h"

static void find_cpu(struct example_host *host)
{
    cpu_set_t cpus;
    size_t last = 0;

    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof(cpus), &cpus);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            last = cpu;
    host->cpu = xasprintf("%zu", last);
    host->has |= CPU_COUNT(&cpus) > 1 ? NEEDS_TWO_CPUS : 0;
}

/* The kernel throttles only whole disks, which are those in /sys/block, and only with a medium. */
static void find_disk(struct example_host *host)
{
    glob_t found = {0};

    glob("/sys/block/*/dev", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !host->major; i++) {
        const char *path = found.gl_pathv[i];
        AUTO_FREE char *size = xasprintf("%.*ssize", (int)(basename(path) - path), path);
        AUTO_FREE char *numbers = NULL;
        struct error ignored;

        if (counter_read(size, "") == 0 || file_read(path, 64, &numbers, NULL, &ignored) < 0 ||
            !strchr(numbers, ':'))
            continue;
        const char *minor = strchr(numbers, ':') + 1;
        host->major = xstrndup(numbers, strcspn(numbers, ":"));
        host->minor = xstrndup(minor, strcspn(minor, "\n"));
        host->has |= NEEDS_DISK;
    }
    globfree(&found);
}

/* Runs in its own thread, so that rtprobe stays where it is. Returns `path` on success. */
static void *bind_new_ipc_namespace(void *path)
{
    return unshare(CLONE_NEWIPC) == 0 &&
                   mount("/proc/thread-self/ns/ipc", path, NULL, MS_BIND, NULL) == 0
               ? path
               : NULL;
}

/*
 * A bind mount inherits options such as nosuid from the mount that its source is on, which would
 * hide a runtime's failure to set them. So `volume` becomes a mount that has none. In a user
 * namespace the kernel may forbid that, and then the options stay.
 */
static void clear_mount_options(const char *volume)
{
    if (mount(volume, volume, NULL, MS_BIND, NULL) == 0)
        mount(NULL, volume, NULL, MS_REMOUNT | MS_BIND | MS_RELATIME, NULL);
}

static int make_mounts(const struct example_host *host, struct error *err)
{
    AUTO_FREE char *tree = xasprintf("%s/tree", host->dir);
    AUTO_FREE char *below = xasprintf("%s/below", tree);
    AUTO_FREE char *ipc = xasprintf("%s/ipc", host->dir);
    void *bound = NULL;
    pthread_t thread;

    if (directory_make(tree, 0755, err) < 0 || mount_tmpfs(below, 1 << 20, err) < 0 ||
        file_write(ipc, "", err) < 0)
        return error_code(err);
    if (pthread_create(&thread, NULL, bind_new_ipc_namespace, ipc) == 0)
        pthread_join(thread, &bound);
    return bound ? 0 : error_set(err, EPERM, "cannot make an IPC namespace at %s", ipc);
}

int example_host_prepare(struct example_host *host, const struct workspace *workspace,
                         struct error *err)
{
    *host = (struct example_host){xasprintf("%s/examples", workspace->work_dir),
                                  .workspace = workspace};
    AUTO_FREE char *volume = xasprintf("%s/volume", host->dir);

    find_cpu(host);
    find_disk(host);
    host->has |= (workspace->rootless ? 0 : NEEDS_ROOT) | (workspace->cgroup ? NEEDS_CGROUP : 0) |
                 (access("/sys/devices/system/node/node0", F_OK) == 0 ? NEEDS_NUMA : 0) |
                 (access("/sys/devices/system/node/node1", F_OK) == 0 ? NEEDS_TWO_NODES : 0) |
                 (access("/sys/fs/selinux/enforce", F_OK) == 0 ? NEEDS_SELINUX : 0);
    if (directory_make(volume, 0755, err) < 0)
        return error_code(err);
    if (workspace->rootless)
        return 0;
    clear_mount_options(volume);
    return make_mounts(host, err);
}

void example_host_clear(struct example_host *host)
{
    if (host->has & NEEDS_ROOT)
        mounts_detach_below(host->dir);
    free(host->dir);
    free(host->cpu);
    free(host->major);
    free(host->minor);
}

static char *why_no_cgroup_file(const struct workspace *workspace, const struct cgroup_file *file)
{
    bool is_v2 = workspace->layout.mode == CGROUP_V2;
    const char *name = is_v2 ? file->v2 : file->v1;

    if (!workspace->cgroup)
        return xstrdup(workspace->no_cgroup_why);
    if (is_v2 && strcmp(file->controller, "devices") == 0) /* a BPF program, with no file */
        return NULL;
    if (!name)
        return xasprintf("cgroup %s has no such setting", is_v2 ? "v2" : "v1");
    AUTO_FREE char *path =
        cgroup_file_path(&workspace->layout, file->controller, workspace->cgroup, name);
    return path && access(path, F_OK) == 0 ? NULL
                                           : xasprintf("this host's cgroups have no %s", name);
}

char *example_why_skipped(const struct example_host *host, const struct target *target,
                          const struct oci_setting *setting)
{
    static const struct {
        enum setting_need need;
        const char *why;
    } reasons[] = {
        {NEEDS_ENGINE, "this is only for engines"},
        {NEEDS_BARE_RUNTIME, "this cannot be tried through an engine"},
        {NEEDS_HOST_KERNEL, "this cannot be seen behind a guest kernel"},
        {NEEDS_ROOT, "this needs root"},
        {NEEDS_CGROUP, "rtprobe has no cgroup of its own"},
        {NEEDS_TWO_CPUS, "this needs two CPUs"},
        {NEEDS_NUMA, "the kernel lacks NUMA support"},
        {NEEDS_TWO_NODES, "this needs two NUMA nodes"},
        {NEEDS_DISK, "the host has no disk"},
        {NEEDS_SELINUX, "the host has no SELinux"},
    };
    unsigned has = host->has | (target->guest_kernel ? 0 : NEEDS_HOST_KERNEL) |
                   (target_can(target, CAN_BUNDLE) ? NEEDS_BARE_RUNTIME : NEEDS_ENGINE);

    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
        if (setting->needs & ~has & reasons[i].need)
            return xstrdup(reasons[i].why);
    return setting->file.controller ? why_no_cgroup_file(host->workspace, &setting->file) : NULL;
}

char *example_expand(const struct example_host *host, const char *text)
{
    const char *const pairs[][2] = {{"@DIR@", host->dir},
                                    {"@CPU@", host->cpu},
                                    {"@MAJOR@", host->major},
                                    {"@MINOR@", host->minor}};

    for (const char *at = text; (at = strchr(at, '@')); at++) {
        for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
            if (!pairs[i][1] || !text_starts_with(at, pairs[i][0]))
                continue;
            AUTO_FREE char *rest = example_expand(host, at + strlen(pairs[i][0]));
            return xasprintf("%.*s%s%s", (int)(at - text), text, pairs[i][1], rest);
        }
    }
    return xstrdup(text);
}

static void add_edits(const struct example_host *host, const char *const *texts, size_t count,
                      json_object *edits)
{
    /* The directory goes into a JSON string. */
    AUTO_JSON json_object *dir = json_text(host->dir);
    const char *quoted = json_compact(dir);
    AUTO_FREE char *escaped = xstrndup(quoted + 1, strlen(quoted) - 2);
    struct example_host for_json = *host;

    for_json.dir = escaped;
    for (size_t i = 0; i < count && texts[i]; i++) {
        AUTO_FREE char *json = xstrdup(texts[i]);
        struct error err;

        for (char *quote; (quote = strchr(json, '\''));)
            *quote = '"';
        AUTO_FREE char *expanded = example_expand(&for_json, json);
        if (config_edits_parse(edits, expanded, &err) < 0)
            abort(); /* a mistake in the table, which the unit tests find */
    }
}

void example_add_edits(const struct example_host *host, const struct oci_setting *setting,
                       json_object *edits)
{
    add_edits(host, setting->example, ARRAY_SIZE(setting->example), edits);
}

void example_add_update(const struct example_host *host, const struct oci_setting *setting,
                        json_object *edits)
{
    add_edits(host, setting->update, ARRAY_SIZE(setting->update), edits);
}

json_object *example_config(json_object *edits)
{
    json_object *config = json_object_new_object();
    struct error ignored; /* no example has an index, which is all that can fail */

    config_edits_apply(edits, config, &ignored);
    return config;
}

void example_complete_namespaces(json_object *edits, const char *const *types)
{
    AUTO_JSON json_object *added = config_edits_appended(edits, "linux.namespaces");
    AUTO_JSON json_object *by_type = json_object_new_object();

    if (!json_length(added))
        return;
    for (; *types; types++)
        json_set_text(json_ensure_object(by_type, *types), "type", *types);
    json_array_foreach (added, entry)
        json_set(by_type, json_get_text(entry, "type"), json_object_get(entry));

    json_object *list = json_object_new_array();
    json_member_foreach (by_type, member)
        json_push(list, json_object_get(member.val));
    config_edits_add(edits, "linux.namespaces", false, list);
}
