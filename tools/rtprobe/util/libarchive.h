/* libarchive, loaded on demand: archive_NAME() is libarchive.NAME() after libarchive_load(). */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "common/error.h"

/* clang-format off */
#define LIBARCHIVE_FUNCTIONS(F) \
    F(entry_copy_pathname) \
    F(entry_copy_stat) \
    F(entry_copy_symlink) \
    F(entry_free) \
    F(entry_hardlink) \
    F(entry_linkify) \
    F(entry_linkresolver_free) \
    F(entry_linkresolver_new) \
    F(entry_linkresolver_set_strategy) \
    F(entry_new) \
    F(entry_pathname) \
    F(entry_size) \
    F(entry_stat) \
    F(entry_symlink) \
    F(error_string) \
    F(read_data_into_fd) \
    F(read_free) \
    F(read_new) \
    F(read_next_header) \
    F(read_open) \
    F(read_open_fd) \
    F(read_support_filter_bzip2) \
    F(read_support_filter_gzip) \
    F(read_support_filter_xz) \
    F(read_support_filter_zstd) \
    F(read_support_format_tar) \
    F(write_close) \
    F(write_data) \
    F(write_free) \
    F(write_header) \
    F(write_new) \
    F(write_open_fd) \
    F(write_set_format_gnutar)
/* clang-format on */

#define LIBARCHIVE_POINTER(name) __typeof__(archive_##name) *(name);
extern struct libarchive {
    LIBARCHIVE_FUNCTIONS(LIBARCHIVE_POINTER)
} libarchive;

int libarchive_load(struct error *err);
