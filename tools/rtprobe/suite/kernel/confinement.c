/* Times mounts, pivot_root, seccomp and dropping capabilities. Each runs in a short-lived child. */
#include <linux/seccomp.h>
#include <sys/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/seccomp_filter.h"
#include "driver/bundle.h"
#include "suite/kernel/kernel.h"

static const char *const mount_types[] = {"tmpfs", "proc", "devpts", "bind"};
#define BIND (ARRAY_SIZE(mount_types) - 1)

struct mounting {
    const char *dir;
    unsigned type;
};

static int outcome(long result)
{
    return result < 0 ? -errno : 0;
}

static int enter_private_mounts(void *context)
{
    const struct mounting *mounting = context;

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return -errno;
    return outcome(chdir(mounting->dir));
}

static int call_mount(void *context)
{
    const struct mounting *mounting = context;
    const char *type = mount_types[mounting->type];

    if (mounting->type == BIND)
        return outcome(mount(".", ".", NULL, MS_BIND, NULL));
    return outcome(mount(type, ".", type, 0, NULL));
}

static int time_mount(const struct kernel *kernel, const struct step *step, uint64_t *values_ns,
                      struct error *err)
{
    struct mounting mounting = {kernel->session->workspace.rootfs, step->variant};

    return kernel_check(nsi_time_in_child(enter_private_mounts, call_mount, &mounting, values_ns),
                        "mount", err);
}

static int enter_new_root(void *context)
{
    const struct mounting *mounting = context;
    int r = enter_private_mounts(context);

    if (r == 0)
        r = call_mount(context);
    syscall(SYS_getpid); /* these two calls only fault in libc's code before the timing */
    umount2("", 0);
    return r < 0 ? r : outcome(chdir(mounting->dir));
}

static int call_pivot_root(UNUSED void *context)
{
    return syscall(SYS_pivot_root, ".", ".") < 0 ? -errno : outcome(umount2(".", MNT_DETACH));
}

static int time_pivot_root(const struct kernel *kernel, UNUSED const struct step *step,
                           uint64_t *values_ns, struct error *err)
{
    struct mounting mounting = {kernel->session->workspace.rootfs, BIND};

    int r = nsi_time_in_child(enter_new_root, call_pivot_root, &mounting, values_ns);
    if (r == -EINVAL)
        return error_set(err, EOPNOTSUPP, "pivot_root does not work in an initramfs or a chroot");
    return kernel_check(r, "switch roots", err);
}

static int set_no_new_privs(UNUSED void *context)
{
    return outcome(syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

static int call_filter_load(void *context)
{
    struct error err;

    return filter_load(context, &err);
}

static int time_seccomp(UNUSED const struct kernel *kernel, UNUSED const struct step *step,
                        uint64_t *values_ns, struct error *err)
{
    AUTO_JSON json_object *profile = bundle_seccomp();
    struct filter filter = {0};

    if (filter_read_flags(profile, &filter, err) < 0)
        return error_code(err);
    uint64_t begin_ns = nsi_clock_now_ns();
    if (filter_compile(profile, &filter, err) < 0)
        return error_code(err);
    values_ns[0] = nsi_clock_now_ns() - begin_ns;

    int r = nsi_time_in_child(set_no_new_privs, call_filter_load, &filter, &values_ns[1]);
    free(filter.program);
    return kernel_check(r, "load the seccomp filter", err);
}

static int warm_up_capabilities(void *context)
{
    cap_t held = cap_get_proc();
    cap_t *none = context;

    *none = cap_init();
    cap_drop_bound(cap_max_bits());
    return held && *none ? outcome(cap_set_proc(held)) : -ENOMEM;
}

static int drop_capabilities(void *context)
{
    const cap_t *none = context;

    for (cap_value_t bit = 0; bit < cap_max_bits(); bit++)
        if (cap_drop_bound(bit) < 0)
            return -errno;
    return outcome(cap_set_proc(*none)); /* this clears the ambient set too */
}

static int time_capabilities(UNUSED const struct kernel *kernel, UNUSED const struct step *step,
                             uint64_t *values_ns, struct error *err)
{
    cap_t none = NULL;

    return kernel_check(
        nsi_time_in_child(warm_up_capabilities, drop_capabilities, &none, values_ns),
        "drop capabilities", err);
}

void kernel_add_confinement(struct kernel *kernel)
{
    for (unsigned i = 0; i < ARRAY_SIZE(mount_types); i++)
        kernel_add_step(kernel, (struct step){time_mount, KERNEL_MOUNT, .variant = i},
                        kernel_param("type", mount_types[i]));
    kernel_add_step(kernel, (struct step){time_pivot_root, KERNEL_PIVOT_ROOT}, NULL);
    kernel_add_step(kernel, (struct step){time_seccomp, KERNEL_SECCOMP_COMPILE, 1}, NULL);
    kernel_add_step(kernel, (struct step){time_capabilities, KERNEL_CAPABILITIES}, NULL);
}
