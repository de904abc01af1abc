/*
 * The OCI documents. Reading one checks it against the keys that we implement and their types, so
 * the rest of rtmini takes values straight from the JSON. An absent value is NULL, 0 or empty.
 */
#pragma once

#include "common/oci_json.h"

enum document {
    DOCUMENT_CONFIG,
    DOCUMENT_PROCESS,
    DOCUMENT_RESOURCES,
    DOCUMENT_STATE,
};

int document_read(const char *path, enum document kind, json_object **document, struct error *err);
const char *document_text(json_object *document);
