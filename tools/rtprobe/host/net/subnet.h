/* Parses IPv4 subnets and chooses a free one. Addresses are in host byte order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

#define IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (uint32_t)(b) << 16 | (uint32_t)(c) << 8 | (d))

struct subnet {
    uint32_t address;
    unsigned prefix;
};

struct address_text {
    char text[16];
};
struct address_text address_format(uint32_t address);

/* Parses text such as "192.0.2.0/24". The host bits of the address must be zero. */
int subnet_parse(const char *text, struct subnet *subnet, struct error *err);

/*
 * Chooses a private /30 that overlaps none of `used`. `salt` decides where the search starts.
 * Subnets wider than /8 are ignored, because they are routes to the internet (as a VPN adds).
 */
int subnet_choose(const struct subnet *used, size_t count, uint32_t salt, struct subnet *chosen,
                  struct error *err);
