#!/bin/sh
# Not even a purge deletes /var/lib/paddock: it may hold the only copy of a cluster, or of its volumes.
set -e

if [ "$1" = purge ]; then
	for daemon in manager agent; do
		rm -f "${DPKG_ROOT:-}/etc/systemd/system/multi-user.target.wants/paddock-$daemon.service"
	done
	if [ -d "${DPKG_ROOT:-}/var/lib/paddock" ]; then
		echo "The cluster's data and volumes are still in /var/lib/paddock; delete that when you are sure."
	fi
fi
if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi
