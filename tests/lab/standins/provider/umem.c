// SPDX-License-Identifier: GPL-2.0
/* One registration: the order of calls and the locks of each real provider. */
#include <linux/mm.h>
#include <linux/pci.h>

#include "provider.h"

#define NO_INVALIDATION_ID U32_MAX
#define INVALIDATE_UNMAPS 1

struct peer_umem {
    struct kref refs;
    const struct personality* personality;
    struct peer_client* client;
    void* context;
    struct device* device;
    bool needs_pages;
    u32 id;

    struct mutex mapping_lock;
    struct mutex* lock;
    /* The registering task still holds `lock`, until the adapter driver has built its key. */
    bool building;
    bool mapped;
    bool invalidated_early;
    bool released;
    void (*revoke)(void* key);
    void* key;

    struct sg_table table;
    u64 table_sum;
    struct bus_view view;
};

/* The provider with nine callbacks locks the client, not the umem; only one client invalidates. */
static DEFINE_MUTEX(ticket_lock);

static void umem_destroy(struct kref* refs) {
    struct peer_umem* umem = container_of(refs, struct peer_umem, refs);

    bus_view_free(&umem->view);
    kfree(umem);
    atomic_dec(&provider.live_umems);
}

static bool client_unmaps_by_itself(const struct peer_umem* umem) {
    const struct peer_memory_client* ops = READ_ONCE(umem->client->ops);

    return umem->personality->extended && ops->version[15] && ops->word_at_136 >= 148 &&
           (ops->flags & INVALIDATE_UNMAPS);
}

static u64 sum_of(const struct sg_table* table) {
    struct scatterlist* entry;
    u64 sum = 0;
    int i;

    for_each_sgtable_sg (table, entry, i) {
        sum = 31 * sum + sg_dma_address(entry) + sg_dma_len(entry);
    }
    return sum;
}

/* The real providers write to the entries when they unmap or invalidate. */
static void umem_check_table(const struct peer_umem* umem) {
    lab_breach(sum_of(&umem->table) != umem->table_sum, "the table was changed or freed while it was mapped");
}

static void umem_unmap(struct peer_umem* umem) {
    provider_pass(PROVIDER_UNMAP);
    umem_check_table(umem);
    lab_breach(umem->client->ops->dma_unmap(&umem->table, umem->context, umem->device), "dma_unmap must return 0");
    umem->client->ops->put_pages(&umem->table, umem->context);
    memset(&umem->table, 0, sizeof(umem->table));
}

static void umem_release_client(struct peer_umem* umem) {
    if (umem->id != NO_INVALIDATION_ID) {
        xa_erase(&umem->client->umems, umem->id);
    }
    client_release(umem->client, umem->context);
}

static void umem_revoke(struct peer_umem* umem) {
    /* As in OFED, this follows the pointer to the client, which peer_umem_release() clears. */
    bool client_unmaps = client_unmaps_by_itself(umem);

    if (!umem->revoke) {
        umem->invalidated_early = true;
    } else if (umem->mapped) {
        umem->revoke(umem->key);
        umem->mapped = false;
        if (client_unmaps) {
            umem_check_table(umem);
        } else {
            umem_unmap(umem);
        }
        if (umem->personality->nine_callbacks) {
            umem->released = true;
            umem_release_client(umem);
        }
    }
}

int umem_invalidate(void* handle, u64 core_context) {
    struct peer_client* client = handle;
    struct peer_umem* umem;

    atomic_inc(&client->invalidations);
    provider_pass(PROVIDER_INVALIDATE);
    xa_lock(&client->umems);
    umem = xa_load(&client->umems, core_context);
    if (umem) {
        kref_get(&umem->refs);
    }
    xa_unlock(&client->umems);
    if (umem) {
        provider_pass(PROVIDER_LOOKED_UP);
        mutex_lock(umem->lock);
        umem_revoke(umem);
        mutex_unlock(umem->lock);
        kref_put(&umem->refs, umem_destroy);
    }
    atomic_dec(&client->invalidations);
    return 0;
}

static int umem_map(struct peer_umem* umem, unsigned long address, size_t size, bool writable) {
    const struct peer_memory_client* ops = umem->client->ops;
    enum page_size_use use = umem->personality->page_size;
    unsigned long page_size = PAGE_SIZE;
    int separate_nmap = 0;
    int* nmap = use == PAGE_SIZE_AFTER_MAP ? (int*)&umem->table.nents : &separate_nmap;
    int error;

    error = ops->get_pages(address, size, 1, !writable, umem->personality->nine_callbacks ? &umem->table : NULL,
                           umem->context, umem->id);
    if (error) {
        lab_breach(error > 0 || error <= -ERESTARTSYS, "get_pages returned %d, which user space cannot read", error);
        return error;
    }
    provider_pass(PROVIDER_PINNED);
    if (use == PAGE_SIZE_BEFORE_MAP) {
        page_size = ops->get_page_size(umem->context);
    }
    error = ops->dma_map(&umem->table, umem->context, umem->device, 0, nmap);
    if (error) {
        lab_breach(error > 0 || error <= -ERESTARTSYS, "dma_map returned %d, which user space cannot read", error);
        lab_breach(umem->table.sgl, "a dma_map that failed has left a table behind");
        ops->put_pages(&umem->table, umem->context);
        return error;
    }
    umem->mapped = true;
    umem->table_sum = sum_of(&umem->table);
    if (use == PAGE_SIZE_AFTER_MAP) {
        page_size = ops->get_page_size(umem->context);
    }
    error = bus_view_build(&umem->view, &umem->table, *nmap, address, size, page_size);
    if (!error && umem->needs_pages) {
        error = bus_view_find_pages(&umem->view);
    }
    return error ? error : provider_pass(PROVIDER_MAPPED);
}

