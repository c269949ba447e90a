/*
 * libarchive, loaded when files are first copied. It brings libxml2 and ICU, which would slow the start of every `ctl`
 * and add to the memory of every daemon.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "proto/base/error.h"

/* clang-format off */
#define EACH_ARCHIVE_FUNCTION(DO) \
	DO(error_string) \
	DO(read_new) DO(read_support_format_tar) DO(read_open_fd) DO(read_next_header) DO(read_data) DO(read_free) \
	DO(write_new) DO(write_set_format_gnutar) DO(write_open_fd) DO(write_header) DO(write_data) DO(write_close) \
	DO(write_fail) DO(write_free) \
	DO(entry_new) DO(entry_free) DO(entry_copy_stat) DO(entry_copy_pathname) DO(entry_copy_symlink) \
	DO(entry_pathname) DO(entry_symlink) DO(entry_hardlink) DO(entry_stat)
/* clang-format on */
#define DECLARE_ARCHIVE_FUNCTION(name) typeof(archive_##name) *name;

/* After libarchive_load, `libarchive.read_new` is archive_read_new, and so on. */
extern struct libarchive_functions {
	EACH_ARCHIVE_FUNCTION(DECLARE_ARCHIVE_FUNCTION)
} libarchive;

int libarchive_load(struct error *err);
