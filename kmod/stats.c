// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counters are read-only module parameters, because sysfs groups and debugfs are GPL-only. */
#include <linux/atomic.h>
#include <linux/kernel.h>
#include <linux/module.h>

#include "stats.h"

static atomic64_t live_regions, live_bytes, registrations, failures, revocations;

static int counter_get(char *buffer, const struct kernel_param *param)
{
	return scnprintf(buffer, PAGE_SIZE, "%lld\n", atomic64_read(param->arg));
}

/* The file's mode does not stop a value from being given at load time. */
static int counter_set(const char *value, const struct kernel_param *param)
{
	pr_err("%s is a counter and cannot be set\n", param->name);
	return -EINVAL;
}

static const struct kernel_param_ops counter_ops = {
	.get = counter_get,
	.set = counter_set,
};

module_param_cb(live_regions, &counter_ops, &live_regions, 0444);
MODULE_PARM_DESC(live_regions, "Counter: regions that are registered now");
module_param_cb(live_bytes, &counter_ops, &live_bytes, 0444);
MODULE_PARM_DESC(live_bytes, "Counter: GPU bytes in those regions");
module_param_cb(registrations, &counter_ops, &registrations, 0444);
MODULE_PARM_DESC(registrations, "Counter: regions registered since loading");
module_param_cb(failures, &counter_ops, &failures, 0444);
MODULE_PARM_DESC(failures, "Counter: failed pins, mappings and unpins of GPU memory");
module_param_cb(revocations, &counter_ops, &revocations, 0444);
MODULE_PARM_DESC(revocations, "Counter: regions invalidated because their memory was freed");

void peermem_stats_region_added(u64 bytes)
{
	atomic64_inc(&registrations);
	atomic64_inc(&live_regions);
	atomic64_add(bytes, &live_bytes);
}

void peermem_stats_region_removed(u64 bytes)
{
	atomic64_dec(&live_regions);
	atomic64_sub(bytes, &live_bytes);
}

void peermem_stats_failed(void)
{
	atomic64_inc(&failures);
}

void peermem_stats_revoked(void)
{
	atomic64_inc(&revocations);
}
