# EXIT STATUS

*0*
	The verdict is *gpudirect* or *host-memory*; or, for *--passive* and the
	commands that transfer no data, no error was found.

*1*
	The verdict is *faulty*: there is at least one error.

*2*
	Wrong usage, unreadable input, or *fix --acs* where it is not safe.

*3*
	The verdict is *unproven*: no error was found, but hardware, a permission or
	time was missing.

# ENVIRONMENT

*COLUMNS*
	The width of reports and help on a terminal. The default is the width of the
	window. In a file or a pipe, paragraphs are always wrapped at 100 columns.

*NO_COLOR*
	If it is set and not empty, reports on a terminal are not coloured.

# FILES

_/etc/peermem.conf_
	The line *prefer=ours* loads our module even where NVIDIA's would work.

_/etc/peermem-slurm.conf_
	The settings of _/usr/libexec/peermem/slurm-health-check_, which can serve as
	Slurm's *HealthCheckProgram*. A line such as *expect=gpus=8,nics=8* gives
	the check that option.

_/etc/modprobe.d/_
	A *blacklist* or *install* line for *nvidia_peermem* or *peermem* keeps the
	module from being loaded, except by *load*.

_/var/lib/peermem/failed-proofs_
	The tests that have failed, and have not passed since.

_/var/lib/peermem/history/ports_
	The rails, rates and error counters that earlier checks saw.

_/var/lib/peermem/hold_
	Exists from a failed test of our module until the test passes. While it
	exists, our module is not loaded at boot.

_/var/lib/peermem/kernels/KVER_
	What *sync* last did for each kernel, and why.

_/var/lib/peermem/undo_
	What *fix* has changed.

_/etc/security/limits.d/90-peermem.conf_
	The drop-in that *fix* writes.

_/etc/netplan/90-peermem-INTERFACE.yaml_, _/etc/sysctl.d/90-peermem-INTERFACE.conf_
	What *fix* _HOST_ writes. It also adds to _/etc/nccl.conf_.

_/sys/module/nvidia_peermem/parameters/_
	The module's parameters and counters.

# SEE ALSO

*dkms*(8), *lspci*(8), *modprobe*(8), *rdma*(8)
