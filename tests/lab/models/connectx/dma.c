// SPDX-License-Identifier: GPL-2.0
/* The adapter's accesses to memory. All go through the guest's IOMMU. */
#include "adapter.h"

enum { CORRUPT_PERIOD = 1 << 20, CORRUPT_PAGE = 5 };
/* The guest hands out DMA addresses below 4 GiB. */
static const u64 UNMAPPED_BIT = 1ULL << 36;

void* object_with_pages(size_t size, const struct command* command, const u8* list, int log_page_size,
                        int page_offset) {
    u32 count = list < command->in_end ? (command->in_end - list) / sizeof(u64) : 0;
    u8* object = g_malloc0(size + count * sizeof(u64));
    struct pages* pages = (struct pages*)(object + size) - 1;

    pages->log_page_bytes = LOG_PAGE_BYTES + log_page_size;
    /* The offset is in 64ths of a page. */
    pages->offset = (u64)page_offset << (pages->log_page_bytes - 6);
    pages->count = count;
    for (u32 i = 0; i < count; i++) {
        pages->addresses[i] = ROUND_DOWN(ldq_be_p(list + i * sizeof(u64)), PAGE_BYTES);
    }
    return object;
}

/* No entry of a queue crosses a page. */
static u64 address_in(const struct pages* pages, u64 offset) {
    offset += pages->offset;
    g_assert(offset >> pages->log_page_bytes < pages->count);
    return pages->addresses[offset >> pages->log_page_bytes] + extract64(offset, 0, pages->log_page_bytes);
}

void pages_read(struct adapter* adapter, const struct pages* pages, u64 offset, void* to, size_t bytes) {
    pci_dma_read(&adapter->pci, address_in(pages, offset), to, bytes);
}

void pages_write(struct adapter* adapter, const struct pages* pages, u64 offset, const void* from, size_t bytes) {
    pci_dma_write(&adapter->pci, address_in(pages, offset), from, bytes);
}

u32 read_doorbell_record(struct adapter* adapter, u64 address) {
    u32 value = 0;

    pci_dma_read(&adapter->pci, address, &value, sizeof(value));
    return be32_to_cpu(value);
}

static bool move_within_page(struct adapter* adapter, PCIDevice* requester, u64 address, u8* bytes, u64 length,
                             enum direction direction) {
    bool writes = direction == TO_MEMORY;
    hwaddr offset, reach = length;

    RCU_READ_LOCK_GUARD();
    MemoryRegion* target = address_space_translate(pci_get_address_space(requester), address, &offset, &reach, writes,
                                                   MEMTXATTRS_UNSPECIFIED);
    if (!memory_region_is_ram(target)) {
        return false;
    }
    if (object_dynamic_cast(target->owner, TYPE_GPU_MODEL)) {
        if (adapter->controls[writes ? LOSE_GPU_WRITES : REFUSE_GPU_READS]) {
            return false;
        }
        if (adapter->controls[IOMMU_FAULTS]) {
            return move_within_page(adapter, requester, address | UNMAPPED_BIT, bytes, length, direction);
        }
        controls_count_gpu_bytes(adapter, length, requester != &adapter->pci);
        if (adapter->controls[CORRUPT] && offset % CORRUPT_PERIOD / PAGE_BYTES == CORRUPT_PAGE) {
            memset(bytes, 0, length);
            if (!writes) {
                return true;
            }
        }
    }
    return pci_dma_rw(requester, address, bytes, length, writes ? DMA_DIRECTION_FROM_DEVICE : DMA_DIRECTION_TO_DEVICE,
                      MEMTXATTRS_UNSPECIFIED) == MEMTX_OK;
}

/* Only a read can fail: the adapter never learns what became of a posted write. */
bool move_payload(struct adapter* adapter, PCIDevice* requester, u64 address, u8* bytes, u64 length,
                  enum direction direction) {
    for (u64 done = 0, step; done < length; done += step) {
        step = MIN(length - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        if (!move_within_page(adapter, requester, address + done, bytes + done, step, direction) &&
            direction == FROM_MEMORY) {
            return false;
        }
    }
    return true;
}

void send_wqe_read(struct adapter* adapter, const struct pages* pages, u64 ring_start, int log_blocks, u16 first_block,
                   struct send_wqe* wqe) {
    /* The first block tells how many there are. They can wrap around the end of the ring. */
    for (int block = 0; block == 0 || block < wqe_blocks(wqe); block++) {
        u64 offset = ring_start + (u64)((first_block + block) % (1U << log_blocks)) * WQE_BLOCK_BYTES;

        pages_read(adapter, pages, offset, (u8*)wqe + block * WQE_BLOCK_BYTES, WQE_BLOCK_BYTES);
    }
}
