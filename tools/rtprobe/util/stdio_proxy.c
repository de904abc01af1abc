#include "util/stdio_proxy.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/file.h"
#include "util/stop.h"

#define STALL_MS 2000

/* Returns false once the command's end of the pipe is closed, as a terminal may never end. */
static bool await_input(const struct stdio_proxy *stream)
{
    struct pollfd fds[] = {{stream->file_fd, POLLIN}, {stream->pipe_fd, 0}};

    return poll(fds, 2, -1) > 0 && !fds[1].revents;
}

/* Returns false if the reader has stalled, and the user has asked us to stop. */
static bool await_room(const struct stdio_proxy *stream)
{
    while (poll(&(struct pollfd){stream->file_fd, POLLOUT}, 1, STALL_MS) == 0)
        if (stop_requested())
            return false;
    return true;
}

static void *copy(void *context)
{
    struct stdio_proxy *stream = context;
    int from = stream->is_input ? stream->file_fd : stream->pipe_fd;
    int to = stream->is_input ? stream->pipe_fd : stream->file_fd;
    char bytes[65536];
    size_t size = stream->may_stall ? PIPE_BUF : sizeof(bytes); /* what poll() promises room for */
    ssize_t got;

    while (!stream->failure && (!stream->is_input || await_input(stream)) &&
           (got = read(from, bytes, size)) > 0)
        stream->failure = stream->is_input || await_room(stream)
                              ? -fd_write_all(to, bytes, (size_t)got)
                              : ECANCELED;
    fd_close(&stream->pipe_fd);
    return NULL;
}

static int replace(struct stdio_proxy *stream, int fd, struct error *err)
{
    sigset_t all, usual;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    stream->is_input = fd == STDIN_FILENO;
    stream->pipe_fd = ends[stream->is_input];
    dup2(ends[!stream->is_input], fd);
    close(ends[!stream->is_input]);

    /* Block signals in the new thread, so that Ctrl-C wakes the main one. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int failure = pthread_create(&stream->copier, NULL, copy, stream);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    stream->has_copier = failure == 0;
    if (failure) {
        fd_close(&stream->pipe_fd);
        return error_set(err, failure, "cannot start a thread: %s", strerror(failure));
    }
    return 0;
}

/* Nothing on the host depends on who owns a socket, or a pipe that has no name. */
static bool is_pipe_or_socket(int fd)
{
    struct statfs filesystem;

    return fstatfs(fd, &filesystem) == 0 &&
           (filesystem.f_type == PIPEFS_MAGIC || filesystem.f_type == SOCKFS_MAGIC);
}

int stdio_proxies_open(struct stdio_proxies *stdio_proxies, struct error *err)
{
    struct stat files[3];

    for (int fd = 0; fd < 3; fd++) {
        struct stdio_proxy *stream = &stdio_proxies->streams[fd];

        if (fstat(fd, &files[fd]) < 0 || is_pipe_or_socket(fd))
            continue;
        int file_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        if (file_fd < 0)
            return error_errno(err, "cannot copy a descriptor");
        stream->file_fd = file_fd;
        stream->may_stall = S_ISFIFO(files[fd].st_mode) || isatty(fd);
        /* After 2>&1, one pipe keeps the lines in order. */
        if (fd == STDERR_FILENO && stdio_proxies->streams[1].file_fd &&
            files[1].st_dev == files[2].st_dev && files[1].st_ino == files[2].st_ino)
            dup2(STDOUT_FILENO, fd);
        else if (replace(stream, fd, err) < 0)
            return error_code(err);
    }
    return 0;
}

void stdio_proxies_withdraw(const struct stdio_proxies *stdio_proxies)
{
    for (int fd = 0; fd < 3; fd++)
        if (stdio_proxies->streams[fd].file_fd)
            dup2(stdio_proxies->streams[fd].file_fd, fd);
}

int stdio_proxies_close(struct stdio_proxies *stdio_proxies, struct error *err)
{
    int r = 0;

    stdio_proxies_withdraw(stdio_proxies);
    for (int fd = 0; fd < 3; fd++) {
        struct stdio_proxy *stream = &stdio_proxies->streams[fd];

        if (stream->has_copier)
            pthread_join(stream->copier, NULL);
        if (stream->failure && !stream->is_input)
            r = error_set(err, stream->failure, "cannot write the command's output: %s",
                          fd_strerror(-stream->failure));
        if (stream->file_fd)
            close(stream->file_fd);
        *stream = (struct stdio_proxy){0};
    }
    return r;
}
