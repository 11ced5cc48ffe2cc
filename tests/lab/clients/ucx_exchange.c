// SPDX-License-Identifier: MIT
/* Two UCX workers in one process send each other GPU memory through the adapter, and every byte is compared. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "cuda.h"

enum { BYTES = (1 << 20) + 12345, ODD_START = 4321, TAG = 7 };

#define REQUIRE(condition)                             \
    if (!(condition)) {                                \
        printf("line %d: %s\n", __LINE__, #condition); \
        exit(1);                                       \
    }

struct side {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h to_other;
    CUdeviceptr buffer;
};

static struct side sides[2];

static void open_side(struct side* side) {
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_worker_params_t defaults = {0};

    REQUIRE(ucp_init(&features, NULL, &side->context) == UCS_OK);
    REQUIRE(ucp_worker_create(side->context, &defaults, &side->worker) == UCS_OK);
    REQUIRE(cuMemAlloc_v2(&side->buffer, ODD_START + BYTES) == CUDA_SUCCESS);
}

static void connect_to(struct side* side, const struct side* other) {
    ucp_address_t* address = NULL;
    size_t length = 0;

    REQUIRE(ucp_worker_get_address(other->worker, &address, &length) == UCS_OK);
    ucp_ep_params_t target = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    REQUIRE(ucp_ep_create(side->worker, &target, &side->to_other) == UCS_OK);
    ucp_worker_release_address(other->worker, address);
}

static void finish(ucs_status_ptr_t request) {
    REQUIRE(!UCS_PTR_IS_ERR(request));
    while (request && ucp_request_check_status(request) == UCS_INPROGRESS) {
        /* Soft-RoCE needs the one CPU too. */
        if (ucp_worker_progress(sides[0].worker) + ucp_worker_progress(sides[1].worker) == 0) {
            usleep(1000);
        }
    }
    if (request) {
        REQUIRE(ucp_request_check_status(request) == UCS_OK);
        ucp_request_free(request);
    }
}

static void send_and_compare(const struct side* sender, const struct side* receiver) {
    static char sent[BYTES];
    static char received[BYTES];
    ucp_request_param_t on_gpu = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE, .memory_type = UCS_MEMORY_TYPE_CUDA};

    for (size_t i = 0; i < BYTES; i++) {
        sent[i] = (char)random();
    }
    REQUIRE(cuMemcpyHtoD_v2(sender->buffer + ODD_START, sent, BYTES) == CUDA_SUCCESS);
    REQUIRE(cuCtxSynchronize() == CUDA_SUCCESS);
    ucs_status_ptr_t receiving =
        ucp_tag_recv_nbx(receiver->worker, (void*)(receiver->buffer + ODD_START), BYTES, TAG, ~0UL, &on_gpu);
    finish(ucp_tag_send_nbx(sender->to_other, (void*)(sender->buffer + ODD_START), BYTES, TAG, &on_gpu));
    finish(receiving);
    REQUIRE(cuMemcpyDtoH_v2(received, receiver->buffer + ODD_START, BYTES) == CUDA_SUCCESS);
    REQUIRE(memcmp(sent, received, BYTES) == 0);
}

int main(void) {
    CUcontext context = NULL;

    alarm(200);
    REQUIRE(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    open_side(&sides[0]);
    open_side(&sides[1]);
    connect_to(&sides[0], &sides[1]);
    connect_to(&sides[1], &sides[0]);
    send_and_compare(&sides[0], &sides[1]);
    send_and_compare(&sides[1], &sides[0]);
    printf("passed with %s\n", ucp_get_version_string());
    return 0;
}
