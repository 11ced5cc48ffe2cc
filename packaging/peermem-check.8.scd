peermem-check(8)

# NAME

peermem-check - prove that GPUDirect RDMA works, or name the cause

# SYNOPSIS

*peermem-check* [_OPTION_...]++
*peermem-check transfer* [_HOST_] [_OPTION_...]++
*peermem-check cluster* [_OPTION_...]++
*peermem-check symbols* [*--kernel* _KVER_] [*--root* _DIR_]++
*peermem-check sync* [*--dry-run*]++
*peermem-check load* [_NAME_=_VALUE_...]++
*peermem-check unload*++
*peermem-check topo* [_OPTION_...]++
*peermem-check fix* [*--dry-run*] [*--yes*] [*--acs* | *--undo*]++
*peermem-check snapshot* [*--no-redact*]++
*peermem-check explain* _FILE_...++
*peermem-check run --* _PROGRAM_ [_ARGUMENT_...]

# DESCRIPTION

Without a command, *peermem-check* verifies the kernel symbols, loads a
peer-memory module if none is loaded, and moves data by RDMA WRITE and READ into
and out of each GPU through its nearest adapter, comparing every byte. The
transfer is a loopback, so the cable is not tested. The same transfer with host
memory separates a bad adapter from a blocked GPU path. It also judges ACS, the
IOMMU, PCIe links, limits, RoCE addressing and NCCL's settings, and puts the
root cause first.

A module of NVIDIA's that works is preferred to ours, and is never unloaded. If
the check loaded our module and cannot prove the path, it unloads it again,
because a loaded module makes NCCL use that path. GPUs that other processes are
using are skipped. On a GB10 (DGX Spark) nothing is loaded, and the route
through pinned host memory is proved.

A proof that fails is remembered, and every later check reports it as
*proof-failed* until the same GPU and adapter pass. One that is interrupted or
runs out of time blames nothing and changes nothing.

# COMMANDS

*transfer*
	Measure and verify each path on all rails at once, in loopback or with
	_HOST_, where *agent* is started over ssh. It loads no module.

*cluster*
	Under *mpirun* or *srun*: test every node and rail, and locate the node,
	adapter or direction that is bad. Rank 0 reports.

*symbols*
	Show which module exports each needed symbol, with which CRC, and whether
	each peer-memory module on disk agrees. Exits 1 if the kernel has no module
	that would load. *--kernel* names another installed kernel than the running
	one, and *--root* reads a copied or mounted system.
	*--write-build-inputs* _DIR_ is used by the module's Makefile.

*sync*
	Build, rebuild or remove our module for every installed kernel, through
	DKMS. It loads nothing. *--dry-run* only shows what would be done. *--hook*
	is for package hooks: it prints only changes, does not repeat a failed
	build, honours _/etc/dkms/no-autoinstall_, and always exits 0.

*load*
	Load a peer-memory module without testing the path, or say why the kernel
	refuses. Arguments are module parameters. *--hook* is for the boot unit and
	the modprobe rule: it prints only a failure, and leaves our module out
	after a failed proof.

*unload*
	Unload our module. NVIDIA's is left alone.

*topo*
	Draw the PCIe tree of GPUs and adapters, with links, ACS, faults and the
	rate to expect.

*fix*
	Show the safe remedies, ask, apply them and check again: building and
	loading the module, and a drop-in that lifts the limit on locked memory.
	*--dry-run* only shows them, and *--yes* does not ask. *--acs* also clears
	the ACS redirects between GPUs and their adapters until the next boot, which
	weakens isolation; it refuses in a virtual machine or a container, with VFIO
	or Data Direct, and while a GPU is in use. *--undo* takes back every change.

*snapshot*
	Print all that the rules read as one JSON file.

*explain*
	Name the cause from logs of NCCL, PyTorch, UCX, NVSHMEM, perftest, the
	kernel or DKMS, and from the text of *lspci -vvv*. A _FILE_ of *-* is standard
	input. Exits 3 if it recognises nothing, or cannot explain a failure.

*run*
	Become _PROGRAM_, with a library preloaded that registers CUDA device memory
	as a dma-buf when *ibv_reg_mr*(3) fails. PEERMEM_BRIDGE_DEBUG=1 makes it say
	what it does.

# OPTIONS

