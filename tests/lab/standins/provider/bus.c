// SPDX-License-Identifier: GPL-2.0
/* Checks a client's DMA addresses, and for Soft-RoCE follows them through the IOMMU as an adapter's requests go. */
#include <linux/iommu.h>
#include <linux/mm.h>
#include <linux/pci.h>

#include "provider.h"

#define ADAPTER_SLOT 3

static int adapter_probe(struct pci_dev* device, const struct pci_device_id* id) {
    if (PCI_SLOT(device->devfn) != ADAPTER_SLOT) {
        return -ENODEV;
    }
    provider.device = &device->dev;
    dma_set_max_seg_size(&device->dev, SZ_2G);
    return dma_set_mask_and_coherent(&device->dev, DMA_BIT_MASK(64));
}

/* Soft-RoCE has no DMA device, so QEMU's test device plays the adapter's PCI function. */
static const struct pci_device_id adapter_ids[] = {{PCI_DEVICE(0x1b36, 0x0005)}, {}};

static struct pci_driver adapter_driver = {.name = KBUILD_MODNAME, .id_table = adapter_ids, .probe = adapter_probe};

int bus_start(void) {
    return pci_register_driver(&adapter_driver);
}

void bus_stop(void) {
    pci_unregister_driver(&adapter_driver);
}

bool peer_bus_is_blocked(void) {
    return provider.blocked;
}
EXPORT_SYMBOL(peer_bus_is_blocked);

bool peer_bus_is_corrupt(void) {
    return provider.corrupt;
}
EXPORT_SYMBOL(peer_bus_is_corrupt);

static bool table_is_sound(const struct sg_table* table, int nmap, u64 start, u64 length) {
    u64 total = 0, previous_end = 0;
    struct scatterlist* entry;
    int i;

    if (lab_breach(nmap <= 0 || nmap != table->nents || nmap != table->orig_nents, "nmap is not the table's size")) {
        return false;
    }
    for_each_sgtable_sg (table, entry, i) {
        u64 size = sg_dma_len(entry);

        if (lab_breach(!size || size > SZ_1G || size != entry->length || !PAGE_ALIGNED(sg_dma_address(entry) | size),
                       "bad table entry")) {
            return false;
        }
        if (i && previous_end == sg_dma_address(entry) && !IS_ALIGNED(start + total, SZ_1G)) {
            atomic_inc(&provider.mergeable_entries);
        }
        previous_end = sg_dma_address(entry) + size;
        total += size;
    }
    atomic_add(nmap, &provider.entries);
    /* A real adapter would use a table that is too long, and reach the wrong bytes; so does this one. */
    lab_breach(total != length, "the table covers %llu bytes, the range %llu", total, length);
    return total >= length;
}

static struct page* page_behind(dma_addr_t address) {
    struct iommu_domain* domain = iommu_get_domain_for_dev(provider.device);
    phys_addr_t physical;

    if (lab_breach(!domain || domain->type == IOMMU_DOMAIN_IDENTITY, "the lab's IOMMU is off")) {
        return NULL;
    }
    physical = iommu_iova_to_phys(domain, address);
    return physical ? pfn_to_page(PHYS_PFN(physical)) : NULL;
}

int bus_view_build(struct bus_view* view, const struct sg_table* table, int nmap, unsigned long address, size_t size,
                   unsigned long page_size) {
    u64 start = ALIGN_DOWN(address, page_size);
    u64 skip = ALIGN_DOWN(address, PAGE_SIZE) - start;
    u64 wanted = PAGE_ALIGN(address + size) - ALIGN_DOWN(address, PAGE_SIZE);
    struct scatterlist* entry;
    int i;

    if (!table_is_sound(table, nmap, start, ALIGN(address + size, page_size) - start)) {
        return -EINVAL;
    }
    view->runs = kvcalloc(nmap, sizeof(*view->runs), GFP_KERNEL);
    if (!view->runs) {
        return -ENOMEM;
    }
    for_each_sgtable_sg (table, entry, i) {
        u64 skipped = min_t(u64, skip, sg_dma_len(entry));
        u64 bytes = min_t(u64, wanted, sg_dma_len(entry) - skipped);

        if (bytes) {
            view->runs[view->run_count++] = (struct bus_run){sg_dma_address(entry) + skipped, bytes};
        }
        skip -= skipped;
        wanted -= bytes;
    }
    return 0;
}

static int view_corrupt(struct bus_view* view) {
    struct page* wrong = alloc_page(GFP_KERNEL | __GFP_ZERO);

    if (!wrong) {
        return -ENOMEM;
    }
    put_page(view->pages[view->count / 2]);
    view->pages[view->count / 2] = wrong;
    return 0;
}

/* Soft-RoCE copies with the CPU, so each page is held: a late write must not hit reused RAM. */
int bus_view_find_pages(struct bus_view* view) {
    const struct bus_run *run, *end = view->runs + view->run_count;
    unsigned long wanted = 0;
    u64 offset;

    for (run = view->runs; run < end; run++) {
        wanted += run->bytes / PAGE_SIZE;
    }
    view->pages = kvcalloc(wanted, sizeof(*view->pages), GFP_KERNEL);
    if (!view->pages) {
        return -ENOMEM;
    }
    for (run = view->runs; run < end; run++) {
        for (offset = 0; offset < run->bytes; offset += PAGE_SIZE) {
            struct page* page = page_behind(run->address + offset);

            /* An IOMMU fault: the client gave a wrong address, or a free has just unmapped it. */
            if (!page) {
                return -EIO;
            }
            get_page(page);
            view->pages[view->count++] = page;
        }
    }
    return provider.corrupt ? view_corrupt(view) : 0;
}

void bus_view_free(struct bus_view* view) {
    while (view->count) {
        put_page(view->pages[--view->count]);
    }
    kvfree(view->pages);
    kvfree(view->runs);
}
