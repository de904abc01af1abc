#include "trace/tracefs.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/libtraceevent.h"

#define FORMAT_LIMIT ((size_t)1 << 20)

static int mount_detached(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

int tracefs_open(bool writable, struct error *err)
{
    int fd = open("/sys/kernel/tracing", O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0 && faccessat(fd, "instances", writable ? W_OK : X_OK, AT_EACCESS) == 0)
        return fd;
    fd_close(&fd);

    fd = mount_detached();
    if (fd >= 0)
        return fd;
    if (errno == ENODEV)
        return error_set(err, EOPNOTSUPP, "this kernel has no tracefs (CONFIG_FTRACE)");
    if (errno == EPERM || errno == EACCES)
        return error_set(err, EACCES, "no permission to read or mount tracefs: " TRACING_NEEDS);
    return error_errno(err, "cannot mount tracefs");
}

static int parse_format(int tracefs_fd, struct tep_handle *parser, const char *name,
                        struct tep_event **event, struct error *err)
{
    AUTO_FREE char *path = xasprintf("events/%s/format", name);
    AUTO_FREE char *system = xstrndup(name, strcspn(name, "/"));
    AUTO_FREE char *text = NULL;
    size_t length;

    AUTO_CLOSE int fd = openat(tracefs_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_set(err, EOPNOTSUPP, "this kernel has no tracepoint %s", name);
    if (fd < 0 && (errno == EACCES || errno == EPERM))
        return error_set(err, EACCES, "no permission to read tracepoint %s: " TRACING_NEEDS, name);
    if (fd < 0 || fd_read_all(fd, FORMAT_LIMIT, &text, &length) < 0)
        return error_errno(err, "cannot read tracepoint %s", name);

    /*
     * Blank the print format. It is not needed, and libtraceevent may fail to parse the print
     * formats of a newer kernel.
     */
    static const char plain[] = "print fmt: \"\"\n";
    const char *print = strstr(text, "print fmt:");
    AUTO_FREE char *fields =
        xasprintf("%.*s%s", (int)(print ? (size_t)(print - text) : length), text, plain);
    if (libtraceevent.tep_parse_format(parser, event, fields, strlen(fields), system) != 0)
        return error_set(err, EOPNOTSUPP, "cannot parse the format of tracepoint %s", name);
    return 0;
}

int tracefs_describe(int tracefs_fd, struct tep_handle *parser, const struct tracepoint *tracepoint,
                     struct trace_format *format, struct error *err)
{
    struct tep_event *event = NULL;
    int r = parse_format(tracefs_fd, parser, tracepoint->name, &event, err);

    for (size_t i = 0; r == 0 && i < TRACEPOINT_MAX_FIELDS && tracepoint->fields[i]; i++)
        if (!(format->fields[i] = libtraceevent.tep_find_field(event, tracepoint->fields[i])))
            r = error_set(err, EOPNOTSUPP, "this kernel's tracepoint %s has no field %s",
                          tracepoint->name, tracepoint->fields[i]);
    format->present = r == 0;
    format->id = r == 0 ? event->id : 0;
    return r == -EOPNOTSUPP && tracepoint->optional ? 0 : r;
}
