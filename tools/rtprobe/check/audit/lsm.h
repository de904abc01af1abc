/* Whether AppArmor or SELinux confines a task. */
#pragma once

#include <stdbool.h>

struct lsm_host {
    bool apparmor, selinux, selinux_enforces;
};

/* `sys` is where sysfs is mounted. */
void lsm_read_host(const char *sys, struct lsm_host *host);

/*
 * Sets `*weakness` to a message if the task is not confined, and otherwise to NULL. The caller
 * frees the message. `task_fd` is the task's directory in procfs.
 */
int lsm_check_task(const struct lsm_host *host, int task_fd, char **weakness);
