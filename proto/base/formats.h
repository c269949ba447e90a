/* The version of each format that is stored or sent. docs/architecture.md says where each is used. */
#pragma once

#define PROTOCOL_VERSION 1
#define OLDEST_PROTOCOL_VERSION 1
/* The newest set of commands and fields that this release can apply. */
#define CLUSTER_VERSION 1
#define IDENTITY_FORMAT 1
#define LOG_FORMAT 1
#define ENTRY_FORMAT 1
#define SNAPSHOT_FORMAT 1
#define BACKUP_FORMAT 1
#define KEY_FORMAT 1
#define RECORDS_FORMAT 1
#define TASK_STATUS_FORMAT 1
#define NET_FORMAT 1
#define ROSTER_FORMAT 1
