/* Fuzzes what engines send: gRPC frames and trailers, and a container's output streams. */
#include "driver/engine/grpc.h"
#include "driver/engine/streams.h"
#include "fuzz.h"

static void join_frames(const uint8_t *bytes, size_t length)
{
    AUTO_FREE uint8_t *copy = xcalloc(length, 1);
    size_t joined = length;
    struct error err;

    memcpy(copy, bytes, length);
    if (accepted(grpc_join_frames(copy, &joined, &err), &err))
        EXPECT(joined <= length && (length - joined) % 5 == 0);
}

static void add_to_digest(void *context, bool is_stdout, const char *bytes, size_t length)
{
    uint64_t *digest = context;

    for (size_t i = 0; i < length; i++)
        *digest = *digest * 521 + 2 * (uint64_t)(uint8_t)bytes[i] + is_stdout + 1;
}

static uint64_t decode(enum stream_format format, const char *bytes, size_t length, size_t step)
{
    uint64_t digest = 0;
    struct stream_decoder decoder = {format, add_to_digest, &digest};

    for (size_t at = 0; at < length; at += step)
        stream_decode(&decoder, bytes + at, length - at < step ? length - at : step);
    return digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    const char *text = (const char *)bytes;
    AUTO_FREE char *message = grpc_decode_message(text, length);

    EXPECT(strlen(message) <= length);
    join_frames(bytes, length);

    /* The output must not depend on how the input is split into reads. */
    for (enum stream_format format = STREAM_DOCKER; format <= STREAM_CRI_LOG; format++)
        EXPECT(decode(format, text, length, length) ==
               decode(format, text, length, 1 + length % 7));
    return 0;
}
