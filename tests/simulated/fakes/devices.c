/* The devices and ports of libibverbs and libmlx5, as rdma-core and OFED's mlx5 answer for them. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

#undef ibv_query_port

enum { MAX_DEVICES = 256, GID_SLOTS = 16, PKEY_SLOTS = 128 };

struct context {
    struct ibv_context verbs;
    struct ibv_device device;
    int queue_pairs;
    long lost_neighbour_requests;
};

struct ibv_device** ibv_get_device_list(int* count) {
    struct ibv_device** list = calloc(MAX_DEVICES + 1, sizeof(void*));
    const char* name;

    for (*count = 0; *(name = read_text("/sys/class/infiniband_verbs/uverbs%d/ibdev", *count)); ++*count) {
        list[*count] = calloc(1, sizeof(**list));
        list[*count]->transport_type = IBV_TRANSPORT_IB;
        snprintf(list[*count]->name, sizeof(list[*count]->name), "%s", name);
    }
    return list;
}

void ibv_free_device_list(struct ibv_device** list) {
    for (struct ibv_device** device = list; *device; device++) {
        free(*device);
    }
    free(list);
}

const char* ibv_get_device_name(struct ibv_device* device) {
    return device->name;
}

struct ibv_context* ibv_open_device(struct ibv_device* device) {
    struct context* context = calloc(1, sizeof(*context));

    NOTE_CALL();
    context->device = *device;
    context->verbs.device = &context->device;
    context->verbs.async_fd = -1;
    set_queue_operations(&context->verbs.ops);
    return &context->verbs;
}

int ibv_close_device(struct ibv_context* context) {
    free(context);
    return 0;
}

struct ibv_pd* ibv_alloc_pd(struct ibv_context* context) {
    struct ibv_pd* pd = calloc(1, sizeof(*pd));

    pd->context = context;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd* pd) {
    free(pd);
    return 0;
}

int ibv_query_device(struct ibv_context* context, struct ibv_device_attr* attributes) {
    *attributes = (struct ibv_device_attr){
        .phys_port_cnt = 1, .max_qp = 131072, .max_qp_wr = 32768, .max_qp_rd_atom = 16, .max_qp_init_rd_atom = 16};
    return 0;
}

static const char* port_file(const struct ibv_context* context, const char* name) {
    return read_text("/sys/class/infiniband/%s/ports/1/%s", context->device->name, name);
}

int ibv_query_port(struct ibv_context* context, uint8_t port, struct _compat_ibv_port_attr* answer) {
    const bool is_ethernet = !strcmp(port_file(context, "link_layer"), "Ethernet");

    *(struct ibv_port_attr*)answer =
        (struct ibv_port_attr){.state = strtol(port_file(context, "state"), NULL, 10),
                               .active_mtu = IBV_MTU_4096,
                               .gid_tbl_len = GID_SLOTS,
                               .pkey_tbl_len = is_ethernet ? 1 : PKEY_SLOTS,
                               .lid = !is_ethernet,
                               .link_layer = is_ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND};
    return 0;
}

int ibv_query_port_speed(struct ibv_context* context, uint32_t port, uint64_t* speed) {
    *speed = (uint64_t)setting(context, "effective_gbps") * 10;
    return *speed ? 0 : EOPNOTSUPP;
}

int ibv_query_pkey(struct ibv_context* context, uint8_t port, int index, __be16* key) {
    NOTE_CALL();
    *key = htons((uint16_t)strtol(read_text("/sys/class/infiniband/%s/ports/1/pkeys/%d", context->device->name, index),
                                  NULL, 16));
    return 0;
}

/* Unlike sysfs, this answers for the entries of every network namespace. */
static bool read_gid(const struct ibv_context* context, uint32_t index, struct ibv_gid_entry* entry, bool* is_foreign) {
    const char* text = read_text("/sys/simulated/%s/gids/%u", context->device->name, index);
    char address[INET6_ADDRSTRLEN] = "";

    sscanf(text, "%45s", address);
    *entry = (struct ibv_gid_entry){.gid_index = index, .port_num = 1};
    entry->gid_type =
        strstr(text, " v2") ? IBV_GID_TYPE_ROCE_V2 : (strstr(text, " v1") ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_IB);
    *is_foreign = strstr(text, " foreign");
    return inet_pton(AF_INET6, address, entry->gid.raw) == 1;
}

