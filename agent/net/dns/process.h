/* The name server as a process: it gives up root, follows its agent's feed, and outlives that agent. */
#pragma once

/* Runs until the server's socket file is gone. The descriptors that it starts with are in feed.h. */
void name_server_main(const char *data_dir) __attribute__((noreturn));
