/* The last steps before the user's program: environment, rlimits, user, capabilities, exec. */
#include <fcntl.h>
#include <grp.h>
#include <linux/close_range.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rtmini.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static int set_rlimits(json_object *list, struct error *err)
{
    static const struct word kinds[] = {
        WORD(RLIMIT_AS),
        WORD(RLIMIT_CORE),
        WORD(RLIMIT_CPU),
        WORD(RLIMIT_DATA),
        WORD(RLIMIT_FSIZE),
        WORD(RLIMIT_LOCKS),
        WORD(RLIMIT_MEMLOCK),
        WORD(RLIMIT_NICE),
        WORD(RLIMIT_MSGQUEUE),
        WORD(RLIMIT_NOFILE),
        WORD(RLIMIT_NPROC),
        WORD(RLIMIT_RSS),
        WORD(RLIMIT_RTPRIO),
        WORD(RLIMIT_RTTIME),
        WORD(RLIMIT_SIGPENDING),
        WORD(RLIMIT_STACK),
        {0},
    };

    for (size_t i = 0; i < json_length(list); i++) {
        json_object *entry = item_at(list, i);
        const struct rlimit limit = {json_object_get_uint64(get(entry, "soft")),
                                     json_object_get_uint64(get(entry, "hard"))};
        unsigned kind;

        if (word_find(kinds, get_text(entry, "type"), "rlimit", &kind, err) < 0)
            return error_code(err);
        if (setrlimit(kind, &limit) < 0)
            return error_errno(err, "cannot set %s", get_text(entry, "type"));
    }
    return 0;
}

/*
 * Gives the user the stdio pipes, because opening /dev/stdout checks the pipe's owner. A failure is
 * not fatal.
 */
static void chown_pipes(uid_t uid, gid_t gid)
{
    struct stat status;

    for (int fd = 0; fd < 3; fd++)
        if (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) && fchown(fd, uid, gid) < 0)
            return;
}

static int switch_user(json_object *user, struct error *err)
{
    json_object *list = get(user, "additionalGids");
    AUTO_FREE gid_t *groups = xcalloc(json_length(list), sizeof(gid_t));
    uid_t uid = (uid_t)get_number(user, "uid");
    gid_t gid = (gid_t)get_number(user, "gid");

    for (size_t i = 0; i < json_length(list); i++)
        groups[i] = (gid_t)json_object_get_int64(item_at(list, i));
    /* setgroups() is denied in a rootless container. That is fine if no groups were requested. */
    if (setgroups(json_length(list), groups) < 0 && (errno != EPERM || json_length(list)))
        return error_errno(err, "cannot set the additional groups");
    if (uid != 0)
        chown_pipes(uid, gid);
    /* Without KEEPCAPS, leaving uid 0 would clear the capabilities before we have set them. */
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(uid, uid, uid) < 0)
        return error_errno(err, "cannot become user %u:%u", uid, gid);
    return 0;
}

enum {
    BOUNDING,
    EFFECTIVE,
    PERMITTED,
    INHERITABLE,
    AMBIENT,
    SET_COUNT
};

static int read_capabilities(json_object *sets, uint64_t *masks, struct error *err)
{
    static const char *const names[] = {"bounding", "effective", "permitted", "inheritable",
                                        "ambient"};

    for (int set = 0; set < SET_COUNT; set++) {
        json_object *list = get(sets, names[set]);

        for (size_t i = 0; i < json_length(list); i++) {
            cap_value_t bit;

            if (cap_from_name(text_at(list, i), &bit) < 0 || bit >= cap_max_bits())
                return error_set(err, EINVAL, "\"%s\" is not a capability", text_at(list, i));
            masks[set] |= UINT64_C(1) << bit;
        }
    }
    return 0;
}

static int set_capabilities(const uint64_t *masks, struct error *err)
{
    cap_t sets = cap_init();

    for (cap_value_t bit = 0; bit < cap_max_bits(); bit++) {
        cap_set_flag(sets, CAP_EFFECTIVE, 1, &bit, masks[EFFECTIVE] >> bit & 1);
        cap_set_flag(sets, CAP_PERMITTED, 1, &bit, masks[PERMITTED] >> bit & 1);
        cap_set_flag(sets, CAP_INHERITABLE, 1, &bit, masks[INHERITABLE] >> bit & 1);
    }
    int r = cap_set_proc(sets) < 0 ? error_errno(err, "cannot set the capabilities") : 0;
    cap_free(sets);
    if (r < 0)
        return r;

    /*
     * An ambient capability must also be permitted and inheritable. The config from `runc spec`
     * lists some that are not, so leave those out.
     */
    uint64_t ambient = masks[AMBIENT] & masks[PERMITTED] & masks[INHERITABLE];
    if (cap_reset_ambient() < 0)
        return error_errno(err, "cannot clear the ambient capabilities");
    for (cap_value_t bit = 0; bit < cap_max_bits(); bit++)
        if (ambient >> bit & 1 && cap_set_ambient(bit, CAP_SET) < 0)
            return error_errno(err, "cannot raise an ambient capability");
    return 0;
}

