/*
 * The preload library. Each registration goes to libibverbs first. Only if that fails, and the range
 * is CUDA device memory, is it exported and registered as a dma-buf.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/data_direct.h"
#include "bridge/gpu_range.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define INTERPOSED __attribute__((visibility("default")))

/* The start of struct ibv_mr_init_attr, which older headers lack. */
struct attributes {
    size_t length;
    int access;
    uint64_t given;
    uint64_t iova;
    void* address;
    int descriptor;
    uint64_t descriptor_offset;
    void* dma_handle;
};
enum { GIVEN_IOVA = 1, GIVEN_ADDRESS = 2, GIVEN_DESCRIPTOR = 4, GIVEN_OFFSET = 8, GIVEN_DMA_HANDLE = 16 };

typedef struct ibv_mr* register_range(struct ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access);
typedef struct ibv_mr* register_extended(struct ibv_pd* pd, struct attributes* attributes);
typedef struct ibv_mr* register_dma_buf(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova,
                                        int descriptor, int access);

static void* find_in_verbs(const char* name, const char* version) {
    void* function = dlvsym(RTLD_NEXT, name, version);
    /* A plug-in that links libibverbs, as Python's modules do, keeps it out of the global scope. */
    void* library = function ? NULL : dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);

    if (library) {
        function = dlvsym(library, name, version);
        /* Keep the handle on success, so that unloading the plug-in does not unload libibverbs. */
        if (!function) {
            dlclose(library);
        }
    }
    return function;
}

static void debug_log(const void* address, size_t length, int first_error, const char* outcome, int code) {
    const char* wanted = getenv("PEERMEM_BRIDGE_DEBUG");

    if (wanted && *wanted && strcmp(wanted, "0") != 0) {
        fprintf(stderr, "peermem-bridge: %zu bytes at %p failed with errno %d; %s", length, address, first_error,
                outcome);
        fprintf(stderr, code ? " (error %d)\n" : "\n", code);
    }
}

static struct ibv_mr* register_exported(struct ibv_pd* pd, struct attributes wanted, struct gpu_export exported) {
    register_extended* extended =
        wanted.given & GIVEN_DMA_HANDLE ? find_in_verbs("ibv_reg_mr_ex", "IBVERBS_1.15") : NULL;
    register_dma_buf* plain = dlsym(RTLD_DEFAULT, "ibv_reg_dmabuf_mr");

    if (extended) {
        wanted.given = GIVEN_IOVA | GIVEN_DESCRIPTOR | GIVEN_OFFSET | GIVEN_DMA_HANDLE;
        wanted.descriptor = exported.descriptor;
        wanted.descriptor_offset = exported.offset;
        return extended(pd, &wanted);
    }
    plain = plain ? plain : find_in_verbs("ibv_reg_dmabuf_mr", "IBVERBS_1.12");
    errno = EOPNOTSUPP;
    return plain ? plain(pd, exported.offset, wanted.length, wanted.iova, exported.descriptor, wanted.access) : NULL;
}

static struct ibv_mr* try_usual_dma_buf(struct ibv_pd* pd, struct attributes wanted, int first_error) {
    const struct gpu_export exported = export_gpu_range((uintptr_t)wanted.address, wanted.length, GPU_MAPPING_USUAL);

    if (exported.descriptor < 0) {
        debug_log(wanted.address, wanted.length, first_error, exported.refusal, exported.code);
        return NULL;
    }
    struct ibv_mr* mr = register_exported(pd, wanted, exported);

    debug_log(wanted.address, wanted.length, first_error,
              mr ? "registered as a dma-buf" : "the adapter's driver refuses its dma-buf", mr ? 0 : errno);
    close(exported.descriptor);
    return mr;
}

/* On entry, errno is the error of the ordinary registration. It is preserved. */
__attribute__((cold, noinline)) static struct ibv_mr* try_dma_buf(struct ibv_pd* pd, struct attributes wanted) {
    const int first_error = errno;
    /* The call for Data Direct takes no DMA handle. */
    struct ibv_mr* mr =
        wanted.given & GIVEN_DMA_HANDLE
            ? NULL
            : register_through_data_direct(pd, (uintptr_t)wanted.address, wanted.length, wanted.iova, wanted.access);

    if (mr) {
        debug_log(wanted.address, wanted.length, first_error, "registered as a dma-buf through Data Direct", 0);
    } else {
        mr = try_usual_dma_buf(pd, wanted, first_error);
    }
    if (mr) {
        /* libibverbs sets addr to the offset in the dma-buf, but programs send it to their peers. */
        mr->addr = wanted.address;
    }
    errno = first_error;
    return mr;
}

static register_range find_and_register;
static register_range* _Atomic next_register = find_and_register;

static struct ibv_mr* find_and_register(struct ibv_pd* pd, void* address, size_t length, uint64_t iova,
                                        unsigned access) {
    register_range* found = find_in_verbs("ibv_reg_mr_iova2", "IBVERBS_1.8");

    if (!found) {
        errno = ENOSYS;
        return NULL;
    }
    next_register = found;
    return found(pd, address, length, iova, access);
}

/* libibverbs itself sends all three entry points to ibv_reg_mr_iova2. */
static struct ibv_mr* register_with_fallback(struct ibv_pd* pd, void* address, size_t length, uint64_t iova,
                                             unsigned access) {
    struct ibv_mr* mr = next_register(pd, address, length, iova, access);

    return mr ? mr
              : try_dma_buf(
                    pd, (struct attributes){.length = length, .access = (int)access, .iova = iova, .address = address});
}

INTERPOSED struct ibv_mr* ibv_reg_mr(struct ibv_pd* pd, void* addr, size_t length, int access) {
    return register_with_fallback(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

INTERPOSED struct ibv_mr* ibv_reg_mr_iova(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova, int access) {
    return register_with_fallback(pd, addr, length, iova, (unsigned)access);
}

INTERPOSED struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                           unsigned access) {
    return register_with_fallback(pd, addr, length, iova, access);
}

/* The C name differs from the symbol, because newer headers declare ibv_reg_mr_ex with their own struct. */
INTERPOSED register_extended interposed_reg_mr_ex __asm__("ibv_reg_mr_ex");

struct ibv_mr* interposed_reg_mr_ex(struct ibv_pd* pd, struct attributes* attributes) {
    static register_extended* _Atomic next_extended;
    register_extended* next = next_extended;

    if (!next) {
        next = find_in_verbs("ibv_reg_mr_ex", "IBVERBS_1.15");
        next_extended = next;
    }
    if (!next) {
        errno = ENOSYS;
        return NULL;
    }
    struct ibv_mr* mr = next(pd, attributes);
    if (mr || (attributes->given & ~(uint64_t)(GIVEN_IOVA | GIVEN_DMA_HANDLE)) != GIVEN_ADDRESS) {
        return mr;
    }
    struct attributes wanted = *attributes;
    wanted.iova = wanted.given & GIVEN_IOVA ? wanted.iova : (uintptr_t)wanted.address;
    return try_dma_buf(pd, wanted);
}
