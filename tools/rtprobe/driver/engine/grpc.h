/* gRPC over a Unix socket, one call at a time. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "driver/engine/endpoint.h"

struct grpc;

/* `namespace`, if not NULL, is the containerd namespace of every call. */
int grpc_open(const char *endpoint, const char *namespace, struct grpc **grpc, struct error *err);
void grpc_close(struct grpc *grpc);

/*
 * `method` is "/package.Service/Method". `request` is a message, or NULL for an empty one. If
 * `reply_type` is not NULL, `reply` points to a pointer that gets the reply; the messages of a
 * stream are merged. A status other than OK fails with the daemon's message: -ENOENT, -EEXIST,
 * -EACCES, -EOPNOTSUPP, -EBUSY for a failed precondition, otherwise -EREMOTEIO.
 */
int grpc_call(struct grpc *grpc, const char *method, const void *request,
              const ProtobufCMessageDescriptor *reply_type, void *reply,
              const struct deadline *deadline, struct error *err);

void grpc_release_reply(void *reply);
#define AUTO_REPLY __attribute__((cleanup(grpc_release_reply)))

/* Removes the frame headers from a reply in place, and updates `*length`. */
int grpc_join_frames(uint8_t *bytes, size_t *length, struct error *err);

/* Percent-decodes a grpc-message trailer. The caller frees the result. */
char *grpc_decode_message(const char *encoded, size_t length);

/* Casts away const. Generated messages have `char *` fields, but packing only reads them. */
static inline char *grpc_text(const char *text)
{
    return (char *)text;
}
