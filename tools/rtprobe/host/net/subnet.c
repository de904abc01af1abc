#include "host/net/subnet.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/alloc.h"

struct address_text address_format(uint32_t address)
{
    struct in_addr wire = {htonl(address)};
    struct address_text formatted;

    inet_ntop(AF_INET, &wire, formatted.text, sizeof(formatted.text));
    return formatted;
}

static uint32_t mask_of(unsigned prefix)
{
    return prefix ? UINT32_MAX << (32 - prefix) : 0;
}

int subnet_parse(const char *text, struct subnet *subnet, struct error *err)
{
    size_t length = strcspn(text, "/");
    AUTO_FREE char *address = xstrndup(text, length);
    const char *digits = text[length] ? text + length + 1 : "";
    unsigned long prefix = strtoul(digits, NULL, 10);
    struct in_addr wire;

    if (inet_pton(AF_INET, address, &wire) != 1 || !*digits ||
        digits[strspn(digits, "0123456789")] || prefix > 32)
        return error_set(err, EINVAL, "\"%.100s\" is not an IPv4 subnet such as 198.18.7.0/24",
                         text);
    uint32_t first = ntohl(wire.s_addr) & mask_of(prefix);
    if (first != ntohl(wire.s_addr))
        return error_set(err, EINVAL, "%s has host bits set; use %s/%lu", text,
                         address_format(first).text, prefix);
    *subnet = (struct subnet){first, prefix};
    return 0;
}

static bool subnets_overlap(struct subnet a, struct subnet b)
{
    return ((a.address ^ b.address) & mask_of(a.prefix < b.prefix ? a.prefix : b.prefix)) == 0;
}

static bool is_free(struct subnet candidate, const struct subnet *used, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (used[i].prefix >= 8 && subnets_overlap(candidate, used[i]))
            return false;
    return true;
}

int subnet_choose(const struct subnet *used, size_t count, uint32_t salt, struct subnet *chosen,
                  struct error *err)
{
    /* Each pool is a /16. 192.168 comes last because home routers often use it. */
    static const uint32_t pools[] = {IPV4(10, 213, 0, 0), IPV4(172, 29, 0, 0), IPV4(198, 19, 0, 0),
                                     IPV4(192, 168, 0, 0)};

    for (size_t pool = 0; pool < ARRAY_SIZE(pools); pool++) {
        for (uint32_t step = 0; step < 1 << 14; step++) {
            struct subnet candidate = {pools[pool] | (((salt + step) << 2) & 0xffff), 30};

            if (is_free(candidate, used, count)) {
                *chosen = candidate;
                return 0;
            }
        }
    }
    return error_set(err, EADDRINUSE,
                     "no subnet is free: addresses and routes cover 10.213.0.0/16, 172.29.0.0/16, "
                     "198.19.0.0/16 and 192.168.0.0/16");
}
