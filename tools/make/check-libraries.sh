#!/bin/sh
# Stops the build, in one sentence, unless every library is there and libraft is the one that our guards are for.
set -eu
pkg_config=${PKG_CONFIG:-pkg-config}
needed=0.15.0

missing=
command -v "$pkg_config" >/dev/null || missing=" pkg-config"
[ -n "$missing" ] || for library in raft libuv lmdb msgpack openssl yaml-0.1 jansson hwloc smartcols libxxhash libmicrohttpd libarchive libmnl ldns; do
	found=$("$pkg_config" --modversion "$library" 2>/dev/null) || missing="$missing $library"
	if [ "$library" = raft ] && [ -n "$found" ] && [ "$found" != "$needed" ]; then
		echo "Paddock needs Canonical's libraft $needed, as in Debian 12, and this machine has $found: its Raft guards are proven for that version alone." >&2
		exit 1
	fi
done
if [ -n "$missing" ]; then
	echo "The build lacks$missing; on Debian 12, tools/make/provide.sh build installs all that it needs, libraft $needed among it." >&2
	exit 1
fi
