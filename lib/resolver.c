/* Makes and frees a resolver, and finds out where its caller runs. */
#include "resolver.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU

/*
 * Without the host's cgroup mount, a container can learn its own id only from the files that its
 * engine binds into it.
 */
static void guess_own_container(struct nsi_resolver *resolver)
{
    static const struct {
        const char *path;           /* of the mount */
        const char *before, *after; /* the id, in the path of the mount's source */
        const char *cgroup_prefix;
    } files[] = {
        {"/run/.containerenv", "-containers/", "/userdata/.containerenv", "/libpod-"},
        {"/etc/hostname", "/containers/", "/hostname", "/docker-"},
    };
    const size_t id_length = 64;
    const struct nsi_mount *mount;

    for (size_t i = 0; resolver->mounts && (mount = nsi_mounts_get(resolver->mounts, i)); i++) {
        size_t length = strlen(mount->root);

        /* The kubelet makes this file. In a pod, the others have the id of the pod's sandbox. */
        if (strcmp(mount->path, "/etc/hosts") == 0 && strstr(mount->root, "/etc-hosts")) {
            *resolver->own_container = '\0';
            return;
        }
        for (size_t j = 0; j < sizeof(files) / sizeof(*files); j++) {
            size_t before = strlen(files[j].before), after = strlen(files[j].after);

            if (strcmp(mount->path, files[j].path) != 0 || length < before + id_length + after)
                continue;
            const char *id = mount->root + length - after - id_length;
            if (strncmp(id - before, files[j].before, before) == 0 &&
                strcmp(id + id_length, files[j].after) == 0)
                snprintf(resolver->own_container, sizeof(resolver->own_container), "%s%.*s",
                         files[j].cgroup_prefix, (int)id_length, id);
        }
    }
}

static int copy_trusted_parents(struct nsi_resolver *resolver, const char *const *parents)
{
    for (; parents && *parents; parents++) {
        size_t length = strlen(*parents);

        if (**parents != '/')
            return -EINVAL;
        while (length && (*parents)[length - 1] == '/')
            length--;
        if (nsip_grow(&resolver->trusted_parents, resolver->trusted_count, sizeof(char *)) < 0 ||
            !(resolver->trusted_parents[resolver->trusted_count] = strndup(*parents, length)))
            return -ENOMEM;
        resolver->trusted_count++;
    }
    return 0;
}

int nsip_open_self(const struct nsi_resolver *resolver)
{
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    int fd = openat(resolver->proc_fd, "self", flags);

    /* The procfs of a child PID namespace has no `self`. A tree of fixtures need not have one. */
    if (fd < 0 && !resolver->is_fixture)
        fd = open("/proc/self", flags);
    return fd < 0 ? nsip_errno() : fd;
}

static int fill(struct nsi_resolver *resolver, const struct nsi_resolver_options *options)
{
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    uint64_t namespace;
    int r = copy_trusted_parents(resolver, options->trusted_parents);

    if (r < 0)
        return r;
    if (options->proc_root && !(resolver->proc_root = strdup(options->proc_root)))
        return -ENOMEM;
    resolver->proc_fd = open(options->proc_root ? options->proc_root : "/proc", flags);
    if (resolver->proc_fd < 0)
        return errno == ENOENT ? -ENOENT : nsip_errno();
    resolver->is_fixture = !nsip_is_procfs(resolver->proc_fd);

    SCOPED_FD int self_fd = nsip_open_self(resolver);
    r = self_fd < 0 ? self_fd : nsip_read_namespace(self_fd, "ns/cgroup", &namespace);
    if (nsip_is_fatal(r))
        return r;
    /* If the namespace is not known, then a path may lack its upper part, so none is certain. */
    resolver->in_cgroup_namespace =
        r < 0 ? !resolver->is_fixture : namespace != INITIAL_CGROUP_NAMESPACE;
    for (size_t i = 0; i < resolver->trusted_count; i++)
        if (!*resolver->trusted_parents[i]) /* "/": the namespace's root stands for the host's */
            resolver->in_cgroup_namespace = false;
    if (resolver->in_cgroup_namespace) {
        nsip_load_hierarchies(resolver);
        guess_own_container(resolver);
    }
    return 0;
}

int nsi_resolver_new(const struct nsi_resolver_options *options, struct nsi_resolver **resolver)
{
    struct nsi_resolver_options ours = NSI_RESOLVER_OPTIONS_INIT;
    int r = options ? nsip_copy_sized(&ours, sizeof(ours), options) : 0;

    if (r < 0)
        return r;
    struct nsi_resolver *made = malloc(sizeof(*made));
    if (!made)
        return -ENOMEM;
    *made = (struct nsi_resolver){-1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((r = fill(made, &ours)) < 0)
        nsi_resolver_free(made);
    else
        *resolver = made;
    return r;
}

void nsi_resolver_free(struct nsi_resolver *resolver)
{
    if (!resolver)
        return;
    for (size_t i = 0; i < resolver->hierarchy_count; i++) {
        close(resolver->hierarchies[i].fd);
        free(resolver->hierarchies[i].top);
        free(resolver->hierarchies[i].namespace_root);
    }
    for (size_t i = 0; i < resolver->trusted_count; i++)
        free(resolver->trusted_parents[i]);
    free(resolver->trusted_parents);
    free(resolver->proc_root);
    nsi_mounts_free(resolver->mounts);
    nsip_close(&resolver->proc_fd);
    free(resolver);
}
