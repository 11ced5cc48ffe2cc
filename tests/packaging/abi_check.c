// SPDX-License-Identifier: GPL-2.0
/* Compiles only if kmod/abi/ agrees with the real nv-p2p.h and peer_mem.h. */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/scatterlist.h>

#include "real/nv-p2p.h"
#include "real/peer_mem.h"

enum {
    REAL_INVALIDATE_UNMAPS = PEER_MEM_INVALIDATE_UNMAPS,
};

/* Our functions are declared a second time, so the compiler itself compares the prototypes. */
#undef NVIDIA_P2P_PAGE_TABLE_VERSION_COMPATIBLE
#undef NVIDIA_P2P_DMA_MAPPING_VERSION_COMPATIBLE
#include "ours.h"

#define SAME_PLACE(name, field)                                                         \
    static_assert(offsetof(struct name, field) == offsetof(struct our_##name, field) && \
                  sizeof_field(struct name, field) == sizeof_field(struct our_##name, field))
#define SAME_FIELD(name, field) \
    SAME_PLACE(name, field);    \
    static_assert(__same_type(((struct name*)0)->field, ((struct our_##name*)0)->field))

static_assert((int)OUR_PAGE_SIZE_64KB == (int)NVIDIA_P2P_PAGE_SIZE_64KB);
static_assert(REAL_INVALIDATE_UNMAPS == PEER_MEM_INVALIDATE_UNMAPS);
static_assert(NVIDIA_P2P_PAGE_TABLE_VERSION == 0x00010002 || NVIDIA_P2P_PAGE_TABLE_VERSION == 0x00020000);
static_assert(NVIDIA_P2P_DMA_MAPPING_VERSION == 0x00020003);

SAME_FIELD(nvidia_p2p_page_table, version);
SAME_FIELD(nvidia_p2p_page_table, page_size);
SAME_FIELD(nvidia_p2p_page_table, pages);
SAME_FIELD(nvidia_p2p_page_table, entries);
SAME_FIELD(nvidia_p2p_page_table, gpu_uuid);

SAME_FIELD(nvidia_p2p_dma_mapping, version);
SAME_FIELD(nvidia_p2p_dma_mapping, page_size_type);
SAME_FIELD(nvidia_p2p_dma_mapping, entries);
SAME_FIELD(nvidia_p2p_dma_mapping, dma_addresses);

static_assert(sizeof(struct peer_memory_client) == sizeof(struct our_peer_memory_client));
SAME_FIELD(peer_memory_client, name);
SAME_FIELD(peer_memory_client, version);
SAME_FIELD(peer_memory_client, acquire);
SAME_FIELD(peer_memory_client, get_pages);
SAME_FIELD(peer_memory_client, dma_map);
SAME_FIELD(peer_memory_client, dma_unmap);
SAME_FIELD(peer_memory_client, put_pages);
SAME_FIELD(peer_memory_client, get_page_size);
SAME_FIELD(peer_memory_client, release);

static_assert(sizeof(struct peer_memory_client_ex) == sizeof(struct our_peer_memory_client_ex));
SAME_FIELD(peer_memory_client_ex, ex_size);
SAME_FIELD(peer_memory_client_ex, flags);

MODULE_LICENSE("GPL");
