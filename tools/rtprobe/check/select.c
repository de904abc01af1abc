/* Resolves a command-line operand (id, name, id prefix or PID) to a container or a pod. */
#include <signal.h>
#include <string.h>

#include "check/discovery.h"
#include "util/text.h"

#define MAX_CANDIDATES 12
#define SHORT_ID_LENGTH 12

enum match {
    BY_ID,
    BY_NAME,
    BY_NAME_IN_POD,
    BY_PREFIX
};

static bool matches(struct discovery *discovery, struct found_container *container,
                    const char *word, enum match how)
{
    if (how == BY_ID)
        return strcmp(container->id, word) == 0;
    if (how == BY_PREFIX)
        return text_starts_with(container->id, word);
    discovery_name(discovery, container);
    if (!container->name)
        return false;
    if (how == BY_NAME) /* Docker shows names with a slash in front */
        return strcmp(container->name, word + (*word == '/')) == 0;
    const char *slash = strchr(container->name, '/');
    return slash && strcmp(slash + 1, word) == 0;
}

static void describe(struct discovery *discovery, struct found_container *container,
                     struct strings *candidates)
{
    if (candidates->count > MAX_CANDIDATES)
        return;
    if (candidates->count == MAX_CANDIDATES) {
        strings_add(candidates, "...");
        return;
    }
    discovery_name(discovery, container);
    AUTO_FREE char *label = found_label(container);
    if (container->name)
        strings_addf(candidates, "%s (%.12s)", label, container->id);
    else if (container->running)
        strings_addf(candidates, "%s (PID %d)", label, container->record.init_pid);
    else
        strings_addf(candidates, "%s (stopped)", label);
}

/*
 * Adds the containers that match `word` to `candidates`, and returns the last of them or NULL.
 * Stopped containers are considered only if no running container matches.
 */
static struct found_container *collect(struct discovery *discovery, const char *word,
                                       enum match how, struct strings *candidates)
{
    struct found_container *found = NULL;

    for (int running = 1; running >= 0 && !found; running--) {
        for (size_t i = 0; i < discovery->count; i++) {
            struct found_container *container = discovery->items[i];

            if (container->listed && container->running == running &&
                matches(discovery, container, word, how)) {
                found = container;
                describe(discovery, container, candidates);
            }
        }
    }
    return found;
}

/*
 * Parses "1234" or "/proc/1234", and returns 0 for anything else. The second form cannot be
 * mistaken for a container id.
 */
static pid_t parse_pid(const char *word)
{
    const char *digits = word + (text_starts_with(word, "/proc/") ? strlen("/proc/") : 0);
    size_t length = strspn(digits, "0123456789");

    return length > 0 && length < 10 && !digits[length] ? (pid_t)strtol(digits, NULL, 10) : 0;
}

/* The length of the longest recorded cgroup path that contains the task, or 0. */
static size_t cgroup_depth(const struct nsi_container *record, const struct nsi_task *task)
{
    size_t longest = 0;

    for (size_t i = 0; i < record->cgroup_count; i++)
        if (task_is_in_cgroup(task, record->cgroups[i].path) &&
            strlen(record->cgroups[i].path) > longest)
            longest = strlen(record->cgroups[i].path);
    return longest;
}

struct found_container *discovery_with_init(const struct discovery *discovery, pid_t pid)
{
    for (size_t i = 0; i < discovery->count; i++)
        if (discovery->items[i]->running && discovery->items[i]->record.init_pid == pid)
            return discovery->items[i];
    return NULL;
}

struct found_container *discovery_container_of(const struct discovery *discovery,
                                               const struct nsi_task *task)
{
    struct found_container *found = discovery_with_init(discovery, task->pid);
    size_t best = found ? SIZE_MAX : 0;

    for (size_t i = 0; i < discovery->count; i++) {
        size_t depth = cgroup_depth(&discovery->items[i]->record, task);

        if (discovery->items[i]->running && depth > best) {
            best = depth;
            found = discovery->items[i];
        }
    }
    return found;
}

/*
 * The init of the process's PID namespace, or the process itself if that namespace is the host's.
 */
static pid_t namespace_init(pid_t pid)
{
    pid_t init;

    return nsi_pid_to_outer(NULL, pid, 1, &init) == 0 && init != 1 ? init : pid;
}

static struct found_container *container_of_pid(struct discovery *discovery, pid_t pid)
{
    AUTO_SNAPSHOT struct nsi_snapshot *snapshot = snapshot_of_process(pid, NSI_READ_CGROUPS, 0);
    struct found_container *found =
        snapshot ? discovery_container_of(discovery, nsi_snapshot_task(snapshot, 0)) : NULL;

