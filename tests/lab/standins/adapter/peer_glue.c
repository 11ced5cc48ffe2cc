// SPDX-License-Identifier: GPL-2.0
/* Makes Soft-RoCE ask the peer-memory provider when the host pin fails, as mlx5 does. */
#undef ib_umem_get
#undef ib_umem_get_attr_or_va
#undef ib_umem_release
#undef ib_register_device

#include <linux/version.h>
#include <rdma/ib_umem.h>

#include "peer_umem.h"
#include "rxe.h"

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 0, 0)
#define UMEM_GET_PARAMETERS const struct uverbs_attr_bundle *attrs, u16 attr_id, u64 address, size_t size, int access
#define HOST_UMEM_GET() ib_umem_get_attr_or_va(device, attrs, attr_id, address, size, access)
#define REG_MR_TAIL struct ib_dmah *dmah, struct ib_udata *udata
#define REG_MR_TAIL_ARGUMENTS dmah, udata
#else
#define UMEM_GET_PARAMETERS unsigned long address, size_t size, int access
#define HOST_UMEM_GET() ib_umem_get(device, address, size, access)
#define REG_MR_TAIL struct ib_udata* udata
#define REG_MR_TAIL_ARGUMENTS udata
#endif

struct ib_umem* glue_umem_get(struct ib_device* device, UMEM_GET_PARAMETERS);
void glue_umem_release(struct ib_umem* umem);
int glue_register_device(struct ib_device* device, const char* name, struct device* dma_device);

struct glue_umem {
    struct ib_umem umem;
    struct peer_umem* peer;
};

static struct ib_mr* (*rxe_reg_user_mr)(struct ib_pd* pd, u64 start, u64 length, u64 iova, int access, REG_MR_TAIL);

/* Only a host umem has an owning mm. */
static struct glue_umem* to_glue(struct ib_umem* umem) {
    return umem && !umem->owning_mm ? container_of(umem, struct glue_umem, umem) : NULL;
}

static struct ib_umem* glue_create(struct ib_device* device, struct peer_umem* peer, u64 address, size_t size) {
    struct glue_umem* glue = kzalloc(sizeof(*glue), GFP_KERNEL);
    size_t pages;

    if (glue) {
        glue->peer = peer;
        glue->umem.ibdev = device;
        glue->umem.address = address;
        glue->umem.iova = address;
        glue->umem.length = size;
        pages = ib_umem_num_pages(&glue->umem);
        if (!sg_alloc_table_from_pages(&glue->umem.sgt_append.sgt, peer_umem_pages(peer), pages, 0, pages << PAGE_SHIFT,
                                       GFP_KERNEL)) {
            /* Without a DMA device this only records each page's virtual address. */
            ib_dma_map_sgtable_attrs(device, &glue->umem.sgt_append.sgt, DMA_BIDIRECTIONAL, 0);
            return &glue->umem;
        }
    }
    kfree(glue);
    peer_umem_release(peer);
    return ERR_PTR(-ENOMEM);
}

struct ib_umem* glue_umem_get(struct ib_device* device, UMEM_GET_PARAMETERS) {
    struct ib_umem* host = HOST_UMEM_GET();
    struct peer_umem* peer;

    /* The memlock limit and malformed ranges are refused before any client is asked. */
    if (host != ERR_PTR(-EFAULT)) {
        return host;
    }
    peer = ib_umem_get_peer(address, size, ib_access_writable(access));
    if (IS_ERR_OR_NULL(peer)) {
        return peer ? ERR_CAST(peer) : host;
    }
    return glue_create(device, peer, address, size);
}

void glue_umem_release(struct ib_umem* umem) {
    struct glue_umem* glue = to_glue(umem);

    if (!glue) {
        ib_umem_release(umem);
        return;
    }
    peer_umem_release(glue->peer);
    sg_free_table(&umem->sgt_append.sgt);
    kfree(glue);
}

static void revoke_key(void* key) {
    struct rxe_mr* mr = key;

    WRITE_ONCE(mr->state, RXE_MR_STATE_INVALID);
}

static struct ib_mr* glue_reg_user_mr(struct ib_pd* pd, u64 start, u64 length, u64 iova, int access, REG_MR_TAIL) {
    struct ib_mr* mr = rxe_reg_user_mr(pd, start, length, iova, access, REG_MR_TAIL_ARGUMENTS);
    struct glue_umem* glue = IS_ERR(mr) ? NULL : to_glue(to_rmr(mr)->umem);
    int error = glue ? peer_umem_activate(glue->peer, revoke_key, to_rmr(mr)) : 0;

    if (error) {
        mr->pd = pd;
        mr->device = pd->device;
        pd->device->ops.dereg_mr(mr, udata);
        return ERR_PTR(error);
    }
    return mr;
}

int glue_register_device(struct ib_device* device, const char* name, struct device* dma_device) {
    rxe_reg_user_mr = device->ops.reg_user_mr;
    device->ops.reg_user_mr = glue_reg_user_mr;
    return ib_register_device(device, name, dma_device);
}
