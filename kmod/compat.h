/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Included ahead of every file. What differs between kernels belongs here. */
#ifndef PEERMEM_COMPAT_H
#define PEERMEM_COMPAT_H

#define pr_fmt(fmt) "peermem: " fmt

#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(5, 10, 0)
#error "peermem needs Linux 5.10 or later"
#endif

#ifndef CONFIG_64BIT
#error "peermem needs a 64-bit kernel"
#endif

#endif
