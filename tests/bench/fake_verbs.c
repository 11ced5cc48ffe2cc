/*
 * A stand-in for libibverbs' registrations and for libcuda, in one library. Addresses from 2^40 up are
 * device memory. It also has ibv_reg_mr_ex, which Debian's libibverbs is too old for.
 */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>

#undef ibv_reg_mr

#define DEVICE_MEMORY (1ULL << 40)

/* As the words of struct ibv_mr_init_attr. */
enum { LENGTH, ACCESS, GIVEN, IOVA, ADDRESS, DESCRIPTOR, OFFSET, DMA_HANDLE };

static struct ibv_mr region;
int cuda_calls;

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
    errno = EFAULT;
    return (uintptr_t)addr < DEVICE_MEMORY ? &region : NULL;
}

struct ibv_mr* ibv_reg_mr(struct ibv_pd* pd, void* addr, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

/* The keys tell the caller what arrived. */
struct ibv_mr* ibv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
    region = (struct ibv_mr){.length = length, .lkey = offset, .rkey = iova};
    return fcntl(fd, F_GETFD) < 0 ? NULL : &region;
}

struct ibv_mr* paper_reg_mr_ex(struct ibv_pd* pd, const uint64_t* words) __asm__("ibv_reg_mr_ex");

struct ibv_mr* paper_reg_mr_ex(struct ibv_pd* pd, const uint64_t* words) {
    if (words[GIVEN] & 2) {
        return ibv_reg_mr_iova2(pd, (void*)words[ADDRESS], words[LENGTH], words[IOVA], 0);
    }
    struct ibv_mr* mr = ibv_reg_dmabuf_mr(pd, words[OFFSET], words[LENGTH], words[IOVA], (int)words[DESCRIPTOR], 0);
    region.handle = words[DMA_HANDLE];
    return mr;
}

int cuPointerGetAttribute(unsigned* value, int attribute, uint64_t address) {
    cuda_calls++;
    *value = attribute == 2 ? 2 : 0;
    return address < DEVICE_MEMORY;
}

int cuMemGetHandleForAddressRange(int* descriptor, uint64_t address, size_t length) {
    cuda_calls++;
    *descriptor = open("/dev/null", O_RDONLY);
    return (address | length) % 4096 != 0;
}

int cuDeviceGet(void) {
    return ++cuda_calls;
}

#define LIKE_THE_ONE_ABOVE(name) int name(void) __attribute__((alias("cuDeviceGet")))
LIKE_THE_ONE_ABOVE(cuDevicePrimaryCtxGetState);
LIKE_THE_ONE_ABOVE(cuDevicePrimaryCtxRetain);
LIKE_THE_ONE_ABOVE(cuDevicePrimaryCtxRelease_v2);
LIKE_THE_ONE_ABOVE(cuCtxPushCurrent_v2);
LIKE_THE_ONE_ABOVE(cuCtxPopCurrent_v2);
