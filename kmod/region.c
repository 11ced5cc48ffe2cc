// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "region.h"
#include "stats.h"

/*
 * Each region holds the module, so rmmod says "in use" where unregistering would wait without
 * limit. Fails with ENODEV once unloading has begun.
 */
struct peermem_region *peermem_region_create(const struct peermem_pinning *pinning,
					     const struct peermem_range *range)
{
	struct peermem_region *region;

	if (!try_module_get(THIS_MODULE))
		return ERR_PTR(-ENODEV);

	region = kzalloc(sizeof(*region), GFP_KERNEL);
	if (!region) {
		module_put(THIS_MODULE);
		return ERR_PTR(-ENOMEM);
	}

	kref_init(&region->refs);
	mutex_init(&region->lock);
	init_completion(&region->invalidated);
	region->pinning = pinning;
	region->range = *range;
	return region;
}

/*
 * The table covers exactly the kernel pages of the request. With PAGE_SIZE as our page size no
 * provider trims it, and all of them read it the same way.
 */
int peermem_region_build_table(struct peermem_region *region)
{
	const struct peermem_range *range = &region->range;
	struct scatterlist *entry;
	struct peermem_run run;
	struct sg_table table;
	const u64 *addresses;
	unsigned int count;
	u64 cursor;
	int err;

	err = peermem_gpu_check_mapping(range, region->mapping);
	if (err)
		return err;

	addresses = region->mapping->dma_addresses;
	cursor = range->map_start;
	for (count = 0; peermem_range_next_run(range, addresses, &cursor, &run); count++)
		;

	err = sg_alloc_table(&table, count, GFP_KERNEL);
	if (err)
		return err;

	cursor = range->map_start;
	entry = table.sgl;
	while (peermem_range_next_run(range, addresses, &cursor, &run)) {
		entry->length = run.length;
		sg_dma_len(entry) = run.length;
		sg_dma_address(entry) = run.dma_address;
		entry = sg_next(entry);
	}

	region->table = table;
	peermem_stats_region_added(peermem_range_pin_length(range));
	return 0;
}

static void region_destroy(struct kref *refs)
{
	struct peermem_region *region = container_of(refs, struct peermem_region, refs);

	if (region->table.sgl) {
		peermem_stats_region_removed(peermem_range_pin_length(&region->range));
		sg_free_table(&region->table);
	}
	kfree(region);
	module_put(THIS_MODULE);
}

void peermem_region_put(struct peermem_region *region)
{
	kref_put(&region->refs, region_destroy);
}

/* Ends the creator's use. A revocable region lives on while its free callback is armed. */
void peermem_region_close(struct peermem_region *region)
{
	region->pinning->unpin(region);
	peermem_region_put(region);
}
