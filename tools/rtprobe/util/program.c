#include "util/program.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"
#include "util/cause.h"
#include "util/quantity.h"
#include "util/stop.h"
#include "util/supervisor.h"

#define OUTPUT_LIMIT ((size_t)1 << 30)
#define LOG_LIMIT_BYTES (4 * (size_t)LOG_FLOOD_BYTES)
#define CHUNK_BYTES (64 << 10)

static bool is_executable(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Symlinks are not resolved, because a program such as busybox acts on its own name. */
int program_find(const char *name, char **path, struct error *err)
{
    if (strchr(name, '/')) {
        if (access(name, F_OK) < 0)
            return error_errno(err, "cannot run %s", name);
        if (!is_executable(name))
            return error_set(err, EACCES, "%s is not an executable file", name);
        *path = path_absolute(name);
        return 0;
    }

    const char *search = getenv("PATH");
    AUTO_FREE char *dirs =
        xasprintf("%s:/usr/local/sbin:/usr/sbin:/sbin", search ? search : "/usr/bin");
    for (char *rest = dirs, *dir; (dir = strtok_r(rest, ":", &rest));) {
        AUTO_FREE char *candidate = xasprintf("%s/%s", dir, name);
        if (is_executable(candidate)) {
            *path = path_absolute(candidate);
            return 0;
        }
    }
    return error_set(err, ENOENT, "%s is not on PATH", name);
}

bool program_exists(const char *name)
{
    AUTO_FREE char *path = NULL;
    struct error ignored;

    return program_find(name, &path, &ignored) == 0;
}

int program_require(const char *name, const char *package, char **path, struct error *err)
{
    if (program_find(name, path, err) < 0)
        return error_set(err, err->code, "%s; install the package %s", err->message, package);
    return 0;
}

static char home[PATH_MAX]; /* the directory of our executable */
static bool knows_home;

/*
 * At start-up, because a run leaves its mount namespace. If that namespace then ends, as one that
 * `unshare --mount` made does, the link no longer has the path of the mount point in it.
 */
__attribute__((constructor)) static void find_home(void)
{
    /* Not realpath(): once an upgrade has replaced the file, the link ends in " (deleted)". */
    knows_home = readlink("/proc/self/exe", home, sizeof(home) - 1) > 0;
    if (knows_home)
        *strrchr(home, '/') = '\0';
}

/*
 * `dirs` are relative to our executable: first the directory of an installed copy, then those of a
 * build tree.
 */
static int find_beside_us(const char *const *dirs, const char *name, char **path, struct error *err)
{
    if (!knows_home)
        return error_set(err, ENOENT, "cannot find our own executable in /proc/self/exe");
    for (const char *const *dir = dirs; *dir; dir++) {
        AUTO_FREE char *candidate = xasprintf("%s/%s/%s", home, *dir, name);
        char *found = realpath(candidate, NULL);
        if (found) {
            *path = found;
            return 0;
        }
    }
    return error_set(err, ENOENT, "%s/%s/%s is missing; install rtprobe again", home, dirs[0],
                     name);
}

int helper_find(const char *name, char **path, struct error *err)
{
    static const char *const dirs[] = {BIN_TO_HELPER_DIR, "workloads", "tools/rtmini", NULL};

    return find_beside_us(dirs, name, path, err);
}

int data_find(const char *name, char **path, struct error *err)
{
    static const char *const dirs[] = {BIN_TO_DATA_DIR, ".", NULL};

    return find_beside_us(dirs, name, path, err);
}

char *status_describe(int status)
{
    if (WIFEXITED(status))
        return xasprintf("exited with %d", WEXITSTATUS(status));

    const char *name = sigabbrev_np(WTERMSIG(status));
    return name ? xasprintf("was killed by SIG%s", name)
                : xasprintf("was killed by signal %d", WTERMSIG(status));
}

/* The file is sparse, so only written pages use memory, and sealed, so it cannot grow. */
int log_open(void)
{
    int fd = memfd_create("rtprobe", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct rlimit limit = {RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &limit); /* it applies to files in memory too */
    off_t size = (off_t)(limit.rlim_cur < LOG_LIMIT_BYTES ? limit.rlim_cur : LOG_LIMIT_BYTES);
    if (fd >= 0 && (ftruncate(fd, size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0))
        fd_close(&fd);
    return fd;
}

/*
 * Returns how much has been written, rounded up to a page. Reopens the file, because lseek() on
 * `fd` would also move the writers' offset.
 */
static off_t written_size(int fd)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    AUTO_CLOSE int own = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = own < 0 ? 0 : lseek(own, 0, SEEK_HOLE);

    return size < 0 ? 0 : size;
}

bool log_is_flooded(int fd)
{
    char byte = '\0';

    return pread(fd, &byte, 1, LOG_FLOOD_BYTES) == 1 &&
           (byte || lseek(fd, 0, SEEK_CUR) > LOG_FLOOD_BYTES);
}

char *log_cause(int fd)
{
    size_t size = (size_t)written_size(fd);
    size_t wanted = size < LOG_LIMIT_BYTES ? size : LOG_LIMIT_BYTES;
    AUTO_FREE char *text = xcalloc(wanted + 1, 1);
    ssize_t got = pread(fd, text, wanted, (off_t)(size - wanted));

    for (ssize_t i = 0; i < got; i++)
        if (!text[i])
            text[i] = '\n';
    return cause_in_output(text);
}

static int check_exit(const char *name, int status, int errors_fd, struct error *err)
{
    if (log_is_flooded(errors_fd))
        return error_set(err, EFBIG, "%s flooded stderr with more than 1 MiB", name);
    if (status == 0)
        return 0;

    AUTO_FREE char *how = status_describe(status);
    AUTO_FREE char *line = log_cause(errors_fd);
    return error_set(err, EIO, "%s %s%s%s", name, how, *line ? ": " : "", line);
}

/* Moves what is in the pipe to `out`, and closes the pipe at its end. Returns 0 or -EFBIG. */
static int drain(int *pipe_fd, FILE *out)
{
    char chunk[CHUNK_BYTES];
    ssize_t got = *pipe_fd < 0 ? -1 : read(*pipe_fd, chunk, sizeof(chunk));

    if (got == 0)
        fd_close(pipe_fd);
    if (got > 0 && (fwrite(chunk, (size_t)got, 1, out) != 1 || ftell(out) > (long)OUTPUT_LIMIT))
        return -EFBIG;
    return 0;
}

/* Collects stdout until the program has ended. Returns 0, -ETIMEDOUT, -ECANCELED or -EFBIG. */
static int collect(const struct program *program, uint64_t timeout_ns, int ended_fd, int *pipe_fd,
                   FILE *out)
{
    struct deadline deadline = {nsi_clock_now_ns() + timeout_ns, ended_fd, program->stoppable};
    int overdue = -ETIMEDOUT;

    for (;;) {
        int r = deadline_wait(&deadline, *pipe_fd, POLLIN);
        uint64_t now_ns = nsi_clock_now_ns();
        struct pollfd fds[] = {{ended_fd, POLLIN}, {*pipe_fd, POLLIN}};

        if (r < 0 && r != -ETIMEDOUT && r != -ECANCELED)
            return r;
        poll(fds, ARRAY_SIZE(fds), 0);
        if (fds[0].revents && !fds[1].revents)
            return 0;
        if (drain(pipe_fd, out) < 0)
            return -EFBIG;
        if (deadline.heeds_stop && stop_requested()) {
            deadline.heeds_stop = false;
            if (now_ns + program->grace_ns < deadline.at_ns)
                deadline.at_ns = now_ns + program->grace_ns;
            overdue = -ECANCELED;
        }
        if (!fds[0].revents && now_ns >= deadline.at_ns)
            return overdue;
    }
}

static int describe_failure(const char *name, int r, uint64_t timeout_ns, struct error *err)
{
    if (r == -ECANCELED)
        return error_set(err, ECANCELED, "%s was interrupted", name);
    if (r == -ETIMEDOUT)
        return error_set(err, ETIMEDOUT, "%s did not finish in %s", name,
                         format_quantity((double)timeout_ns, "ns").text);
    if (r == -EFBIG)
        return error_set(err, EFBIG, "%s flooded stdout with more than 1 GiB", name);
    return error_set(err, -r, "cannot run %s: %s", name, strerror(-r));
}

int program_run(const struct program *program, char **output, struct error *err)
{
    const char *name = program->argv[0];
    uint64_t timeout_ns = program->timeout_ns ? program->timeout_ns : 30 * NS_PER_S;
    AUTO_FREE char *path = NULL;
    AUTO_DRAFT struct draft printed = {0};
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    struct supervisor supervisor;
    int ends[2];

    if (program_find(name, &path, err) < 0)
        return error_code(err);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot run %s", name);

    /* stdout is a pipe, since a file-size limit would cut a file short. */
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = spawn.stdio[1] = ends[1];
    AUTO_CLOSE int in = spawn.stdio[0] = memfd_create("stdin", MFD_CLOEXEC);
    AUTO_CLOSE int errors = spawn.stdio[2] = log_open();
    if (in < 0 || errors < 0 || fcntl(read_end, F_SETFL, O_NONBLOCK) < 0 ||
        (program->input && fd_write_all(in, program->input, strlen(program->input)) < 0))
        return error_errno(err, "cannot run %s", name);
    lseek(in, 0, SEEK_SET);

    spawn.path = path;
    spawn.argv = program->argv;
    spawn.envp = program->envp;
    spawn.directory = program->directory;
    spawn.namespace_fds = program->namespace_fds;
    spawn.namespace_count = program->namespace_count;
    spawn.new_session = true;
    int r = supervisor_fork(&supervisor, &spawn);
    if (r < 0)
        return describe_failure(path, r, timeout_ns, err);
    fd_close(&write_end);

    r = collect(program, timeout_ns, supervisor.fd, &read_end, draft_open(&printed));
    int status = supervisor_finish(&supervisor);
    if (r < 0 || status < 0)
        return describe_failure(r < 0 ? name : path, r < 0 ? r : status, timeout_ns, err);
    if (check_exit(name, status, errors, err) < 0)
        return error_code(err);

    fflush(printed.out);
    if (output)
        *output = memcpy(xcalloc(printed.length + 1, 1), printed.bytes, printed.length);
    if (program->output_length)
        *program->output_length = printed.length;
    return 0;
}

int program_files(const char *path, struct strings *files, struct error *err)
{
    AUTO_FREE char *listing = NULL;
    const struct program ldd = {.argv = (const char *const[]){"ldd", path, NULL},
                                .stoppable = true};

    strings_add(files, path);
    int r = program_run(&ldd, &listing, err);
    if (r < 0)
        return r == -EIO ? 0 : r; /* ldd fails on a static program or a script */

    for (char *rest = listing, *line; (line = strtok_r(rest, "\n", &rest));) {
        char *file = strchr(line, '/');
        char *address = strstr(line, " (0x");

        if (strstr(line, "=> not found"))
            return error_set(err, ENOENT, "%s lacks a library: %s", path,
                             line + strspn(line, "\t"));
        if (file && address) {
            *address = '\0';
            strings_add(files, file);
        }
    }
    return 0;
}
