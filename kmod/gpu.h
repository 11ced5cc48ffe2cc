/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One face for the three generations of the GPU driver's interface. Every call may sleep. */
#ifndef PEERMEM_GPU_H
#define PEERMEM_GPU_H

#include <linux/pci.h>

#include "generated/providers.h"
#include "range.h"

#ifdef HAVE_NV_P2P_HEADER
#include "generated/nv-p2p.h"
#else
#include "abi/nv_p2p.h"
#endif

bool peermem_gpu_can_pin_persistently(void);

/* Without @on_free the pin is persistent. *@pages is set only on success. */
int peermem_gpu_pin(const struct peermem_range *range, struct nvidia_p2p_page_table **pages,
		    void (*on_free)(void *data), void *data);
/* Also removes the pin's DMA mappings. */
int peermem_gpu_unpin(const struct peermem_range *range, struct nvidia_p2p_page_table *pages,
		      bool persistent);
/* *@mapping is set only on success. */
int peermem_gpu_map(struct pci_dev *adapter, struct nvidia_p2p_page_table *pages,
		    struct nvidia_p2p_dma_mapping **mapping);
bool peermem_gpu_should_retry(int err, unsigned int *attempts);

int peermem_gpu_check_pages(const struct peermem_range *range,
			    const struct nvidia_p2p_page_table *pages);
int peermem_gpu_check_mapping(const struct peermem_range *range,
			      const struct nvidia_p2p_dma_mapping *mapping);

#endif
