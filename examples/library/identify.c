/* Usage: identify PID... Prints each process's container, and the containers that enclose it. */
#include <errno.h>
#include <nsinspect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    struct nsi_resolver *resolver;

    if (nsi_resolver_new(NULL, &resolver) < 0)
        return 1;
    for (int i = 1; i < argc; i++) {
        struct nsi_identity *identity = NULL;
        int r = nsi_container_identify(resolver, (pid_t)strtol(argv[i], NULL, 10), &identity);

        if (r == -ENODATA)
            printf("%s: in this program's own container, whose name is hidden\n", argv[i]);
        else if (r < 0)
            printf("%s: %s\n", argv[i], r == -ENOENT ? "in no container" : strerror(-r));
        for (const struct nsi_identity *at = identity; at; at = at->enclosing)
            printf("%s: %s %s, pod %s, user %u (%s)\n", argv[i], nsi_engine_name(at->engine),
                   at->id, at->pod_uid ? at->pod_uid : "none", at->owner_uid,
                   nsi_certainty_name(at->certainty));
        nsi_identity_free(identity);
    }
    nsi_resolver_free(resolver);
    return 0;
}
