#include "host/restrictions.h"

#include <ftw.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/text.h"

#define LABEL_ATTRIBUTE "security.selinux"
/* This label has no categories, so every container may use the files. */
#define SHARED_LABEL "system_u:object_r:container_file_t:s0"
#define OPEN_DIRECTORIES 16

static bool file_starts_with(const char *path, const char *start)
{
    AUTO_FREE char *text = NULL;
    struct error ignored;

    return file_read(path, 4096, &text, NULL, &ignored) == 0 && text_starts_with(text, start);
}

/*
 * Ubuntu's restriction applies to programs with no profile. When such a program makes a user
 * namespace, it is moved to the profile unprivileged_userns, which denies every capability.
 */
static bool apparmor_restricts_us(void)
{
    const char *profile = "/proc/self/attr/apparmor/current";

    return file_starts_with("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n") &&
           (!file_starts_with(profile, "") || file_starts_with(profile, "unconfined\n") ||
            file_starts_with(profile, "unprivileged_userns "));
}

const char *userns_restriction(void)
{
    if (file_starts_with("/proc/sys/user/max_user_namespaces", "0\n"))
        return "user namespaces are turned off; raise the sysctl user.max_user_namespaces";
    if (geteuid() == 0)
        return NULL;
    if (file_starts_with("/proc/sys/kernel/unprivileged_userns_clone", "0\n"))
        return "only root may make user namespaces; run as root, or set the sysctl "
               "kernel.unprivileged_userns_clone to 1";
    if (apparmor_restricts_us())
        return "AppArmor restricts the user namespaces of programs that have no profile "
               "(kernel.apparmor_restrict_unprivileged_userns); run as root, or give rtprobe a "
               "profile with the rule \"userns,\"";
    return NULL;
}

int userns_explain_failure(struct error *err)
{
    const struct error failure = *err;
    const char *restriction = userns_restriction();

    if (!restriction)
        return error_code(err);
    return error_set(err, failure.code, "%s. Likely cause: %s", failure.message, restriction);
}

enum selinux_mode selinux_mode(void)
{
    const char *path = "/sys/fs/selinux/enforce";

    if (file_starts_with(path, "1"))
        return SELINUX_ENFORCING;
    return file_starts_with(path, "0") ? SELINUX_PERMISSIVE : SELINUX_OFF;
}

static int set_label(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return lsetxattr(path, LABEL_ATTRIBUTE, SHARED_LABEL, sizeof(SHARED_LABEL), 0);
}

int selinux_share_with_containers(const char *dir, struct error *err)
{
    char label[sizeof(SHARED_LABEL) + 1] = "";

    if (selinux_mode() == SELINUX_OFF)
        return 0;
    if (lgetxattr(dir, LABEL_ATTRIBUTE, label, sizeof(label) - 1) > 0 &&
        strcmp(label, SHARED_LABEL) == 0)
        return 0;
    if (nftw(dir, set_label, OPEN_DIRECTORIES, FTW_PHYS | FTW_MOUNT | FTW_DEPTH) == 0)
        return 0;
    return error_set(err, errno,
                     "cannot label %s as container_file_t (%s), so SELinux may keep an engine's "
                     "containers out of it; %s",
                     dir, strerror(errno),
                     errno == EINVAL ? "install the package container-selinux"
                                     : "use a filesystem that takes labels (RTPROBE_WORK_DIR, "
                                       "--scratch-dir)");
}
