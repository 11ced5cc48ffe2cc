/* SPDX-License-Identifier: GPL-2.0 */
/* QEMU's headers include this file, in which its build would list the macros that depend on the target. */
