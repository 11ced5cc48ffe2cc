/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The GPU driver's pinning interface, for a driver that was installed without its nv-p2p.h.
 * peermem-check allows this file only for the driver releases it is known to describe.
 */
#ifndef PEERMEM_ABI_NV_P2P_H
#define PEERMEM_ABI_NV_P2P_H

#include <linux/types.h>

struct nvidia_p2p_page;
struct pci_dev;

#define NVIDIA_P2P_PAGE_SIZE_64KB 1

/* Version 2.0 appends a field that we do not read. */
struct nvidia_p2p_page_table {
	u32 version;
	u32 page_size;
	struct nvidia_p2p_page **pages;
	u32 entries;
	u8 *gpu_uuid;
};

struct nvidia_p2p_dma_mapping {
	u32 version;
	u32 page_size_type;
	u32 entries;
	u64 *dma_addresses;
	void *private;
	struct pci_dev *pci_dev;
};

/* The major is the upper half of a version. A higher minor only adds to a struct. */
static inline bool nv_p2p_version_fits(u32 version, u32 known)
{
	return version >> 16 == known >> 16 && version >= known;
}

static inline bool nv_p2p_table_fits(const struct nvidia_p2p_page_table *table)
{
	return nv_p2p_version_fits(table->version, 0x00010002) ||
	       nv_p2p_version_fits(table->version, 0x00020000);
}

#define NVIDIA_P2P_PAGE_TABLE_VERSION_COMPATIBLE(p) nv_p2p_table_fits(p)
#define NVIDIA_P2P_DMA_MAPPING_VERSION_COMPATIBLE(p) nv_p2p_version_fits((p)->version, 0x00020003)

extern int nvidia_p2p_cap_persistent_pages;

int nvidia_p2p_get_pages(u64 token, u32 va_space, u64 address, u64 length,
			 struct nvidia_p2p_page_table **table, void (*free_callback)(void *data),
			 void *data);
int nvidia_p2p_put_pages(u64 token, u32 va_space, u64 address, struct nvidia_p2p_page_table *table);
int nvidia_p2p_get_pages_persistent(u64 address, u64 length, struct nvidia_p2p_page_table **table,
				    u32 flags);
int nvidia_p2p_put_pages_persistent(u64 address, struct nvidia_p2p_page_table *table, u32 flags);
int nvidia_p2p_dma_map_pages(struct pci_dev *peer, struct nvidia_p2p_page_table *table,
			     struct nvidia_p2p_dma_mapping **mapping);
int nvidia_p2p_dma_unmap_pages(struct pci_dev *peer, struct nvidia_p2p_page_table *table,
			       struct nvidia_p2p_dma_mapping *mapping);

#endif