int _ibv_query_gid_ex(struct ibv_context* context, uint32_t port, uint32_t index, struct ibv_gid_entry* entry,
                      uint32_t flags, size_t size) {
    bool is_foreign;

    NOTE_CALL();
    return read_gid(context, index, entry, &is_foreign) ? 0 : ENODATA;
}

int check_route(struct ibv_context* context, const struct ibv_ah_attr* route) {
    struct ibv_gid_entry own;
    bool is_foreign;

    if (!route->is_global) {
        return 0;
    }
    if (!read_gid(context, route->grh.sgid_index, &own, &is_foreign) || is_foreign) {
        return ENODEV;
    }
    if (!memcmp(own.gid.raw, route->grh.dgid.raw, sizeof(own.gid.raw))) {
        return 0;
    }
    if (setting(context, "has_no_gateway") && memcmp(own.gid.raw, route->grh.dgid.raw, sizeof(own.gid.raw) - 1) != 0) {
        return ENETUNREACH;
    }
    return ((struct context*)context)->lost_neighbour_requests++ < setting(context, "lost_neighbour_requests")
               ? ETIMEDOUT
               : 0;
}

int next_bond_member(struct ibv_context* context) {
    const int members = (int)setting(context, "bond_members");

    return members ? ((struct context*)context)->queue_pairs++ % members : -1;
}

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned rights) {
    const bool is_on_gpu = gpu_at((uintptr_t)address) >= 0;

    if (is_on_gpu && access("/sys/module/nvidia_peermem", F_OK)) {
        errno = EFAULT;
        return NULL;
    }
    while (is_on_gpu && setting(pd->context, "hangs")) {
        pause();
    }
    if (is_on_gpu && setting(pd->context, "crashes")) {
        _exit(99);
    }
    return add_region(pd, (uintptr_t)address, length, iova, is_on_gpu ? "peer-memory" : "host");
}

struct ibv_mr* add_dma_buf_region(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int descriptor,
                                  bool data_direct) {
    struct exported_range range;

    if (pread(descriptor, &range, sizeof(range), 0) != sizeof(range)) {
        errno = EBADF;
        return NULL;
    }
    if (offset + length > range.size) {
        errno = EINVAL;
        return NULL;
    }
    /* The GPU driver maps for PCIe only to a function in the GPU's own IOMMU group. */
    if (range.is_mapped_for_pcie && (!data_direct || range.gpu != setting(pd->context, "data_direct_gpu"))) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    return add_region(pd, range.address + offset, length, iova,
                      data_direct && range.is_mapped_for_pcie ? "data-direct" : "dma-buf");
}

struct ibv_mr* ibv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int descriptor,
                                 int rights) {
    return add_dma_buf_region(pd, offset, length, iova, descriptor, false);
}

struct ibv_mr* mlx5dv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int descriptor,
                                    int rights, int mlx5_access) {
    if ((mlx5_access & 1) && iova % (uint64_t)sysconf(_SC_PAGESIZE)) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    return add_dma_buf_region(pd, offset, length, iova, descriptor, mlx5_access & 1);
}

int mlx5dv_get_data_direct_sysfs_path(struct ibv_context* context, char* path, size_t size) {
    return snprintf(path, size, "%s", read_text("/sys/simulated/%s/data_direct", context->device->name)) ? 0 : ENODEV;
}

/* No context has a descriptor for events, so these are never reached. */
int ibv_get_async_event(struct ibv_context* context, struct ibv_async_event* event) {
    abort();
}

void ibv_ack_async_event(struct ibv_async_event* event) {
    abort();
}
