/* The table of programs for the process.* rules, and the search for installed copies. */
#include "check/audit/programs.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

#include "check/audit/audit.h"
#include "common/file.h"
#include "util/program.h"

static const struct {
    enum rule_id rule;
    const char *names[12];
} kinds[] = {
    {RULE_PROCESS_SHELL,
     {"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish", "hush"}},
    {RULE_PROCESS_NETCAT, {"nc", "ncat", "netcat", "nc.openbsd", "nc.traditional"}},
    {RULE_PROCESS_SOCAT, {"socat", "socat1"}},
    {RULE_PROCESS_SSHD, {"sshd", "sshd-session", "dropbear"}},
    {RULE_PROCESS_BREAKOUT,
     {"nsenter", "chroot", "unshare", "docker", "podman", "ctr", "crictl", "nerdctl", "kubectl",
      "runc", "crun"}},
};

static const char *const dirs[] = {
    "/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/bin", "/usr/local/sbin", "/busybox"};

enum rule_id program_rule(const struct policy *policy, const char *name)
{
    if (strings_contain(&policy->programs, name))
        return RULE_PROCESS_LISTED;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        for (const char *const *known = kinds[i].names; *known; known++)
            if (strcmp(*known, name) == 0)
                return kinds[i].rule;
    return NO_RULE;
}

bool shell_is_interactive(const char *const *arguments)
{
    bool from_stdin = false;

    for (const char *word; (word = *arguments); arguments++) {
        if (*word != '-' && *word != '+')
            return from_stdin;
        if (strcmp(word, "--") == 0)
            return from_stdin || !arguments[1];
        bool is_long = word[1] == '-';
        from_stdin |= *word == '-' && !is_long && strpbrk(word, "is");
        if (arguments[1] &&
            (is_long ? strcmp(word, "--rcfile") == 0 || strcmp(word, "--init-file") == 0
                     : strpbrk(word, "oO") != NULL))
            arguments++;
    }
    return true;
}

/* Does not cross into another mount, because a network or FUSE filesystem there could hang. */
static bool is_installed(int root_fd, int dir_fd, const char *dir, const char *name)
{
    struct statx file;

    if (file_identify(dir_fd, basename(name), AT_SYMLINK_NOFOLLOW, &file) < 0)
        return false;
    if (S_ISLNK(file.stx_mode)) {
        AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
        AUTO_CLOSE int fd = root_open(root_fd, path, RESOLVE_NO_XDEV);
        if (fd < 0 || file_identify(fd, "", 0, &file) < 0)
            return false;
    }
    return S_ISREG(file.stx_mode) && file.stx_mode & 0111;
}

static void find_present(int root_fd, const struct strings *names, struct strings *paths)
{
    struct statx seen[ARRAY_SIZE(dirs)] = {0};

    for (size_t i = 0; i < ARRAY_SIZE(dirs); i++) {
        AUTO_CLOSE int fd = root_open(root_fd, dirs[i], RESOLVE_NO_XDEV);
        bool skip = fd < 0 || file_identify(fd, "", 0, &seen[i]) < 0;

        for (size_t j = 0; j < i; j++)
            skip |= file_is_same(&seen[i], &seen[j]);
        for (size_t j = 0; !skip && j < names->count; j++)
            if (is_installed(root_fd, fd, dirs[i], names->items[j]))
                strings_addf(paths, "%s/%s", dirs[i], names->items[j]);
    }
}

void programs_report_present(struct inspected *inspected, const struct policy *policy, int root_fd)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_STRINGS struct strings paths = {0};
    AUTO_STRINGS struct strings listed = {0};

    /* These contain a shell and netcat, even if no link has those names. */
    strings_add_all(&names, (const char *const[]){"busybox", "toybox", NULL});
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        strings_add_all(&names, kinds[i].names);
    find_present(root_fd, &names, &paths);
    AUTO_FREE char *list = strings_join(&paths, ", ");
    if (paths.count)
        finding_add(inspected, RULE_PROCESS_PRESENT, NULL, "the image has %s", list);

    if (policy->programs.count)
        find_present(root_fd, &policy->programs, &listed);
    for (size_t i = 0; i < listed.count; i++)
        finding_add(inspected, RULE_PROCESS_LISTED, basename(listed.items[i]), "the image has %s",
                    listed.items[i]);
}

void programs_on_host(struct strings *names)
{
    for (const char *const *name = kinds[ARRAY_SIZE(kinds) - 1].names; *name; name++) {
        AUTO_FREE char *path = NULL;
        struct error ignored;

        if (program_find(*name, &path, &ignored) == 0)
            strings_add(names, *name);
    }
}

void audit_installed(struct container_audit *audit)
{
    AUTO_FREE char *tools = strings_join(&audit->host->tools, ", ");

    if (audit->view_count)
        programs_report_present(audit->inspected, audit->policy, audit->views[0].root_fd);
    if (*tools)
        finding_add(audit->inspected, RULE_PROCESS_HOST, NULL, "the host has %s", tools);
}
