# shellcheck shell=bash
# _PROGRAM_names NOUN WORD...: the names that `ctl NOUN ls` lists, from the cluster that the command line names.
_PROGRAM_names() {
	local noun=$1 reach=()
	shift
	while [ $# -gt 0 ]; do
		case $1 in
		--socket | --context | --managers) reach+=("$1" "${2:-}") ;;
		--socket=* | --context=* | --managers=*) reach+=("$1") ;;
		esac
		shift
	done
	command ctl "${reach[@]}" --timeout 2s "$noun" ls --stale 2>/dev/null |
		awk 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == "NAME") column = i; next } column { print $column }'
}
