/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Address arithmetic. It calls nothing in the kernel, so the tests also run it in user space. */
#ifndef PEERMEM_RANGE_H
#define PEERMEM_RANGE_H

#include <linux/types.h>

#define PEERMEM_GPU_PAGE 0x10000ULL
/* 1 GiB: entry lengths have 32 bits, and some providers overflow at 2 GiB. */
#define PEERMEM_LONGEST_RUN 0x40000000ULL

/* A request, rounded outward: to GPU pages for the pin, to kernel pages for the adapter. */
struct peermem_range {
	u64 pin_start;
	u64 pin_end;
	u64 map_start;
	u64 map_end;
};

/* Bytes that are adjacent for the adapter: one entry of its table. */
struct peermem_run {
	u64 dma_address;
	u32 length;
};

bool peermem_range_init(struct peermem_range *range, u64 address, u64 size, u64 kernel_page);
bool peermem_range_next_run(const struct peermem_range *range, const u64 *dma_addresses,
			    u64 *cursor, struct peermem_run *run);

static inline u64 peermem_range_pin_length(const struct peermem_range *range)
{
	return range->pin_end - range->pin_start;
}

#endif
