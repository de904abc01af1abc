/* Signals, awaits and reaps processes by pidfd, and reads facts such as a process's parent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns a pidfd, or -1 and errno. */
int process_open(pid_t pid);

/* Returns 0 or a negative errno. A process that has already exited is not an error. */
int process_signal(int pidfd, int number);

/* Waits up to `timeout_ms` (0 only checks), and returns whether the process has exited. */
bool process_exited(int pidfd, int timeout_ms);

bool process_is_our_child(int pidfd);

/*
 * Reaps a child that has exited, and returns its status as waitpid() gives it. Returns -1 for any
 * other process.
 */
int process_reap(int pidfd);

/*
 * Sends SIGKILL, waits up to two seconds for all the processes to exit, and reaps those that are
 * our children. A pidfd of -1 is skipped. Fails only if a signal could not be sent.
 */
int process_kill_all(const int *pidfds, size_t count);
int process_kill(int pidfd);

/*
 * The start time, which distinguishes a process from a later one with the same PID. 0 if it is
 * gone.
 */
int64_t process_start_ticks(pid_t pid);

/* Whether the process is in our namespace of that kind, such as "mnt". False if unknown. */
bool process_shares_namespace(pid_t pid, const char *kind);

/* Returns 0 if the process is gone, or its parent is outside our PID namespace. */
pid_t process_parent(pid_t pid);

/* Whether /proc/PID/comm holds this name. */
bool process_is_named(pid_t pid, const char *name);

/* A set of PIDs. Zeroed, it is empty. */
struct pids {
    pid_t *items;
    size_t count;
};

bool pids_include(const struct pids *pids, pid_t pid);
void pids_add(struct pids *pids, pid_t pid);
/* Adds the PIDs in a file such as cgroup.procs. Returns 0 or a negative errno. */
int pids_add_from_file(struct pids *pids, const char *path);
/* Adds the children of all the threads of `parent`. */
void pids_add_children(struct pids *pids, pid_t parent);
void pids_clear(struct pids *pids);
#define AUTO_PIDS __attribute__((cleanup(pids_clear)))
