// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A revocable pin ends when its memory is freed. The GPU driver then calls on_free() with its
 * own lock held, and frees the page table and the mapping as soon as that returns.
 *
 * So on_free() must never wait for a task that needs that lock. Two rules see to it:
 * region->lock is never held across a driver call that takes it, and the provider is asked to
 * invalidate only a LIVE region, whose registration has made its last driver call.
 */
#include <linux/printk.h>
#include <linux/sched.h>
#include <linux/xarray.h>

#include "client.h"
#include "revocable.h"
#include "stats.h"

/*
 * Regions whose callback may still come, each with a reference. The driver holds only the
 * index, so a late callback finds nothing instead of freed memory.
 */
static DEFINE_XARRAY_ALLOC1(armed);
static u32 next_ticket;

/*
 * To unpin, the driver uses the table's address as a key. This keeps a new pin from being given
 * the address of a table that was revoked while its unpin was on the way to the driver.
 */
static DEFINE_MUTEX(pin_order);

static bool callback_has_run;

static void on_free(void *data)
{
	struct peermem_region *region = xa_erase(&armed, (unsigned long)data);
	bool was_live;

	if (!region)
		return;

	WRITE_ONCE(callback_has_run, true);
	mutex_lock(&region->lock);
	was_live = region->state == PEERMEM_LIVE;
	region->state = PEERMEM_REVOKED;
	if (was_live)
		region->invalidator = current;
	mutex_unlock(&region->lock);

	if (was_live) {
		peermem_client_invalidate(region->core_context);
		peermem_stats_revoked();
		complete(&region->invalidated);
	}
	peermem_region_put(region);
}

static void disarm(struct peermem_region *region)
{
	if (xa_erase(&armed, region->ticket))
		peermem_region_put(region);
}

/* Moves to @state, unless the region has been revoked. */
static bool advance(struct peermem_region *region, enum peermem_state state)
{
	bool revoked;

	mutex_lock(&region->lock);
	revoked = region->state == PEERMEM_REVOKED;
	if (!revoked)
		region->state = state;
	mutex_unlock(&region->lock);
	return !revoked;
}

static int revocable_pin(struct peermem_region *region)
{
	int err;

	err = xa_alloc_cyclic(&armed, &region->ticket, region, xa_limit_31b, &next_ticket,
			      GFP_KERNEL);
	if (err < 0)
		return err;
	kref_get(&region->refs);
	region->owner = current->tgid;

	mutex_lock(&pin_order);
	err = peermem_gpu_pin(&region->range, &region->pages, on_free,
			      (void *)(unsigned long)region->ticket);
	mutex_unlock(&pin_order);
	if (err) {
		disarm(region);
		return err;
	}

	mutex_lock(&region->lock);
	if (region->state == PEERMEM_REVOKED)
		err = -EFAULT;
	else
		err = peermem_gpu_check_pages(&region->range, region->pages);
	mutex_unlock(&region->lock);
	return err;
}

static int revocable_map(struct peermem_region *region)
{
	int err;

	/*
	 * A free between this test and the end of the next call makes the driver read its own
	 * freed table. Holding off the callback would deadlock, so no client can close the gap.
	 */
	if (!advance(region, PEERMEM_REGISTERING))
		return -EFAULT;
	err = peermem_gpu_map(region->adapter, region->pages, &region->mapping);

	mutex_lock(&region->lock);
	if (region->state == PEERMEM_REVOKED)
		err = -EFAULT;
	if (!err)
		err = peermem_region_build_table(region);
	if (!err)
		region->state = PEERMEM_LIVE;
	mutex_unlock(&region->lock);
	return err;
}

/* The unpin also unmaps. */
static int unpin_unless_revoked(struct peermem_region *region)
{
	int err = 0;

	mutex_lock(&pin_order);
	if (advance(region, PEERMEM_CLOSING))
		err = peermem_gpu_unpin(&region->range, region->pages, false);
	mutex_unlock(&pin_order);
	return err;
}

/*
 * Once release() returns, the provider clears a pointer that its invalidation follows. It holds
 * no lock while it calls release(), unless it does so from inside that very invalidation.
 */
static void await_invalidation(struct peermem_region *region)
{
	if (region->invalidator && region->invalidator != current)
		wait_for_completion(&region->invalidated);
}

/*
 * The pin stays armed until the owner frees the memory or exits. Its mapping cannot stay, since
 * it points to the adapter, which may be removed from now on. This one driver call does not take
 * the driver's lock, so it is safe to hold off on_free(), and with it the freeing of the table.
 */
static void leave_to_owner(struct peermem_region *region)
{
	mutex_lock(&region->lock);
	if (region->mapping && region->state != PEERMEM_REVOKED)
		nvidia_p2p_dma_unmap_pages(region->adapter, region->pages, region->mapping);
	mutex_unlock(&region->lock);
}

static void revocable_unpin(struct peermem_region *region)
{
	unsigned int attempts = 0;
	int err;

	if (!region->pages)
		return;

	/* Old providers call this from inside on_free(), where pin_order must not be taken. */
	if (!advance(region, PEERMEM_CLOSING)) {
		await_invalidation(region);
		return;
	}

	/* The driver looks for the pin in the calling process, and succeeds if it finds none. */
	if (region->owner != current->tgid) {
		leave_to_owner(region);
		return;
	}

	do {
		err = unpin_unless_revoked(region);
	} while (peermem_gpu_should_retry(err, &attempts));

	if (err) {
		peermem_stats_failed();
		pr_err_ratelimited("GPU memory stays pinned until it is freed: error %d\n", err);
		leave_to_owner(region);
		return;
	}
	disarm(region);
}

const struct peermem_pinning peermem_revocable = {
	.pin = revocable_pin,
	.map = revocable_map,
	.unpin = revocable_unpin,
};

/*
 * on_free() may drop the last reference to this module and still be running in it. It runs under
 * the driver's lock, so any call that needs that lock waits it out. Address 0 is never pinned.
 */
void peermem_revocable_drain(void)
{
	const struct peermem_range nothing = { .pin_end = PEERMEM_GPU_PAGE };
	void *no_ticket = (void *)ULONG_MAX;
	struct nvidia_p2p_page_table *pages;
	unsigned int attempts = 0;
	int err;

	if (!READ_ONCE(callback_has_run))
		return;

	do {
		err = peermem_gpu_pin(&nothing, &pages, on_free, no_ticket);
	} while (peermem_gpu_should_retry(err, &attempts));
}
