/*
 * Measures the rates of seven kernel operations: getppid(), fork, fork with exec, a write and read
 * on a pipe, a context switch, a page fault, and creating and removing a small file.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define CHILD_ARGUMENT "exit"
#define CHILD_CODE 42
#define FAULT_PAGES 256
#define PIPE_BYTES 512
#define FILE_BYTES 1024

static char *own_path;
static pid_t parent;
static int loop[2], to_echo[2], from_echo[2];
static unsigned char token;

static void call_once(void)
{
    if (syscall(SYS_getppid) != parent)
        fail("getppid gave a wrong answer");
}

static void await_child(pid_t child)
{
    int status;

    if (child < 0 || waitpid(child, &status, 0) != child)
        fail("cannot run a child: %m");
    if (!WIFEXITED(status) || WEXITSTATUS(status) != CHILD_CODE)
        fail("a child ended with the wrong status, %#x", (unsigned)status);
}

static void fork_once(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(CHILD_CODE);
    await_child(child);
}

static void exec_once(void)
{
    pid_t child = fork();

    if (child == 0) {
        execve(own_path, (char *[]){own_path, CHILD_ARGUMENT, NULL}, (char *[]){NULL});
        _exit(127);
    }
    await_child(child);
}

static void pipe_once(void)
{
    static unsigned char sent[PIPE_BYTES], received[PIPE_BYTES];

    sent[PIPE_BYTES - 1] = ++token;
    if (write(loop[1], sent, PIPE_BYTES) != PIPE_BYTES ||
        read(loop[0], received, PIPE_BYTES) != PIPE_BYTES || received[PIPE_BYTES - 1] != token)
        fail("a pipe lost what was written to it");
}

static void switch_twice(void)
{
    unsigned char echoed;

    token++;
    if (write(to_echo[1], &token, 1) != 1 || read(from_echo[0], &echoed, 1) != 1 || echoed != token)
        fail("the other process gave a wrong answer");
}

static void fault_pages(void)
{
    size_t page = (size_t)getpagesize(), bytes = FAULT_PAGES * page;
    char *memory = work_allocate(bytes);
    volatile char *touched = memory;

    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += page) {
        touched[at] = 1;
        if (touched[at + 1] != 0)
            fail("a new page was not zeroed");
    }
    munmap(memory, bytes);
}

static void file_once(void)
{
    static unsigned char written[FILE_BYTES], found[FILE_BYTES];
    int fd = open("small", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    written[FILE_BYTES - 1] = ++token;
    if (fd < 0 || write(fd, written, FILE_BYTES) != FILE_BYTES ||
        pread(fd, found, FILE_BYTES, 0) != FILE_BYTES || close(fd) < 0 || unlink("small") < 0)
        fail("cannot use a small file: %m");
    if (found[FILE_BYTES - 1] != token)
        fail("a file lost what was written to it");
}

static const struct test {
    const char *name;
    void (*step)(void);
    unsigned events_per_step;
    unsigned steps_per_reading; /* steps between clock readings, which can cost as much as a step */
} tests[] = {
    {"call", call_once, 1, 256},
    {"fork", fork_once, 1, 1},
    {"exec", exec_once, 1, 1},
    {"pipe", pipe_once, 1, 64},
    {"context_switch", switch_twice, 2, 8},
    {"page_fault", fault_pages, FAULT_PAGES, 1},
    {"small_file", file_once, 1, 4},
};

static void set_up(void)
{
    own_path = work_own_path();
    parent = getppid();
    if (pipe2(loop, O_CLOEXEC) < 0 || pipe2(to_echo, O_CLOEXEC) < 0 ||
        pipe2(from_echo, O_CLOEXEC) < 0)
        fail("cannot make a pipe: %m");

    pid_t echo = fork();
    if (echo < 0)
        fail("cannot fork: %m");
    if (echo == 0) {
        close(to_echo[1]);
        while (read(to_echo[0], &token, 1) == 1 && write(from_echo[1], &token, 1) == 1)
            continue;
        _exit(0);
    }
    close(from_echo[1]);
}

static void run_test(const struct test *test, uint64_t duration_ns)
{
    uint64_t begin_ns = now_ns(), steps = 0, elapsed_ns;

    do {
        for (unsigned i = 0; i < test->steps_per_reading; i++, steps++)
            test->step();
        elapsed_ns = now_ns() - begin_ns;
    } while (elapsed_ns < duration_ns);
    work_report_rate(test->name, (double)steps * test->events_per_step, elapsed_ns);
}

static void run(void)
{
    for (size_t i = 0; i < sizeof(tests) / sizeof(tests[0]); i++)
        run_test(&tests[i], work_number("duration_ns", 30000000));
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], CHILD_ARGUMENT) == 0)
        return CHILD_CODE;
    return work_main(argv, &(struct work){set_up, run});
}
