/* SPDX-License-Identifier: MIT */
#ifndef LAB_CUDA_INTERNAL_H
#define LAB_CUDA_INTERNAL_H

#include <pthread.h>
#include <stdbool.h>

#include "cuda.h"

#define TOTAL_MEMORY (16ULL << 30)
#define ALIGNMENT (2UL << 20)

#define TRY(call)                    \
    do {                             \
        CUresult tried = (call);     \
        if (tried != CUDA_SUCCESS) { \
            return tried;            \
        }                            \
    } while (0)

struct allocation {
    struct allocation* next;
    CUcontext context;
    CUdeviceptr address;
    size_t size;
    size_t reserved;
    bool on_host;
    bool sync_memops;
    uint64_t id;
    /* Mapped by cuMemMap, into a range that the program reserved. */
    bool is_vmm;
};

extern int gpu_fd;
extern bool is_gb10;
/* Guards the allocations and the queue of copies. */
extern pthread_mutex_t memory_lock;

CUresult need_driver(void);
CUresult need_device(CUdevice device);
CUresult need_context(void);

/* Copies the allocation that holds the whole range. */
bool allocation_lookup(CUdeviceptr address, size_t size, struct allocation* found);
void allocation_add(struct allocation* entry);
bool allocation_free(CUcontext context, CUdeviceptr address, bool on_host);
char* reserve(size_t size, int protection);
void allocations_free_all(CUcontext context);
CUresult copies_finish(void);

#endif
