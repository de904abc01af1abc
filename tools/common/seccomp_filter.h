/* Compiles an OCI seccomp profile to BPF and loads it, for rtmini and for `rtprobe kernel`. */
#pragma once

#include <json-c/json.h>
#include <linux/filter.h>
#include <stdbool.h>

#include "common/error.h"

/* A zeroed filter means no profile, and loading it does nothing. The caller frees `program`. */
struct filter {
    struct sock_filter *program;
    size_t bytes;
    unsigned flags;
    bool may_delegate; /* set by the caller, to accept SCMP_ACT_TRACE and SCMP_ACT_NOTIFY */
};

/* `profile` is linux.seccomp of a config.json. The caller has checked its JSON types. */
int filter_compile(json_object *profile, struct filter *filter, struct error *err);
int filter_read_flags(json_object *profile, struct filter *filter, struct error *err);
int filter_load(const struct filter *filter, struct error *err);
