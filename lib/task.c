/* Reads one thread's stat, status and cgroup files, and its namespace links. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "procfs.h"

/* From the kernel's sched.h; part of the format of /proc/PID/stat. */
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

/* Numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_TERMINAL = 7,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_START = 22
};

int nsip_parse_stat(const char *text, struct nsi_task *task)
{
    /* The name may contain parentheses, but no later field does. */
    const char *opening = strchr(text, '('), *closing = strrchr(text, ')');
    uint64_t values[STAT_START + 1];

    if (!opening || !closing || closing < opening || closing[1] != ' ' || !closing[2])
        return -EBADMSG;
    const char *at = closing + 3;
    for (int field = STAT_PARENT; field <= STAT_START; field++) {
        char *end;
        values[field] = strtoull(at, &end, 10);
        if (end == at)
            return -EBADMSG;
        at = end;
    }
    snprintf(task->name, sizeof(task->name), "%.*s", (int)(closing - opening - 1), opening + 1);
    task->state = closing[2];
    task->parent_pid = (pid_t)values[STAT_PARENT];
    task->terminal = (uint32_t)values[STAT_TERMINAL];
    task->exiting = (values[STAT_FLAGS] & PF_EXITING) || strchr("ZX", task->state);
    task->kernel_thread = values[STAT_FLAGS] & PF_KTHREAD;
    task->forked_only = values[STAT_FLAGS] & PF_FORKNOEXEC;
    task->cpu_ticks = values[STAT_USER_TIME] + values[STAT_SYSTEM_TIME];
    task->thread_count = (uint32_t)values[STAT_THREADS];
    task->start_ticks = values[STAT_START];
    return 0;
}

/*
 * `key` starts with a newline. The kernel escapes newlines in the name, so a task cannot forge a
 * key through its name.
 */
static const char *status_value(const char *text, const char *key)
{
    const char *line = strstr(text, key);

    return line ? line + strlen(key) : "";
}

size_t nsip_parse_ids(const char *line, uint32_t *ids, size_t room)
{
    for (size_t count = 0;; count++) {
        char *end;

        line += strspn(line, " \t");
        if (*line < '0' || *line > '9')
            return count;
        uint32_t id = (uint32_t)strtoull(line, &end, 10);
        if (count < room)
            ids[count] = id;
        line = end;
    }
}

static uint32_t *parse_id_list(const char *line, size_t *count)
{
    size_t room = nsip_parse_ids(line, NULL, 0);
    uint32_t *ids = calloc(room + 1, sizeof(*ids));

    *count = ids ? nsip_parse_ids(line, ids, room) : 0;
    return ids;
}

int nsip_parse_status(const char *text, struct nsi_task *task)
{
    if (nsip_parse_ids(status_value(text, "\nUid:"), task->uids, 4) != 4 ||
        nsip_parse_ids(status_value(text, "\nGid:"), task->gids, 4) != 4)
        return -EBADMSG;
    task->cap_inheritable = strtoull(status_value(text, "\nCapInh:"), NULL, 16);
    task->cap_permitted = strtoull(status_value(text, "\nCapPrm:"), NULL, 16);
    task->cap_effective = strtoull(status_value(text, "\nCapEff:"), NULL, 16);
    task->cap_bounding = strtoull(status_value(text, "\nCapBnd:"), NULL, 16);
    task->cap_ambient = strtoull(status_value(text, "\nCapAmb:"), NULL, 16);
    task->seccomp_mode = (int)strtol(status_value(text, "\nSeccomp:"), NULL, 10);
    task->no_new_privileges = strtol(status_value(text, "\nNoNewPrivs:"), NULL, 10);
    task->groups = parse_id_list(status_value(text, "\nGroups:"), &task->group_count);
    task->ns_pids = (pid_t *)parse_id_list(status_value(text, "\nNSpid:"), &task->ns_pid_count);
    return task->groups && task->ns_pids ? 0 : -ENOMEM;
}

int nsip_parse_cgroups(const char *text, struct nsi_task *task)
{
    size_t room = 1, count = 0, length = strlen(text);

    for (const char *at = text; (at = strchr(at, '\n')); at++)
        room++;
    struct nsi_cgroup *cgroups = malloc(room * sizeof(*cgroups) + length + 1);
    if (!cgroups)
        return -ENOMEM;

    /* This runs for every look-up of a container, and strsep() would show in a profile. */
    for (char *line = memcpy(cgroups + room, text, length + 1); *line && *line != '\n';) {
        char *end = strchrnul(line, '\n');
        char *first = memchr(line, ':', (size_t)(end - line));
        char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;

        if (!second) {
            free(cgroups);
            return -EBADMSG;
        }
        cgroups[count++] = (struct nsi_cgroup){first + 1, second + 1};
        line = *end ? end + 1 : end;
        *second = *end = '\0';
    }
    task->cgroups = cgroups;
    task->cgroup_count = count;
    return 0;
}

