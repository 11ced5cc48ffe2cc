// SPDX-License-Identifier: GPL-2.0
/* DMA mappings through the virtual IOMMU, in runs that the buffer's layout decides. */
#include <linux/mm.h>

#include "gpu.h"

struct gpu_run {
    struct list_head link;
    struct sg_table table;
};

struct gpu_mapping {
    struct list_head link;
    struct list_head runs;
    struct nvidia_p2p_dma_mapping public;
};

/* The mixed layout repeats runs of 1, 2, 5 and 8 pages. */
static bool starts_run(enum gpu_layout layout, u32 page) {
    u32 place = page % 16;

    if (layout == GPU_MIXED) {
        return place == 0 || place == 1 || place == 3 || place == 8;
    }
    return layout == GPU_SCATTERED;
}

static int run_map(struct gpu_mapping* mapping, const phys_addr_t* pages, u32 first, u32 count) {
    struct gpu_run* run = kzalloc(sizeof(*run), GFP_KERNEL);
    u64* address = mapping->public.dma_addresses + first;
    struct scatterlist* entry;
    u32 i, offset;

    if (!run || gpu_pages_map(&mapping->public.pci_dev->dev, pages + first, count, GPU_PAGE_BYTES, &run->table)) {
        kfree(run);
        return -ENOMEM;
    }
    for_each_sgtable_dma_sg (&run->table, entry, i) {
        for (offset = 0; offset < sg_dma_len(entry); offset += GPU_PAGE_BYTES) {
            *address++ = sg_dma_address(entry) + offset;
        }
    }
    list_add(&run->link, &mapping->runs);
    return 0;
}

static void mapping_destroy(struct gpu_mapping* mapping) {
    struct gpu_run *run, *next;

    list_for_each_entry_safe (run, next, &mapping->runs, link) {
        gpu_pages_unmap(&mapping->public.pci_dev->dev, &run->table);
        kfree(run);
    }
    list_del(&mapping->link);
    kvfree(mapping->public.dma_addresses);
    kfree(mapping);
    atomic_dec(&gpu.live_mappings);
}

void gpu_mappings_free(struct gpu_pin* pin) {
    struct gpu_mapping *mapping, *next;

    list_for_each_entry_safe (mapping, next, &pin->mappings, link) {
        mapping_destroy(mapping);
    }
}

static int mapping_create(struct pci_dev* peer, struct gpu_pin* pin, struct nvidia_p2p_dma_mapping** result) {
    struct gpu_mapping* mapping = kzalloc(sizeof(*mapping), GFP_KERNEL);
    u32 first = 0, end;
    int error;

    if (!mapping) {
        return -ENOMEM;
    }
    INIT_LIST_HEAD(&mapping->runs);
    list_add(&mapping->link, &pin->mappings);
    atomic_inc(&gpu.live_mappings);
    mapping->public.version = gpu.mapping_version;
    mapping->public.page_size_type = pin->table.page_size;
    mapping->public.entries = pin->page_count;
    mapping->public.pci_dev = peer;
    mapping->public.dma_addresses = kvcalloc(pin->page_count, sizeof(u64), GFP_KERNEL);
    error = mapping->public.dma_addresses ? 0 : -ENOMEM;
    for (end = 1; !error && end <= pin->page_count; end++) {
        if (end == pin->page_count || starts_run(pin->buffer->layout, pin->first_page + end)) {
            error = run_map(mapping, pin->buffer->pages + pin->first_page, first, end - first);
            first = end;
        }
    }
    if (error) {
        mapping_destroy(mapping);
        return error;
    }
    *result = &mapping->public;
    return 0;
}

int nvidia_p2p_dma_map_pages(struct pci_dev* peer, struct nvidia_p2p_page_table* table,
                             struct nvidia_p2p_dma_mapping** mapping) {
    struct gpu_pin* pin;
    int error;

    *mapping = LIST_POISON1;
    if (gpu_reentered(__func__) || lab_breach(!dev_is_pci(&peer->dev), "the peer is no PCI device")) {
        return -EINVAL;
    }
    error = gpu_pass(GPU_DMA_MAP);
    if (error) {
        return error;
    }
    mutex_lock(&gpu.lock);
    pin = gpu_pin_find(table);
    if (pin) {
        lab_breach(!pin->table.page_size, "a table of 4 KiB pages was mapped, which is a BUG() in the real driver");
        mutex_lock(&gpu.lists_lock);
        error = mapping_create(peer, pin, mapping);
        mutex_unlock(&gpu.lists_lock);
    } else {
        /*
         * The one exempt window, "map after free": the real driver reads a freed table when a free
         * overtakes this call, and no client can prevent it. Tests check when this may be counted.
         */
        atomic_inc(&gpu.exempt_map_after_free);
        error = -EINVAL;
    }
    mutex_unlock(&gpu.lock);
    if (!error) {
        gpu_pass(GPU_DMA_MAPPED);
    }
    return error;
}
GPU_EXPORT(nvidia_p2p_dma_map_pages);

static struct gpu_mapping* mapping_find(struct gpu_pin* pin, const struct nvidia_p2p_dma_mapping* public) {
    struct gpu_mapping* mapping;

    list_for_each_entry (mapping, &pin->mappings, link) {
        if (&mapping->public == public) {
            return mapping;
        }
    }
    return NULL;
}

int nvidia_p2p_dma_unmap_pages(struct pci_dev* peer, struct nvidia_p2p_page_table* table,
                               struct nvidia_p2p_dma_mapping* public) {
    struct gpu_mapping* mapping;
    struct gpu_pin* pin;
    int error;

    if (gpu_reentered(__func__)) {
        return -EINVAL;
    }
    error = gpu_pass(GPU_DMA_UNMAP);
    if (error) {
        return error;
    }
    mutex_lock(&gpu.lists_lock);
    pin = gpu_pin_find(table);
    mapping = pin ? mapping_find(pin, public) : NULL;
    if (!lab_breach(!mapping, "unmap of a freed table or mapping")) {
        lab_breach(mapping->public.pci_dev != peer, "unmap with another device than the map");
        /* On a revocable pin this call is safe only while the client holds off the callback. */
        if (pin->callback) {
            atomic_inc(&gpu.racy_unmaps);
        }
        mapping_destroy(mapping);
    }
    mutex_unlock(&gpu.lists_lock);
    return 0;
}
GPU_EXPORT(nvidia_p2p_dma_unmap_pages);

int nvidia_p2p_free_dma_mapping(struct nvidia_p2p_dma_mapping* mapping) {
    return 0;
}
GPU_EXPORT(nvidia_p2p_free_dma_mapping);
