// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/module.h>

#include "client.h"
#include "revocable.h"

/* Both have the names and meanings of nvidia-peermem's, so existing settings keep working. */
static int peerdirect_support;
module_param(peerdirect_support, int, 0444);
MODULE_PARM_DESC(peerdirect_support, "0: current RDMA stacks (default); 1: OFED 4.9 and older");

static int persistent_api_support = 1;
module_param(persistent_api_support, int, 0444);
MODULE_PARM_DESC(persistent_api_support, "1: pins outlive a free (default); 0: a free revokes");

static bool is_zero_or_one(const char *name, int value)
{
	if (value == 0 || value == 1)
		return true;

	pr_err("%s=%d is invalid; use 0 or 1\n", name, value);
	return false;
}

static int __init peermem_init(void)
{
	if (!is_zero_or_one("peerdirect_support", peerdirect_support) ||
	    !is_zero_or_one("persistent_api_support", persistent_api_support))
		return -EINVAL;

	return peermem_clients_register(persistent_api_support, !peerdirect_support);
}

static void __exit peermem_exit(void)
{
	peermem_clients_unregister();
	peermem_revocable_drain();
}

module_init(peermem_init);
module_exit(peermem_exit);

MODULE_DESCRIPTION("GPUDirect RDMA peer-memory client of the peermem project (not NVIDIA's)");
MODULE_AUTHOR("The peermem authors");
MODULE_VERSION(PEERMEM_VERSION);
/* Debian loads the GPU driver through an install rule of this name, which picks the flavour. */
MODULE_SOFTDEP("pre: nvidia");
/* The open GPU driver exports its interface to GPL-compatible modules only. */
MODULE_LICENSE("Dual MIT/GPL");
