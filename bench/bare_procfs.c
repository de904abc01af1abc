/*
 * The least that the kernel lets a program do, for bench/library.py.
 *
 *   bare_procfs identify ROUNDS PID [TRUSTED_PARENT]...
 *                                     times a read of PID's cgroup file, and identifying PID
 *   bare_procfs links                 reads every process's namespaces from /proc/PID/ns
 *   bare_procfs pidfds                the same from pidfds, which needs Linux 6.11
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <nsinspect.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALLS_PER_ROUND 50
#define MAX_PROCESSES (1 << 22)
#define PIDFD_GET_NAMESPACE(number) _IO(0xFF, number)

static int proc_fd;
static pid_t pids[MAX_PROCESSES];

static void read_cgroup_file(const char *path)
{
    char text[4096];
    int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || read(fd, text, sizeof(text)) <= 0)
        exit(1);
    close(fd);
}

/* Prints a line for each round: the nanoseconds of one bare read, and of one identification. */
static int time_identify(long rounds, pid_t pid, const char *const *parents)
{
    struct nsi_resolver_options options = {sizeof(options), NULL, parents};
    struct nsi_resolver *resolver;
    struct nsi_identity *identity;
    char path[32];

    snprintf(path, sizeof(path), "%d/cgroup", pid);
    if (nsi_resolver_new(&options, &resolver) < 0)
        return 1;
    while (rounds-- > 0) {
        uint64_t start_ns = nsi_clock_now_ns();
        for (int i = 0; i < CALLS_PER_ROUND; i++)
            read_cgroup_file(path);
        uint64_t middle_ns = nsi_clock_now_ns();
        for (int i = 0; i < CALLS_PER_ROUND; i++) {
            if (nsi_container_identify(resolver, pid, &identity) < 0)
                exit(1);
            nsi_identity_free(identity);
        }
        printf("%f %f\n", (double)(middle_ns - start_ns) / CALLS_PER_ROUND,
               (double)(nsi_clock_now_ns() - middle_ns) / CALLS_PER_ROUND);
    }
    nsi_resolver_free(resolver);
    return 0;
}

static int read_links(size_t index, __attribute__((unused)) void *context)
{
    char text[64];

    snprintf(text, sizeof(text), "%d/ns", pids[index]);
    int fd = openat(proc_fd, text, O_PATH | O_CLOEXEC);
    for (int kind = 0; fd >= 0 && kind < NSI_KIND_COUNT; kind++)
        if (readlinkat(fd, nsi_kind_name(kind), text, sizeof(text)) < 0)
            break;
    close(fd);
    return 0;
}

static int ask_pidfd(size_t index, __attribute__((unused)) void *context)
{
    static const unsigned requests[NSI_KIND_COUNT] = {1, 2, 3, 4, 5, 7, 9, 10};
    int pidfd = (int)syscall(SYS_pidfd_open, pids[index], 0);
    struct stat file;

    for (int kind = 0; pidfd >= 0 && kind < NSI_KIND_COUNT; kind++) {
        int fd = ioctl(pidfd, PIDFD_GET_NAMESPACE(requests[kind]), 0);

        if (fd < 0 && errno == ENOTTY)
            return -ENOTTY;
        fstat(fd, &file);
        close(fd);
    }
    close(pidfd);
    return 0;
}

/* Uses as many threads as `rtprobe ns` does. */
static int scan(int (*step)(size_t, void *))
{
    DIR *dir = opendir("/proc");
    size_t count = 0;
    cpu_set_t cpus;

    if (!dir)
        return 1;
    for (const struct dirent *entry; count < MAX_PROCESSES && (entry = readdir(dir));)
        count += (pids[count] = (pid_t)strtol(entry->d_name, NULL, 10)) > 0;
    closedir(dir);
    return sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ||
           nsi_for_each(count, 32, (size_t)CPU_COUNT(&cpus), step, NULL) < 0;
}

int main(int argc, char **argv)
{
    proc_fd = open("/proc", O_PATH | O_CLOEXEC);
    if (argc >= 4 && strcmp(argv[1], "identify") == 0)
        return time_identify(strtol(argv[2], NULL, 10), (pid_t)strtol(argv[3], NULL, 10),
                             (const char *const *)argv + 4);
    return argc == 2 ? scan(strcmp(argv[1], "pidfds") == 0 ? ask_pidfd : read_links) : 2;
}
