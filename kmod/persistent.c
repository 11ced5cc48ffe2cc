// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A persistent pin keeps the memory alive until we let go, so nothing here can race. */
#include <linux/printk.h>

#include "persistent.h"
#include "stats.h"

static int persistent_pin(struct peermem_region *region)
{
	int err = peermem_gpu_pin(&region->range, &region->pages, NULL, NULL);

	return err ?: peermem_gpu_check_pages(&region->range, region->pages);
}

static int persistent_map(struct peermem_region *region)
{
	int err = peermem_gpu_map(region->adapter, region->pages, &region->mapping);

	return err ?: peermem_region_build_table(region);
}

static void persistent_unpin(struct peermem_region *region)
{
	unsigned int attempts = 0;
	int err;

	if (!region->pages)
		return;

	/* Should this fail, the unpin removes the mapping. */
	if (region->mapping)
		nvidia_p2p_dma_unmap_pages(region->adapter, region->pages, region->mapping);

	do {
		err = peermem_gpu_unpin(&region->range, region->pages, true);
	} while (peermem_gpu_should_retry(err, &attempts));

	if (err) {
		peermem_stats_failed();
		pr_err_ratelimited("the GPU driver refused to unpin %llu bytes: error %d\n",
				   peermem_range_pin_length(&region->range), err);
	}
}

const struct peermem_pinning peermem_persistent = {
	.pin = persistent_pin,
	.map = persistent_map,
	.unpin = persistent_unpin,
};
