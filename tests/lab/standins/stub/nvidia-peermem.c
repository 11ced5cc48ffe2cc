// SPDX-License-Identifier: GPL-2.0
/* What the vendor's module becomes when it is built before OFED: EINVAL, and not a word in the log. */
#include <linux/module.h>

static int __init stub_init(void) {
    return -EINVAL;
}

module_init(stub_init);
MODULE_DESCRIPTION("Test stand-in for a stub build of nvidia-peermem");
MODULE_VERSION("580.178.04");
MODULE_LICENSE("GPL");
