/*
 * Reports, from inside a container, what its own process was granted. `rtprobe conform` reads the
 * report, which is one line of JSON. A fact is left out if the kernel lacks the call for it.
 *
 *     witness init|exec [PATH]...
 *
 * Each PATH is examined, and below /proc/sys it is also read. As init, the witness then waits to be
 * killed. As exec it exits, but leaves a child, which has inherited all that the host can examine.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LIFETIME_S 600 /* in case a faulty runtime has put us where rtprobe does not look */
#define IOPRIO_WHO_PROCESS 1
#define IOPRIO_CLASS_SHIFT 13

static void print_text(const char *text)
{
    putchar('"');
    for (; *text; text++)
        printf(*text < ' ' || *text > '~' || strchr("\"\\", *text) ? "\\u%04x" : "%c",
               (unsigned char)*text);
    putchar('"');
}

static void print_texts(const char *key, char **texts)
{
    printf(",\"%s\":[", key);
    for (size_t i = 0; texts[i]; i++) {
        fputs(i ? "," : "", stdout);
        print_text(texts[i]);
    }
    putchar(']');
}

static void print_member(const char *key, const char *text)
{
    printf(",\"%s\":", key);
    print_text(text);
}

static void print_identity(void)
{
    static gid_t groups[NGROUPS_MAX];
    uid_t uids[3] = {0};
    gid_t gids[3] = {0};
    int count = getgroups(NGROUPS_MAX, groups);

    getresuid(&uids[0], &uids[1], &uids[2]);
    getresgid(&gids[0], &gids[1], &gids[2]);
    printf(",\"uids\":[%u,%u,%u],\"gids\":[%u,%u,%u],\"umask\":%u,\"groups\":[", uids[0], uids[1],
           uids[2], gids[0], gids[1], gids[2], umask(0));
    for (int i = 0; i < count; i++)
        printf("%s%u", i ? "," : "", groups[i]);
    putchar(']');
}

static void print_privileges(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[2] = {0};
    uint64_t bounding = 0, ambient = 0;

    syscall(SYS_capget, &header, halves);
    for (unsigned long number = 0; number < 63; number++) {
        bounding |= (uint64_t)(prctl(PR_CAPBSET_READ, number, 0, 0, 0) == 1) << number;
        ambient |= (uint64_t)(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, number, 0, 0) == 1)
                   << number;
    }
    printf(",\"bounding\":%" PRIu64 ",\"ambient\":%" PRIu64 ",\"permitted\":%" PRIu64
           ",\"inheritable\":%" PRIu64,
           bounding, ambient, (uint64_t)halves[1].permitted << 32 | halves[0].permitted,
           (uint64_t)halves[1].inheritable << 32 | halves[0].inheritable);
    printf(",\"noNewPrivileges\":%s,\"seccomp\":%d",
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ? "true" : "false",
           prctl(PR_GET_SECCOMP, 0, 0, 0, 0));
    /* Unless a filter denies it, this fails with ENOENT. */
    printf(",\"mkdirat\":%d", mkdirat(AT_FDCWD, "", 0) < 0 ? errno : 0);
}

static void print_rlimits(void)
{
    fputs(",\"rlimits\":[", stdout);
    for (unsigned i = 0; i < RLIM_NLIMITS; i++) {
        struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

        getrlimit(i, &limit);
        printf("%s%ju,%ju", i ? "," : "", (uintmax_t)limit.rlim_cur, (uintmax_t)limit.rlim_max);
    }
    putchar(']');
}

static void print_scheduling(void)
{
    static const char *const policies[] = {"OTHER", "FIFO", "RR", "BATCH", "ISO", "IDLE"};
    static const char *const classes[] = {"NONE", "RT", "BE", "IDLE"};
    size_t policy = (size_t)(sched_getscheduler(0) & ~SCHED_RESET_ON_FORK);
    size_t io = (size_t)syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0);
    cpu_set_t cpus;

    if (policy < COUNT(policies))
        printf(",\"scheduler\":{\"policy\":\"SCHED_%s\",\"nice\":%d}", policies[policy],
               getpriority(PRIO_PROCESS, 0));
    if (io >> IOPRIO_CLASS_SHIFT < COUNT(classes))
        printf(",\"ioPriority\":{\"class\":\"IOPRIO_CLASS_%s\",\"priority\":%zu}",
               classes[io >> IOPRIO_CLASS_SHIFT], io & 7);
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof(cpus), &cpus);
    fputs(",\"cpus\":[", stdout);
    for (size_t cpu = 0, shown = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            printf("%s%zu", shown++ ? "," : "", cpu);
    putchar(']');
}

