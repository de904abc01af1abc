/* libdw and the libelf that it links, loaded on demand: NAME() is libdw.NAME() after libdw_load().
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "common/error.h"

/* clang-format off */
#define LIBDW_FUNCTIONS(F) \
    F(dwarf_cfi_addrframe) \
    F(dwarf_frame_cfa) \
    F(dwarf_frame_register) \
    F(dwfl_begin) \
    F(dwfl_end) \
    F(dwfl_module_build_id) \
    F(dwfl_module_eh_cfi) \
    F(dwfl_module_getelf) \
    F(dwfl_module_getsym_info) \
    F(dwfl_module_getsymtab) \
    F(dwfl_report_elf) \
    F(dwfl_report_end) \
    F(dwfl_standard_find_debuginfo) \
    F(elf_getphdrnum) \
    F(elf_getshdrstrndx) \
    F(elf_nextscn) \
    F(elf_rawfile) \
    F(elf_strptr) \
    F(gelf_getphdr) \
    F(gelf_getshdr)
/* clang-format on */

#define LIBDW_POINTER(name) __typeof__(name) *(name);
extern struct libdw {
    LIBDW_FUNCTIONS(LIBDW_POINTER)
} libdw;

int libdw_load(struct error *err);
