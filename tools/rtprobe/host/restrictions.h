/* Settings of the host that get in a run's way, each with its remedy. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

#define DELEGATION_REMEDY                                                                          \
    "run as root, or add \"Delegate=cpu cpuset io memory pids\" under [Service] with systemctl "   \
    "edit user@.service, and log in again"

/* What keeps this user from making user namespaces, and how to lift it. NULL if nothing does. */
const char *userns_restriction(void);
/* Adds userns_restriction(), if there is one, to an error that it may have caused. */
int userns_explain_failure(struct error *err);

enum selinux_mode {
    SELINUX_OFF,
    SELINUX_PERMISSIVE,
    SELINUX_ENFORCING,
};

enum selinux_mode selinux_mode(void);
/*
 * Labels a directory of ours, and all that is in it, so that an engine's containers may use it as a
 * bind mount. Does nothing if SELinux is off, or if the directory has the label already.
 */
int selinux_share_with_containers(const char *dir, struct error *err);
