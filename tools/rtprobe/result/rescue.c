#include "result/rescue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nsinspect.h>

#include "common/file.h"
#include "result/load.h"
#include "util/message.h"
#include "util/quantity.h"

#define BACKUP_PERIOD_NS (5 * NS_PER_S)
/* A large result or a slow disk lengthens the period, so that backups take at most 1% of a run. */
#define BACKUP_PERIOD_PER_COST 100

extern const struct journal_kind samples_journal_kind;

static struct {
    char run[JOURNAL_NAME_SIZE]; /* the name of our own run, once its journal has the entry */
    uint64_t due_ns;
} backup;

/* The caller frees the path. NULL if no directory takes the file. */
static char *save_elsewhere(const char *text)
{
    /* The usual ones may all be on the disk that is full; /dev/shm is memory. */
    const char *const dirs[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "/dev/shm", "."};
    char name[JOURNAL_NAME_SIZE];
    struct error ignored;

    if (journal_choose_name(name, &ignored) < 0)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(dirs); i++) {
        if (!dirs[i] || !*dirs[i])
            continue;
        char *path = xasprintf("%s/%s.json", dirs[i], name);
        if (file_save(path, text, strlen(text), &ignored) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static char *json_line(const struct result *result)
{
    AUTO_JSON json_object *json = result_to_json(result);

    return xasprintf("%s\n", json_compact(json));
}

void result_rescue(const struct result *result)
{
    AUTO_FREE char *text = json_line(result);
    AUTO_FREE char *path = save_elsewhere(text);

    if (path) {
        message("the result is saved in %s instead", path);
    } else {
        message("no temporary directory takes the result either, so its JSON follows");
        fputs(text, stderr);
    }
}

static int add_to_journal(struct workspace *workspace, const char *path, struct error *err)
{
    json_object *entry = json_object_new_object();

    json_set(entry, "path", json_object_new_string(path));
    json_set_text(entry, "run", workspace->name);
    if (journal_add(&workspace->journal, &samples_journal_kind, entry, err) < 0)
        return error_code(err);
    *(char *)mempcpy(backup.run, workspace->name, sizeof(backup.run) - 1) = '\0';
    return 0;
}

void result_back_up(const struct result *result, struct workspace *workspace)
{
    uint64_t begin_ns = nsi_clock_now_ns();
    struct error ignored; /* the samples are still in memory, and are saved at the end */

    if (!backup.due_ns)
        backup.due_ns = begin_ns + BACKUP_PERIOD_NS;
    if (begin_ns < backup.due_ns || !result_has_samples(result))
        return;

    /* The statistics in the copy are not filled in. result_load() ignores them. */
    AUTO_FREE char *path = xasprintf("%s/samples.json", workspace->work_dir);
    AUTO_FREE char *text = json_line(result);
    if (strcmp(backup.run, workspace->name) == 0 || add_to_journal(workspace, path, &ignored) == 0)
        file_save(path, text, strlen(text), &ignored);

    uint64_t end_ns = nsi_clock_now_ns(), period_ns = (end_ns - begin_ns) * BACKUP_PERIOD_PER_COST;
    backup.due_ns = end_ns + (period_ns > BACKUP_PERIOD_NS ? period_ns : BACKUP_PERIOD_NS);
}

static int undo_samples(json_object *entry, struct error *err)
{
    const char *path = json_text_or_empty(entry, "path");
    AUTO_RESULT struct result *result = NULL;
    struct stat status;

    /* Once our work directory is gone, another user could make one with its name. */
    if (strcmp(backup.run, json_text_or_empty(entry, "run")) == 0 || lstat(path, &status) < 0 ||
        status.st_uid != geteuid())
        return 0;
    if (result_load(path, &result, err) < 0)
        return error_code(err);
    json_set_bool(result->document, "interrupted", true);
    result_analyse(result);

    AUTO_FREE char *text = json_line(result);
    AUTO_FREE char *saved = save_elsewhere(text);
    if (!saved)
        return error_set(err, ENOSPC, "no temporary directory takes the killed run's samples");
    message("the samples of a killed run are saved in %s", saved);
    return 0;
}

const struct journal_kind samples_journal_kind = {"samples", undo_samples};
