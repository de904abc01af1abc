/* The process.* rules for running processes. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "check/audit/audit.h"
#include "check/audit/programs.h"
#include "common/file.h"
#include "util/text.h"

#define MAX_WORDS 64

struct command_line {
    char bytes[4096];
    const char *words[MAX_WORDS + 2];
    char executable[PATH_MAX];
    char name[64];
    bool changing; /* the process is in exec or exit, so the words may not be this program's */
};

static int read_command(int task_fd, struct command_line *line)
{
    ssize_t length = kernel_file_read(task_fd, "cmdline", line->bytes, sizeof(line->bytes));
    size_t count = 0;

    if (length < 0)
        return (int)length;
    for (char *at = line->bytes; at < line->bytes + length && count < MAX_WORDS;
         at += strlen(at) + 1)
        line->words[count++] = at;
    if (!count)
        line->words[0] = "";
    if (readlinkat(task_fd, "exe", line->executable, sizeof(line->executable) - 1) > 0 &&
        text_ends_with(line->executable, " (deleted)"))
        *strrchr(line->executable, ' ') = '\0';
    kernel_file_read(task_fd, "comm", line->name, sizeof(line->name));
    line->name[strcspn(line->name, "\n")] = '\0';

    char again[sizeof(line->bytes)];
    line->changing = !length ||
                     kernel_file_read(task_fd, "cmdline", again, sizeof(again)) != length ||
                     memcmp(again, line->bytes, (size_t)length) != 0;
    return 0;
}

static bool is_multi_call(const char *path)
{
    return text_starts_with(basename(path), "busybox") || strcmp(basename(path), "toybox") == 0;
}

static void check_process(struct container_audit *audit, const struct nsi_task *task,
                          const struct command_line *line)
{
    const char *const *words = line->words;

    if (is_multi_call(words[0]) && words[1])
        words++;
    const char *called = basename(words[0]);
    /* A login shell's name starts with a dash. */
    const char *names[] = {basename(line->executable), called + (*called == '-'), line->name};
    enum rule_id reported = NO_RULE;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        enum rule_id rule = program_rule(audit->policy, names[i]);

        if (rule == NO_RULE || rule == reported || (rule == RULE_PROCESS_SHELL && line->changing))
            continue;
        reported = rule;
        const char *manner = "";
        if (rule == RULE_PROCESS_SHELL) {
            bool interactive = shell_is_interactive(words + 1);
            rule = interactive ? rule : RULE_PROCESS_SCRIPT;
            manner = interactive ? ", which reads commands from stdin" : ", with a script or -c";
        }
        AUTO_FREE char *predicate = xasprintf("runs %s%s (executable %s)", names[i], manner,
                                              *line->executable ? line->executable : "unreadable");
        audit_report_task(audit, rule, names[i], task, predicate);
    }
}

void audit_processes(struct container_audit *audit)
{
    for (size_t i = 0; i < audit->thread_count; i++) {
        const struct nsi_task *task = audit->threads[i];

        if (i && audit->threads[i - 1]->pid == task->pid)
            continue;
        AUTO_CLOSE int fd = audit_open_task(audit, task);
        struct command_line line = {0};
        int r = fd < 0 ? fd : read_command(fd, &line);

        audit_note_error(audit, r, "its command lines");
        if (r == 0 && line.words[0])
            check_process(audit, task, &line);
    }
}
