/* SPDX-License-Identifier: GPL-2.0 */
/* A stand-in for nvidia.ko. */
#ifndef LAB_GPU_H
#define LAB_GPU_H

#include <linux/kref.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "gpu_ioctl.h"
#include "p2p.h"
#include "point.h"

enum gpu_layout { GPU_MIXED, GPU_CONTIGUOUS, GPU_SCATTERED };

struct gpu_buffer {
    struct list_head link;
    struct kref refs;
    struct file* file;
    pid_t tgid;
    u64 address;
    u64 length;
    enum gpu_layout layout;
    phys_addr_t pages[];
};

struct gpu_pin {
    struct list_head link;
    struct list_head mappings;
    struct gpu_buffer* buffer;
    u64 address;
    u32 first_page;
    u32 page_count;
    void (*callback)(void* data);
    void* data;
    /* A persistent put that fails past its first step still gives up its reference to the GPU. */
    bool put_was_refused;
    struct nvidia_p2p_page_table table;
};

enum gpu_point {
    GPU_GET_PAGES,
    GPU_GOT_PAGES,
    GPU_PUT_PAGES,
    GPU_DMA_MAP,
    GPU_DMA_MAPPED,
    GPU_DMA_UNMAP,
    GPU_CALLBACK,
    GPU_CALLED_BACK,
    GPU_COPY,
    GPU_POINTS
};

struct gpu_state {
    /* The driver's API lock: taken by every call but the unmap, and held across free callbacks. */
    struct mutex lock;
    /* Inside that one. It guards the lists of pins and mappings against the unmap. */
    struct mutex lists_lock;
    struct task_struct* callback_task;
    struct lab_point points[GPU_POINTS];

    u32 layout;
    u32 bar1_pages;
    u32 table_version;
    u32 mapping_version;
    u32 page_size_code;
    bool can_pin_persistently;

    atomic_t live_buffers;
    atomic_t live_pins;
    atomic_t live_pages;
    atomic_t live_mappings;
    atomic_t pinned_pages;
    atomic_t dma_buf_maps;
    atomic_t racy_unmaps;
    atomic_t exempt_map_after_free;
};

extern struct gpu_state gpu;

static inline int gpu_pass(enum gpu_point point) {
    return lab_point_pass(&gpu.points[point]);
}

/* The real driver would deadlock on its own lock. */
static inline bool gpu_reentered(const char* function) {
    return lab_breach(READ_ONCE(gpu.callback_task) == current, "%s called from a free callback", function);
}

int gpu_pages_start(struct pci_dev* function);
void gpu_pages_stop(void);
/* 0 when there is no memory. */
phys_addr_t gpu_page_alloc(void);
/* These take any address within a page. */
void gpu_page_get(phys_addr_t address);
void gpu_page_put(phys_addr_t address);
void* gpu_page_memory(phys_addr_t address);
/* Fills `table` with the DMA addresses of pages, or of equal pieces of them. */
int gpu_pages_map(struct device* device, const phys_addr_t* pieces, u32 count, u32 piece_bytes, struct sg_table* table);
void gpu_pages_unmap(struct device* device, struct sg_table* table);

int gpu_buffer_alloc(struct file* file, const struct gpu_request* request);
int gpu_buffer_free(const struct gpu_request* request);
int gpu_buffer_copy(const struct gpu_request* request, bool to_gpu);
int gpu_range_export(const struct gpu_request* request);
void gpu_buffers_free_all(struct file* file);
void gpu_buffer_put(struct gpu_buffer* buffer);

/* These need gpu.lock. */
struct gpu_buffer* gpu_buffer_find(u64 address, u64 length);
void gpu_pins_revoke(struct gpu_buffer* buffer);
/* This needs either lock. */
struct gpu_pin* gpu_pin_find(const struct nvidia_p2p_page_table* table);
/* This needs gpu.lists_lock. */
void gpu_mappings_free(struct gpu_pin* pin);

#endif