*--json*
	Print one JSON object. Works with every command that prints a report.

*--format* _FORM_
	*text*, *json*, *markdown* or *prometheus*.

*-o*, *--output* _FILE_
	Replace _FILE_ with the report, in one step, keeping its mode and owner. It
	may not be one of the inputs.

*--no-redact*
	Keep names, addresses and paths in a snapshot or in Markdown.

*--timeout* _SECONDS_
	Limit the whole run. The default is 120; 1800 for *sync* and *fix*; and for
	*transfer* and *cluster* it follows what is measured. The limit holds even
	when a driver call cannot be interrupted; only loading and unloading a module
	may take 30 seconds each beyond it.

*--from* _FILE_, *--root* _DIR_
	Judge a snapshot, or copies of _/sys_, _/proc_ and _/lib/modules_. The check
	then proves nothing, and exits 1 or 3.

*--expect* gpus=_N_,nics=_N_
	Make fewer usable GPUs or RDMA devices an error.

*--ignore* _ID_[:_SUBJECT_]
	Leave this finding out of the verdict. May be repeated.

*--fail-on* *warning*
	Let a warning make the verdict *faulty* too.

*--no-load*
	Do not load a module.

*--passive*
	Load nothing, open no CUDA context and move no data. Exits 0 unless there
	is an error.

*--require* _PATH_
	Make it an error if _PATH_ is not proved: *gpudirect*, *peer-memory*,
	*dma-buf*, *pinned-host* or *host*.

*--gpu* _GPU_
	Test only this GPU, even if it is busy. Give a CUDA ordinal or a PCI
	address.

*--nic* _NAME_
	Use only this RDMA device.

The last three may be repeated, or take a list with commas.

# OPTIONS OF TRANSFER AND CLUSTER

*--path* _PATH_
	Only *peer-memory*, *dma-buf*, *pinned-host* or *host*, which must then be
	proved.

*--alloc* _KIND_
	*plain* for cuMemAlloc, the default, or *vmm* for cuMemCreate.

*--op* _OP_
	*write*, the default, *read* or *send*.

*--size* _BYTES_
	Of a message: 64K by default, and at most 64M. A range such as 4K:1M takes
	each doubling, and *sweep* is 2:8M.

*--duration* _TIME_
	Seconds, or a time such as 10m or 2h, for all measurements together; with
	*cluster*, for each round.

*--queues* _N_
	Queue pairs and threads for each rail.

*--gid-index* _N_, *--mtu* _BYTES_, *--pkey* _KEY_, *--sl* _N_, *--tc* _N_
	Override what is chosen from both ends, and NCCL_IB_SL and NCCL_IB_TC.

With *transfer* the first four take lists, and there are also:

*--direction* _WAY_
	Only *out* or only *in*.

*--latency*
	One message at a time, with percentiles of the round trip.

*--rsh* _COMMAND_
	What reaches _HOST_ in place of ssh. _HOST_ replaces {}, or else goes before
	a final --, or last.

*--agent* _PATH_
	Where *peermem-check* is on _HOST_.

*--far-gpu* _GPU_, *--far-nic* _NAME_
	Only these devices of _HOST_.

# EXIT STATUS

*0*
	The verdict is *gpudirect* or *host-memory*; or, for *--passive* and the
	commands, no error was found.

*1*
	The verdict is *faulty*: there is at least one error.

*2*
	Wrong usage, unreadable input, or *fix --acs* where it is not safe.

*3*
	The verdict is *unproven*: no fault was seen, but hardware, a permission or
	time was missing.

# FILES

_/etc/peermem.conf_
	The line *prefer=ours* loads our module even where NVIDIA's would work.

_/var/lib/peermem/failed-proofs_
	The proofs that have failed, and have not passed since.

_/var/lib/peermem/hold_
	Exists from a failed proof of the module until it has passed. Our module is
	then not loaded at boot.

_/var/lib/peermem/kernels/KVER_
	What *sync* last did for each kernel, and why.

_/var/lib/peermem/undo_
	What *fix* has changed.

_/etc/security/limits.d/90-peermem.conf_
	The drop-in that *fix* writes.

_/sys/module/nvidia_peermem/parameters/_
	The module's parameters and counters.

# SEE ALSO

*dkms*(8), *lspci*(8), *modprobe*(8), *rdma*(8)
