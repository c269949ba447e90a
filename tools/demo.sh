#!/bin/bash
# `make demo`: a cluster on loopback runs docs/examples/demo.yml, loses its leader, and carries on.
set -euo pipefail

PATH=$(cd "$1" && pwd):$PATH
cd "$(dirname "$0")/.."
export WEB_PORT=${WEB_PORT:-18080}

if [ "$(nproc)" -lt 2 ]; then
	echo "The demo needs two CPUs: one to share, and one to hand out as exclusive." >&2
	exit 1
fi

# Its own TMPDIR keeps this cluster apart from any other `paddock dev`.
TMPDIR=$(mktemp -d)
export TMPDIR
unset PADDOCK_SOCKET
cluster=$TMPDIR/cluster
log=$TMPDIR/log

clean_up() {
	local status=$?
	kill "$dev" 2>/dev/null || true
	wait "$dev" || true
	if [ $status -ne 0 ]; then
		printf '\nThe demo failed. The cluster logged:\n' >&2
		cat "$log" >&2
	fi
	rm -rf "$TMPDIR"
}

say() {
	printf '\n== %s\n' "$*"
}

show() {
	printf '$ %s\n' "$*"
	"$@"
}

fetch_pages() {
	local node address
	for node in $(ctl task ls --service demo_web --format json | jq -r '.[].node'); do
		address=$(ctl node inspect "$node" --format json | jq -r '.[0].address')
		printf '$ curl http://%s:%s/\n' "$address" "$WEB_PORT"
		# A task is running a moment before its server listens.
		curl --noproxy '*' --fail --silent --retry 10 --retry-connrefused --retry-delay 1 "http://$address:$WEB_PORT/"
	done
}

show_cpus() {
	local name pid
	ctl task ls --service "$1" --format json | jq -r '.[] | "\(.service).\(.slot) \(.pid)"' | while read -r name pid; do
		printf '%-16s /proc/%s/status  %s\n' "$name" "$pid" "$(grep Cpus_allowed_list "/proc/$pid/status")"
	done
}

say "Starting three managers and three agents"
echo '$ paddock dev'
paddock dev --data-dir "$cluster" >"$log" 2>&1 &
dev=$!
trap clean_up EXIT
trap 'exit 130' INT TERM
until grep -qs '^ready' "$log"; do
	kill -0 "$dev"
	sleep 0.1
done
show ctl manager ls
show ctl node ls

say "Deploying a stack"
show ctl stack deploy --timeout 30s -c docs/examples/demo.yml demo
show ctl stack ps demo

say "Fetching a page from each replica"
fetch_pages

say "Asking the kernel where tasks may run"
show_cpus demo_pinned
show_cpus demo_web
show_cpus demo_batch

leader=$(ctl cluster status --format json | jq -r .leader)
say "Killing the leader, $leader, and scaling through the next"
show kill -9 "$(cat "$cluster/$leader/lock")"
show ctl service scale --timeout 30s demo_web=3
show ctl manager ls
show ctl service ps demo_web
fetch_pages

say "Cleaning up"
show ctl stack rm --timeout 30s demo
