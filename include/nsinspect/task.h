/*
 * Reads the files of a task that are too large, or too seldom needed, for a snapshot. Each
 * `task_fd` is from nsi_task_open(). The functions fail with -ESRCH if the task is gone.
 */
#ifndef NSINSPECT_TASK_H
#define NSINSPECT_TASK_H

#include <nsinspect/base.h>

/*
 * Reads the command line as an array that ends with NULL. It is empty for a kernel thread or a
 * zombie. The caller frees the array and its strings with one free(). A process can rewrite its
 * command line, so escape it before printing.
 */
NSI_API int nsi_task_read_command_line(int task_fd, char ***argv);

/* One line of uid_map or gid_map. */
struct nsi_id_range {
    uint32_t inside; /* the first id, in the task's user namespace */
    /*
     * The same id in the caller's user namespace. If the task is in that namespace too, this is the
     * id in its parent.
     */
    uint32_t outside;
    uint32_t count;
};

/*
 * These read the ID maps of the task's user namespace. `*count` is 0 if the map has not been
 * written yet. The caller frees `*ranges` with free(). They fail with -EBADMSG for a malformed map.
 */
NSI_API int nsi_task_read_uid_map(int task_fd, struct nsi_id_range **ranges, size_t *count);
NSI_API int nsi_task_read_gid_map(int task_fd, struct nsi_id_range **ranges, size_t *count);

#endif
