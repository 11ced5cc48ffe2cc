// SPDX-License-Identifier: GPL-2.0
/* Attaches to a dma-buf as the adapter's PCI function, and follows its addresses through the IOMMU. */
#include "dma_buf_import.h"

#include <linux/dma-buf.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/version.h>

#define ADAPTER_SLOT 3

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
MODULE_IMPORT_NS("DMA_BUF");
#else
MODULE_IMPORT_NS(DMA_BUF);
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define dma_buf_map_attachment_unlocked dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked dma_buf_unmap_attachment
#endif

static int import_attach(struct dma_buf_import* import, struct dma_buf* buffer) {
    /* The function cannot go away, so the reference is not kept. */
    struct pci_dev* adapter = pci_get_domain_bus_and_slot(0, 0, PCI_DEVFN(ADAPTER_SLOT, 0));
    struct dma_buf_attachment* attachment;

    pci_dev_put(adapter);
    dma_set_max_seg_size(&adapter->dev, SZ_2G);
    attachment = dma_buf_attach(buffer, &adapter->dev);
    if (IS_ERR(attachment)) {
        return PTR_ERR(attachment);
    }
    import->table = dma_buf_map_attachment_unlocked(attachment, DMA_BIDIRECTIONAL);
    if (IS_ERR(import->table)) {
        dma_buf_detach(buffer, attachment);
        return PTR_ERR(import->table);
    }
    import->attachment = attachment;
    return 0;
}

static void import_fill(struct dma_buf_import* import, unsigned long skip, unsigned long wanted) {
    struct iommu_domain* domain = iommu_get_domain_for_dev(import->attachment->dev);
    struct sg_dma_page_iter each;

    for_each_sgtable_dma_page(import->table, &each, skip) {
        if (import->count == wanted) {
            break;
        }
        import->pages[import->count] =
            pfn_to_page(PHYS_PFN(iommu_iova_to_phys(domain, sg_page_iter_dma_address(&each))));
        get_page(import->pages[import->count++]);
    }
}

struct dma_buf_import* import_get(int descriptor, u64 offset, u64 length, bool with_a_wrong_page) {
    struct dma_buf* buffer = dma_buf_get(descriptor);
    unsigned long wanted = PFN_UP(offset + length) - PFN_DOWN(offset);
    struct dma_buf_import* import = NULL;
    int error = -EINVAL;

    if (IS_ERR(buffer)) {
        return ERR_CAST(buffer);
    }
    if (length && offset < buffer->size && length <= buffer->size - offset) {
        import = kvzalloc(struct_size(import, pages, wanted), GFP_KERNEL);
        error = import ? import_attach(import, buffer) : -ENOMEM;
    }
    if (error) {
        kvfree(import);
        dma_buf_put(buffer);
        return ERR_PTR(error);
    }
    import_fill(import, PFN_DOWN(offset), wanted);
    if (with_a_wrong_page) {
        put_page(import->pages[wanted / 2]);
        import->pages[wanted / 2] = alloc_page(GFP_KERNEL | __GFP_ZERO | __GFP_NOFAIL);
    }
    return import;
}

void import_release(struct dma_buf_import* import) {
    struct dma_buf* buffer = import->attachment->dmabuf;

    while (import->count) {
        put_page(import->pages[--import->count]);
    }
    dma_buf_unmap_attachment_unlocked(import->attachment, import->table, DMA_BIDIRECTIONAL);
    dma_buf_detach(buffer, import->attachment);
    dma_buf_put(buffer);
    kvfree(import);
}
