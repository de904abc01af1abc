#include "trace/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/alloc.h"

#define LARGEST_RECORD_BYTES ((size_t)UINT16_MAX + 1)
#define NEARLY_FULL_BYTES 16384 /* more than any record that we ask for */

int ring_map(struct ring *ring, int fd, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = page;

    while (size < bytes)
        size *= 2;
    void *mapped = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return -errno;
    *ring = (struct ring){.control = mapped, .joined = xcalloc(1, LARGEST_RECORD_BYTES)};
    return 0;
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, ring->control->data_offset + ring->control->data_size);
    free(ring->joined);
    *ring = (struct ring){0};
}

bool ring_begin(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    return ring->head - ring->tail + NEARLY_FULL_BYTES > ring->control->data_size;
}

const struct perf_event_header *ring_next(struct ring *ring)
{
    if (ring->tail >= ring->head)
        return NULL;

    const char *data = (const char *)ring->control + ring->control->data_offset;
    size_t offset = ring->tail & (ring->control->data_size - 1);
    size_t room = ring->control->data_size - offset;
    const struct perf_event_header *header = (const void *)(data + offset);

    ring->tail += header->size;
    if (header->size <= room)
        return header;
    memcpy(ring->joined, header, room);
    memcpy((char *)ring->joined + room, data, header->size - room);
    return ring->joined;
}

void ring_end(struct ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
