/* Seccomp filters. `rtprobe kernel` times these very functions. */
#pragma once

#include <json.h>
#include <linux/filter.h>

#include "common/error.h"

/* Zeroed, it stands for no profile and loads as nothing. `program` is the holder's to free. */
struct filter {
    struct sock_filter *program;
    size_t bytes;
    unsigned flags;
};

/* `profile` is linux.seccomp of a configuration, of the right shape. */
int filter_compile(json_object *profile, struct filter *filter, struct error *err);
int filter_read_flags(json_object *profile, struct filter *filter, struct error *err);
int filter_load(const struct filter *filter, struct error *err);
