/* Lists the directories that the host depends on, and decides how much of each is sensitive. */
#include "check/audit/trusted_paths.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "util/text.h"

#define ALL UINT_MAX

const struct trusted_path trusted_paths[] = {
    {"/usr", TRUSTED_PROGRAMS, 0},
    {"/usr/bin", TRUSTED_PROGRAMS, ALL},
    {"/usr/sbin", TRUSTED_PROGRAMS, ALL},
    {"/usr/lib", TRUSTED_PROGRAMS, ALL},
    {"/usr/lib32", TRUSTED_PROGRAMS, ALL},
    {"/usr/lib64", TRUSTED_PROGRAMS, ALL},
    {"/usr/libexec", TRUSTED_PROGRAMS, ALL},
    {"/usr/local", TRUSTED_PROGRAMS, 0},
    {"/usr/local/bin", TRUSTED_PROGRAMS, ALL},
    {"/usr/local/sbin", TRUSTED_PROGRAMS, ALL},
    {"/usr/local/lib", TRUSTED_PROGRAMS, ALL},
    {"/usr/local/lib64", TRUSTED_PROGRAMS, ALL},
    {"/usr/local/libexec", TRUSTED_PROGRAMS, ALL},
    {"/usr/share", TRUSTED_PROGRAMS, 0},
    {"/bin", TRUSTED_PROGRAMS, ALL},
    {"/sbin", TRUSTED_PROGRAMS, ALL},
    {"/lib", TRUSTED_PROGRAMS, ALL},
    {"/lib32", TRUSTED_PROGRAMS, ALL},
    {"/lib64", TRUSTED_PROGRAMS, ALL},
    {"/opt/bin", TRUSTED_PROGRAMS, ALL},
    {"/opt/cni/bin", TRUSTED_PROGRAMS, ALL},
    {"/opt/containerd", TRUSTED_PROGRAMS, ALL},
    {"/nix/store", TRUSTED_PROGRAMS, ALL},
    {"/snap", TRUSTED_PROGRAMS, ALL},
    {"/var/lib/snapd", TRUSTED_PROGRAMS, ALL},
    {"/var/lib/dkms", TRUSTED_PROGRAMS, ALL},
    {"/efi", TRUSTED_PROGRAMS, ALL},
    {"/run/initramfs", TRUSTED_PROGRAMS, ALL},
    {"/usr/local/etc", TRUSTED_SETTINGS, ALL},
    {"/usr/share/dbus-1", TRUSTED_SETTINGS, ALL},
    {"/usr/share/polkit-1", TRUSTED_SETTINGS, ALL},
    {"/usr/share/initramfs-tools", TRUSTED_SETTINGS, ALL},
    {"/usr/share/containers", TRUSTED_SETTINGS, ALL},
    {"/var/spool/cron", TRUSTED_SETTINGS, ALL},
    {"/var/spool/at", TRUSTED_SETTINGS, ALL},
    {"/var/lib/dpkg", TRUSTED_SETTINGS, ALL},
    {"/var/lib/rpm", TRUSTED_SETTINGS, ALL},
    {"/var/lib/apt", TRUSTED_SETTINGS, ALL},
    {"/var/cache/apt", TRUSTED_SETTINGS, ALL},
    {"/var/lib/polkit-1", TRUSTED_SETTINGS, ALL},
    {"/run/systemd", TRUSTED_SETTINGS, 0},
    {"/run/systemd/system", TRUSTED_SETTINGS, ALL},
    {"/run/systemd/system.control", TRUSTED_SETTINGS, ALL},
    {"/run/systemd/transient", TRUSTED_SETTINGS, ALL},
    {"/run/systemd/generator", TRUSTED_SETTINGS, ALL},
    {"/run/systemd/system-generators", TRUSTED_SETTINGS, ALL},
    {"/run/udev/rules.d", TRUSTED_SETTINGS, ALL},
    {"/run/tmpfiles.d", TRUSTED_SETTINGS, ALL},
    {"/run/sysctl.d", TRUSTED_SETTINGS, ALL},
    {"/run/modprobe.d", TRUSTED_SETTINGS, ALL},
    {"/run/cdi", TRUSTED_SETTINGS, ALL},
    {"/run/sudo", TRUSTED_SETTINGS, ALL},
    {"/var/lib/cloud", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/etcd", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/sss/db", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/sss/secrets", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/krb5kdc", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/samba/private", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/rancher/k3s/server", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/rancher/rke2/server", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/k0s/pki", TRUSTED_CREDENTIALS, ALL},
    {"/var/backups", TRUSTED_CREDENTIALS, 0},
    {"/run/credentials", TRUSTED_CREDENTIALS, ALL},
    {"/var/lib/docker", TRUSTED_ENGINE_DATA, 2},
    {"/var/snap/docker/common/var-lib-docker", TRUSTED_ENGINE_DATA, 2},
    {"/var/lib/containerd", TRUSTED_ENGINE_DATA, 2},
    {"/var/lib/rancher/k3s/agent/containerd", TRUSTED_ENGINE_DATA, 2},
    {"/var/lib/rancher/rke2/agent/containerd", TRUSTED_ENGINE_DATA, 2},
    {"/var/lib/k0s/containerd", TRUSTED_ENGINE_DATA, 2},
    {"/var/lib/containers", TRUSTED_ENGINE_DATA, 0},
    {"/var/lib/containers/storage", TRUSTED_ENGINE_DATA, 2},
    {"/run/runc", TRUSTED_RUNTIME_STATE, 1},
    {"/run/crun", TRUSTED_RUNTIME_STATE, 1},
    {"/run/youki", TRUSTED_RUNTIME_STATE, 1},
    {"/run/runsc", TRUSTED_RUNTIME_STATE, 1},
    {"/run/docker", TRUSTED_RUNTIME_STATE, 2},
    {"/run/containerd", TRUSTED_RUNTIME_STATE, 3},
    {"/run/k3s/containerd", TRUSTED_RUNTIME_STATE, 3},
    {"/run/containers", TRUSTED_RUNTIME_STATE, 0},
    {"/run/containers/storage", TRUSTED_RUNTIME_STATE, 2},
    {"/run/libpod", TRUSTED_RUNTIME_STATE, 1},
    {"/home", TRUSTED_HOMES, 0},
    {NULL},
};

