// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "range.h"

/* The GPU driver counts pages in 32 bits. */
#define LONGEST_PIN (0xffffffffULL * PEERMEM_GPU_PAGE)

/* Fails for a range that is empty, wraps, or is longer than the GPU driver can describe. */
bool peermem_range_init(struct peermem_range *range, u64 address, u64 size, u64 kernel_page)
{
	u64 last = address + size - 1;

	if (!size || last < address)
		return false;

	range->pin_start = address & ~(PEERMEM_GPU_PAGE - 1);
	range->pin_end = (last | (PEERMEM_GPU_PAGE - 1)) + 1;
	range->map_start = address & ~(kernel_page - 1);
	range->map_end = (last | (kernel_page - 1)) + 1;
	return range->pin_end && peermem_range_pin_length(range) <= LONGEST_PIN;
}

/*
 * Yields the run at the virtual address *@cursor and steps past it. Start at map_start.
 * @dma_addresses has one element for each GPU page of the pin.
 *
 * A run that is too long for one entry is cut where the virtual address is aligned to the limit,
 * so that the cut does not lower the page size that the adapter can use.
 */
bool peermem_range_next_run(const struct peermem_range *range, const u64 *dma_addresses,
			    u64 *cursor, struct peermem_run *run)
{
	u64 start = *cursor;
	u64 page, end;

	if (start >= range->map_end)
		return false;

	page = (start - range->pin_start) / PEERMEM_GPU_PAGE;
	end = range->pin_start + (page + 1) * PEERMEM_GPU_PAGE;
	run->dma_address = dma_addresses[page] + start % PEERMEM_GPU_PAGE;

	while (end < range->map_end && end - start <= PEERMEM_LONGEST_RUN &&
	       dma_addresses[page + 1] == dma_addresses[page] + PEERMEM_GPU_PAGE) {
		end += PEERMEM_GPU_PAGE;
		page++;
	}

	if (end > range->map_end)
		end = range->map_end;
	if (end - start > PEERMEM_LONGEST_RUN)
		end = (start | (PEERMEM_LONGEST_RUN - 1)) + 1;

	*cursor = end;
	run->length = (u32)(end - start);
	return true;
}
