#!/bin/bash
# The first process of a node of lab.py, already in namespaces of its own: node.sh NAME ADDRESS HUB_FD DAEMON...
set -euo pipefail
name=$1 address=$2 hub=$3
shift 3

# Started in any other way, it would unmount the machine's /sys.
[[ $$ == 1 ]] || {
	echo "node.sh is for lab.py to start" >&2
	exit 2
}

echo "$name" >/proc/sys/kernel/hostname
nsenter --net="/proc/self/fd/$hub" ip link add "$name" master hub up type veth peer name eth0 netns 1
exec {hub}<&-
ip address add "$address/24" dev eth0
ip link set eth0 up
ip link set lo up

# Mounted anew, these show the node's own links and cgroups.
umount -R /sys
mount -t sysfs sysfs /sys
if grep -qv '^0::' /proc/self/cgroup; then
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controllers _; do
		directory=/sys/fs/cgroup/${controllers#name=}
		case $controllers in
		'') mount --mkdir -t cgroup2 cgroup2 "${directory}unified" ;;
		name=*) mount --mkdir -t cgroup -o "none,$controllers" cgroup "$directory" ;;
		*) mount --mkdir -t cgroup -o "$controllers" cgroup "$directory" ;;
		esac
	done </proc/self/cgroup
else
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
fi

# The daemons write to these whatever they are told. /opt may hold their programs, so it stays readable.
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/lib
mkdir /run/opt /run/opt-work
mount -t overlay -o lowerdir=/opt,upperdir=/run/opt,workdir=/run/opt-work overlay /opt
for directory in /proc/sys/{kernel,vm,fs}; do
	mount --bind -o ro "$directory" "$directory"
done

"$@" &
exec env --ignore-signal=CHLD sleep infinity
