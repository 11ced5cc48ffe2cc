/* SPDX-License-Identifier: GPL-2.0 */
/* What the stand-in provider offers an adapter driver, in the place of ib_umem_get_peer(). */
#ifndef LAB_PEER_UMEM_H
#define LAB_PEER_UMEM_H

#include <linux/types.h>

struct device;
struct page;
struct peer_umem;
struct sg_table;

/*
 * Returns NULL when no client claims the range. Follow it with activate or release. An adapter that makes no DMA passes
 * no device, and takes the pages; one that does takes the table.
 */
struct peer_umem* ib_umem_get_peer(struct device* device, unsigned long address, size_t size, bool writable);
/* What an adapter would reach, from the kernel's page that holds the first byte. */
struct page** peer_umem_pages(struct peer_umem* umem);
int peer_umem_copy_table(struct peer_umem* umem, struct sg_table* copy);
int peer_umem_activate(struct peer_umem* umem, void (*revoke)(void* key), void* key);
/* Revokes the key, which no invalidation touches after that. */
void peer_umem_deactivate(struct peer_umem* umem);
void peer_umem_release(struct peer_umem* umem);

/* Faults of Soft-RoCE's imagined PCIe path, which a dma-buf's bytes take too. */
bool peer_bus_is_blocked(void);
bool peer_bus_is_corrupt(void);

#endif
