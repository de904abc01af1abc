/* Whether AppArmor or SELinux confines a task. */
#pragma once

#include <stdbool.h>

struct lsm_host {
    bool apparmor, selinux, selinux_enforces;
};

/* `sys` is where sysfs is mounted. */
void lsm_read_host(const char *sys, struct lsm_host *host);

/* For a task's directory in procfs. `*weakness` is new, or NULL if the task is confined. */
int lsm_check_task(const struct lsm_host *host, int task_fd, char **weakness);
