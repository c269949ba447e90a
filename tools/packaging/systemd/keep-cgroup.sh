#!/bin/sh
# keep-cgroup CGROUP: run by paddock-tasks.service. systemd removes a cgroup in which nothing runs, so this leaves
# one idle process there, and in a leaf, since only a cgroup with no processes can hand controllers down.
set -eu
root=/sys/fs/cgroup

if [ -e $root/cgroup.controllers ]; then
	mkdir -p "$root$1/keeper"
	echo $$ >"$root$1/keeper/cgroup.procs"
	# systemd does not know this controller: it neither delegates it nor takes it back.
	if grep -qw hugetlb $root/cgroup.controllers; then
		for above in $root "$root${1%/*}"; do
			echo +hugetlb >"$above/cgroup.subtree_control" || echo "Tasks will get no hugepages." >&2
		done
	fi
fi
while :; do sleep 365d || true; done &
