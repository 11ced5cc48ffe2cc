/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The GPU driver's pinning interface, for a driver that was installed without its nv-p2p.h.
 * It is used for the driver branches that it is known to describe, and where probe/ confirms it.
 * A symbol's CRC covers the spelling of its types and every member that they reach, so these
 * are spelled as the driver's are, with the members that we never use.
 */
#ifndef PEERMEM_ABI_NV_P2P_H
#define PEERMEM_ABI_NV_P2P_H

#include <linux/types.h>

struct pci_dev;

enum nvidia_p2p_page_size_type {
	NVIDIA_P2P_PAGE_SIZE_4KB = 0,
	NVIDIA_P2P_PAGE_SIZE_64KB,
	NVIDIA_P2P_PAGE_SIZE_128KB,
	NVIDIA_P2P_PAGE_SIZE_COUNT
};

struct nvidia_p2p_page {
	uint64_t physical_address;
	union nvidia_p2p_request_registers {
		struct {
			uint32_t wreqmb_h;
			uint32_t rreqmb_h;
			uint32_t rreqmb_0;
			uint32_t reserved[3];
		} fermi;
	} registers;
};

struct nvidia_p2p_page_table {
	uint32_t version;
	uint32_t page_size;
	struct nvidia_p2p_page **pages;
	uint32_t entries;
	uint8_t *gpu_uuid;
	/* Only since version 2.0, so it must not be read. */
	uint32_t flags;
};

struct nvidia_p2p_dma_mapping {
	uint32_t version;
	enum nvidia_p2p_page_size_type page_size_type;
	uint32_t entries;
	uint64_t *dma_addresses;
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

int nvidia_p2p_get_pages(uint64_t token, uint32_t va_space, uint64_t address, uint64_t length,
			 struct nvidia_p2p_page_table **table, void (*free_callback)(void *data),
			 void *data);
int nvidia_p2p_put_pages(uint64_t token, uint32_t va_space, uint64_t address,
			 struct nvidia_p2p_page_table *table);
int nvidia_p2p_get_pages_persistent(uint64_t address, uint64_t length,
				    struct nvidia_p2p_page_table **table, uint32_t flags);
int nvidia_p2p_put_pages_persistent(uint64_t address, struct nvidia_p2p_page_table *table,
				    uint32_t flags);
int nvidia_p2p_dma_map_pages(struct pci_dev *peer, struct nvidia_p2p_page_table *table,
			     struct nvidia_p2p_dma_mapping **mapping);
int nvidia_p2p_dma_unmap_pages(struct pci_dev *peer, struct nvidia_p2p_page_table *table,
			       struct nvidia_p2p_dma_mapping *mapping);

#endif
