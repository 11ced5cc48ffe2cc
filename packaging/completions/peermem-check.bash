# shellcheck shell=bash

_peermem_check() {
	local current=${COMP_WORDS[COMP_CWORD]} word choices
	local words="symbols sync load unload --version --passive --no-load --require --gpu --nic"
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case $word in
		symbols) words="--kernel --root --write-build-inputs" ;;
		sync) words="--dry-run --hook" ;;
		load) words="--hook" ;;
		unload) words="" ;;
		esac
	done

	case ${COMP_WORDS[COMP_CWORD - 1]} in
	--require) choices=(gpudirect peer-memory pinned-host host) ;;
	--kernel) choices=(/lib/modules/*) ;;
	--nic) choices=(/sys/class/infiniband/*) ;;
	--gpu) choices=(/proc/driver/nvidia/gpus/*) ;;
	--timeout | --root | --write-build-inputs) return ;;
	*) read -r -a choices <<<"$words --help --json --timeout" ;;
	esac
	# Not compgen -W, which would expand what it finds in those folders.
	COMPREPLY=()
	for word in "${choices[@]##*/}"; do
		[[ $word != "$current"* || $word == '*' ]] || COMPREPLY+=("$word")
	done
}

complete -o dirnames -F _peermem_check peermem-check
