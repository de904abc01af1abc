#include "util/program.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "util/quantity.h"
#include "util/stop.h"

#define OUTPUT_LIMIT ((size_t)1 << 30)
#define LINE_LIMIT 400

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

/*
 * `dirs` are relative to our executable: first the directory of an installed copy, then those of a
 * build tree.
 */
static int find_beside_us(const char *const *dirs, const char *name, char **path, struct error *err)
{
    char home[PATH_MAX] = "";

    /* Not realpath(): once an upgrade has replaced the file, the link ends in " (deleted)". */
    if (readlink("/proc/self/exe", home, sizeof(home) - 1) < 0)
        return error_errno(err, "cannot find our own executable");
    *strrchr(home, '/') = '\0';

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
static int bounded_file(size_t limit_bytes)
{
    int fd = memfd_create("rtprobe", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd >= 0 &&
        (ftruncate(fd, (off_t)limit_bytes) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0))
        fd_close(&fd);
    return fd;
}

int log_open(void)
{
    return bounded_file(4 * (size_t)LOG_FLOOD_BYTES);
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

char *last_line_of(int fd)
{
    char tail[8192];
    off_t size = written_size(fd);
    off_t start = size > (off_t)sizeof(tail) ? size - (off_t)sizeof(tail) : 0;
    ssize_t end = pread(fd, tail, (size_t)(size - start), start);

    while (end > 0 && (isspace((unsigned char)tail[end - 1]) || tail[end - 1] == '\0'))
        end--;
    if (end <= 0)
        return xstrdup("");

    const char *newline = memrchr(tail, '\n', (size_t)end);
    const char *line = newline ? newline + 1 : tail;
    size_t length = (size_t)(tail + end - line);
    return xstrndup(line, length < LINE_LIMIT ? length : LINE_LIMIT);
}

static int check_exit(const char *name, int status, int errors_fd, struct error *err)
{
    if (log_is_flooded(errors_fd))
        return error_set(err, EFBIG, "%s flooded stderr with more than 1 MiB", name);
    if (status == 0)
        return 0;

    AUTO_FREE char *how = status_describe(status);
    AUTO_FREE char *line = last_line_of(errors_fd);
    return error_set(err, EIO, "%s %s%s%s", name, how, *line ? ": " : "", line);
}

int program_run(const struct program *program, char **output, struct error *err)
{
    const char *name = program->argv[0];
    uint64_t timeout_ns = program->timeout_ns ? program->timeout_ns : 30 * NS_PER_S;
    AUTO_FREE char *path = NULL;
    struct nsi_spawn spawn = NSI_SPAWN_INIT;
    struct nsi_child child;

    if (program_find(name, &path, err) < 0)
        return error_code(err);

    /* Unlike pipes, files do not have to be drained while we wait. */
    AUTO_CLOSE int in = spawn.stdio[0] = memfd_create("stdin", MFD_CLOEXEC);
    AUTO_CLOSE int out = spawn.stdio[1] = bounded_file(OUTPUT_LIMIT);
    AUTO_CLOSE int errors = spawn.stdio[2] = log_open();
    if (in < 0 || out < 0 || errors < 0 ||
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
    int r = nsi_child_spawn(&spawn, &child);
    if (r < 0)
        return error_set(err, -r, "cannot run %s: %s", path, strerror(-r));

    AUTO_CLOSE int pidfd = child.pidfd;
    const struct deadline deadline = {child.exec_ns + timeout_ns, -1, program->stoppable};
    r = deadline_wait(&deadline, pidfd, POLLIN);
    if (r < 0) {
        kill(-child.pid, SIGKILL); /* its process group; the PID is not reused until reaped */
        process_kill(pidfd);
        if (r == -ECANCELED)
            return error_set(err, ECANCELED, "%s was interrupted", name);
        return error_set(err, ETIMEDOUT, "%s did not finish in %s", name,
                         format_quantity((double)timeout_ns, "ns").text);
    }
    if (check_exit(name, process_reap(pidfd), errors, err) < 0)
        return error_code(err);

    if (ftruncate(out, lseek(out, 0, SEEK_CUR)) < 0 || lseek(out, 0, SEEK_SET) < 0)
        return error_errno(err, "cannot read the output of %s", name);
    r = output ? fd_read_all(out, OUTPUT_LIMIT, output, NULL) : 0;
    return r < 0 ? error_set(err, -r, "cannot read the output of %s: %s", name, strerror(-r)) : 0;
}

int program_files(const char *path, struct strings *files, struct error *err)
{
    AUTO_FREE char *listing = NULL;
    const struct program ldd = {.argv = (const char *const[]){"ldd", path, NULL}};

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
