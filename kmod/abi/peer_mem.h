/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The peer-memory interface of OFED and of Ubuntu's kernels. Symbol CRCs are copied from the
 * installed provider, so the loader cannot catch a mistake here: the tests compare this layout
 * with the real header.
 */
#ifndef PEERMEM_ABI_PEER_MEM_H
#define PEERMEM_ABI_PEER_MEM_H

#include <linux/types.h>

struct device;
struct sg_table;

#define IB_PEER_MEMORY_NAME_MAX 64
#define IB_PEER_MEMORY_VER_MAX 16
#define PEER_MEM_INVALIDATE_UNMAPS 1

struct peer_memory_client {
	char name[IB_PEER_MEMORY_NAME_MAX];
	/* A last byte other than zero announces ex_size and flags. */
	char version[IB_PEER_MEMORY_VER_MAX];
	int (*acquire)(unsigned long addr, size_t size, void *private_data, char *peer_name,
		       void **context);
	int (*get_pages)(unsigned long addr, size_t size, int write, int force,
			 struct sg_table *table, void *context, u64 core_context);
	int (*dma_map)(struct sg_table *table, void *context, struct device *device, int dmasync,
		       int *nmap);
	int (*dma_unmap)(struct sg_table *table, void *context, struct device *device);
	void (*put_pages)(struct sg_table *table, void *context);
	unsigned long (*get_page_size)(void *context);
	void (*release)(void *context);
};

/*
 * Always register this larger object. OFED 4.1 to 5.0 read two more callbacks where ex_size
 * and flags are, and pass over a client unless they are zero.
 */
struct peer_memory_client_ex {
	struct peer_memory_client client;
	size_t ex_size;
	u32 flags;
};

typedef int (*invalidate_peer_memory)(void *handle, u64 core_context);

/* Returns NULL on failure. A NULL @invalidate promises that the client never invalidates. */
void *ib_register_peer_memory_client(const struct peer_memory_client *client,
				     invalidate_peer_memory *invalidate);
void ib_unregister_peer_memory_client(void *handle);

#endif