bool nsip_same_cgroups(const struct nsi_task *a, const struct nsi_task *b)
{
    if (a->cgroup_count != b->cgroup_count)
        return false;
    for (size_t i = 0; i < a->cgroup_count; i++)
        if (strcmp(a->cgroups[i].path, b->cgroups[i].path) != 0)
            return false;
    return true;
}

static int read_namespaces(struct task_dir dir, struct nsi_task *task, unsigned kinds)
{
    for (int kind = 0; kind < NSI_KIND_COUNT; kind++) {
        if (!(kinds & NSI_KIND_BIT(kind)) || task->namespaces[kind])
            continue;
        const char *link = dir.is_ns ? nsi_kind_name(kind) : nsip_kind_link(kind);
        int r = nsip_read_namespace(dir.fd, link, &task->namespaces[kind]);
        /* The kernel also returns EACCES if the task was reaped while the link was being read. */
        if (r == -EACCES && faccessat(dir.fd, nsip_path(dir, "../stat"), F_OK, 0) < 0)
            return nsip_errno();
        /* A zombie lacks most links, and a kernel may be built without some namespace types. */
        if (r < 0 && r != -ESRCH)
            return r;
    }
    return 0;
}

int nsip_task_read(struct task_dir dir, struct nsi_task *task, unsigned fields, unsigned kinds)
{
    /* Read stat last: if it shows a live thread, the thread was also live for the earlier files. */
    static const struct {
        enum nsi_field field;
        const char *file;
        int (*parse)(const char *, struct nsi_task *);
    } parts[] = {
        {NSI_READ_CGROUPS, "../cgroup", nsip_parse_cgroups},
        {NSI_READ_STATUS, "../status", nsip_parse_status},
        {NSI_READ_STAT, "../stat", nsip_parse_stat},
    };
    int r = read_namespaces(dir, task, kinds);
    bool denied = r == -EACCES;
    const char *file = "../ns";

    for (size_t i = 0; i < sizeof(parts) / sizeof(*parts) && (r == 0 || r == -EACCES); i++) {
        SCOPED_MEMORY char *text = NULL;

        if (!(fields & ~task->fields & parts[i].field))
            continue;
        file = parts[i].file;
        r = nsip_read_record(dir.fd, nsip_path(dir, file), &text);
        if (r == -ESRCH && dir.is_fixture) {
            r = 0;
            continue;
        }
        /* Any process may move to a cgroup whose path is too long to show. Do not stop the scan. */
        if (r == -ENAMETOOLONG)
            r = -EACCES;
        if (r == 0)
            r = parts[i].parse(text, task);
        if (r == 0)
            task->fields |= parts[i].field;
        denied |= r == -EACCES;
    }
    if (r < 0 && dir.failed_file)
        *dir.failed_file = file + strlen("../");
    task->denied |= denied;
    return r == 0 && denied ? -EACCES : r;
}

void nsip_task_clear(struct nsi_task *task)
{
    free((void *)task->ns_pids);
    free((void *)task->groups);
    free((void *)task->cgroups);
}

static int open_below(int proc_fd, pid_t pid, pid_t tid, const char *below)
{
    char path[48];

    stpcpy(nsip_put_task_dir(path, pid, tid), below);
    int fd = openat(proc_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? nsip_errno() : fd;
}

int nsip_task_dir_open(int proc_fd, pid_t pid, pid_t tid)
{
    return open_below(proc_fd, pid, tid, "");
}

int nsip_ns_dir_open(int proc_fd, pid_t pid, pid_t tid)
{
    return open_below(proc_fd, pid, tid, "/ns");
}

bool nsip_procfs_is_ours(int proc_fd)
{
    SCOPED_FD int fd = openat(proc_fd, "self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct nsi_task self = {0};
    bool ours = nsip_task_read((struct task_dir){fd}, &self, NSI_READ_STATUS, 0) == 0 &&
                self.ns_pid_count == 1;

    nsip_task_clear(&self);
    return ours;
}
