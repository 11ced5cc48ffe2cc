// SPDX-License-Identifier: GPL-2.0
/* Makes Soft-RoCE ask the peer-memory provider when the host pin fails, and take a dma-buf, as mlx5 does. */
#undef ib_umem_get
#undef ib_umem_get_attr_or_va
#undef ib_umem_release
#undef ib_register_device

#include <linux/version.h>
#include <rdma/ib_umem.h>

#include "dma_buf_import.h"
#include "peer_umem.h"
#include "rxe.h"

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 0, 0)
#define UMEM_GET_PARAMETERS const struct uverbs_attr_bundle *attrs, u16 attr_id, u64 address, size_t size, int access
#define HOST_UMEM_GET() ib_umem_get_attr_or_va(device, attrs, attr_id, address, size, access)
#define REG_MR_TAIL struct ib_dmah *dmah, struct ib_udata *udata
#define REG_MR_TAIL_ARGUMENTS dmah, udata
#define DMA_BUF_TAIL struct ib_dmah *dmah, struct uverbs_attr_bundle *attrs
#else
#define UMEM_GET_PARAMETERS unsigned long address, size_t size, int access
#define HOST_UMEM_GET() ib_umem_get(device, address, size, access)
#define REG_MR_TAIL struct ib_udata* udata
#define REG_MR_TAIL_ARGUMENTS udata
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
#define DMA_BUF_TAIL struct uverbs_attr_bundle* attrs
#else
#define DMA_BUF_TAIL struct ib_udata* unused
#endif
#endif

static bool dma_buf = true;
module_param(dma_buf, bool, 0644);

/* Hands a dma-buf's pages to Soft-RoCE's own registration, when that asks for the host's. */
static DEFINE_MUTEX(handover_lock);
static struct task_struct* handover_task;
static struct dma_buf_import* handed_over;

struct ib_umem* glue_umem_get(struct ib_device* device, UMEM_GET_PARAMETERS);
void glue_umem_release(struct ib_umem* umem);
int glue_register_device(struct ib_device* device, const char* name, struct device* dma_device);

struct glue_umem {
    struct ib_umem umem;
    /* One of the two. */
    struct peer_umem* peer;
    struct dma_buf_import* import;
};

static struct ib_mr* (*rxe_reg_user_mr)(struct ib_pd* pd, u64 start, u64 length, u64 iova, int access, REG_MR_TAIL);

/* Only a host umem has an owning mm. */
static struct glue_umem* to_glue(struct ib_umem* umem) {
    return umem && !umem->owning_mm ? container_of(umem, struct glue_umem, umem) : NULL;
}

static void release_source(struct peer_umem* peer, struct dma_buf_import* import) {
    if (import) {
        import_release(import);
    } else if (PEER_API) {
        peer_umem_release(peer);
    }
}

static struct ib_umem* glue_create(struct ib_device* device, struct peer_umem* peer, struct dma_buf_import* import,
                                   u64 address, size_t size) {
    struct page** source = PEER_API && peer ? peer_umem_pages(peer) : import->pages;
    struct glue_umem* glue = kzalloc(sizeof(*glue), GFP_KERNEL);
    size_t pages;

    if (glue) {
        glue->peer = peer;
        glue->import = import;
        glue->umem.ibdev = device;
        glue->umem.address = address;
        glue->umem.iova = address;
        glue->umem.length = size;
        pages = ib_umem_num_pages(&glue->umem);
        if (!sg_alloc_table_from_pages(&glue->umem.sgt_append.sgt, source, pages, 0, pages << PAGE_SHIFT, GFP_KERNEL)) {
            /* Without a DMA device this only records each page's virtual address. */
            ib_dma_map_sgtable_attrs(device, &glue->umem.sgt_append.sgt, DMA_BIDIRECTIONAL, 0);
            return &glue->umem;
        }
    }
    kfree(glue);
    release_source(peer, import);
    return ERR_PTR(-ENOMEM);
}

struct ib_umem* glue_umem_get(struct ib_device* device, UMEM_GET_PARAMETERS) {
    struct ib_umem* host;
    struct peer_umem* peer;

    if (READ_ONCE(handover_task) == current) {
        return glue_create(device, NULL, xchg(&handed_over, NULL), address, size);
    }
    host = HOST_UMEM_GET();
    /* The memlock limit and malformed ranges are refused before any client is asked. */
    if (!PEER_API || host != ERR_PTR(-EFAULT)) {
        return host;
    }
    peer = ib_umem_get_peer(NULL, address, size, ib_access_writable(access));
    if (IS_ERR_OR_NULL(peer)) {
        return peer ? ERR_CAST(peer) : host;
    }
    return glue_create(device, peer, NULL, address, size);
}

void glue_umem_release(struct ib_umem* umem) {
    struct glue_umem* glue = to_glue(umem);

    if (!glue) {
        ib_umem_release(umem);
        return;
    }
    release_source(glue->peer, glue->import);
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
    int error = PEER_API && glue ? peer_umem_activate(glue->peer, revoke_key, to_rmr(mr)) : 0;

    if (error) {
        mr->pd = pd;
        mr->device = pd->device;
        pd->device->ops.dereg_mr(mr, udata);
        return ERR_PTR(error);
    }
    return mr;
}

static struct ib_mr* glue_reg_dma_buf(struct ib_pd* pd, u64 offset, u64 length, u64 iova, int descriptor, int access,
                                      DMA_BUF_TAIL) {
    struct ib_udata* udata = NULL;
    struct dma_buf_import* import;
    struct ib_mr* mr;

    if (!dma_buf) {
        return ERR_PTR(-EOPNOTSUPP);
    }
    import = import_get(descriptor, offset, length, PEER_API && peer_bus_is_corrupt());
    if (IS_ERR(import)) {
        return ERR_CAST(import);
    }
    mutex_lock(&handover_lock);
    handed_over = import;
    WRITE_ONCE(handover_task, current);
    mr = rxe_reg_user_mr(pd, iova, length, iova, access, REG_MR_TAIL_ARGUMENTS);
    WRITE_ONCE(handover_task, NULL);
    if (handed_over) {
        import_release(handed_over);
    }
    mutex_unlock(&handover_lock);
    if (!IS_ERR(mr)) {
        /* uverbs sets these only for ordinary regions. */
        mr->iova = iova;
        mr->length = length;
        if (PEER_API && peer_bus_is_blocked()) {
            revoke_key(to_rmr(mr));
        }
    }
    return mr;
}

int glue_register_device(struct ib_device* device, const char* name, struct device* dma_device) {
    device->ops.reg_user_mr_dmabuf = glue_reg_dma_buf;
    rxe_reg_user_mr = device->ops.reg_user_mr;
    device->ops.reg_user_mr = glue_reg_user_mr;
    return ib_register_device(device, name, dma_device);
}
