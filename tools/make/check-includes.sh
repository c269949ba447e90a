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

# layers FOLDER PART...: each part of FOLDER includes only itself and the parts named before it. A part is a subfolder,
# or a header that the later ones share. Every subfolder with C in it must be named.
layers() {
	folder=$1
	shift
	allowed=
	for part in "$@"; do
		allowed=${allowed:+$allowed|}$part
		if grep -rnHE --include='*.[ch]' "^#include \"$folder/" "$folder/$part" |
			grep -vE "#include \"$folder/($allowed)[/\"]"; then
			echo "within $folder, $part may include only $allowed" >&2
			status=1
		fi
	done
	if find "$folder" -mindepth 2 -name '*.[ch]' | grep -vE "^$folder/($allowed)/"; then
		echo "every subfolder of $folder needs a place in its layers, in $0" >&2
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

may_include proto 'proto'
may_include store 'proto/(base|schema|model|placement|messages)|store'
may_include manager 'proto|store|manager'
may_include agent 'proto|agent'
may_include tools 'proto|store|manager|agent|tools'

layers proto base schema model placement messages stack wire http archive
layers store log raft state apply replica
layers manager scheduler orchestrator views plan ca server.h bootstrap audit peers rotation dispatcher metrics api docker
layers agent shim base isolate tune node net launch process container task exec uplink relay observe
layers tools fleet ctl paddock bench parity packaging
layers tools/ctl flags ctl.h output calls ui commands

# The pure cores see no sockets, disks or Raft, and the shim and ctl see little of the rest.
for pure in store/state store/apply manager/scheduler manager/orchestrator manager/views manager/plan; do
	may_include $pure 'proto/(base|schema|model|placement|messages)|store/(state|apply)|manager'
done
may_include agent/shim 'agent/shim'
# Only the top of agent/ knows the drivers; the code that runs tasks reaches them through agent/launch/driver.h.
for generic in agent/task agent/exec agent/observe; do
	may_include $generic 'proto|agent/(shim|base|isolate|tune|node|net|launch|task|exec|uplink|observe)'
done
may_include agent/uplink 'proto|agent/uplink'
may_include tools/ctl 'proto|tools/ctl'

only_in proto/http/library.h 'microhttpd\.h'
only_in proto/archive/library.h 'archive\.h'
only_in store/raft/ 'raft\.h'
only_in store/log/lmdb_file.c 'lmdb\.h'
only_in proto/schema/msgpack.c 'msgpack\.h'
exit $status
