#!/bin/sh
# Nothing is enabled or started on a first install, as the daemons need settings. An upgrade restarts those that run.
set -e

if [ "$1" = configure ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
	if [ -n "${2:-}" ]; then
		# Never paddock-tasks.service, which would stop the tasks.
		deb-systemd-invoke try-restart paddock-manager.service paddock-agent.service || true
	fi
fi
