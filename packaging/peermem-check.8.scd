peermem-check(8)

# NAME

peermem-check - prove that GPUDirect RDMA works, or name the cause

# SYNOPSIS

*peermem-check* [_OPTION_...]++
*peermem-check symbols* [*--kernel* _KVER_] [*--root* _DIR_]++
*peermem-check sync* [*--dry-run*]++
*peermem-check load* [_NAME_=_VALUE_...]++
*peermem-check unload*

# DESCRIPTION

Without a command, *peermem-check* verifies the kernel symbols, loads a
peer-memory module if none is loaded, and moves data by RDMA WRITE and READ into
and out of each GPU through its nearest adapter, comparing every byte. The
transfer is a loopback, so the cable is not tested. The same transfer with host
memory separates a bad adapter from a blocked GPU path.

A module of NVIDIA's that works is preferred to ours, and is never unloaded. If
the check loaded our module and cannot prove the path, it unloads it again,
because a loaded module makes NCCL use that path. GPUs that other processes are
using are skipped. On a GB10 (DGX Spark) nothing is loaded, and the route
through pinned host memory is proved.

# COMMANDS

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

# OPTIONS

*--json*
	Print one JSON object. Works with every command.

*--timeout* _SECONDS_
	Limit the whole run. The default is 120, and 1800 for *sync*. The limit
	holds even when a driver call cannot be interrupted.

*--no-load*
	Do not load a module.

*--passive*
	Load nothing, open no CUDA context and move no data. Exits 0 unless there
	is an error.

*--require* _PATH_
	Make it an error if _PATH_ is not proved: *gpudirect*, *peer-memory*,
	*pinned-host* or *host*.

*--gpu* _GPU_
	Test only this GPU, even if it is busy. Give a CUDA ordinal or a PCI
	address.

*--nic* _NAME_
	Use only this RDMA device.

The last three may be repeated, or take a list with commas.

# EXIT STATUS

*0*
	The verdict is *gpudirect* or *host-memory*; or, for *--passive* and the
	commands, no error was found.

*1*
	The verdict is *faulty*: there is at least one error.

*2*
	Wrong usage.

*3*
	The verdict is *unproven*: no fault was seen, but hardware or a permission
	is missing.

# FILES

_/etc/peermem.conf_
	The line *prefer=ours* loads our module even where NVIDIA's would work.

_/var/lib/peermem/hold_
	Exists from a failed proof until a check of every GPU passes. Our module is
	then not loaded at boot.

_/var/lib/peermem/kernels/KVER_
	What *sync* last did for each kernel, and why.

_/sys/module/nvidia_peermem/parameters/_
	The module's parameters and counters.

# SEE ALSO

*dkms*(8), *modprobe*(8), *rdma*(8)
