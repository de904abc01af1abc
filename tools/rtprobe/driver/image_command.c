#include "driver/image_command.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/bundle.h"
#include "host/rootfs.h"
#include "plan/config_edit.h"
#include "util/quantity.h"
#include "util/text.h"

/* Returns NULL unless the image has a regular file at `path`. */
static FILE *open_database(const char *rootfs, const char *path)
{
    int fd = rootfs_open(rootfs, path, O_RDONLY | O_NONBLOCK, 0);
    struct stat status;
    FILE *file =
        fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? fdopen(fd, "r") : NULL;

    if (!file && fd >= 0)
        close(fd);
    return file;
}

/* Returns the number that `text` spells, or -1 if it is a name. */
static int64_t numeric_id(const char *text)
{
    struct error ignored;
    uint64_t id;

    return parse_count(text, &id, &ignored) == 0 && id < UINT32_MAX ? (int64_t)id : -1;
}

struct account {
    int64_t uid, gid; /* -1 if not found */
    char *name, *home;
};

static void find_user(const char *rootfs, const char *user, struct account *account)
{
    FILE *file = open_database(rootfs, "/etc/passwd");

    *account = (struct account){numeric_id(user)};
    for (const struct passwd *entry; file && !account->name && (entry = fgetpwent(file));)
        if (account->uid < 0 ? strcmp(entry->pw_name, user) == 0 : entry->pw_uid == account->uid)
            *account = (struct account){entry->pw_uid, entry->pw_gid, xstrdup(entry->pw_name),
                                        xstrdup(entry->pw_dir ?: "/")};
    if (file)
        fclose(file);
}

/* As in Docker, a user gets its supplementary groups only if the image names no group. */
static void find_groups(const char *rootfs, const char *group, struct account *account,
                        json_object *user)
{
    FILE *file = open_database(rootfs, "/etc/group");

    if (group)
        account->gid = numeric_id(group);
    for (const struct group *entry; file && (entry = fgetgrent(file));) {
        if (group && account->gid < 0 && strcmp(entry->gr_name, group) == 0)
            account->gid = entry->gr_gid;
        if (!group && account->name &&
            text_is_among(account->name, (const char *const *)entry->gr_mem))
            json_push(json_ensure_array(user, "additionalGids"),
                      json_object_new_int64(entry->gr_gid));
    }
    if (file)
        fclose(file);
}

/* `wanted` is USER or USER:GROUP, by name or number. Sets `*home`, which the caller frees. */
static int add_user(const char *wanted, const char *rootfs, json_object *edits, char **home,
                    struct error *err)
{
    AUTO_FREE char *name = xstrdup(*wanted ? wanted : "0");
    AUTO_JSON json_object *user = json_object_new_object();
    char *group = name;
    struct account account;

    strsep(&group, ":");
    find_user(rootfs, name, &account);
    find_groups(rootfs, group && *group ? group : NULL, &account, user);
    free(account.name);
    *home = account.home;
    if (account.uid < 0 || account.gid < 0)
        return error_set(err, EBADMSG, "it runs as \"%.100s\", who is not in its /etc/%s", wanted,
                         account.uid < 0 ? "passwd" : "group");
    json_set_int(user, "uid", account.uid);
    json_set_int(user, "gid", account.gid);
    config_edits_add(edits, "process.user", false, json_object_get(user));
    return 0;
}

static void add_environment(json_object *image_config, const char *home, json_object *edits)
{
    AUTO_STRINGS struct strings own = {0}, all = {0};
    bool has_home = false;

    json_get_texts(image_config, "Env", &own);
    for (size_t i = 0; i < own.count; i++)
        has_home = has_home || text_starts_with(own.items[i], "HOME=");
    if (!has_home)
        strings_addf(&own, "HOME=%s", home ?: "/");
    bundle_environment(&(struct container_spec){.env = strings_argv(&own)}, &all);
    config_edits_add(edits, "process.env", false, json_texts(strings_argv(&all)));
}

int image_command_edits(json_object *image_config, const char *rootfs, json_object *edits,
                        struct error *err)
{
    const char *directory = json_text_or_empty(image_config, "WorkingDir");
    AUTO_FREE char *cwd = xasprintf("/%s", directory + strspn(directory, "/"));
    AUTO_STRINGS struct strings args = {0};
    AUTO_FREE char *home = NULL;

    json_get_texts(image_config, "Entrypoint", &args);
    json_get_texts(image_config, "Cmd", &args);
    if (args.count)
        config_edits_add(edits, "process.args", false, json_texts(strings_argv(&args)));
    config_edits_add(edits, "process.cwd", false, json_text(cwd));
    /* Engines make a missing working directory, but not every runtime does. */
    if (rootfs_add_directory(rootfs, cwd, err) < 0 ||
        add_user(json_text_or_empty(image_config, "User"), rootfs, edits, &home, err) < 0)
        return error_code(err);
    add_environment(image_config, home, edits);
    return 0;
}

void image_command_leave_to_engine(json_object *edits)
{
    config_edits_add(edits, "process.env", false, json_object_new_array());
    config_edits_add(edits, "process.cwd", false, NULL);
    config_edits_add(edits, "process.user", false, NULL);
}