static void print_memory_policy(void)
{
    static const char *const modes[] = {"DEFAULT", "PREFERRED", "BIND", "INTERLEAVE", "LOCAL"};
    uint64_t nodes[16] = {0};
    unsigned mode;

    if (syscall(SYS_get_mempolicy, &mode, nodes, 64 * COUNT(nodes), NULL, 0) < 0 ||
        mode >= COUNT(modes))
        return;
    printf(",\"memoryPolicy\":{\"mode\":\"MPOL_%s\",\"nodes\":\"", modes[mode]);
    for (size_t node = 0, shown = 0; node < 64 * COUNT(nodes); node++)
        if (nodes[node / 64] >> node % 64 & 1)
            printf("%s%zu", shown++ ? "," : "", node);
    fputs("\"}", stdout);
}

static void print_surroundings(void)
{
    int domain = personality(0xffffffff);
    char directory[PATH_MAX];
    struct utsname names;
    struct winsize size;

    if (getcwd(directory, sizeof(directory)))
        print_member("cwd", directory);
    if (uname(&names) == 0) {
        print_member("hostname", names.nodename);
        print_member("domainname", names.domainname);
    }
    if (domain >= 0)
        printf(",\"personality\":{\"domain\":\"%s\"}",
               (domain & PER_MASK) == PER_LINUX32 ? "LINUX32" : "LINUX");
    printf(",\"terminal\":%s", isatty(STDIN_FILENO) ? "true" : "false");
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        printf(",\"consoleSize\":{\"height\":%u,\"width\":%u}", size.ws_row, size.ws_col);
}

/*
 * Tries two character devices that no driver has. access() applies the cgroup's device rules, and
 * opens nothing.
 */
static void print_devices(void)
{
    fputs(",\"devices\":{", stdout);
    for (unsigned minor = 98; minor <= 99; minor++) {
        static const char path[] = "/dev/witness";

        mknod(path, S_IFCHR | 0666, makedev(1, minor));
        printf("%s\"1:%u\":\"%s%s\"", minor > 98 ? "," : "", minor,
               access(path, R_OK) == 0 ? "r" : "", access(path, W_OK) == 0 ? "w" : "");
        unlink(path);
    }
    putchar('}');
}

/* This and print_file() give the errno in place of a value that they cannot read. */
static void print_contents(const char *path, bool first)
{
    static char text[1 << 15];
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, sizeof(text) - 1, file) : 0;
    int error_number = !file || ferror(file) ? errno : 0;

    text[length] = '\0';
    fputs(first ? "" : ",", stdout);
    print_text(path);
    putchar(':');
    if (error_number)
        printf("%d", error_number);
    else
        print_text(text);
    if (file)
        fclose(file);
}

static void print_file(const char *path, bool first)
{
    struct stat file;

    fputs(first ? "" : ",", stdout);
    print_text(path);
    if (stat(path, &file) < 0)
        printf(":%d", errno);
    else
        printf(":{\"mode\":%u,\"uid\":%u,\"gid\":%u,\"device\":%ju}", file.st_mode, file.st_uid,
               file.st_gid, (uintmax_t)file.st_rdev);
}

static void print_files(char **paths)
{
    static const char *const own[] = {"/proc/self/mountinfo", "/proc/self/oom_score_adj",
                                      "/proc/self/attr/current",
                                      "/proc/self/attr/apparmor/current"};

    fputs(",\"texts\":{", stdout);
    for (size_t i = 0; i < COUNT(own); i++)
        print_contents(own[i], i == 0);
    for (char **path = paths; *path; path++)
        if (strncmp(*path, "/proc/sys/", strlen("/proc/sys/")) == 0)
            print_contents(*path, false);
    fputs("},\"files\":{", stdout);
    for (char **path = paths; *path; path++)
        print_file(*path, path == paths);
    putchar('}');
}

/* The child closes its streams, or the runtime's exec would wait for it. */
static pid_t fork_survivor(void)
{
    pid_t child = fork();

    if (child != 0)
        return child;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    setsid();
    sleep(LIFETIME_S);
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: witness init|exec [PATH]...\n", stderr);
        return 2;
    }
    bool is_init = strcmp(argv[1], "init") == 0;

    printf("{\"pid\":%d", is_init ? getpid() : fork_survivor());
    print_texts("args", argv);
    print_texts("env", environ);
    print_identity();
    print_privileges();
    print_rlimits();
    print_scheduling();
    print_memory_policy();
    print_surroundings();
    print_devices();
    print_files(argv + 2);
    puts("}");
    if (fflush(stdout) != 0)
        return 1;
    if (is_init)
        sleep(LIFETIME_S);
    return 0;
}
