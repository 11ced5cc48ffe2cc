# shellcheck shell=bash

_peermem_check() {
	local current=${COMP_WORDS[COMP_CWORD]} word choices
	local machine="--from --root" devices="--gpu --nic --expect" fleet="--ignore --fail-on"
	local measure="--path --alloc --op --size --duration --queues --gid-index --mtu --pkey --sl --tc"
	measure+=" --require $devices $fleet"
	local words="transfer cluster run symbols sync load unload topo fix snapshot explain --version --passive --no-load --require"
	words+=" $machine $devices $fleet"
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case $word in
		transfer) words="$measure --direction --latency --rsh --agent --far-gpu --far-nic" ;;
		run) return 0 ;;
		cluster) words=$measure ;;
		symbols) words="--kernel --root --write-build-inputs" ;;
		sync) words="--dry-run --hook" ;;
		load) words="--hook" ;;
		unload) words="" ;;
		topo) words="$machine $devices $fleet" ;;
		fix) words="--dry-run --yes --acs --undo" ;;
		snapshot) words=$machine ;;
		explain)
			words=$fleet
			[[ $current == -* ]] || return 0
			;;
		esac
	done

	case ${COMP_WORDS[COMP_CWORD - 1]} in
	--require) choices=(gpudirect peer-memory dma-buf pinned-host host) ;;
	--path) choices=(peer-memory dma-buf pinned-host host) ;;
	--alloc) choices=(plain vmm) ;;
	--op) choices=(write read send) ;;
	--direction) choices=(out in) ;;
	--size | --duration | --queues | --gid-index | --mtu | --pkey | --sl | --tc | --rsh | --agent | --far-*) return ;;
	--format) choices=(text json markdown prometheus) ;;
	--fail-on) choices=(error warning) ;;
	--kernel) choices=(/lib/modules/*) ;;
	--nic) choices=(/sys/class/infiniband/*) ;;
	--gpu) choices=(/proc/driver/nvidia/gpus/*) ;;
	--timeout | --root | --from | --output | -o | --expect | --ignore | --write-build-inputs) return ;;
	*) read -r -a choices <<<"$words --help --json --format --output --no-redact --timeout" ;;
	esac
	# Not compgen -W, which would expand what it finds in those folders.
	COMPREPLY=()
	for word in "${choices[@]##*/}"; do
		[[ $word != "$current"* || $word == '*' ]] || COMPREPLY+=("$word")
	done
}

complete -o default -F _peermem_check peermem-check
