# _PROGRAM_describe COMMAND sets options, values (what to offer after each), operands and operand_ends_options.

# _PROGRAM_offer KIND WORD...
_PROGRAM_offer() {
	local candidates=() candidate
	case $1 in
	files)
		compopt -o default
		return
		;;
	words) candidates=("${@:2}") ;;
	names) mapfile -t candidates < <(_PROGRAM_names "$2" "${words[@]:0:at}") ;;
	esac
	for candidate in "${candidates[@]}"; do
		[[ $candidate != "$current"* ]] || COMPREPLY+=("$candidate")
	done
}

_PROGRAM() {
	local command=PROGRAM options operands operand_ends_options words at current offer i position=0 options_ended=false
	local -A values
	COMPREPLY=()
	# Split the line here, because bash also splits COMP_WORDS at every : and =.
	local line=${COMP_LINE:0:COMP_POINT}
	read -ra words <<<"$line"
	[[ $line != *[[:space:]] ]] || words+=("")
	at=$((${#words[@]} - 1))
	current=${words[at]}
	_PROGRAM_describe "$command"
	for ((i = 1; i < at; i++)); do
		if $options_ended; then
			((++position))
		elif [[ ${words[i]} == -- ]]; then
			return
		elif [[ ${words[i]} == -?* ]]; then
			[[ -z ${values[${words[i]}]:-} ]] || ((++i < at)) || offer=${values[${words[at - 1]}]}
		elif _PROGRAM_describe "$command ${words[i]}"; then
			command+=" ${words[i]}"
		else
			((++position))
			options_ended=$operand_ends_options
		fi
	done
	if [[ -n ${offer:-} ]]; then
		:
	elif ! $options_ended && [[ $current == --*=* ]]; then
		offer=${values[${current%%=*}]:-nothing}
		current=${current#*=}
	elif ! $options_ended && [[ $current == -* ]]; then
		offer="words $options"
	else
		offer=${operands[position]:-${operands[-1]}}
	fi
	# shellcheck disable=SC2086 # a kind and its words
	_PROGRAM_offer $offer
}

complete -F _PROGRAM PROGRAM

