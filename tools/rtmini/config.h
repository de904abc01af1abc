/*
 * Reads the JSON files of the OCI runtime specification. document_read() checks every key and its
 * type, so the rest of rtmini uses values without further checks. A missing value reads as NULL, 0
 * or empty.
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
