/* The rules lsm.apparmor and lsm.selinux. */
#include <fcntl.h>
#include <string.h>

#include "check/audit/audit.h"
#include "check/granted/grant.h"
#include "common/file.h"
#include "util/text.h"

void lsm_read_host(const char *sys, struct lsm_host *host)
{
    AUTO_CLOSE int fd = open(sys, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char text[8];

    kernel_file_read(fd, "module/apparmor/parameters/enabled", text, sizeof(text));
    host->apparmor = *text == 'Y';
    host->selinux = kernel_file_read(fd, "fs/selinux/enforce", text, sizeof(text)) > 0;
    host->selinux_enforces = *text == '1';
}

int lsm_check_task(const struct lsm_host *host, int task_fd, char **weakness)
{
    char label[1024];
    ssize_t r = -ENOENT;

    *weakness = NULL;
    if (host->apparmor)
        r = kernel_file_read(task_fd, "attr/apparmor/current", label, sizeof(label));
    if (r == -ENOENT)
        r = kernel_file_read(task_fd, "attr/current", label, sizeof(label));
    if (r < 0)
        return (int)r;
    label[strcspn(label, "\n")] = '\0';

    if (host->apparmor ? !text_ends_with(label, " (enforce)") && !text_ends_with(label, " (kill)")
                       : !selinux_label_confines(label))
        *weakness = xasprintf("has the label \"%s\", which does not confine it", label);
    else if (!host->apparmor && !host->selinux_enforces)
        *weakness = xstrdup("is not confined, because SELinux is permissive");
    return 0;
}

void audit_lsm(struct container_audit *audit)
{
    const struct lsm_host *host = &audit->host->lsm;

    for (size_t i = 0; (host->apparmor || host->selinux) && i < audit->thread_count; i++) {
        AUTO_CLOSE int fd = audit_open_task(audit, audit->threads[i]);
        AUTO_FREE char *weakness = NULL;

        audit_note_error(audit, fd < 0 ? fd : lsm_check_task(host, fd, &weakness),
                         "its security label");
        if (weakness)
            audit_report_task(audit, host->apparmor ? RULE_LSM_APPARMOR : RULE_LSM_SELINUX, NULL,
                              audit->threads[i], weakness);
    }
}
