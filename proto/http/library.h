/*
 * libmicrohttpd, loaded when the first server starts. It brings GnuTLS, whose start-up alone would add to the memory of
 * every daemon that serves no HTTP.
 */
#pragma once

#include <microhttpd.h>

#include "proto/base/error.h"

/* clang-format off */
#define EACH_MHD_FUNCTION(DO) \
	DO(start_daemon) DO(stop_daemon) DO(get_daemon_info) DO(run) DO(get_timeout) DO(add_connection) \
	DO(get_connection_info) DO(lookup_connection_value) DO(suspend_connection) DO(resume_connection) \
	DO(create_response_from_buffer) DO(create_response_from_callback) \
	DO(add_response_header) DO(queue_response) DO(destroy_response)
/* clang-format on */
#define DECLARE_MHD_FUNCTION(name) typeof(MHD_##name) *name;

/* After mhd_load, `mhd.run` is MHD_run, and so on. */
extern struct mhd_functions {
	EACH_MHD_FUNCTION(DECLARE_MHD_FUNCTION)
} mhd;

int mhd_load(struct error *err);
