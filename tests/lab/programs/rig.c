// SPDX-License-Identifier: MIT
#include "rig.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>

enum { PORT = 1, GIDS_TRIED = 4, PATIENCE_SECONDS = 60 };
static const int ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

struct ibv_pd* rig_pd;
static CUcontext context;
static struct ibv_ah_attr loopback;

void expect_equal(long actual, long wanted, const char* text, const char* file, int line) {
    if (actual != wanted) {
        printf("FAILED %s:%d: %s is %ld, not %ld (errno %d)\n", file, line, text, actual, wanted, errno);
        fflush(stdout);
        _exit(1);
    }
}

double seconds(void) {
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* On Ethernet the last GID is that of the IPv4 address. */
static struct ibv_ah_attr own_address(void) {
    struct ibv_ah_attr address = {.is_global = 1, .port_num = PORT, .grh.hop_limit = 1};
    struct ibv_port_attr port;
    union ibv_gid gid;

    EXPECT_EQ(ibv_query_port(rig_pd->context, PORT, &port), 0);
    address.dlid = port.lid;
    for (int index = 0; index < GIDS_TRIED; index++) {
        if (ibv_query_gid(rig_pd->context, PORT, index, &gid) == 0 && gid.global.interface_id) {
            address.grh.sgid_index = index;
            address.grh.dgid = gid;
        }
    }
    return address;
}

void rig_open(void) {
    struct ibv_device** devices = ibv_get_device_list(NULL);

    EXPECT(devices && devices[0]);
    struct ibv_context* device = ibv_open_device(devices[0]);
    EXPECT(device);
    rig_pd = ibv_alloc_pd(device);
    EXPECT(rig_pd);
    ibv_free_device_list(devices);
    loopback = own_address();
    CUDA(cuInit(0));
    CUDA(cuDevicePrimaryCtxRetain(&context, 0));
    rig_enter_thread();
}

void rig_enter_thread(void) {
    CUDA(cuCtxSetCurrent(context));
}

CUdeviceptr gpu_alloc(size_t size) {
    CUdeviceptr address;

    CUDA(cuMemAlloc_v2(&address, size));
    return address;
}

struct ibv_mr* try_register(uint64_t address, size_t size) {
    return ibv_reg_mr(rig_pd, (void*)address, size, ACCESS);
}

struct ibv_mr* must_register(uint64_t address, size_t size) {
    struct ibv_mr* registered = try_register(address, size);

    EXPECT(registered);
    return registered;
}

int registration_error(uint64_t address, size_t size) {
    struct ibv_mr* mr = try_register(address, size);

    if (!mr) {
        return errno;
    }
    EXPECT_EQ(ibv_dereg_mr(mr), 0);
    return 0;
}

struct ibv_qp_attr connection_to(const struct ibv_qp* peer) {
    return (struct ibv_qp_attr){
        .port_num = PORT,
        .qp_access_flags = ACCESS,
        .path_mtu = IBV_MTU_4096,
        .dest_qp_num = peer->qp_num,
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .timeout = 20,
        .retry_cnt = 7,
        .ah_attr = loopback,
    };
}

void connect_with(struct ibv_qp* qp, struct ibv_qp_attr state) {
    state.qp_state = IBV_QPS_INIT;
    EXPECT_EQ(ibv_modify_qp(qp, &state, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS), 0);
    state.qp_state = IBV_QPS_RTR;
    EXPECT_EQ(ibv_modify_qp(qp, &state,
                            IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
              0);
    state.qp_state = IBV_QPS_RTS;
    EXPECT_EQ(ibv_modify_qp(qp, &state,
                            IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                                IBV_QP_MAX_QP_RD_ATOMIC),
              0);
}

struct link link_create(void) {
    struct link link = {.cq = ibv_create_cq(rig_pd->context, 4, NULL, NULL, 0)};
    struct ibv_qp_init_attr shape = {
        .send_cq = link.cq,
        .recv_cq = link.cq,
        .cap = {.max_send_wr = 2, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1,
    };

    EXPECT(link.cq);
    for (int i = 0; i < 2; i++) {
        link.qp[i] = ibv_create_qp(rig_pd, &shape);
        EXPECT(link.qp[i]);
    }
    return link;
}

struct link link_open(void) {
    struct link link = link_create();

    connect_with(link.qp[0], connection_to(link.qp[1]));
    connect_with(link.qp[1], connection_to(link.qp[0]));
    return link;
}

void link_close(struct link* link) {
    EXPECT_EQ(ibv_destroy_qp(link->qp[0]), 0);
    EXPECT_EQ(ibv_destroy_qp(link->qp[1]), 0);
    EXPECT_EQ(ibv_destroy_cq(link->cq), 0);
}

void link_post(struct link* link, enum ibv_wr_opcode op, const struct ibv_mr* local, const struct ibv_mr* remote) {
    struct ibv_sge piece = {(uintptr_t)local->addr, remote->length, local->lkey};
    struct ibv_send_wr request = {
        .sg_list = &piece,
        .num_sge = 1,
        .opcode = op,
        .wr.rdma = {(uintptr_t)remote->addr, remote->rkey},
    };
    struct ibv_send_wr* refused;

    EXPECT_EQ(ibv_post_send(link->qp[0], &request, &refused), 0);
}

enum ibv_wc_status link_wait(struct link* link) {
    double deadline = seconds() + PATIENCE_SECONDS;
    struct ibv_wc completion;

    /* Waking up is costly under emulation, and takes the CPU from Soft-RoCE. */
    for (unsigned pause = 2000; ibv_poll_cq(link->cq, 1, &completion) != 1; pause += pause < 100000 ? pause : 0) {
        EXPECT(seconds() < deadline);
        usleep(pause);
    }
    return completion.status;
}

enum ibv_wc_status transfer(enum ibv_wr_opcode op, const struct ibv_mr* local, const struct ibv_mr* remote) {
    struct link link = link_open();

    link_post(&link, op, local, remote);
    enum ibv_wc_status status = link_wait(&link);
    link_close(&link);
    return status;
}

static FILE* control_open(const char* name, const char* mode) {
    char path[256];

    snprintf(path, sizeof(path), "%s%s", name[0] == '/' ? "" : "/sys/kernel/debug/", name);
    FILE* file = fopen(path, mode);
    expect_equal(file != NULL, 1, path, __FILE__, __LINE__);
    return file;
}

long control_get(const char* name) {
    FILE* file = control_open(name, "re");
    char text[32];

    EXPECT(fgets(text, sizeof(text), file));
    fclose(file);
    return strtol(text, NULL, 10);
}

void control_set(const char* name, long value) {
    FILE* file = control_open(name, "we");

    fprintf(file, "%ld\n", value);
    EXPECT_EQ(fclose(file), 0);
}

void control_await(const char* name, long value) {
    double deadline = seconds() + PATIENCE_SECONDS;

    while (control_get(name) != value) {
        if (seconds() > deadline) {
            expect_equal(control_get(name), value, name, __FILE__, __LINE__);
        }
        usleep(1000);
    }
}

long point_get(const char* point, const char* file) {
    char name[128];

    snprintf(name, sizeof(name), "%s/%s", point, file);
    return control_get(name);
}

void point_set(const char* point, const char* file, long value) {
    char name[128];

    snprintf(name, sizeof(name), "%s/%s", point, file);
    control_set(name, value);
}

bool pins_are_revocable(void) {
    FILE* file = control_open("provider/clients", "re");
    char first[128] = "";

    EXPECT(fgets(first, sizeof(first), file));
    fclose(file);
    return strstr(first, " revocable ") != NULL;
}

int unload_client(void) {
    return syscall(SYS_delete_module, "nvidia_peermem", O_NONBLOCK) ? errno : 0;
}

long module_counter(const char* name) {
    char path[128];

    snprintf(path, sizeof(path), "/sys/module/nvidia_peermem/parameters/%s", name);
    return control_get(path);
}

void expect_nothing_pinned(void) {
    EXPECT_EQ(control_get("gpu/live_pins"), 0);
    EXPECT_EQ(control_get("gpu/live_mappings"), 0);
    /* A kernel without the peer-memory API has neither of the two. */
    if (access("/sys/kernel/debug/provider", F_OK) != 0) {
        return;
    }
    EXPECT_EQ(control_get("provider/live_umems"), 0);
    EXPECT_EQ(control_get("/sys/module/nvidia_peermem/refcnt"), 0);
}
