// SPDX-License-Identifier: GPL-2.0
/*
 * The GPU's memory, in pages of 64 KiB that are known by their physical addresses. They lie in the PCI function's
 * BAR if it has one, as on a real GPU. Otherwise they are RAM that no process can map, which Soft-RoCE can copy.
 */
#include <linux/dma-mapping.h>
#include <linux/idr.h>
#include <linux/io.h>
#include <linux/mm.h>

#include "gpu.h"

#define MEMORY_BAR 1

static struct {
    phys_addr_t start;
    unsigned int page_count;
    void* window;
    struct ida taken;
    atomic_t* users;
} bar = {.taken = IDA_INIT(bar.taken)};

int gpu_pages_start(struct pci_dev* function) {
    resource_size_t bytes = pci_resource_len(function, MEMORY_BAR);

    if (!bytes) {
        return 0;
    }
    bar.start = pci_resource_start(function, MEMORY_BAR);
    bar.page_count = bytes / GPU_PAGE_BYTES;
    bar.users = kvcalloc(bar.page_count, sizeof(*bar.users), GFP_KERNEL);
    bar.window = bar.users && !pci_enable_device(function) ? memremap(bar.start, bytes, MEMREMAP_WB) : NULL;
    if (!bar.window) {
        kvfree(bar.users);
        return -ENOMEM;
    }
    return 0;
}

void gpu_pages_stop(void) {
    if (bar.window) {
        memunmap(bar.window);
        kvfree(bar.users);
    }
}

static unsigned int bar_index(phys_addr_t address) {
    return (address - bar.start) / GPU_PAGE_BYTES;
}

static struct page* ram_page(phys_addr_t address) {
    return pfn_to_page(PHYS_PFN(address));
}

phys_addr_t gpu_page_alloc(void) {
    struct page* page;
    int index;

    if (!bar.window) {
        page = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_NOWARN | __GFP_RETRY_MAYFAIL, get_order(GPU_PAGE_BYTES));
        return page ? page_to_phys(page) : 0;
    }
    index = ida_alloc_max(&bar.taken, bar.page_count - 1, GFP_KERNEL);
    if (index < 0) {
        return 0;
    }
    atomic_set(&bar.users[index], 1);
    return bar.start + index * GPU_PAGE_BYTES;
}

void gpu_page_get(phys_addr_t address) {
    if (bar.window) {
        atomic_inc(&bar.users[bar_index(address)]);
    } else {
        get_page(ram_page(address));
    }
}

void gpu_page_put(phys_addr_t address) {
    if (!bar.window) {
        put_page(ram_page(address));
    } else if (atomic_dec_and_test(&bar.users[bar_index(address)])) {
        ida_free(&bar.taken, bar_index(address));
    }
}

void* gpu_page_memory(phys_addr_t address) {
    return bar.window ? bar.window + (address - bar.start) : phys_to_virt(address);
}

static u32 adjacent_pieces(const phys_addr_t* pieces, u32 count, u32 piece_bytes) {
    u32 adjacent = 1;

    while (adjacent < min_t(u32, count, SZ_1G / piece_bytes) &&
           pieces[adjacent] == pieces[adjacent - 1] + piece_bytes) {
        adjacent++;
    }
    return adjacent;
}

static void unmap_bar(struct device* device, struct sg_table* table) {
    struct scatterlist* entry;
    int i;

    for_each_sgtable_dma_sg (table, entry, i) {
        if (sg_dma_len(entry)) {
            dma_unmap_resource(device, sg_dma_address(entry), sg_dma_len(entry), DMA_BIDIRECTIONAL, 0);
        }
    }
}

int gpu_pages_map(struct device* device, const phys_addr_t* pieces, u32 count, u32 piece_bytes,
                  struct sg_table* table) {
    struct scatterlist* entry;
    u32 runs = 0, next, i;
    int error = 0;

    for (next = 0; next < count; next += adjacent_pieces(pieces + next, count - next, piece_bytes)) {
        runs++;
    }
    if (sg_alloc_table(table, runs, GFP_KERNEL)) {
        return -ENOMEM;
    }
    next = 0;
    for_each_sgtable_sg (table, entry, i) {
        u32 bytes = adjacent_pieces(pieces + next, count - next, piece_bytes) * piece_bytes;

        if (bar.window) {
            sg_dma_address(entry) = dma_map_resource(device, pieces[next], bytes, DMA_BIDIRECTIONAL, 0);
            if (dma_mapping_error(device, sg_dma_address(entry))) {
                unmap_bar(device, table);
                error = -ENOMEM;
                break;
            }
            sg_dma_len(entry) = bytes;
        } else {
            sg_set_page(entry, ram_page(pieces[next]), bytes, 0);
        }
        next += bytes / piece_bytes;
    }
    if (error || (!bar.window && dma_map_sgtable(device, table, DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC))) {
        sg_free_table(table);
        return -ENOMEM;
    }
    return 0;
}

void gpu_pages_unmap(struct device* device, struct sg_table* table) {
    if (bar.window) {
        unmap_bar(device, table);
    } else {
        dma_unmap_sgtable(device, table, DMA_BIDIRECTIONAL, DMA_ATTR_SKIP_CPU_SYNC);
    }
    sg_free_table(table);
}