struct peer_umem* ib_umem_get_peer(struct device* device, unsigned long address, size_t size, bool writable) {
    struct peer_client* client;
    struct peer_umem* umem;
    void* context;
    int error = 0;

    client = client_claim(address, size, &context);
    if (!client) {
        return NULL;
    }
    umem = provider_pass(PROVIDER_ACQUIRED) ? NULL : kzalloc(sizeof(*umem), GFP_KERNEL);
    if (!umem) {
        client_release(client, context);
        return ERR_PTR(-ENOMEM);
    }
    atomic_inc(&provider.live_umems);
    kref_init(&umem->refs);
    mutex_init(&umem->mapping_lock);
    umem->personality = provider.personality;
    umem->client = client;
    umem->context = context;
    umem->needs_pages = !device;
    umem->device = device ? device : provider.device;
    while (provider.not_pci && dev_is_pci(umem->device)) {
        umem->device = umem->device->parent;
    }
    umem->id = NO_INVALIDATION_ID;
    umem->building = !umem->personality->nine_callbacks;
    umem->lock = umem->building ? &umem->mapping_lock : &ticket_lock;
    if (umem->building) {
        /*
         * Registration takes the GPU driver's lock inside this one, and invalidation the reverse,
         * for every client. Lockdep cannot judge that, so rendezvous tests look for the deadlock.
         */
        mutex_lock_nested(umem->lock, SINGLE_DEPTH_NESTING);
    }
    if (client->invalidates) {
        error = xa_alloc_cyclic(&client->umems, &umem->id, umem, XA_LIMIT(0, NO_INVALIDATION_ID - 1), &client->next_id,
                                GFP_KERNEL);
    }
    if (error < 0) {
        umem->id = NO_INVALIDATION_ID;
    } else {
        error = umem_map(umem, address, size, writable);
    }
    if (error) {
        peer_umem_release(umem);
        return ERR_PTR(error);
    }
    return umem;
}
EXPORT_SYMBOL(ib_umem_get_peer);

struct page** peer_umem_pages(struct peer_umem* umem) {
    return umem->view.pages;
}
EXPORT_SYMBOL(peer_umem_pages);

int peer_umem_copy_table(struct peer_umem* umem, struct sg_table* copy) {
    int error = sg_alloc_table(copy, umem->view.run_count, GFP_KERNEL);
    struct scatterlist* entry;
    int i;

    if (error) {
        return error;
    }
    for_each_sgtable_sg (copy, entry, i) {
        sg_dma_address(entry) = umem->view.runs[i].address;
        sg_dma_len(entry) = entry->length = umem->view.runs[i].bytes;
    }
    return 0;
}
EXPORT_SYMBOL(peer_umem_copy_table);

int peer_umem_activate(struct peer_umem* umem, void (*revoke)(void* key), void* key) {
    int error;

    if (!umem->building) {
        mutex_lock(umem->lock);
    }
    umem->building = false;
    error = umem->invalidated_early ? -EINVAL : 0;
    if (!error) {
        umem->revoke = revoke;
        umem->key = key;
    }
    if (provider.blocked) {
        revoke(key);
    }
    mutex_unlock(umem->lock);
    return error;
}
EXPORT_SYMBOL(peer_umem_activate);

static void leave_key_alone(void* key) {}

void peer_umem_deactivate(struct peer_umem* umem) {
    mutex_lock(umem->lock);
    if (umem->mapped) {
        umem->revoke(umem->key);
    }
    umem->revoke = leave_key_alone;
    mutex_unlock(umem->lock);
}
EXPORT_SYMBOL(peer_umem_deactivate);

void peer_umem_release(struct peer_umem* umem) {
    bool unlocked_unmap, was_mapped;

    if (!umem->building) {
        mutex_lock(umem->lock);
    }
    unlocked_unmap = umem->personality->nine_callbacks || client_unmaps_by_itself(umem);
    was_mapped = umem->mapped;
    umem->mapped = false;
    umem->revoke = NULL;
    if (was_mapped && !unlocked_unmap) {
        umem_unmap(umem);
    }
    mutex_unlock(umem->lock);
    if (was_mapped && unlocked_unmap) {
        umem_unmap(umem);
    }
    if (!umem->released) {
        umem_release_client(umem);
    }
    /* It is the client's duty that no invalidation of this umem outlasts its release(). */
    if (!umem->personality->nine_callbacks) {
        WRITE_ONCE(umem->client, NULL);
    }
    kref_put(&umem->refs, umem_destroy);
}
EXPORT_SYMBOL(peer_umem_release);
