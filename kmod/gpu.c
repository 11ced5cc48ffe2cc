// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/delay.h>
#include <linux/errno.h>
#include <linux/printk.h>

#include "gpu.h"

#define RETRY_LIMIT 50
#define RETRY_PAUSE_MS 20

#ifdef HAVE_PERSISTENT_PAIR
#define get_persistent(start, length, pages) \
	nvidia_p2p_get_pages_persistent(start, length, pages, 0)
#define put_persistent(start, pages) nvidia_p2p_put_pages_persistent(start, pages, 0)
#else
/* Where these drivers can pin persistently, a NULL callback asks for it. */
#define get_persistent(start, length, pages) \
	nvidia_p2p_get_pages(0, 0, start, length, pages, NULL, NULL)
#define put_persistent(start, pages) nvidia_p2p_put_pages(0, 0, start, pages)
#endif

bool peermem_gpu_can_pin_persistently(void)
{
#if defined(HAVE_PERSISTENT_PAIR)
	return true;
#elif defined(HAVE_PERSISTENT_CAPABILITY)
	return nvidia_p2p_cap_persistent_pages;
#else
	return false;
#endif
}

/* The driver's "not supported" is a kernel-internal code that has no name in user space. */
static int user_error(int err)
{
	return err <= -ERESTARTSYS ? -EOPNOTSUPP : err;
}

int peermem_gpu_pin(const struct peermem_range *range, struct nvidia_p2p_page_table **pages,
		    void (*on_free)(void *data), void *data)
{
	u64 length = peermem_range_pin_length(range);
	struct nvidia_p2p_page_table *result = NULL;
	int err;

	if (on_free)
		err = nvidia_p2p_get_pages(0, 0, range->pin_start, length, &result, on_free, data);
	else
		err = get_persistent(range->pin_start, length, &result);

	/* The range is well formed, so EINVAL means that not all of it is GPU memory. */
	if (err)
		return err == -EINVAL ? -EFAULT : user_error(err);

	*pages = result;
	return 0;
}

int peermem_gpu_unpin(const struct peermem_range *range, struct nvidia_p2p_page_table *pages,
		      bool persistent)
{
	if (persistent)
		return put_persistent(range->pin_start, pages);
	return nvidia_p2p_put_pages(0, 0, range->pin_start, pages);
}

int peermem_gpu_map(struct pci_dev *adapter, struct nvidia_p2p_page_table *pages,
		    struct nvidia_p2p_dma_mapping **mapping)
{
	struct nvidia_p2p_dma_mapping *result = NULL;
	int err = nvidia_p2p_dma_map_pages(adapter, pages, &result);

	if (!err)
		*mapping = result;
	return user_error(err);
}

/*
 * Every driver call first allocates a stack, and returns ENOMEM untouched if it cannot.
 * For calls whose failure would leak something, this pauses and says to try again. No other
 * error may be retried: a persistent unpin has by then dropped its reference to the GPU.
 */
bool peermem_gpu_should_retry(int err, unsigned int *attempts)
{
	if (err != -ENOMEM || ++*attempts > RETRY_LIMIT)
		return false;
	msleep(RETRY_PAUSE_MS);
	return true;
}

static int refuse_version(const char *what, u32 version)
{
	pr_err_ratelimited("unknown GPU %s version %#010x; run peermem-check\n", what, version);
	return -EOPNOTSUPP;
}

static int check_shape(const struct peermem_range *range, u32 page_size, u32 entries)
{
	u64 expected = peermem_range_pin_length(range) / PEERMEM_GPU_PAGE;

	if (page_size == NVIDIA_P2P_PAGE_SIZE_64KB && entries == expected)
		return 0;

	pr_err_ratelimited("the GPU driver gave %u pages of size code %u, not %llu of 64 KiB\n",
			   entries, page_size, expected);
	return -EOPNOTSUPP;
}

int peermem_gpu_check_pages(const struct peermem_range *range,
			    const struct nvidia_p2p_page_table *pages)
{
	if (!NVIDIA_P2P_PAGE_TABLE_VERSION_COMPATIBLE(pages))
		return refuse_version("page table", pages->version);
	return check_shape(range, pages->page_size, pages->entries);
}

int peermem_gpu_check_mapping(const struct peermem_range *range,
			      const struct nvidia_p2p_dma_mapping *mapping)
{
	if (!NVIDIA_P2P_DMA_MAPPING_VERSION_COMPATIBLE(mapping))
		return refuse_version("DMA mapping", mapping->version);
	return check_shape(range, mapping->page_size_type, mapping->entries);
}
