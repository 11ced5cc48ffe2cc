/* SPDX-License-Identifier: GPL-2.0 */
/* The results of QEMU's configure script that its headers need, as they are on Debian. */
#define CONFIG_ATOMIC64
#define CONFIG_BYTESWAP_H
#define CONFIG_HAS_ENVIRON
#define CONFIG_INT128
#define CONFIG_IOVEC
#define CONFIG_LINUX 1
#define CONFIG_POSIX 1
#define CONFIG_TCG 1
#define HAVE_STRCHRNUL
#define HAVE_SYSTEM_FUNCTION
