/* SPDX-License-Identifier: GPL-2.0 */
/* What the stand-in provider offers an adapter driver, in the place of ib_umem_get_peer(). */
#ifndef LAB_PEER_UMEM_H
#define LAB_PEER_UMEM_H

#include <linux/types.h>

struct page;
struct peer_umem;

/* Returns NULL when no client claims the range. Follow it with activate or release. */
struct peer_umem* ib_umem_get_peer(unsigned long address, size_t size, bool writable);
/* The pages that an adapter would reach, from the one that holds the first byte. */
struct page** peer_umem_pages(struct peer_umem* umem);
int peer_umem_activate(struct peer_umem* umem, void (*revoke)(void* key), void* key);
void peer_umem_release(struct peer_umem* umem);

/* Faults of the PCIe path, which a dma-buf's bytes take too. */
bool peer_bus_is_blocked(void);
bool peer_bus_is_corrupt(void);

#endif
