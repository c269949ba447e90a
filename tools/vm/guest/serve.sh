#!/bin/sh
# The guest's end of tools/vm/channel.py. The host sends lines of `JOB SCRIPT`, the script escaped as for
# printf's %b, and gets back
#   JOB started PID
#   JOB ended STATUS, then the output and the errors, each followed by JOB and a newline.
# It also keeps a shell on the console, for tools/vm/enter.py.
set -u
jobs=/run/jobs

# One writer, so that the replies of jobs which end together do not mix.
reply() {
	while read -r job event number; do
		echo "$job $event $number"
		if [ "$event" = ended ]; then
			echo "$job" >$jobs/end
			cat "$jobs/$job.out" $jobs/end "$jobs/$job.err" $jobs/end
			rm "$jobs/$job".*
		fi
	done
}

# Not with &, after which SIGINT and SIGQUIT are ignored for good: agents and their tasks would inherit that.
in_background() {
	# shellcheck disable=SC3001 # busybox has it
	: <("$@" </dev/null >/dev/null 2>&1 3>&-)
}

become_job() {
	read -r pid _ </proc/self/stat
	echo "$1 started $pid" >&4
	exec setsid sh "$jobs/$1.sh" >>"$jobs/$1.out" 2>>"$jobs/$1.err" 4>&-
}

supervise() {
	(become_job "$1")
	echo "$1 ended $?" >&4
}

offer_shell() {
	while :; do
		(cd && TERM=xterm exec setsid -c sh <>/dev/hvc0 >&0 2>&0) || sleep 1
	done
}

mkdir -m 700 $jobs
mkfifo $jobs/events
# The port appears a moment after its driver has started.
until [ -e /dev/vport0p1 ]; do usleep 10000; done
in_background offer_shell
exec 3<>/dev/vport0p1 4<>$jobs/events
# Until the host's end is connected a read finds nothing, but a write waits.
echo ready >&3
reply <&4 >&3 &
while read -r job script <&3; do
	printf '%b\n' "$script" >"$jobs/$job.sh"
	in_background supervise "$job"
done
