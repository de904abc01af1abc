/* Prints the CPU time of each running container, in the text format of Prometheus. */
#include <fcntl.h>
#include <nsinspect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:@-"

/* The first number in one of the cgroup's files, or -1. */
static double read_number(struct nsi_resolver *resolver, const char *controller, const char *cgroup,
                          const char *file)
{
    int dir_fd = nsi_cgroup_open(resolver, controller, cgroup);
    int fd = dir_fd < 0 ? -1 : openat(dir_fd, file, O_RDONLY | O_CLOEXEC);
    char text[64] = "";
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);

    if (fd >= 0)
        close(fd);
    if (dir_fd >= 0)
        close(dir_fd);
    return length > 0 ? strtod(text + strcspn(text, "0123456789"), NULL) : -1;
}

int main(void)
{
    const struct nsi_listed_container *container;
    struct nsi_resolver *resolver;
    struct nsi_containers *list;
    int r = nsi_resolver_new(NULL, &resolver);

    if (r < 0 || (r = nsi_containers_list(resolver, NULL, &list)) < 0) {
        fprintf(stderr, "cannot list the containers: %s\n", strerror(-r));
        return 1;
    }
    puts("# TYPE container_cpu_seconds_total counter");
    for (size_t i = 0; (container = nsi_containers_get(list, i)); i++) {
        const struct nsi_identity *who = container->identity;
        double seconds = read_number(resolver, "cpuacct", who->cgroup, "cpuacct.usage") / 1e9;

        if (seconds < 0) /* cgroup v2 */
            seconds = read_number(resolver, NULL, who->cgroup, "cpu.stat") / 1e6;
        /* Users choose some ids, so leave out any that could break the format. */
        if (seconds >= 0 && !who->id[strspn(who->id, ID_CHARACTERS)])
            printf(
                "container_cpu_seconds_total{id=\"%s\",engine=\"%s\",pod=\"%s\",uid=\"%u\"} %f\n",
                who->id, nsi_engine_name(who->engine), who->pod_uid ? who->pod_uid : "",
                who->owner_uid, seconds);
    }
    nsi_containers_free(list);
    nsi_resolver_free(resolver);
    return 0;
}
