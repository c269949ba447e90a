#!/bin/sh
# Includes point one way (docs/architecture.md), and some libraries are seen by one folder or file alone.
set -eu
status=0

# may_include FOLDER PATTERN: every include of our own files in FOLDER must match PATTERN.
may_include() {
	if grep -rnE --include='*.[ch]' '^#include "' "$1" | grep -vE "#include \"($2)/"; then
		echo "$1 may include only $2" >&2
		status=1
	fi
}

# only_in PATTERN HEADER: only the files that match PATTERN include HEADER.
only_in() {
	if grep -rlE --include='*.[ch]' "^#include <$2>" proto store manager agent tools | grep -vE "^$1"; then
		echo "only $1 may include $2" >&2
		status=1
	fi
}

may_include proto/base 'proto/base'
may_include proto/model 'proto/base|proto/model'
may_include proto 'proto'
may_include store 'proto/base|proto/model|store'
may_include store/log 'proto|store/log'
may_include store/raft 'proto|store/log|store/raft'
may_include store/state 'proto|store/state'
may_include manager 'proto|store|manager'
may_include manager/orchestrator 'proto/base|proto/model|store/state|manager/scheduler|manager/orchestrator'
may_include manager/scheduler 'proto/base|proto/model|store/state|manager/scheduler'
may_include agent 'proto|agent'
may_include agent/shim 'agent/shim'
may_include tools/stack 'proto|tools/stack'
may_include tools/ctl 'proto|tools/stack|tools/ctl'
may_include tools 'proto|store|manager|agent|tools'
only_in store/raft/ 'raft\.h'
only_in store/log/lmdb_file.c 'lmdb\.h'
only_in proto/model/schema_msgpack.c 'msgpack\.h'
exit $status
