// SPDX-License-Identifier: GPL-2.0
/* Exports a range as a dma-buf. It may span several allocations, and keeps their pages. */
#include <linux/dma-buf.h>
#include <linux/mm.h>
#include <linux/version.h>

#include "gpu.h"

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
MODULE_IMPORT_NS("DMA_BUF");
#else
MODULE_IMPORT_NS(DMA_BUF);
#endif

struct gpu_export {
    unsigned long count;
    /* Of the kernel's size. */
    phys_addr_t pages[];
};

static void export_destroy(struct gpu_export* export) {
    while (export->count) {
        gpu_page_put(export->pages[--export->count]);
    }
    kvfree(export);
    atomic_dec(&gpu.live_pins);
}

static struct sg_table* export_map(struct dma_buf_attachment* attachment, enum dma_data_direction direction) {
    struct gpu_export* export = attachment->dmabuf->priv;
    struct sg_table* table = kzalloc(sizeof(*table), GFP_KERNEL);

    /* As with a pin, there is no mapping without room in BAR1. */
    if (!table || (export->count << PAGE_SHIFT) / GPU_PAGE_BYTES > gpu.bar1_pages ||
        gpu_pages_map(attachment->dev, export->pages, export->count, PAGE_SIZE, table)) {
        kfree(table);
        return ERR_PTR(-ENOMEM);
    }
    atomic_inc(&gpu.live_mappings);
    atomic_inc(&gpu.dma_buf_maps);
    return table;
}

static void export_unmap(struct dma_buf_attachment* attachment, struct sg_table* table,
                         enum dma_data_direction direction) {
    gpu_pages_unmap(attachment->dev, table);
    kfree(table);
    atomic_dec(&gpu.live_mappings);
}

static void export_release(struct dma_buf* buffer) {
    export_destroy(buffer->priv);
}

static const struct dma_buf_ops export_operations = {
    .map_dma_buf = export_map,
    .unmap_dma_buf = export_unmap,
    .release = export_release,
};

static bool export_fill(struct gpu_export* export, const struct gpu_request* request) {
    u64 address;

    mutex_lock(&gpu.lock);
    for (address = request->address; address - request->address < request->length; address += PAGE_SIZE) {
        struct gpu_buffer* buffer = gpu_buffer_find(address, PAGE_SIZE);
        u64 offset = buffer ? address - buffer->address : 0;

        if (!buffer) {
            break;
        }
        export->pages[export->count] = buffer->pages[offset / GPU_PAGE_BYTES] + offset % GPU_PAGE_BYTES;
        gpu_page_get(export->pages[export->count++]);
    }
    mutex_unlock(&gpu.lock);
    return export->count == request->length >> PAGE_SHIFT;
}

int gpu_range_export(const struct gpu_request* request) {
    DEFINE_DMA_BUF_EXPORT_INFO(description);
    struct gpu_export* export;
    struct dma_buf* buffer;
    int descriptor;

    if (!request->length || request->length > SZ_2G || !PAGE_ALIGNED(request->address | request->length)) {
        return -EINVAL;
    }
    export = kvzalloc(struct_size(export, pages, request->length >> PAGE_SHIFT), GFP_KERNEL);
    if (!export) {
        return -ENOMEM;
    }
    atomic_inc(&gpu.live_pins);
    description.ops = &export_operations;
    description.size = request->length;
    description.flags = O_RDWR;
    description.priv = export;
    buffer = export_fill(export, request) ? dma_buf_export(&description) : ERR_PTR(-EINVAL);
    if (IS_ERR(buffer)) {
        export_destroy(export);
        return PTR_ERR(buffer);
    }
    descriptor = dma_buf_fd(buffer, O_CLOEXEC);
    if (descriptor < 0) {
        dma_buf_put(buffer);
    }
    return descriptor;
}
