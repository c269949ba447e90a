#!/bin/sh
# Once the programs are gone, nothing could look after the tasks or stop them. An upgrade stops nothing.
set -e

if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
	deb-systemd-invoke stop paddock-agent.service paddock-tasks.service paddock-manager.service || true
fi
