// SPDX-License-Identifier: MIT
/*
 * Soft-RoCE's user-space driver has no dma-buf operation. Every process of a guest preloads this,
 * which sends the command that such an operation would.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

/* Later releases take one more argument, which earlier ones do not look at. */
typedef int command(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access,
                    struct ibv_mr* mr, void* driver_data);

struct ibv_mr* ibv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
    enum { PRIVATE_FIELDS = 64 };
    /* UCX and NCCL load the library privately. */
    void* verbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
    command* send = verbs ? (command*)dlsym(verbs, "ibv_cmd_reg_dmabuf_mr") : NULL;
    struct ibv_mr* mr = calloc(1, sizeof(*mr) + PRIVATE_FIELDS);
    int error = send && mr ? send(pd, offset, length, iova, fd, access, mr, NULL) : EOPNOTSUPP;

    if (verbs) {
        dlclose(verbs);
    }
    if (error) {
        free(mr);
        errno = error;
        return NULL;
    }
    return mr;
}
