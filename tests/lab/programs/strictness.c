// SPDX-License-Identifier: MIT
/* Shows that the ConnectX model refuses what a card refuses. It needs an InfiniBand port, for the partitions. */
#include "rig.h"

enum { FULL_MEMBER = 1, LIMITED_MEMBER = 2 };

struct attempt {
    struct link link;
    struct ibv_qp_attr requester, responder;
    struct ibv_mr local, remote;
    enum ibv_wr_opcode op;
};

static uint8_t source[16 * KIB], target[16 * KIB];
static struct ibv_mr *source_mr, *target_mr;

static struct attempt prepare(void) {
    struct link link = link_create();
    struct attempt attempt = {
        link, connection_to(link.qp[1]), connection_to(link.qp[0]), *source_mr, *target_mr, IBV_WR_RDMA_WRITE,
    };

    attempt.requester.timeout = 1;
    attempt.requester.retry_cnt = 0;
    return attempt;
}

static enum ibv_wc_status outcome(struct attempt* attempt) {
    memset(source, 1, sizeof(source));
    memset(target, 0, sizeof(target));
    connect_with(attempt->link.qp[0], attempt->requester);
    connect_with(attempt->link.qp[1], attempt->responder);
    link_post(&attempt->link, attempt->op, &attempt->local, &attempt->remote);
    enum ibv_wc_status status = link_wait(&attempt->link);
    EXPECT_EQ(memcmp(source, target, sizeof(source)) == 0, status == IBV_WC_SUCCESS);
    return status;
}

#define EXPECT_OUTCOME(status, ...)           \
    do {                                      \
        struct attempt attempt = prepare();   \
        __VA_ARGS__;                          \
        EXPECT_EQ(outcome(&attempt), status); \
        link_close(&attempt.link);            \
    } while (0)

static void connection_parameters(void) {
    EXPECT_OUTCOME(IBV_WC_SUCCESS, attempt.requester.sq_psn = attempt.responder.rq_psn = 0xffffff);
    EXPECT_OUTCOME(IBV_WC_RETRY_EXC_ERR, attempt.requester.sq_psn = 7);
    EXPECT_OUTCOME(IBV_WC_SUCCESS, attempt.requester.path_mtu = attempt.responder.path_mtu = IBV_MTU_1024);
    EXPECT_OUTCOME(IBV_WC_REM_INV_REQ_ERR, attempt.responder.path_mtu = IBV_MTU_1024);
    EXPECT_OUTCOME(IBV_WC_REM_INV_REQ_ERR, attempt.requester.path_mtu = IBV_MTU_1024);
    EXPECT_OUTCOME(IBV_WC_BAD_RESP_ERR, attempt.requester.path_mtu = IBV_MTU_1024, attempt.op = IBV_WR_RDMA_READ);
    EXPECT_OUTCOME(IBV_WC_SUCCESS, attempt.requester.pkey_index = LIMITED_MEMBER,
                   attempt.responder.pkey_index = FULL_MEMBER);
    EXPECT_OUTCOME(IBV_WC_RETRY_EXC_ERR, attempt.requester.pkey_index = FULL_MEMBER);
    EXPECT_OUTCOME(IBV_WC_RETRY_EXC_ERR, attempt.requester.pkey_index = attempt.responder.pkey_index = LIMITED_MEMBER);
    EXPECT_OUTCOME(IBV_WC_RETRY_EXC_ERR, attempt.requester.ah_attr.dlid++);
    EXPECT_OUTCOME(IBV_WC_RETRY_EXC_ERR, attempt.requester.ah_attr.grh.dgid.raw[9]++);
    EXPECT_OUTCOME(IBV_WC_RETRY_EXC_ERR, attempt.requester.dest_qp_num += 100);
    EXPECT_OUTCOME(IBV_WC_RNR_RETRY_EXC_ERR, attempt.op = IBV_WR_SEND);
    EXPECT_OUTCOME(IBV_WC_REM_INV_REQ_ERR, attempt.responder.qp_access_flags = IBV_ACCESS_REMOTE_READ);
}

static void keys(void) {
    struct ibv_mr* read_only = ibv_reg_mr(rig_pd, target, sizeof(target), IBV_ACCESS_REMOTE_READ);
    struct ibv_pd* other_domain = ibv_alloc_pd(rig_pd->context);
    struct ibv_mr* foreign =
        ibv_reg_mr(other_domain, target, sizeof(target), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    struct ibv_mr* brief = must_register((uintptr_t)target, sizeof(target));
    uint32_t stale_key = brief->rkey;

    EXPECT(read_only && foreign);
    EXPECT_EQ(ibv_dereg_mr(brief), 0);
    EXPECT_OUTCOME(IBV_WC_REM_ACCESS_ERR, attempt.remote.rkey ^= 1);
    EXPECT_OUTCOME(IBV_WC_REM_ACCESS_ERR, attempt.remote.rkey = stale_key);
    EXPECT_OUTCOME(IBV_WC_REM_ACCESS_ERR, attempt.remote.rkey = read_only->rkey);
    EXPECT_OUTCOME(IBV_WC_REM_ACCESS_ERR, attempt.remote.rkey = foreign->rkey);
    EXPECT_OUTCOME(IBV_WC_REM_ACCESS_ERR, attempt.remote.addr = target + 1);
    EXPECT_OUTCOME(IBV_WC_LOC_PROT_ERR, attempt.local.lkey ^= 1);
}

/* The kernel knows only the state that it last set, so the firmware must refuse these. */
static void transitions(void) {
    struct attempt attempt = prepare();
    struct ibv_qp_attr state = {.qp_state = IBV_QPS_RTS};

    attempt.remote.rkey ^= 1;
    EXPECT_EQ(outcome(&attempt), IBV_WC_REM_ACCESS_ERR);
    for (int end = 0; end < 2; end++) {
        EXPECT_EQ(ibv_modify_qp(attempt.link.qp[end], &state, IBV_QP_STATE), EINVAL);
    }
    link_post(&attempt.link, IBV_WR_RDMA_WRITE, source_mr, target_mr);
    EXPECT_EQ(link_wait(&attempt.link), IBV_WC_WR_FLUSH_ERR);

    state.qp_state = IBV_QPS_RESET;
    for (int end = 0; end < 2; end++) {
        EXPECT_EQ(ibv_modify_qp(attempt.link.qp[end], &state, IBV_QP_STATE), 0);
    }
    attempt.remote = *target_mr;
    EXPECT_EQ(outcome(&attempt), IBV_WC_SUCCESS);
    state.qp_state = IBV_QPS_RTS;
    EXPECT_EQ(ibv_modify_qp(attempt.link.qp[0], &state, IBV_QP_STATE), 0);
    link_close(&attempt.link);
}

void test_strictness(int argc, char** argv) {
    rig_open();
    source_mr = must_register((uintptr_t)source, sizeof(source));
    target_mr = must_register((uintptr_t)target, sizeof(target));
    connection_parameters();
    keys();
    transitions();
}
