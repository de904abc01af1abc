/*
 * The program in the pods of `rtprobe cluster`:
 *   rtjob measure SECONDS [FLAG]...   runs the plan on the node, for at most that long
 *   rtjob hold SECONDS                keeps the pod alive until the result is collected
 *   rtjob send OFFSET                 prints "EXIT_CODE TOTAL_BYTES LAST_MESSAGE\n", then
 *                                     up to JOB_PIECE_BYTES of the result from OFFSET
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "rtjob/rtjob.h"

static int hold(unsigned seconds)
{
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    sigtimedwait(&stops, NULL, &(struct timespec){.tv_sec = seconds});
    return 0;
}

static const char *last_message(char *tail, size_t size)
{
    AUTO_CLOSE int fd = open(JOB_DIR "/" JOB_MESSAGES, O_RDONLY | O_CLOEXEC);
    off_t start = lseek(fd, 0, SEEK_END) - (off_t)size + 1;
    ssize_t length = pread(fd, tail, size - 1, start > 0 ? start : 0);

    while (length > 0 && tail[length - 1] == '\n')
        length--;
    tail[length > 0 ? length : 0] = '\0';

    const char *newline = strrchr(tail, '\n');
    return newline ? newline + 1 : tail;
}

static int send_piece(off_t offset, struct error *err)
{
    AUTO_FREE char *code = NULL;
    AUTO_FREE char *piece = xcalloc(1, JOB_PIECE_BYTES);
    AUTO_CLOSE int fd = open(JOB_DIR "/" JOB_RESULT, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : pread(fd, piece, JOB_PIECE_BYTES, offset);
    struct stat status;
    char tail[800];

    if (length < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot read the result");
    if (file_read(JOB_DIR "/" JOB_EXIT_CODE, 16, &code, NULL, err) < 0)
        return error_code(err);
    printf("%s %lld %s\n", code, (long long)status.st_size, last_message(tail, sizeof(tail)));
    fwrite(piece, 1, (size_t)length, stdout);
    return fflush(stdout) != 0 || ferror(stdout) ? error_errno(err, "cannot send the result") : 0;
}

int main(int argc, char **argv)
{
    const char *verb = argc > 2 ? argv[1] : "";
    unsigned long number = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    struct error err;

    if (strcmp(verb, "measure") == 0)
        return job_measure((unsigned)number, argv + 3);
    if (strcmp(verb, "hold") == 0)
        return hold((unsigned)number);
    if (strcmp(verb, "send") != 0) {
        fputs("rtjob: unknown command; only rtprobe cluster of the same version runs rtjob\n",
              stderr);
        return 2;
    }
    if (send_piece((off_t)number, &err) == 0)
        return 0;
    fprintf(stderr, "rtjob: %s\n", err.message);
    return 1;
}
