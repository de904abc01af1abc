/*
 * Puts itself into states that no ordinary tool can, for the tests of pidcheck and ns. It takes the
 * steps named by its arguments in order, then prints "ready TID" and sleeps.
 *
 *   thread       continue in a new thread       exit-main     the same, and the old thread exits
 *   fork         continue in a child            zombie        leave an unreaped child
 *   setns PATH   join a namespace               back          rejoin the first network namespace
 *   unshare-net  make a network namespace       unshare-time  make a time namespace
 *   open PATH    keep a descriptor open         socket        keep a socket open
 *   name TEXT    set the thread's name          write PATH    write 0 to a cgroup file
 *   chdir PATH   change directory               chroot PATH   change root
 *   wait         print "waiting", and read a byte from stdin
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int first_net;

static int step_with_argument(const char *step, const char *argument)
{
    if (strcmp(step, "setns") == 0) {
        int fd = open(argument, O_RDONLY | O_CLOEXEC);
        return setns(fd, 0) < 0 ? -1 : close(fd);
    }
    if (strcmp(step, "open") == 0)
        return open(argument, O_RDONLY | O_CLOEXEC);
    if (strcmp(step, "name") == 0)
        return prctl(PR_SET_NAME, argument);
    if (strcmp(step, "write") == 0)
        return (int)write(open(argument, O_WRONLY | O_CLOEXEC), "0", 1);
    if (strcmp(step, "chdir") == 0)
        return chdir(argument);
    if (strcmp(step, "chroot") == 0)
        return chroot(argument);
    errx(2, "unknown step %s", step);
}

static _Noreturn void sleep_forever(void)
{
    for (;;)
        pause();
}

static void *perform(void *list)
{
    for (char **steps = list; *steps; steps++) {
        const char *step = *steps;
        pthread_t thread;
        int r = 0;

        if (strcmp(step, "thread") == 0 || strcmp(step, "exit-main") == 0) {
            pthread_create(&thread, NULL, perform, steps + 1);
            if (*step == 'e')
                pthread_exit(NULL);
            sleep_forever();
        } else if (strcmp(step, "unshare-net") == 0) {
            r = unshare(CLONE_NEWNET);
        } else if (strcmp(step, "unshare-time") == 0) {
            r = unshare(CLONE_NEWTIME);
        } else if (strcmp(step, "back") == 0) {
            r = setns(first_net, 0);
        } else if (strcmp(step, "socket") == 0) {
            r = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        } else if (strcmp(step, "zombie") == 0) {
            if ((r = fork()) == 0)
                _exit(0);
        } else if (strcmp(step, "fork") == 0) {
            if ((r = fork()) > 0)
                sleep_forever();
        } else if (strcmp(step, "wait") == 0) {
            dprintf(1, "waiting\n");
            r = getchar();
        } else {
            r = step_with_argument(step, steps[1] ? *++steps : "");
        }
        if (r < 0)
            err(1, "%s", step);
    }
    dprintf(1, "ready %d\n", gettid());
    sleep_forever();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "back") == 0)
            first_net = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    perform(argv + 1);
}
