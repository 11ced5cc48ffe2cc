// SPDX-License-Identifier: GPL-2.0
/* Makes mainline's mlx5_ib ask the peer-memory provider when the host pin fails, as OFED's does. */
#include "mlx5_ib.h"
#include "peer_umem.h"
#include "umr.h"

struct ib_umem* glue_umem_get(struct ib_device* device, unsigned long address, size_t size, int access);
void glue_umem_release(struct ib_umem* umem);
int glue_register_device(struct ib_device* device, const char* name, struct device* dma_device);

struct glue_umem {
    struct ib_umem umem;
    struct peer_umem* peer;
};

/* A host umem has an owning mm. */
static struct glue_umem* to_glue(struct ib_umem* umem) {
    return umem && !umem->owning_mm && !umem->is_dmabuf ? container_of(umem, struct glue_umem, umem) : NULL;
}

struct ib_umem* glue_umem_get(struct ib_device* device, unsigned long address, size_t size, int access) {
    struct ib_umem* host = ib_umem_get(device, address, size, access);
    struct glue_umem* glue;
    struct peer_umem* peer;

    /* The memlock limit and malformed ranges are refused before any client is asked. */
    if (host != ERR_PTR(-EFAULT)) {
        return host;
    }
    peer = ib_umem_get_peer(device->dma_device, address, size, ib_access_writable(access));
    if (IS_ERR_OR_NULL(peer)) {
        return peer ? ERR_CAST(peer) : host;
    }
    glue = kzalloc(sizeof(*glue), GFP_KERNEL);
    if (!glue || peer_umem_copy_table(peer, &glue->umem.sgt_append.sgt)) {
        kfree(glue);
        peer_umem_release(peer);
        return ERR_PTR(-ENOMEM);
    }
    glue->peer = peer;
    glue->umem.ibdev = device;
    glue->umem.address = address;
    glue->umem.iova = address;
    glue->umem.length = size;
    glue->umem.writable = ib_access_writable(access);
    return &glue->umem;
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
    mlx5r_umr_revoke_mr(key);
}

static int glue_dereg_mr(struct ib_mr* mr, struct ib_udata* udata) {
    struct glue_umem* glue = mr->type == IB_MR_TYPE_USER ? to_glue(to_mmr(mr)->umem) : NULL;

    /* The driver gives the key back to its cache before it releases the umem. */
    if (glue) {
        peer_umem_deactivate(glue->peer);
    }
    return mlx5_ib_dereg_mr(mr, udata);
}

static struct ib_mr* glue_reg_user_mr(struct ib_pd* pd, u64 start, u64 length, u64 iova, int access,
                                      struct ib_udata* udata) {
    struct ib_mr* mr = mlx5_ib_reg_user_mr(pd, start, length, iova, access, udata);
    struct glue_umem* glue = IS_ERR(mr) ? NULL : to_glue(to_mmr(mr)->umem);
    int error;

    if (!glue) {
        return mr;
    }
    /* uverbs sets these later, and revoking the key needs them. */
    mr->device = pd->device;
    mr->pd = pd;
    error = peer_umem_activate(glue->peer, revoke_key, to_mmr(mr));
    if (error) {
        mlx5_ib_dereg_mr(mr, udata);
        return ERR_PTR(error);
    }
    return mr;
}

int glue_register_device(struct ib_device* device, const char* name, struct device* dma_device) {
    device->ops.reg_user_mr = glue_reg_user_mr;
    device->ops.dereg_mr = glue_dereg_mr;
    /* It could pin peer memory behind the back of the two above. */
    device->ops.rereg_user_mr = NULL;
    return ib_register_device(device, name, dma_device);
}
