/* Translates PIDs between namespaces, and runs a function in another task's namespaces. */
#ifndef NSINSPECT_INSIDE_H
#define NSINSPECT_INSIDE_H

#include <nsinspect/snapshot.h>

/*
 * These translate a process or thread id. `outer` is the id in the PID namespace of procfs
 * (`proc_root`, or NULL for /proc). `inner` is the id in the PID namespace of process `viewer`.
 *
 * They fail with -ESRCH if the viewer is gone or cannot see the task, -EACCES if the viewer may not
 * be read, and -EINVAL if the id is not positive.
 */
NSI_API int nsi_pid_to_inner(const char *proc_root, pid_t viewer, pid_t outer, pid_t *inner);
NSI_API int nsi_pid_to_outer(const char *proc_root, pid_t viewer, pid_t inner, pid_t *outer);

/*
 * Forks a child that joins a task's namespaces of `kinds` and calls `function(data)`, and waits for
 * it. `task_fd` is from nsi_task_open(). The `data_bytes` bytes at `data` are copied back from the
 * child, and `*returned` receives the function's return value.
 *
 * The child keeps the caller's cgroups and descriptors. It keeps the caller's privileges too,
 * unless it joins a user namespace. If the caller has several threads, the function may make only
 * async-signal-safe calls.
 *
 * Fails with -ECHILD if the child dies before the function returns, -ESRCH if the task is gone, and
 * -EACCES if a namespace may not be joined.
 */
NSI_API int nsi_task_fork_inside(int task_fd, unsigned kinds, int (*function)(void *data),
                                 void *data, size_t data_bytes, int *returned);

#endif