const struct trusted_path trusted_state_root = {NULL, TRUSTED_RUNTIME_STATE, 1};

static const struct trusted_use uses[] = {
    [TRUSTED_PROGRAMS] = {"programs or libraries that the host runs"},
    [TRUSTED_SETTINGS] = {"settings or jobs that the host obeys"},
    [TRUSTED_CREDENTIALS] = {"credentials", true},
    [TRUSTED_ENGINE_DATA] = {"an engine's containers and images", true},
    [TRUSTED_RUNTIME_STATE] = {"state that a runtime obeys"},
    [TRUSTED_HOMES] = {"keys and login scripts", true},
};

/* Engines and runtimes obey these files, however deep in their directories. */
static const char *const engine_files[] = {
    "config.json", "config.v2.json", "hostconfig.json", "options.json", "state.json", NULL,
};

static const struct {
    const char *path;
    enum trusted_content content;
} in_home[] = {
    {"/.ssh", TRUSTED_CREDENTIALS},
    {"/.gnupg", TRUSTED_CREDENTIALS},
    {"/.aws", TRUSTED_CREDENTIALS},
    {"/.azure", TRUSTED_CREDENTIALS},
    {"/.kube", TRUSTED_CREDENTIALS},
    {"/.docker/config.json", TRUSTED_CREDENTIALS},
    {"/.config/gcloud", TRUSTED_CREDENTIALS},
    {"/.netrc", TRUSTED_CREDENTIALS},
    {"/.git-credentials", TRUSTED_CREDENTIALS},
    {"/.profile", TRUSTED_SETTINGS},
    {"/.bashrc", TRUSTED_SETTINGS},
    {"/.bash_profile", TRUSTED_SETTINGS},
    {"/.bash_login", TRUSTED_SETTINGS},
    {"/.zshrc", TRUSTED_SETTINGS},
    {"/.zshenv", TRUSTED_SETTINGS},
    {"/.zprofile", TRUSTED_SETTINGS},
    {"/.config/systemd", TRUSTED_SETTINGS},
    {"/.config/autostart", TRUSTED_SETTINGS},
    {"/.local/bin", TRUSTED_PROGRAMS},
};

static bool is_home_in_passwd(const char *dir)
{
    FILE *file = fopen("/etc/passwd", "re");
    struct passwd entry, *user;
    char buffer[4096];
    bool found = false;

    while (file && !found && fgetpwent_r(file, &entry, buffer, sizeof(buffer), &user) == 0)
        found = strcmp(user->pw_dir, dir) == 0;
    if (file)
        fclose(file);
    return found;
}

/* People also keep plain data in /home. A user from LDAP is not in /etc/passwd, but has dotfiles.
 */
static bool is_home(const char *dir)
{
    for (size_t i = 0; i < ARRAY_SIZE(in_home); i++) {
        AUTO_FREE char *path = xasprintf("%s%s", dir, in_home[i].path);

        if (access(path, F_OK) == 0)
            return true;
    }
    return is_home_in_passwd(dir);
}

/* `below` is "/USER" or "/USER/...". */
static struct trusted_use use_in_homes(const char *path, const char *below)
{
    const char *inner = strchr(below + 1, '/');

    if (!inner)
        return is_home(path) ? uses[TRUSTED_HOMES] : (struct trusted_use){0};
    for (size_t i = 0; i < ARRAY_SIZE(in_home); i++)
        if (path_below(inner, in_home[i].path) || path_below(in_home[i].path, inner))
            return uses[in_home[i].content];
    return (struct trusted_use){0};
}

struct trusted_use trusted_path_use(const struct trusted_path *row, const char *path,
                                    const char *below)
{
    bool of_engine = row->content == TRUSTED_ENGINE_DATA || row->content == TRUSTED_RUNTIME_STATE;
    unsigned levels = 0;

    for (const char *at = below; (at = strchr(at, '/')); at++)
        levels++;
    if (levels <= row->levels ||
        (of_engine && !strstr(below, "/volumes/") && text_is_among(basename(path), engine_files)))
        return uses[row->content];
    return row->content == TRUSTED_HOMES ? use_in_homes(path, below) : (struct trusted_use){0};
}