/* The order matters: each step needs a privilege that a later step drops. */
static int drop_privileges(const struct launch *launch, struct error *err)
{
    bool no_new_privileges = get_flag(launch->process, "noNewPrivileges");
    uint64_t masks[SET_COUNT] = {0};

    if (read_capabilities(get(launch->process, "capabilities"), masks, err) < 0)
        return error_code(err);
    for (cap_value_t bit = 0; bit < cap_max_bits(); bit++)
        if (!(masks[BOUNDING] >> bit & 1) && cap_drop_bound(bit) < 0)
            return error_errno(err, "cannot shrink the bounding set");
    /*
     * Loading a seccomp filter needs no_new_privs or CAP_SYS_ADMIN. So without no_new_privs, load
     * the filter now, before the capabilities are dropped.
     */
    if (no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "cannot set no_new_privs");
    if (!no_new_privileges && filter_load(&launch->filter, err) < 0)
        return error_code(err);
    if (switch_user(get(launch->process, "user"), err) < 0)
        return error_code(err);
    return set_capabilities(masks, err);
}

static void set_home(uid_t uid)
{
    FILE *users = fopen("/etc/passwd", "re");
    const struct passwd *user = NULL;

    while (users && (user = fgetpwent(users)) && user->pw_uid != uid)
        continue;
    setenv("HOME", user ? user->pw_dir : "/", 1);
    if (users)
        fclose(users);
}

static int set_environment(json_object *process, struct error *err)
{
    json_object *list = get(process, "env");

    clearenv();
    for (size_t i = 0; i < json_length(list); i++)
        if (!strchr(text_at(list, i), '=') || putenv(xstrdup(text_at(list, i))) != 0)
            return error_set(err, EINVAL, "\"%s\" in env is not NAME=VALUE", text_at(list, i));
    if (!getenv("HOME"))
        set_home((uid_t)get_number(get(process, "user"), "uid"));
    return 0;
}

static bool is_program(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
}

/* Runs during `create`, so that a missing program is reported by `create` and not after `start`. */
static int find_program(const char *name, char **path, struct error *err)
{
    const char *search = getenv("PATH");
    AUTO_FREE char *dirs = xstrdup(search ? search : DEFAULT_PATH);

    if (strchr(name, '/')) {
        *path = xstrdup(name);
        return is_program(name) ? 0 : error_set(err, ENOENT, "%s is not an executable file", name);
    }
    for (char *rest = dirs, *dir; (dir = strtok_r(rest, ":", &rest));) {
        *path = xasprintf("%s/%s", dir, name);
        if (is_program(*path))
            return 0;
        free(*path);
    }
    *path = NULL;
    return error_set(err, ENOENT, "%s is not on the container's PATH", name);
}

/* A `cwd` of /proc/self/fd/N could lead outside the root. getcwd() fails in that case. */
static int enter_directory(const char *path, struct error *err)
{
    AUTO_FREE char *reached = chdir(path) < 0 ? NULL : getcwd(NULL, 0);

    return reached ? 0 : error_errno(err, "cannot enter the working directory %s", path);
}

int process_prepare(struct launch *launch, struct error *err)
{
    json_object *process = launch->process;
    json_object *mask = get(get(process, "user"), "umask");

    umask(mask ? (mode_t)json_object_get_int64(mask) : 022);
    if (syscall(SYS_close_range, 3, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return error_errno(err, "cannot close the inherited descriptors");
    if (set_environment(process, err) < 0 || enter_directory(get_text(process, "cwd"), err) < 0 ||
        find_program(text_at(get(process, "args"), 0), &launch->program, err) < 0 ||
        set_rlimits(get(process, "rlimits"), err) < 0)
        return error_code(err);
    return drop_privileges(launch, err);
}

int process_execute(const struct launch *launch, struct error *err)
{
    json_object *list = get(launch->process, "args");
    AUTO_FREE const char **arguments = xcalloc(json_length(list) + 1, sizeof(char *));

    for (size_t i = 0; i < json_length(list); i++)
        arguments[i] = text_at(list, i);
    /* Load the filter last, so that execve is the only call of ours that it has to allow. */
    if (get_flag(launch->process, "noNewPrivileges") && filter_load(&launch->filter, err) < 0)
        return error_code(err);
    execv(launch->program, (char *const *)arguments);
    return error_errno(err, "cannot execute %s", launch->program);
}

int process_wait(pid_t pid)
{
    sigset_t all;
    int status = 0;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    while (waitpid(pid, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&all, NULL);

        if (number > 0 && number != SIGCHLD)
            kill(pid, number);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
