/* SPDX-License-Identifier: GPL-2.0 */
/* The GPU driver's side of the ABI. Kept apart from kmod/ so that one mistake cannot serve both. */
#ifndef LAB_P2P_H
#define LAB_P2P_H

#include <linux/pci.h>

#define GPU_HAS_PERSISTENT_PAIR (GPU_BRANCH >= 535)
#define GPU_HAS_NULL_CALLBACK (GPU_BRANCH >= 515 && !GPU_HAS_PERSISTENT_PAIR)

struct nvidia_p2p_page {
    u64 physical_address;
    u32 registers[6];
};

struct nvidia_p2p_page_table {
    u32 version;
    u32 page_size;
    struct nvidia_p2p_page** pages;
    u32 entries;
    u8* gpu_uuid;
#if GPU_BRANCH >= 580
    u32 flags;
#endif
};

struct nvidia_p2p_dma_mapping {
    u32 version;
    u32 page_size_type;
    u32 entries;
    u64* dma_addresses;
    void* private;
    struct pci_dev* pci_dev;
};

extern int nvidia_p2p_cap_persistent_pages;

int nvidia_p2p_get_pages(u64 token, u32 va_space, u64 address, u64 length, struct nvidia_p2p_page_table** table,
                         void (*callback)(void* data), void* data);
int nvidia_p2p_put_pages(u64 token, u32 va_space, u64 address, struct nvidia_p2p_page_table* table);
int nvidia_p2p_get_pages_persistent(u64 address, u64 length, struct nvidia_p2p_page_table** table, u32 flags);
int nvidia_p2p_put_pages_persistent(u64 address, struct nvidia_p2p_page_table* table, u32 flags);
int nvidia_p2p_dma_map_pages(struct pci_dev* peer, struct nvidia_p2p_page_table* table,
                             struct nvidia_p2p_dma_mapping** mapping);
int nvidia_p2p_dma_unmap_pages(struct pci_dev* peer, struct nvidia_p2p_page_table* table,
                               struct nvidia_p2p_dma_mapping* mapping);
int nvidia_p2p_free_page_table(struct nvidia_p2p_page_table* table);
int nvidia_p2p_free_dma_mapping(struct nvidia_p2p_dma_mapping* mapping);

#endif