    if (found || (found = discovery_with_init(discovery, pid = namespace_init(pid))))
        return found;
    AUTO_FREE char *id = xasprintf("pid-%d", pid);
    found = discovery_add(discovery, id);
    found->running = found->named = true;
    found->record.init_pid = pid;
    return found;
}

static int fail_unknown(struct discovery *discovery, const char *word, struct error *err)
{
    AUTO_STRINGS struct strings candidates = {0};
    AUTO_STRINGS struct strings labels = {0};

    if (discovery->unreadable.count)
        return error_set(err, EACCES, "no container \"%.100s\" was found, but %s", word,
                         discovery->unreadable.items[0]);
    for (size_t i = 0; i < discovery->count; i++) {
        if (!discovery->items[i]->listed || !discovery->items[i]->running)
            continue;
        discovery_name(discovery, discovery->items[i]);
        AUTO_FREE char *label = found_label(discovery->items[i]);
        strings_add(&labels, label);
        describe(discovery, discovery->items[i], &candidates);
    }
    const char *nearest = labels.count > MAX_CANDIDATES ? text_nearest(word, &labels) : NULL;
    AUTO_FREE char *all = strings_join(&candidates, ", ");
    return error_set(err, ENOENT, "no container or process \"%.100s\"%s%s%s; %s%s", word,
                     nearest ? " (the nearest is " : "", nearest ? nearest : "", nearest ? ")" : "",
                     labels.count ? "running: " : "no container is running", all);
}

int discovery_find(struct discovery *discovery, const char *word, struct found_container **found,
                   struct error *err)
{
    AUTO_STRINGS struct strings candidates = {0};
    struct found_container *match = NULL;
    pid_t pid = parse_pid(word);

    if (!*word)
        return error_set(err, EINVAL, "a container's name is empty");
    if (pid > 0 && (kill(pid, 0) == 0 || errno == EPERM)) {
        if (!discovery_with_init(discovery, pid) && discovery_guess(discovery, err) < 0)
            return -EIO;
    } else {
        pid = 0;
    }

    for (enum match how = BY_ID; how <= BY_PREFIX && !match; how++) {
        if (how == BY_PREFIX && !pid && !discovery->limited && discovery_guess(discovery, err) < 0)
            return -EIO;
        if (how == BY_NAME)
            discovery_name_all(discovery);
        match = collect(discovery, word, how, &candidates);
        if (match && pid && how == BY_PREFIX && match->record.init_pid != pid)
            strings_addf(&candidates, "the process /proc/%d", pid);
    }
    if (candidates.count > 1) {
        AUTO_FREE char *all = strings_join(&candidates, ", ");
        return error_set(err, ENOTUNIQ, "\"%.100s\" is ambiguous: %s", word, all);
    }
    if (!match && !pid)
        return fail_unknown(discovery, word, err);
    *found = match ? match : container_of_pid(discovery, pid);
    return 0;
}

static bool names_a_container(struct discovery *discovery, const char *word)
{
    AUTO_STRINGS struct strings candidates = {0};

    if (collect(discovery, word, BY_ID, &candidates))
        return true;
    discovery_name_all(discovery);
    return collect(discovery, word, BY_NAME, &candidates);
}

static bool is_in_pod(const struct found_container *container, const char *word)
{
    return container->listed && container->running && container->pod_id &&
           (strcmp(container->pod_name, word) == 0 ||
            (strlen(word) >= SHORT_ID_LENGTH && text_starts_with(container->pod_id, word)));
}

static int select_pod(struct discovery *discovery, const char *word, struct found_list *found,
                      struct error *err)
{
    const char *pod_id = NULL;

    discovery_find_pods(discovery);
    for (size_t i = 0; i < discovery->count; i++) {
        struct found_container *container = discovery->items[i];

        if (!is_in_pod(container, word))
            continue;
        /* Each user's Podman has its own names. */
        if (pod_id && strcmp(pod_id, container->pod_id) != 0)
            return error_set(err, ENOTUNIQ, "\"%.100s\" is ambiguous: the pods %.12s, %.12s", word,
                             pod_id, container->pod_id);
        pod_id = container->pod_id;
        *ARRAY_APPEND(found->items, found->count) = container;
    }
    return 0;
}

int discovery_select(struct discovery *discovery, const char *word, struct found_list *found,
                     struct error *err)
{
    struct found_container *container;
    size_t before = found->count;

    if (*word && !names_a_container(discovery, word) && select_pod(discovery, word, found, err) < 0)
        return error_code(err);
    if (found->count > before)
        return 0;
    if (discovery_find(discovery, word, &container, err) < 0)
        return error_code(err);
    *ARRAY_APPEND(found->items, found->count) = container;
    return 0;
}
