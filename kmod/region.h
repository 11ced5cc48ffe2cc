/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One range of GPU memory, from the claim until it is unpinned. */
#ifndef PEERMEM_REGION_H
#define PEERMEM_REGION_H

#include <linux/completion.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/scatterlist.h>

#include "gpu.h"

struct peermem_region;

/* How a region is pinned. unpin() is called exactly once, whichever other step ran or failed. */
struct peermem_pinning {
	int (*pin)(struct peermem_region *region);
	int (*map)(struct peermem_region *region);
	void (*unpin)(struct peermem_region *region);
};

enum peermem_state {
	PEERMEM_REGISTERING,	/* may still call into the GPU driver */
	PEERMEM_LIVE,		/* the adapter may be using it */
	PEERMEM_CLOSING,	/* the provider has let go of it */
	PEERMEM_REVOKED,	/* the GPU driver has freed pages and mapping */
};

struct peermem_region {
	struct kref refs;
	const struct peermem_pinning *pinning;
	struct peermem_range range;
	u64 core_context;
	struct pci_dev *adapter;
	struct nvidia_p2p_page_table *pages;
	struct nvidia_p2p_dma_mapping *mapping;
	/* The provider works on a copy of this head, and never frees the entries. */
	struct sg_table table;

	/* For revocable pinning only. */
	struct mutex lock;	/* guards state, and every read through pages or mapping */
	enum peermem_state state;
	u32 ticket;
	pid_t owner;
	/* Set with PEERMEM_REVOKED if the free goes on to invalidate. Only ever compared. */
	const struct task_struct *invalidator;
	struct completion invalidated;
};

struct peermem_region *peermem_region_create(const struct peermem_pinning *pinning,
					     const struct peermem_range *range);
int peermem_region_build_table(struct peermem_region *region);
void peermem_region_close(struct peermem_region *region);
void peermem_region_put(struct peermem_region *region);

#endif
