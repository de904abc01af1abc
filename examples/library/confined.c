/*
 * Usage: confined PID. Checks the container that the process is in, and the rest of its pod. Exits
 * with 0 if they are confined.
 */
#include <nsinspect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int check_pod(const struct nsi_containers *list, const struct nsi_listed_container *chosen)
{
    const struct nsi_listed_container *each;
    const struct nsi_finding *finding;
    struct nsi_check *check;
    int status = 0;

    /* The other containers are not checked, but they explain a shared namespace. */
    for (size_t i = 0; (each = nsi_containers_get(list, i)); i++)
        each->record->context_only = chosen->pod ? each->pod != chosen->pod : each != chosen;
    int r = nsi_check_run(nsi_containers_records(list), nsi_containers_count(list), NULL, &check);
    if (r < 0)
        return r;
    for (size_t i = 0; (finding = nsi_check_finding(check, i)); i++) {
        printf("%s %d\n", nsi_rule_name(finding->rule), finding->task ? finding->task->pid : 0);
        status |= finding->verdict > NSI_WARNING;
    }
    nsi_check_free(check);
    return status;
}

int main(int argc, char **argv)
{
    struct nsi_resolver *resolver = NULL;
    struct nsi_containers *list = NULL;

    if (argc != 2)
        return 2;
    int r = nsi_resolver_new(NULL, &resolver);
    if (r == 0)
        r = nsi_containers_list(resolver, NULL, &list);
    const struct nsi_listed_container *chosen =
        r == 0 ? nsi_containers_find(list, (pid_t)strtol(argv[1], NULL, 10)) : NULL;
    if (chosen)
        r = check_pod(list, chosen);
    if (r < 0 || !chosen)
        fprintf(stderr, "cannot check: %s\n", r < 0 ? strerror(-r) : "it is in no container");
    nsi_containers_free(list);
    nsi_resolver_free(resolver);
    return r < 0 || !chosen ? 3 : r;
}
