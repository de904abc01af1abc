/*
 * Reads the state of Kata's Go runtime, under any engine. A sandbox has SANDBOX/persist.json, and
 * each of its containers has SANDBOX/CONTAINER/persist.json.
 */
#include <string.h>
#include <unistd.h>

#include "check/discovery.h"

#define STATE_FILE "persist.json"

static void add_container(struct discovery *discovery, const char *id, json_object *state,
                          json_object *sandbox, const struct stat *sandbox_file)
{
    static const char *const cgroup_keys[] = {"SandboxCgroupPath", "OverheadCgroupPath"};
    struct found_container *container = discovery_add(discovery, id);
    const char *bundle = json_text_or_empty(state, "BundlePath");

    container->runtime = "kata";
    container->bundle = *bundle ? xstrdup(bundle) : NULL;
    container->record.sandboxed = true;
    container->record.untrusted = sandbox_file->st_uid != 0 && sandbox_file->st_uid != geteuid();
    for (size_t i = 0; i < ARRAY_SIZE(cgroup_keys); i++)
        if (*json_text_or_empty(sandbox, cgroup_keys[i]) == '/')
            found_add_cgroup(container, NULL, json_get_text(sandbox, cgroup_keys[i]));
    if (strcmp(json_text_or_empty(state, "State"), "stopped") == 0)
        return;

    int64_t pid = json_get_int(json_get(sandbox, "HypervisorState", json_type_object), "Pid");
    container->running = true; /* a hypervisor on another machine has no PID */
    found_set_init(container, pid, 0, sandbox_file);
}

/* Kata rewrites its files in place. If one cannot be read, the engine's task still shows it. */
static void read_sandbox(struct discovery *discovery, const char *dir)
{
    AUTO_FREE char *path = xasprintf("%s/" STATE_FILE, dir);
    AUTO_JSON json_object *sandbox = NULL;
    AUTO_STRINGS struct strings ids = {0};
    struct error ignored;
    struct stat file;

    if (state_read_json(path, &sandbox, &ignored) < 0 || stat(path, &file) < 0)
        return;
    discovery_list_dir(discovery, dir, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *own_path = xasprintf("%s/%s/" STATE_FILE, dir, ids.items[i]);
        AUTO_JSON json_object *state = NULL;

        if (state_read_json(own_path, &state, &ignored) == 0)
            add_container(discovery, ids.items[i], state, sandbox, &file);
    }
}

void discovery_read_kata(struct discovery *discovery, const char *dir)
{
    AUTO_STRINGS struct strings ids = {0};

    discovery_list_dir(discovery, dir, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, ids.items[i]);

        read_sandbox(discovery, path);
    }
}
