#include "common/cgroup_members.h"

#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/process.h"

#define FILE_LIMIT ((size_t)64 << 20)

struct search {
    const char *cgroup;
    bool thaw;
    struct member *members;
    size_t count;
};

/* The kernel's path is longer than ours where only a subtree is mounted, as in a container. */
static bool is_inside(pid_t pid, const char *cgroup)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
    AUTO_FREE char *itself = xasprintf("%s\n", cgroup);
    AUTO_FREE char *below = xasprintf("%s/", cgroup);
    AUTO_FREE char *text = NULL;
    struct error ignored;

    return file_read(path, FILE_LIMIT, &text, NULL, &ignored) == 0 &&
           (strstr(text, itself) || strstr(text, below));
}

static void add_member(struct search *search, pid_t pid)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->members[i].pid == pid)
            return;

    /* The PID may have been reused since it was listed, so look again with the pidfd in hand. */
    int pidfd = process_open(pid);
    if (pidfd >= 0 && is_inside(pid, search->cgroup))
        *ARRAY_APPEND(search->members, search->count) = (struct member){pid, pidfd};
    else
        fd_close(&pidfd);
}

static void search_dir(struct search *search, const char *dir)
{
    AUTO_FREE char *list_path = xasprintf("%s/cgroup.procs", dir);
    AUTO_FREE char *freezer_path = xasprintf("%s/freezer.state", dir);
    AUTO_FREE char *list = NULL;
    AUTO_STRINGS struct strings children = {0};
    struct error ignored;

    /* On v1 a frozen process does not die. */
    if (search->thaw && access(freezer_path, W_OK) == 0)
        file_write(freezer_path, "THAWED", &ignored);
    if (file_read(list_path, FILE_LIMIT, &list, NULL, &ignored) < 0)
        return;
    for (char *rest = list, *line; (line = strtok_r(rest, "\n", &rest));) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 1 && pid != getpid()) /* one in another PID namespace is listed as 0 */
            add_member(search, pid);
    }

    cgroup_list_children(dir, &children);
    for (size_t i = 0; i < children.count; i++)
        search_dir(search, children.items[i]);
}

static void search_hierarchy(struct search *search, const struct cgroup_layout *layout,
                             const char *controller)
{
    AUTO_FREE char *dir = cgroup_file_path(layout, controller, search->cgroup, "");

    search_dir(search, dir);
}

size_t cgroup_members(const struct cgroup_layout *layout, const char *cgroup,
                      struct member **members)
{
    struct search search = {.cgroup = cgroup};

    search_hierarchy(&search, layout, "pids");
    *members = search.members;
    return search.count;
}

void cgroup_kill_members(const struct cgroup_layout *layout, const char *cgroup)
{
    struct search search = {.cgroup = cgroup, .thaw = true};

    for (size_t i = 0; i < layout->count; i++)
        search_hierarchy(&search, layout, layout->hierarchies[i]);

    AUTO_FREE int *pidfds = xcalloc(search.count + 1, sizeof(*pidfds));
    for (size_t i = 0; i < search.count; i++)
        pidfds[i] = search.members[i].pidfd;
    process_kill_all(pidfds, search.count);
    for (size_t i = 0; i < search.count; i++)
        close(pidfds[i]);
    free(search.members);
}
