/* SPDX-License-Identifier: GPL-2.0 */
/* A stand-in for the peer-memory core of OFED and of Ubuntu's kernels. */
#ifndef LAB_PROVIDER_H
#define LAB_PROVIDER_H

#include <linux/kref.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "peer_umem.h"
#include "point.h"

struct peer_memory_client {
    char name[64];
    char version[16];
    int (*acquire)(unsigned long address, size_t size, void* private_data, char* name, void** context);
    int (*get_pages)(unsigned long address, size_t size, int write, int force, struct sg_table* table, void* context,
                     u64 core_context);
    int (*dma_map)(struct sg_table* table, void* context, struct device* device, int sync, int* nmap);
    int (*dma_unmap)(struct sg_table* table, void* context, struct device* device);
    void (*put_pages)(struct sg_table* table, void* context);
    unsigned long (*get_page_size)(void* context);
    void (*release)(void* context);
    /* ex_size in the extended client; get_context_private_data in the one with nine callbacks. */
    size_t word_at_136;
    u32 flags;
    u32 ABI_TAG;
};

typedef int (*invalidate_peer_memory)(void* handle, u64 core_context);

void* ib_register_peer_memory_client(const struct peer_memory_client* client, invalidate_peer_memory* invalidate);
void ib_unregister_peer_memory_client(void* handle);

enum page_size_use { PAGE_SIZE_NEVER_ASKED, PAGE_SIZE_BEFORE_MAP, PAGE_SIZE_AFTER_MAP };

struct personality {
    const char* name;
    bool nine_callbacks;
    bool extended;
    enum page_size_use page_size;
};

struct peer_client {
    struct list_head link;
    const struct peer_memory_client* ops;
    bool invalidates;
    refcount_t users;
    struct completion unused;
    atomic_t invalidations;
    struct xarray umems;
    u32 next_id;
};

/* A client's table as the adapter sees it: runs of DMA addresses, or for Soft-RoCE the pages behind them. */
struct bus_view {
    struct bus_run* runs;
    unsigned int run_count;
    struct page** pages;
    unsigned long count;
};

struct bus_run {
    dma_addr_t address;
    unsigned int bytes;
};

enum provider_point {
    PROVIDER_ACQUIRED,
    PROVIDER_PINNED,
    PROVIDER_MAPPED,
    PROVIDER_INVALIDATE,
    PROVIDER_LOOKED_UP,
    PROVIDER_UNMAP,
    PROVIDER_RELEASE,
    PROVIDER_POINTS
};

struct provider_state {
    const struct personality* personality;
    struct lab_point points[PROVIDER_POINTS];
    struct device* device;
    bool blocked;
    bool corrupt;
    bool not_pci;
    atomic_t live_umems;
    atomic_t entries;
    atomic_t mergeable_entries;
};

extern struct provider_state provider;

static inline int provider_pass(enum provider_point point) {
    return lab_point_pass(&provider.points[point]);
}

struct peer_client* client_claim(unsigned long address, size_t size, void** context);
void client_release(struct peer_client* client, void* context);
int umem_invalidate(void* handle, u64 core_context);

int bus_start(void);
void bus_stop(void);
int bus_view_build(struct bus_view* view, const struct sg_table* table, int nmap, unsigned long address, size_t size,
                   unsigned long page_size);
int bus_view_find_pages(struct bus_view* view);
void bus_view_free(struct bus_view* view);

#endif
