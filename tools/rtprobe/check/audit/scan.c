/* Runs Grype on a copy of a container's root filesystem, or on an image. */
#include "check/audit/scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check/audit/programs.h"
#include "check/audit/rootfs_copy.h"
#include "common/file.h"
#include "host/journal.h"
#include "image/image.h"
#include "util/message.h"
#include "util/program.h"
#include "util/text.h"

/* A temporary directory. It is in the journal, so it is removed even after a crash. */
struct scratch {
    struct journal journal;
    char *path;
};

static int scratch_open(struct scratch *scratch, struct error *err)
{
    AUTO_FREE char *parent = realpath(journal_dir(), NULL);
    uint64_t bits;

    if (!parent || getrandom(&bits, sizeof(bits), 0) < 0)
        return error_errno(err, "cannot use %s", journal_dir());
    AUTO_FREE char *name = xasprintf("rtprobe-%012" PRIx64, bits >> 16);
    scratch->path = xasprintf("%s/%s.work", parent, name);
    if (journal_open(&scratch->journal, name, err) < 0 ||
        journal_add_tree(&scratch->journal, scratch->path, err) < 0)
        return error_code(err);
    return mkdir(scratch->path, 0700) < 0 ? error_errno(err, "cannot create %s", scratch->path) : 0;
}

static void scratch_close(struct scratch *scratch)
{
    struct error err;

    if (journal_close(&scratch->journal, &err) < 0)
        message("%s", err.message);
    free(scratch->path);
}
#define AUTO_SCRATCH __attribute__((cleanup(scratch_close)))

static int run_grype(struct inspected *inspected, const char *source, const struct scratch *scratch,
                     const struct scan_settings *settings, struct error *err)
{
    AUTO_STRINGS struct strings environment = {0};
    AUTO_FREE char *output = NULL;
    AUTO_JSON json_object *report = NULL;

    /* Drop GRYPE_FAIL_ON_SEVERITY, which makes Grype exit with an error if it finds something. */
    for (char **entry = environ; *entry; entry++)
        if (strstr(*entry, "GRYPE_FAIL_ON_SEVERITY=") != *entry &&
            strstr(*entry, "TMPDIR=") != *entry)
            strings_add(&environment, *entry);
    strings_addf(&environment, "TMPDIR=%s", scratch->path);
    const struct program grype = {
        .argv = (const char *const[]){"grype", "--output", "json", "--", source, NULL},
        .envp = strings_argv(&environment),
        .timeout_ns = settings->timeout_ns,
        .stoppable = true,
    };

    if (program_run(&grype, &output, err) < 0)
        return error_code(err);
    if (json_parse(output, strlen(output), &report, err) < 0 ||
        grype_add_findings(inspected, report, settings->threshold, err) < 0)
        return error_wrap(err, "Grype's report");
    return 0;
}

/*
 * Scans a copy, because Grype would resolve /proc/PID/root and links below it to the host's files.
 */
static int scan_root(struct inspected *inspected, int root_fd, const struct scratch *scratch,
                     const struct scan_settings *settings, struct error *err)
{
    AUTO_FREE char *source = xasprintf("dir:%s/copy", scratch->path);
    AUTO_STRINGS struct strings skipped = {0};
    AUTO_FREE char *grype = NULL;

    if (program_find("grype", &grype, err) < 0 ||
        rootfs_copy(root_fd, source + strlen("dir:"), &skipped, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < skipped.count; i++)
        finding_add(inspected, RULE_UNKNOWN_SCAN, skipped.items[i],
                    "%s is over 1 GiB, and was not scanned", skipped.items[i]);
    return run_grype(inspected, source, scratch, settings, err);
}

static int open_root(struct inspection *inspection, const struct inspected *inspected)
{
    const struct nsi_container *record = &inspected->container->record;

    if (record->sandboxed)
        return -1;
    for (size_t i = 0; i < inspected->member_count; i++) {
        if (inspected->members[i]->pid != record->init_pid)
            continue;
        AUTO_CLOSE int fd = nsi_task_open(inspection->snapshot, inspected->members[i]);
        return fd < 0 ? -1 : openat(fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return -1;
}

static void report_failure(struct inspected *inspected, const struct error *err)
{
    finding_add(inspected, RULE_UNKNOWN_SCAN, NULL, "not scanned: %s", err->message);
}

void scan_container(struct inspection *inspection, struct inspected *inspected,
                    const struct scan_settings *settings)
{
    AUTO_SCRATCH struct scratch scratch = {.journal.fd = -1};
    AUTO_CLOSE int root_fd = open_root(inspection, inspected);
    struct error err;

    if (root_fd < 0)
        error_format(&err, EACCES, "cannot open the container's root filesystem; use --image");
    if (root_fd < 0 || scratch_open(&scratch, &err) < 0 ||
        scan_root(inspected, root_fd, &scratch, settings, &err) < 0) {
        report_failure(inspected, &err);
        inspected_note_end(inspected);
        if (finding_find(inspected, RULE_UNKNOWN_STOPPED, "")) {
            AUTO_FREE char *label = found_label(inspected->container);
            AUTO_FREE char *printable = text_printable(label);
            message("%s was not scanned, because it is no longer running", printable);
        }
    }
}

static int scan_file(struct inspected *inspected, const char *image, const struct scratch *scratch,
                     const struct scan_settings *settings, struct error *err)
{
    AUTO_FREE char *unpacked = xasprintf("%s/rootfs", scratch->path);
    int r = directory_make(unpacked, 0700, err);
    AUTO_CLOSE int fd = open(image, O_PATH | O_DIRECTORY | O_CLOEXEC);

    /* A directory that is not an OCI image layout is already a root filesystem. */
    if (r == 0 && (fd < 0 || image_is_layout(fd))) {
        r = image_unpack(image, unpacked, err);
        fd_close(&fd);
        fd = open(unpacked, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    if (r < 0)
        return r;
    programs_report_present(inspected, settings->policy, fd);
    return scan_root(inspected, fd, scratch, settings, err);
}

int scan_image(struct inspected *inspected, const char *image, const struct scan_settings *settings,
               struct error *err)
{
    AUTO_SCRATCH struct scratch scratch = {.journal.fd = -1};
    bool is_file = image_is_file(image);

    if (is_file && access(image, R_OK) < 0)
        return error_errno(err, "cannot open the image %s", image);
    int r = scratch_open(&scratch, err);
    if (r == 0)
        r = is_file ? scan_file(inspected, image, &scratch, settings, err)
                    : run_grype(inspected, image, &scratch, settings, err);
    if (r < 0 && r != -EBADMSG)
        report_failure(inspected, err);
    return r == -EBADMSG ? r : 0;
}
